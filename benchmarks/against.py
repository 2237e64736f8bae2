"""This checkout's time as a ratio of another installation's, such as the last release's."""

import json
from statistics import median

import click

from benchmarks import options
from benchmarks.machine import PODREDUCE, measure, scratch_folder
from benchmarks.wide import CASES, spec_of
from benchmarks.workloads import WORKLOADS, manifest_of

AIM = 1.1
DEFAULT_WORKLOADS = ["tiny", "wordcount", "in-bzip2", "in-small-files", "1000-reducers"]


@click.command()
@click.argument("other", type=click.Path(exists=True, dir_okay=False))
@click.argument("workloads", nargs=-1, type=click.Choice([*WORKLOADS, *CASES]), metavar="[JOB]...")
@options.scale
@options.runs(3)
def main(other, workloads, scale, runs):
    """Run per-record workloads or cases of `wide` in turn with OTHER, a `podreduce` command."""
    print("| Job | CPU seconds | The other's | Ratio | Aim | Seconds | The other's |")
    print("|---" * 7 + "|")
    for name in workloads or DEFAULT_WORKLOADS:
        turns = [[_times(own, name, scale) for own in (PODREDUCE, other)] for _ in range(runs)]
        (cpu, wall), (other_cpu, other_wall) = (
            map(median, zip(*times, strict=True)) for times in zip(*turns, strict=True)
        )
        figures = (cpu, other_cpu, cpu / other_cpu, AIM, wall, other_wall)
        print(f"| {name} |", *(f"{figure:.2f} |" for figure in figures))


def _times(command: object, name: str, scale: float) -> tuple[float, float]:
    """CPU and elapsed seconds."""
    with scratch_folder() as scratch:
        if case := CASES.get(name):
            spec = spec_of(case, [own.at(scale) for own in case.datasets], scratch / "output")
        else:
            spec = WORKLOADS[name].spec("record", WORKLOADS[name].inputs(scale), scratch / "output")
        (manifest := scratch / "job.yaml").write_text(json.dumps(manifest_of(spec)))
        usage = measure([command, "run", manifest])
        return usage.cpu_seconds, usage.seconds


if __name__ == "__main__":
    main()
