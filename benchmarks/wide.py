"""Every operation, format, type and source at two sizes, each beside its nearest plain neighbour.

Manifests run through `podreduce run`, and pipelines through `job.run()` in this process. The time
of a tiny job is subtracted from each, since start-up would hide a cliff in a short run.
"""

import json
import sys
import time
from collections.abc import Callable
from contextlib import ExitStack
from functools import partial
from pathlib import Path
from typing import NamedTuple

import click
import duckdb

from benchmarks import options, wide_cases, wide_pipelines
from benchmarks.machine import PODREDUCE, RunError, measure, scratch_folder
from benchmarks.wide_cases import Case
from benchmarks.wide_data import EVENTS
from benchmarks.workloads import JOBS, run_locally, with_paths
from podreduce import JobFailed, PipelineError
from podreduce.model.slow_paths import SlowPath

CASES = {case.name: case for case in (*wide_cases.cases(), *wide_pipelines.cases())}
ON_CLUSTER = (
    *("in-text-batch", "in-gzip", "key-str", "value-object", "commands-cat"),
    *("read-parquet", "read-csv", "read-jsonl", "read-orc", "read-partitioned"),
    *("write-parquet", "write-partitioned", "op-aggregate", "op-join", "op-sort", "op-map"),
)
CLIFF = 5
SIZE_STEP = 10
LEAST_SECONDS = 0.1
"""A shorter time counts as this much in a ratio, because it is mostly noise."""


class Run(NamedTuple):
    seconds: float
    stats: dict[str, int]


Runner = Callable[[Case, float], Run]


@click.command()
@options.some_of("workload", CASES)
@click.option("--scale", default=0.5, show_default=True, help="The larger size. 1 is 2M records.")
@click.option("--cluster", is_flag=True, help="Run some of the cases on the test cluster instead.")
def main(workloads, scale, cluster):
    """Print a table, and fail if a case is wrong, or is a cliff with no stated reason."""
    chosen = set(workloads) & set(ON_CLUSTER if cluster else CASES)
    while neighbours := {CASES[name].neighbour or name for name in chosen} - chosen:
        chosen |= neighbours
    with ExitStack() as exits:
        run = _on_cluster(exits) if cluster else run_here
        problems = _compare([case for case in CASES.values() if case.name in chosen], run, scale)
    sys.exit("\n".join(problems) or 0)


def _compare(cases: list[Case], run: Runner, scale: float) -> list[str]:
    plain = {False: CASES["in-text-batch"], True: CASES["op-select"]}
    start_up = {kind: min(run(own, 0).seconds for _ in range(3)) for kind, own in plain.items()}
    sizes, times, problems = (scale / SIZE_STEP, scale), {}, []
    small, large = (f"{round(EVENTS.rows * size):,} records, s" for size in sizes)
    print(
        f"Less a start-up of {start_up[False]:.2f} s, or {start_up[True]:.2f} s for a pipeline.\n"
    )
    print(f"| Case | {small} | {large} | Neighbour | Times its time (aim: {CLIFF}) | Why |")
    print("|---" * 6 + "|")
    for case in cases:
        try:
            runs = [_checked(case, size, run(case, size)) for size in sizes]
        except (RunError, JobFailed, PipelineError) as error:
            problems.append(f"FAILED: {case.name}: {error}")
            continue
        own = times[case.name] = [
            max(0, each.seconds - start_up[case.is_pipeline]) for each in runs
        ]
        pairs = zip(own, times.get(case.neighbour, own), strict=True)
        ratio = max(seconds / max(other, LEAST_SECONDS) for seconds, other in pairs)
        taken = [
            f"{runs[-1].stats[p]:,} records {p.reason}" for p in SlowPath if p in runs[-1].stats
        ]
        why = "; ".join(filter(None, [case.reason, *taken]))
        if ratio > CLIFF and not why:
            problems.append(
                f"CLIFF: {case.name} takes {ratio:.1f} times as long as {case.neighbour}"
            )
        against = f"{case.neighbour} | {ratio:.1f}" if case.neighbour else " | "
        print(f"| {case.name} | {own[0]:.2f} | {own[1]:.2f} | {against} | {why} |", flush=True)
    return problems


def _checked(case: Case, scale: float, run: Run) -> Run:
    events = f"with events as (from '{EVENTS.at(scale)}/*.parquet')"
    [(expected,)] = duckdb.sql(f"{events} select count(*) from ({case.result})").fetchall()
    if (written := run.stats.get("outputRecords", 0)) != expected:
        raise RunError(f"it wrote {written:,} records, where DuckDB finds {expected:,}")
    return run


def spec_of(case: Case, inputs: list[object], output: object) -> dict:
    if case.is_pipeline:
        return {"code": wide_pipelines.code_of(case, inputs, output)} | case.spec["fields"]
    return with_paths(case.spec, inputs, output)


def run_here(case: Case, scale: float) -> Run:
    inputs = [dataset.at(scale) for dataset in case.datasets]
    with scratch_folder() as scratch:
        spec = spec_of(case, inputs, output := scratch / "output")
        if case.is_pipeline:
            started, names = time.monotonic(), {"__name__": "case"}
            exec(spec["code"], names)
            stats = names["job"].run().stats
            return Run(time.monotonic() - started, stats)
        if case.name == "mrjob":
            script = JOBS / "clicks_mrjob.py"
            usage = measure([PODREDUCE, "mrjob", script, *inputs, "--output-dir", output])
        else:
            usage = run_locally(spec, scratch)
        return Run(usage.seconds, _stats(output))


def _stats(output: Path) -> dict[str, int]:
    return json.loads((output / "_history.json").read_text())["status"]["stats"]


def _on_cluster(exits: ExitStack) -> Runner:
    """Needs `python -m tests.testbed up`, and then `deploy`."""
    from benchmarks.testbed import in_hdfs, own_namespace, run_job
    from tests.testbed import hdfs

    namespace, copies = exits.enter_context(own_namespace()), {}
    exits.callback(partial(hdfs.dfs, "-rm", "-r", "-f", namespace.url("wide")))

    def run(case: Case, scale: float) -> Run:
        folders = [dataset.at(scale) for dataset in case.datasets]
        copies.update({folder: in_hdfs(folder) for folder in folders if folder not in copies})
        output = namespace.url(f"wide/{time.time_ns()}")
        seconds, status = run_job(namespace, spec_of(case, [*map(copies.get, folders)], output))
        return Run(seconds, status["stats"])

    return run


if __name__ == "__main__":
    main()
