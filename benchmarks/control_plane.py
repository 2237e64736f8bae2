"""The deployed operator and the real API server, under many jobs and under many workers.

The pods are real objects, but select a node that doesn't exist. This process plays their workers.
"""

import asyncio
import contextlib
import os
import re
import sys
import time
from collections.abc import Iterator
from typing import NamedTuple

import click
from kubernetes.aio.client import ApiClient, Configuration
from kubernetes.aio.config import load_kube_config

from benchmarks import options
from benchmarks.machine import RunError
from benchmarks.results import Measurement, Subject, record
from benchmarks.simulated_workers import Fleet
from benchmarks.testbed import api_writes, deployed_version, own_namespace
from benchmarks.workloads import Spec, manifest_of, with_paths
from podreduce.model.kube import JOBS
from tests.testbed import kube, release
from tests.testbed.hosts import CONTROL
from tests.testbed.shell import KUBECONFIG

JOBS_AT_ONCE = 50
TIMEOUT_SECONDS = 600


class Load(NamedTuple):
    jobs: int
    workers: int
    """This and the rest are for each job."""
    maps: int
    reduces: int
    task_seconds: float


def _load(name: str, scale: float) -> Load:
    if name == "many-jobs":
        return Load(round(300 * scale), workers=1, maps=2, reduces=1, task_seconds=0)
    workers = round(200 * scale)
    return Load(1, workers, maps=10 * workers, reduces=workers, task_seconds=3)


@click.command()
@options.some_of("workload", ("many-jobs", "many-workers"))
@options.scale
def main(workloads, scale):
    """Needs `python -m tests.testbed up`, and then `deploy`. Restarts the operator."""
    _enter_cluster_network()
    with _budget(round(200 * scale) + JOBS_AT_ONCE):
        for name in workloads:
            figures = _measure(_load(name, scale))
            subject = Subject("control", name, "podreduce", scale)
            record(Measurement(subject, figures, version=deployed_version()))


def _measure(load: Load) -> dict[str, float]:
    with own_namespace() as namespace:
        before = api_writes()
        seconds, fleet = asyncio.run(_run(namespace.name, load))
        namespace.leftovers()
        writes = (api_writes() - before).total()
    return {
        "seconds": seconds,
        "jobs a minute": 60 * load.jobs / seconds,
        "workers at once": fleet.most_alive,
        "API writes": writes,
        "writes a worker": writes / fleet.started,
        "writes a task": writes / (load.jobs * (load.maps + load.reduces)),
        "operator MiB": _operator_peak_mib(),
    }


async def _run(namespace: str, load: Load) -> tuple[float, Fleet]:
    configuration = Configuration()
    await load_kube_config(str(KUBECONFIG), client_configuration=configuration)
    configuration.connection_pool_maxsize = 0  # Unlimited, since each worker holds a watch.
    async with (
        ApiClient(configuration) as client,
        asyncio.timeout(TIMEOUT_SECONDS),
        asyncio.TaskGroup() as group,
    ):
        fleet = Fleet(client, namespace)
        playing = group.create_task(fleet.run())
        started = time.monotonic()
        await _run_jobs(fleet, load)
        seconds = time.monotonic() - started
        playing.cancel()
    return seconds, fleet


async def _run_jobs(fleet: Fleet, load: Load) -> None:
    """Submits another job whenever one ends."""
    path = JOBS.at(fleet.namespace)
    waiting = [manifest_of(_spec(load), f"job-{number}") for number in range(load.jobs)]
    for _ in range(min(JOBS_AT_ONCE, load.jobs)):
        await fleet.api.create(path, waiting.pop())
    ended = set()
    async for event in fleet.watch(path):
        name, status = event["object"]["metadata"]["name"], event["object"].get("status", {})
        if "failure" in status:
            raise RunError(f"{name}: {status['failure']['message']}")
        if "completionTime" in status and name not in ended:
            ended.add(name)
            if waiting:
                await fleet.api.create(path, waiting.pop())
            if len(ended) == load.jobs:
                return
    raise RunError("the API server ended the watch")


def _spec(load: Load) -> Spec:
    spec = {
        "code": "def mapper(offset, line): yield line, 1",
        "params": {"maps": load.maps, "reduces": load.reduces, "seconds": load.task_seconds},
        "workers": {"max": load.workers, "nodeSelector": {"podreduce.io/simulated": "true"}},
    }
    return with_paths(spec, ["hdfs://namenode/never-read"], "hdfs://namenode/never-written")


@contextlib.contextmanager
def _budget(workers: int) -> Iterator[None]:
    image = deployed_version()
    release.deploy(image, {"workers": {"budget": workers}})
    try:
        yield
    finally:
        release.deploy(image)


def _operator_peak_mib() -> float:
    operator = (f"--namespace={release.NAMESPACE}", f"deployment/{release.NAME}")
    status = kube.kubectl("exec", *operator, "--", "cat", "/proc/1/status")
    return int(re.findall(r"VmHWM:\s*(\d+)", status)[0]) / 1024


def _enter_cluster_network() -> None:
    """Starts this program again where it can reach the API server directly."""
    if not CONTROL.network.samefile("/proc/self/ns/net"):
        command = CONTROL.on_network(sys.executable, *sys.orig_argv[1:])
        os.execvp(command[0], command)


if __name__ == "__main__":
    main()
