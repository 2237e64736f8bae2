"""podreduce against its peers, on this machine's cores."""

import sys
from collections.abc import Iterable
from itertools import product
from typing import NamedTuple

import click

from benchmarks import contenders, options
from benchmarks.machine import OutOfTimeError, RunError, read_into_cache, scratch_folder
from benchmarks.results import Measurement, Results, Subject, record
from benchmarks.workloads import WORKLOADS

CONTENDERS = sorted({name for workload in WORKLOADS.values() for name in workload.contenders})


class Stage(NamedTuple):
    workloads: Iterable[str]
    contenders: Iterable[str]
    scale: float
    rounds: int = 1
    limit: float = 60
    check: bool = True
    """Whether the first output of each job gets a digest, to compare with the others'."""


@click.command()
@options.some_of("workload", WORKLOADS)
@options.some_of("contender", CONTENDERS)
@options.scale
@options.runs(1)
@click.option("--limit", default=120.0, show_default=True, help="Seconds for one run of a peer.")
def main(workloads, contenders, scale, runs, limit):
    """Run the contenders in turn, and add the times to the results."""
    problems = run_stage(Stage(workloads, contenders, scale, runs, limit), resume=False)
    sys.exit("\n".join(problems + Results().disagreements()) or 0)


def run_stage(stage: Stage, resume: bool) -> list[str]:
    """Returns the failures. With `resume`, rounds that are in the results already are skipped."""
    problems = []
    for done, name in product(range(stage.rounds), stage.workloads):
        chosen = [own for own in WORKLOADS[name].contenders if own in stage.contenders]
        # A run inherits the page cache of the one before, so the order changes each time.
        for contender in reversed(chosen) if done % 2 else chosen:
            subject, version = (
                Subject("peers", name, contender, stage.scale),
                contenders.version(contender),
            )
            earlier = [m for m in Results().current.get(subject, ()) if m.version == version]
            if resume and (len(earlier) > done or any("over" in m.figures for m in earlier)):
                continue
            try:
                record(
                    _measure(
                        subject,
                        version,
                        stage.limit,
                        stage.check and not any(m.digest for m in earlier),
                    )
                )
            except RunError as error:
                print(f"{contender} on {name}: {error}", file=sys.stderr)
                record(Measurement(subject, {"failed": 1}, version=version))
                problems.append(f"FAILED: {contender} on {name} at scale {stage.scale:g}")
    return problems


def _measure(subject: Subject, version: str, limit: float, check: bool) -> Measurement:
    workload = WORKLOADS[subject.workload]
    read_into_cache(source := workload.data(subject.scale))
    with scratch_folder() as scratch:
        try:
            figures = contenders.run(subject.contender, workload, source, scratch, limit)
        except OutOfTimeError:
            return Measurement(subject, {"over": limit}, version=version)
        output = scratch / "output"
        if not check:
            return Measurement(subject, figures, version=version)
        figures |= workload.recall(subject.scale, output)
        return Measurement(subject, figures, workload.digest(output), version)


if __name__ == "__main__":
    main()
