"""Holds a job in one of its phases, injects a fault, and checks that nothing shows for it."""

import contextlib
import time
from collections import Counter
from dataclasses import dataclass
from pathlib import Path

from podreduce.model.attempts import unpack_attempts
from tests.cluster.workloads import ON_THE_CLAIM, parse_counts, write_words
from tests.testbed import cluster, hdfs, kube, release, shell
from tests.testbed.hosts import HOSTS, NODES

_UNDER_WAY = {
    "map": {"0-map"},
    "shuffle": {"0-map", "0-reduce"},
    "reduce": {"0-reduce"},
    "commit": {"2-commit"},
}
PHASES = tuple(_UNDER_WAY)
FAULTS = ("kill_worker", "crash_node", "cut_node", "kill_operator", "restart_api_server")
FAULTS += ("fill_cluster", "evict_worker")

MAPS, LINES_PER_MAP, WORDS = 7, 100, 30

_IN_RELEASE = f"--namespace={release.NAMESPACE}"

GATES = """
import os, pathlib, time

def hold(phase):
    gate = pathlib.Path("/data", os.environ["GATE"])
    while os.environ["HELD"] == phase and not gate.exists():
        gate.with_suffix(".reached").touch()
        time.sleep(0.05)
"""
# The map's keys are random, so a map that runs again gives other output than it did before.
CODE = """
import random
import podreduce
from gates import hold

def scatter(offset, line):
    if offset in (35_000, 45_000, 55_000, 65_000):
        hold("map")
    if offset == 65_000:
        hold("shuffle")
    podreduce.counters["lines"] += 1
    yield random.randrange(30), line

def count(_, lines):
    hold("reduce")
    for line in lines:
        podreduce.counters["shuffled lines"] += 1
        for word in line.split():
            yield word, 1
"""
# A commit runs none of the job's code, so its gate is put in as the worker's Python starts.
SITECUSTOMIZE = """
from gates import hold
from podreduce.storage.staging.swap import Swap

def swap_when_let(swap, carry_out=Swap.carry_out):
    hold("commit")
    carry_out(swap)

Swap.carry_out = swap_when_let
"""


@dataclass
class Trial:
    namespace: object
    source: str
    expected: Counter
    volume: Path

    @classmethod
    def prepare(cls, namespace, folder):
        expected = write_words(folder / "words", MAPS * LINES_PER_MAP, WORDS)
        volume = namespace.shared_volume()
        (volume / "gates.py").write_text(GATES)
        (volume / "sitecustomize.py").write_text(SITECUSTOMIZE)
        return cls(namespace, namespace.put(folder / "words"), expected, volume)

    def run(self, name, fault, phase, speculation=True):
        """Returns the seconds until the struck worker's task ran again, if a worker was struck."""
        results = self.namespace.url(name)
        variables = {"PYTHONPATH": "/data", "HELD": phase, "GATE": name}
        env = [{"name": variable, "value": value} for variable, value in variables.items()]
        spec = {
            "inputs": [{"path": self.source}],
            "output": {"path": f"{results}/out"},
            "code": CODE,
            "speculation": speculation,
            "splitSize": 100 * LINES_PER_MAP,
            "steps": [
                {
                    "mapper": {"function": "scatter"},
                    "reducer": {"function": "count"},
                    "reducers": 3,
                },
                {"reducer": {"aggregate": "sum"}, "reducers": 2},
            ],
            "workers": ON_THE_CLAIM | {"max": 3, "env": env},
        }
        job = self.namespace.submit(spec, name)
        gate = self.volume / name
        shell.wait_for("the gate to be reached", gate.with_suffix(".reached").exists)
        victim, task, maps = shell.wait_for(f"the {phase} phase", lambda: self._find(job, phase))
        struck_at, resumed_after = time.monotonic(), None
        with globals()[fault](self.namespace, victim):
            gate.touch()
            if fault in ("kill_worker", "crash_node", "cut_node"):
                shell.wait_for(
                    f"{task} to resume", lambda: self._resumed(job, victim, task, maps), 200
                )
                resumed_after = time.monotonic() - struck_at
        status = job.completes(timeout=280)

        assert parse_counts(job.output()) == self.expected
        lines = MAPS * LINES_PER_MAP
        assert status["counters"] == {"lines": lines, "shuffled lines": lines}
        assert self.namespace.leftovers() == []
        left = [line.split()[-1] for line in hdfs.dfs("-ls", "-R", results).splitlines()]
        names = ["", "/_SUCCESS", "/_history.json", "/part-00000", "/part-00001"]
        assert left == [f"{results}/out{name}" for name in names]
        if fault == "evict_worker":
            assert status["redoneAttempts"] <= 1, "more than the running attempt was repeated"
        if fault in ("kill_operator", "restart_api_server"):
            events = self.namespace.get("events", f"--field-selector=involvedObject.name={name}")
            assert "WorkerLost" not in [event["reason"] for event in events]
        return resumed_after

    def _orders(self, job):
        trackers = self.namespace.get("tasktrackers", f"--selector=podreduce.io/job={job.name}")
        return {tracker["metadata"]["name"]: tracker["spec"] for tracker in trackers}

    def _find(self, job, phase):
        """Once the job is in the phase: a busy worker with something to lose, its task and maps."""
        orders = self._orders(job)
        kinds = {task.rpartition("-")[0] for spec in orders.values() for task in _tasks(spec)}
        if kinds >= _UNDER_WAY[phase]:
            for worker, spec in orders.items():
                maps = unpack_attempts(spec.get("maps", {}).get("attempts", ""))
                if _tasks(spec) and (maps or phase == "commit"):
                    return worker, _tasks(spec)[0], maps
        return None

    def _resumed(self, job, victim, task, maps):
        """Another worker has the task or one of the victim's maps, or the job is past them."""
        orders = self._orders(job)
        moved_on = any(spec.get("round", 0) > int(task[0]) for spec in orders.values())
        others = [spec for worker, spec in orders.items() if worker != victim]
        lost = {task, *(f"0-map-{index}" for index in maps)}
        return not orders or moved_on or any(lost.intersection(_tasks(spec)) for spec in others)


