"""Jobs on the test cluster while pods come and go. Tasks sleep, so several jobs run at once."""

import math
import random
import re
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from functools import partial

import click
from kubernetes.utils import parse_quantity

from benchmarks import spark_pods
from benchmarks.machine import scratch_folder
from benchmarks.testbed import deployed_version, own_namespace
from podreduce_operator.monitor.record import unpack
from tests.cluster.workloads import SMALL_WORKERS, parse_counts, write_words
from tests.testbed import hdfs, shell
from tests.testbed.hosts import NODES

WORKERS, REDUCERS, REDUCE_SECONDS, KEYS, VALUE_BYTES = 3, 6, 5, 600, 10_000
GIVE_UP_SECONDS = 300
WAITING = """
import time
def mapper(offset, line):
    time.sleep({map_seconds})
    return ((key, "x" * {value_bytes}) for key in range({keys}))
def reducer(key, values):
    time.sleep({seconds_a_key})
    yield key, sum(map(len, values))
"""
SLOW_COUNT = """
import time
def mapper(offset, line):
    if offset % 100_000 == 0:
        time.sleep({pause})
    yield line[:9], 1
"""


@click.group()
def main():
    """Needs `python -m tests.testbed up`, and then `deploy`."""


class Podreduce:
    selector = "podreduce.io/job=job"

    def __init__(self, namespace, maps, map_seconds):
        self.namespace = namespace
        hdfs.dfs("-put", "-", namespace.url("in"), stdin="\n" * maps)
        code = WAITING.format(
            map_seconds=map_seconds,
            keys=KEYS,
            value_bytes=VALUE_BYTES,
            seconds_a_key=REDUCE_SECONDS * REDUCERS / KEYS,
        )
        functions = {name: {"function": name} for name in ("mapper", "reducer")}
        spec = {"inputs": [{"path": namespace.url("in")}], "output": {"path": namespace.url("out")}}
        spec |= {"code": code, "splitSize": 1, "steps": [functions | {"reducers": REDUCERS}]}
        self.job = namespace.submit(spec | {"workers": SMALL_WORKERS | {"max": WORKERS}})

    def has_ended(self):
        return "completionTime" in self.job.status()

    def attempts(self):
        timeline = unpack(self.job.status()["history"]).timeline
        return sum(bar.attempts for bar in timeline if bar.kind in ("map", "reduce"))


class Spark:
    selector = "spark-role=executor"

    def __init__(self, namespace, maps, map_seconds):
        self.namespace = namespace
        spark_pods.prepare(namespace)
        sizes = (maps, map_seconds, REDUCERS, REDUCE_SECONDS, KEYS, VALUE_BYTES)
        properties = {
            "executor.instances": WORKERS,
            "executor.cores": 1,
            "executor.memory": "512m",
            "executor.maxNumFailures": 1000,
            "kubernetes.executor.request.cores": "100m",
            # The test cluster's etcd is too old for the watch that Spark asks for.
            "kubernetes.executor.enableApiWatcher": "false",
            "kubernetes.executor.apiPollingInterval": "1s",
            "kubernetes.decommission.script": "/opt/engines/spark_decommission.sh",
            "decommission.enabled": "true",
            "storage.decommission.enabled": "true",
            "storage.decommission.shuffleBlocks.enabled": "true",
            "storage.decommission.fallbackStorage.path": namespace.url("fallback/"),
        }
        arguments = ["spark_spot", "waiting", namespace.url("out"), *map(str, sizes)]
        spark_pods.start(namespace, arguments, **{f"spark.{k}": v for k, v in properties.items()})

    def has_ended(self):
        return self.namespace.get("pod", "driver")["status"]["phase"] in ("Succeeded", "Failed")

    def attempts(self):
        log = self.namespace.kubectl("logs", "driver")
        for cause in re.findall(r"Job aborted.*", log)[:1]:
            print(cause[:300])
        counted = re.search(r"^(\d+) attempts$", log, re.M)
        return int(counted[1]) if counted else math.nan


def running_pods(run):
    pods = run.namespace.get("pods", f"--selector={run.selector}")
    return [
        pod["metadata"]["name"]
        for pod in pods
        if pod["status"]["phase"] == "Running" and "deletionTimestamp" not in pod["metadata"]
    ]


def is_exact(namespace, maps):
    with suppress(shell.CommandError):
        lines = hdfs.dfs("-text", f"{namespace.url('out')}/part-*").splitlines()
        return sorted(lines) == sorted(f"{key}\t{maps * VALUE_BYTES}" for key in range(KEYS))
    return False


def run_under_evictions(engine, maps, map_seconds, grace, every):
    """Seconds count from the first running worker, so Spark's driver starts for free."""
    rng, evicted = random.Random(0), 0
    with own_namespace() as namespace:
        run = engine(namespace, maps, map_seconds)
        shell.wait_for("a worker", lambda: running_pods(run), GIVE_UP_SECONDS, pause=1)
        started = time.monotonic()
        while not run.has_ended() and time.monotonic() - started < GIVE_UP_SECONDS:
            if (
                every
                and time.monotonic() - started > every * (evicted + 1)
                and (pods := running_pods(run))
            ):
                with suppress(shell.CommandError):  # The job has just ended.
                    namespace.evict(rng.choice(pods), grace)
                    evicted += 1
            time.sleep(1)
        seconds, attempts = time.monotonic() - started, run.attempts() / (maps + REDUCERS)
        ending = "exact" if is_exact(namespace, maps) else "NO EXACT OUTPUT"
    figures = f"{seconds:.0f} s, {attempts:.2f} attempts a task, {ending}"
    print(f"{engine.__name__} with {evicted} evictions: {figures}", flush=True)
    return seconds


