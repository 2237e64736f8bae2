"""Where a job's time goes. Its tasks run one by one in this process, and CPU time is counted."""

import cProfile
import pstats
import time
from contextlib import chdir, nullcontext
from pathlib import Path

import click

from benchmarks import options
from benchmarks.machine import scratch_folder
from benchmarks.wide import CASES, spec_of
from benchmarks.workloads import WORKLOADS, Spec
from podreduce.model.errors import AttemptError
from podreduce.model.spec.job import JobSpec
from podreduce.shuffle.allocator import tune_allocator
from podreduce.testing.driver import Driver

SLOT_MEMORY = 1 << 30
NAMES = [
    *(f"{workload}-{style}" for workload in WORKLOADS for style in WORKLOADS[workload].styles),
    *CASES,
]


@click.command()
@options.some_of("workload", NAMES)
@options.scale
@click.option("--top", default=0, help="Profile, and show this many of the costliest functions.")
def main(workloads, scale, top):
    """Print the CPU seconds of each job."""
    tune_allocator(SLOT_MEMORY)
    for name in workloads:
        with scratch_folder() as scratch, chdir(scratch):
            spec = JobSpec.model_validate(_spec(name, scale, scratch / "output"))
            for file in spec.files:
                Path(file.name).symlink_to(file.path)
            driver = Driver(spec, scratch / "worker", SLOT_MEMORY)
            started = time.process_time()
            try:
                with cProfile.Profile() if top else nullcontext() as profile:
                    driver.run_to_output()
            except AttemptError as error:
                print(f"{name:24} FAILED: {error}")
                continue
            print(f"{name:24} {time.process_time() - started:6.2f}", flush=True)
        if top:
            pstats.Stats(profile).strip_dirs().sort_stats("tottime").print_stats(top)


def _spec(name: str, scale: float, output: Path) -> Spec:
    if case := CASES.get(name):
        return spec_of(case, [own.at(scale) for own in case.datasets], output)
    workload, _, style = name.rpartition("-")
    return WORKLOADS[workload].spec(style, WORKLOADS[workload].inputs(scale), output)


if __name__ == "__main__":
    main()