def _tasks(orders):
    return [attempt.rpartition("-")[0] for attempt in orders.get("attempts", "").split()]


def _node_of(namespace, worker):
    return HOSTS[namespace.get("pod", worker)["spec"]["nodeName"]]


@contextlib.contextmanager
def kill_worker(namespace, worker):
    namespace.kubectl("delete", "pod", worker, "--force")
    yield


@contextlib.contextmanager
def evict_worker(namespace, worker):
    namespace.evict(worker)
    yield


def crash_node(namespace, worker):
    return cluster.crashed(_node_of(namespace, worker))


def cut_node(namespace, worker):
    return cluster.disconnected(_node_of(namespace, worker))


def leader():
    """Waits for one, since the Lease is free for a moment after a rollout."""
    lease = ("lease", release.NAME, _IN_RELEASE)
    return shell.wait_for("a leader", lambda: kube.get(*lease)["spec"]["holderIdentity"])


def operator_pods():
    """Their nodes, by their names."""
    pods = kube.get("pods", _IN_RELEASE, "--selector=app.kubernetes.io/component=operator")
    return {pod["metadata"]["name"]: pod["spec"].get("nodeName") for pod in pods}


@contextlib.contextmanager
def kill_operator(*_):
    pod = kube.get("pod", leader(), _IN_RELEASE)
    [container] = pod["status"]["containerStatuses"]
    task = container["containerID"].removeprefix("containerd://")
    node = HOSTS[pod["spec"]["nodeName"]]
    node.run("ctr", "--namespace=k8s.io", "tasks", "kill", "--signal=SIGKILL", task)
    kube.kubectl("delete", "pod", pod["metadata"]["name"], _IN_RELEASE, "--wait=false")
    yield


@contextlib.contextmanager
def fill_cluster(namespace, _):
    """Another job takes all the room, and then the operator's pods must start elsewhere."""
    spec = {
        "inputs": [{"path": "/data/gates.py"}],
        "output": {"path": "/data/filler"},
        "code": "import time\ndef mapper(offset, line):\n    time.sleep(3600)\n    yield line, 1",
        "splitSize": 1,
        "workers": ON_THE_CLAIM | {"max": 100, "resources": {"requests": {"cpu": "450m"}}},
    }
    filler = namespace.submit(spec, "filler")
    filler.wait_until(lambda status: "Insufficient" in status.get("message", ""))
    pods = operator_pods()
    with cluster.cordoned(*[node for node in NODES if node.name in pods.values()][:2]):
        kube.kubectl("delete", "pods", *pods, _IN_RELEASE, "--wait=false")
        shell.wait_for("a new leader", lambda: leader() not in pods)
        yield
    filler.delete()


@contextlib.contextmanager
def restart_api_server(*_):
    with cluster.api_server_down():
        yield
        time.sleep(16)  # Longer than a worker may be silent.
