"""Jobs on the test cluster with HDFS, from submission to the end, beside Spark."""

import contextlib
import sys
import time
from collections.abc import Iterator
from itertools import product

import click

from benchmarks import options, spark_pods
from benchmarks.contenders import PEERS
from benchmarks.machine import CORES, RunError, scratch_folder
from benchmarks.results import Measurement, Results, Subject, record
from benchmarks.testbed import api_writes, deployed_version, in_hdfs, own_namespace, run_job
from benchmarks.workloads import WORKLOADS
from tests.testbed import hdfs
from tests.testbed.jobs import Namespace


@click.group()
def main():
    """Needs `python -m tests.testbed up`, and then `deploy`."""


@main.command()
@options.some_of("workload", ("tpch-03", "corpus"))
@options.some_of("contender", ("podreduce-pipeline", "spark"))
@options.scale
@options.runs(1)
def peers(workloads, contenders, scale, runs):
    """podreduce and Spark in turn. The first use of Spark builds its image."""
    sources = {name: in_hdfs(WORKLOADS[name].data(scale)) for name in workloads}
    with own_namespace() as namespace:
        if "spark" in contenders:
            spark_pods.prepare(namespace)
        for _, workload, contender in product(range(runs), workloads, contenders):
            _measure(namespace, Subject("cluster", workload, contender, scale), sources[workload])
    sys.exit("\n".join(Results().disagreements()) or 0)


def _measure(namespace: Namespace, subject: Subject, source: str) -> None:
    workload = WORKLOADS[subject.workload]
    with _output(namespace) as output, scratch_folder() as scratch:
        if subject.contender == "spark":
            seconds = spark_pods.run(namespace, PEERS["spark"].arguments(workload, output, source))
            version = spark_pods.image()
        else:
            seconds = _submit(namespace, workload.pipeline_arguments(source, output))
            version = deployed_version()
        hdfs.dfs("-get", output, copy := scratch / "output")
        figures = {"seconds": seconds} | workload.recall(subject.scale, copy)
        record(Measurement(subject, figures, workload.digest(copy), version))


def _submit(namespace: Namespace, arguments: list[object]) -> float:
    """The seconds of the whole command."""
    started = time.monotonic()
    ended = namespace.podreduce("submit", *arguments, "--wait")
    seconds = time.monotonic() - started
    if ended.returncode:
        raise RunError(ended.stderr)
    namespace.leftovers()
    namespace.kubectl("delete", "mapreducejobs", "--all")
    return seconds


@main.command()
@click.option("--count", default=2000, show_default=True)
@click.option("--workers", default=CORES, show_default=True)
def tasks(count, workers):
    """One job of many trivial map tasks and a reducer, with the API server's writes counted."""
    [page] = WORKLOADS["tiny"].inputs(1)
    with own_namespace() as namespace, _output(namespace) as output, scratch_folder() as scratch:
        line = min(page.iterdir()).read_text().splitlines(keepends=True)[0]
        (lines := scratch / f"lines-{count}").write_text(line * count)
        spec = WORKLOADS["tiny"].spec("record", [in_hdfs(lines)], output)
        spec |= {"splitSize": len(line), "workers": {"max": workers}}
        before = api_writes()
        seconds, status = run_job(namespace, spec)
        writes = (api_writes() - before).total()
    done = status["maps"]["succeeded"] + status["reduces"]["succeeded"]
    figures = {
        "seconds": seconds,
        "tasks": done,
        "tasks a second": done / seconds,
        "API writes": writes,
        "writes a task": writes / done,
    }
    subject = Subject("control", "trivial-tasks", "podreduce", count / 2000)
    record(Measurement(subject, figures, version=f"{deployed_version()} {workers}"))


@contextlib.contextmanager
def _output(namespace: Namespace) -> Iterator[str]:
    try:
        yield namespace.url("output")
    finally:
        hdfs.dfs("-rm", "-r", "-f", namespace.url("output"))


if __name__ == "__main__":
    main()