@main.command()
@click.option("--engine", "names", multiple=True, default=("podreduce", "spark"))
@click.option("--maps", default=24)
@click.option("--map-seconds", default=13)
@click.option("--grace", default=20, help="The notice that a pod gets, in seconds.")
@click.option("--every", default=10, help="Seconds between evictions.")
def evictions(names, maps, map_seconds, grace, every):
    """One of three workers is evicted again and again, beside the same job left in peace."""
    engines = [engine for engine in (Podreduce, Spark) if engine.__name__.lower() in names]
    if Spark in engines:
        spark_pods.image()
    with ThreadPoolExecutor(2 * len(engines)) as threads:
        start = partial(threads.submit, run_under_evictions)
        runs = {e: [start(e, maps, map_seconds, grace, s) for s in (0, every)] for e in engines}
    for engine, (quiet, evicted) in runs.items():
        print(f"{engine.__name__}: {evicted.result() / quiet.result():.2f} times its quiet time")


@main.command()
def once():
    """One eviction, and then a share that falls to one worker, in a job of short tasks."""
    with own_namespace() as namespace:
        run = Podreduce(namespace, maps=30, map_seconds=2)
        run.job.wait_until(lambda status: status.get("maps", {}).get("succeeded", 0) >= 9)
        namespace.evict(running_pods(run)[0])
        status = run.job.wait_until(lambda status: status["maps"]["succeeded"] >= 21)
        print(f"after {status['evictions']} eviction, {status['redoneAttempts']} attempts redone")
        run.job.patch({"workers": {"max": 1}})
        asked_at = time.monotonic()
        shell.wait_for("one worker", lambda: len(running_pods(run)) == 1)
        print(f"down to one worker after {time.monotonic() - asked_at:.1f} s, with 2 s tasks")
        run.job.completes()
        print(
            f"{run.attempts()} attempts for {30 + REDUCERS} tasks; exact: {is_exact(namespace, 30)}"
        )
        print(namespace.podreduce("status", "job").stdout)


@main.command()
@click.option("--full-seconds", default=5, help="From when the job is planned.")
@click.option("--small", is_flag=True, help="Three small workers, in place of the defaults.")
def locality(full_seconds, small):
    """A datanode's node is full as the job starts. Nothing else may use the cluster's network."""
    size, full = 96_000_000, NODES[0].name
    with own_namespace() as namespace, scratch_folder() as scratch:
        write_words(scratch / "words", size // 100)
        source = namespace.put(scratch / "words", block_size=2 << 20, replication=1)
        _fill(namespace, full)
        spec = {"inputs": [{"path": source}], "output": {"path": namespace.url("out")}}
        step = {"mapper": {"function": "mapper"}, "reducer": {"aggregate": "sum"}}
        spec |= {"code": SLOW_COUNT.format(pause=0.1), "steps": [step]}
        spec |= {"workers": SMALL_WORKERS | {"max": WORKERS}} if small else {}
        before = sum(node.received_bytes() for node in NODES)
        job = namespace.submit(spec)
        job.wait_until(lambda status: status.get("maps", {}).get("total"))
        time.sleep(full_seconds)
        namespace.kubectl("delete", "pod", "filler", "--force")
        status = job.completes(timeout=GIVE_UP_SECONDS)
        received = sum(node.received_bytes() for node in NODES) - before
        assert parse_counts(job.output()).total() == size // 100
    for bar in unpack(status["history"]).timeline:
        if bar.kind in ("plan", "map"):
            when = f"{bar.start:.0f} to {bar.end:.0f} s"
            print(f"{bar.kind} {bar.task} on {bar.node}, {when}: {bar.outcome} {bar.locality}")
    print(f"{1 - received / size:.1%} local by the nodes' counters, and {status['locality']}")


def _fill(namespace, node):
    """With a pod that requests all the CPU that the node has left."""
    described = namespace.kubectl("describe", "node", node)
    allocatable = parse_quantity(namespace.get("node", node)["status"]["allocatable"]["cpu"])
    taken = re.search(r"Allocated resources:.*?cpu\s+(\S+)", described, re.S)[1]
    confined = {"allowPrivilegeEscalation": False, "capabilities": {"drop": ["ALL"]}}
    confined |= {"runAsNonRoot": True, "seccompProfile": {"type": "RuntimeDefault"}}
    container = {"name": "filler", "image": deployed_version(), "command": ["sleep", "inf"]}
    container["resources"] = {"requests": {"cpu": str(allocatable - parse_quantity(taken))}}
    spec = {"nodeName": node, "containers": [container | {"securityContext": confined}]}
    namespace.apply(
        {"apiVersion": "v1", "kind": "Pod", "metadata": {"name": "filler"}, "spec": spec}
    )


if __name__ == "__main__":
    main()
