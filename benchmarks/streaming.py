"""Jobs written for Hadoop Streaming and mrjob, against other ways to run them on these cores."""

import shlex
import sys
from collections.abc import Callable
from functools import partial
from itertools import product
from pathlib import Path
from typing import NamedTuple

import click

from benchmarks import options
from benchmarks.machine import CORES, PODREDUCE, measure, scratch_folder
from benchmarks.results import Measurement, Results, Subject, podreduce_version, record
from benchmarks.workloads import WORKLOADS, run_locally, with_paths
from tests.testbed.tools import JARS

SCRIPTS = Path(__file__).with_name("scripts")
PYTHON = sys.executable


class Trial(NamedTuple):
    inputs: list[Path]
    scratch: Path
    output: Path


Runner = Callable[[Trial], float]
"""Returns the seconds that it took."""


class Contest(NamedTuple):
    workload: str
    """Whose input it reads."""
    share: float
    """Of the standard size."""
    ours: Runner
    rival_name: str
    rival: Runner
    target: float
    """How many times as fast as the rival podreduce should be."""


def sort_through_cat(trial: Trial) -> float:
    """In total order and with no tab added, so that it writes the very bytes that TeraSort does."""
    cat = {"command": "cat"}
    step = {"mapper": cat, "reducer": cat, "reducers": CORES, "totalOrder": True}
    spec = {"steps": [step | {"streaming": {"bareKeys": True}}]}
    return run_locally(with_paths(spec, trial.inputs, trial.output), trial.scratch).seconds


def terasort(trial: Trial) -> float:
    """Hadoop's own Java example, on its local runner."""
    properties = {
        "hadoop.tmp.dir": trial.scratch,
        "mapreduce.jobtracker.staging.root.dir": trial.scratch,
        "mapreduce.local.map.tasks.maximum": CORES,
        "mapreduce.local.reduce.tasks.maximum": CORES,
        "mapreduce.job.reduces": CORES,
        "mapreduce.task.io.sort.mb": 256,
        "mapreduce.client.progressmonitor.pollinterval": 50,
        "mapreduce.client.completion.pollinterval": 50,
    }
    return measure(
        [
            # TeraSort links its partition list into the working folder.
            *("env", f"--chdir={trial.scratch}"),
            *("java", "-Xmx4g", "-XX:+UseParallelGC", "-classpath", JARS / "*"),
            "org.apache.hadoop.examples.terasort.TeraSort",
            *(f"-D{name}={value}" for name, value in properties.items()),
            *(*trial.inputs, trial.output),
        ]
    ).seconds


def scripts_on_podreduce(trial: Trial) -> float:
    return measure(
        [
            *(PODREDUCE, "streaming", "-fs", "local", "-numReduceTasks", CORES),
            *("-files", f"{SCRIPTS / 'mapper.py'},{SCRIPTS / 'reducer.py'}"),
            *("-mapper", f"{PYTHON} mapper.py", "-reducer", f"{PYTHON} reducer.py"),
            *("-input", *trial.inputs, "-output", trial.output),
        ]
    ).seconds


def scripts_through_sort(trial: Trial) -> float:
    trial.output.mkdir()
    commands = (
        ["cat", *sorted(file for folder in trial.inputs for file in folder.iterdir())],
        [PYTHON, SCRIPTS / "mapper.py"],
        ["env", "LC_ALL=C", "sort", "-S", "2G", f"--parallel={CORES}", "-T", trial.scratch],
        [PYTHON, SCRIPTS / "reducer.py"],
    )
    pipeline = " | ".join(shlex.join(map(str, command)) for command in commands)
    return measure(["sh", "-c", f'{pipeline} >"$0"', trial.output / "part-00000"]).seconds


def mrjob_example(name: str, launcher: list[object], trial: Trial) -> float:
    import mrjob.examples

    script = Path(mrjob.examples.__file__).with_name(f"{name}.py")
    runner = ["--no-conf", "-r", "local", "--num-cores", CORES, "--local-tmp-dir", trial.scratch]
    return measure(
        [*launcher, script, *runner, *trial.inputs, "--output-dir", trial.output]
    ).seconds


def mrjob_contest(name: str, share: float) -> Contest:
    ours = partial(mrjob_example, name, [PODREDUCE, "mrjob"])
    return Contest(
        "wordcount", share, ours, "mrjob-local", partial(mrjob_example, name, [PYTHON]), 1
    )


CONTESTS = {
    "cat-sort": Contest("sort", 1, sort_through_cat, "terasort", terasort, 3),
    "script-wordcount": Contest(
        "wordcount", 1, scripts_on_podreduce, "gnu-sort", scripts_through_sort, 1
    ),
    "mrjob-word-freq": mrjob_contest("mr_word_freq_count", 0.1),
    "mrjob-next-word": mrjob_contest("mr_next_word_stats", 0.02),
}


@click.command()
@options.some_of("workload", CONTESTS)
@options.scale
@options.runs(3)
def main(workloads, scale, runs):
    """Run both sides of each contest in turn, and compare their median times."""
    for run, name in product(range(runs), workloads):
        contest = CONTESTS[name]
        sides = [("podreduce", contest.ours), (contest.rival_name, contest.rival)]
        # A run inherits the page cache of the one before, so the order changes each time.
        for side, runner in reversed(sides) if run % 2 else sides:
            _measure(Subject("streaming", name, side, scale), contest, runner)
    results = Results()
    for name in workloads:
        contest = CONTESTS[name]
        ours, theirs = (
            results.median(Subject("streaming", name, side, scale))
            for side in ("podreduce", contest.rival_name)
        )
        verdict = "met" if theirs / ours >= contest.target else "MISSED"
        print(
            f"{name}: {ours:.2f} s against {contest.rival_name}'s {theirs:.2f} s, "
            f"{theirs / ours:.2f} times as fast. The target of {contest.target:g} is {verdict}"
        )
    sys.exit("\n".join(results.disagreements()) or 0)


def _measure(subject: Subject, contest: Contest, runner: Runner) -> None:
    workload = WORKLOADS[contest.workload]
    with scratch_folder() as scratch:
        inputs = workload.inputs(subject.scale * contest.share)
        trial = Trial(inputs, scratch, scratch / "output")
        figures = {"seconds": runner(trial)}
        record(Measurement(subject, figures, workload.digest(trial.output), podreduce_version()))


if __name__ == "__main__":
    main()
