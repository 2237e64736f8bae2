"""This checkout's time as a ratio of another installation's, such as the last release's."""

import ctypes
import json
import os
import resource
import subprocess
import time
from contextlib import suppress
from statistics import median

import click

from benchmarks import options
from benchmarks.machine import PODREDUCE, scratch_folder
from benchmarks.wide import CASES, spec_of
from benchmarks.workloads import WORKLOADS, manifest_of

PR_SET_CHILD_SUBREAPER = 36
DEFAULT_WORKLOADS = ["tiny", "wordcount", "in-bzip2", "in-small-files", "1000-reducers"]


@click.command()
@click.argument("other", type=click.Path(exists=True, dir_okay=False))
@click.argument("workloads", nargs=-1, type=click.Choice([*WORKLOADS, *CASES]), metavar="[JOB]...")
@options.scale
@options.runs(3)
def main(other, workloads, scale, runs):
    """Run per-record workloads or cases of `wide` in turn with OTHER, a `podreduce` command."""
    # The fork server outlives the command. As its parent, this process can count its slots' time.
    ctypes.CDLL(None).prctl(PR_SET_CHILD_SUBREAPER, 1)
    os.environ.pop("PYTHONDONTWRITEBYTECODE", None)
    for name in workloads or DEFAULT_WORKLOADS:
        turns = [[_times(own, name, scale) for own in (PODREDUCE, other)] for _ in range(runs)]
        (cpu, wall), (other_cpu, other_wall) = (
            map(median, zip(*times, strict=True)) for times in zip(*turns, strict=True)
        )
        print(
            f"{name}: CPU {cpu:.2f} s against {other_cpu:.2f} s ({cpu / other_cpu:.2f}), "
            f"elapsed {wall:.2f} s against {other_wall:.2f} s"
        )


def _times(command: object, name: str, scale: float) -> tuple[float, float]:
    """CPU and elapsed seconds."""
    with scratch_folder() as scratch:
        if case := CASES.get(name):
            spec = spec_of(case, [own.at(scale) for own in case.datasets], scratch / "output")
        else:
            spec = WORKLOADS[name].spec("record", WORKLOADS[name].inputs(scale), scratch / "output")
        (manifest := scratch / "job.yaml").write_text(json.dumps(manifest_of(spec)))
        before, started = _cpu_seconds(), time.monotonic()
        subprocess.run([command, "run", manifest], check=True, capture_output=True)
        seconds = time.monotonic() - started
        with suppress(ChildProcessError):
            while True:
                os.wait()
        return _cpu_seconds() - before, seconds


def _cpu_seconds() -> float:
    usage = resource.getrusage(resource.RUSAGE_CHILDREN)
    return usage.ru_utime + usage.ru_stime


if __name__ == "__main__":
    main()
