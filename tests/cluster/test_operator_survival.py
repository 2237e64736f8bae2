"""With the chart's defaults, the operator comes back whatever has happened to its pods."""

import time

import pytest

from tests.cluster.faults import leader, operator_pods
from tests.cluster.workloads import parse_counts, read_parts, word_count, write_words
from tests.testbed import cluster, kube, release, shell
from tests.testbed.hosts import HOSTS

GATED = """
import os, time

def mapper(offset, line):
    while not os.path.exists("/data/gate"):
        time.sleep(0.1)
    for word in line.split():
        yield word, 1

def reducer(word, counts):
    yield word, sum(counts)
"""


@pytest.fixture
def full_cluster(namespace, image):
    """A job of default workers holds all the room, and has more pods waiting."""
    if len(nodes := list(operator_pods().values())) != 2 or len(set(nodes) - {None}) != 2:
        release.restart_operator(image)  # An earlier test has left both pods on one node.
    volume = namespace.shared_volume()
    expected = write_words(volume / "words", 1000)
    workers = {"max": 1000, "volumes": [{"claimName": "data", "mountPath": "/data"}]}
    spec = word_count("/data/words", "/data/out", code=GATED, steps=[], splitSize=1000)
    job = namespace.submit(spec | {"workers": workers})
    job.wait_until(lambda status: "Insufficient" in status.get("message", ""))
    yield job
    (volume / "gate").touch()
    job.completes(timeout=200)
    assert parse_counts(read_parts(volume / "out")) == expected


def seconds_until_driven_again(job, old_leaders, since):
    """A new operator leads, and has written the job's orders again."""

    def serials():
        return sum(tracker["spec"]["serial"] for tracker in job.namespace.get("tasktrackers"))

    before = serials()
    shell.wait_for("a new leader", lambda: leader() not in old_leaders)
    shell.wait_for("new orders", lambda: serials() > before)
    return time.monotonic() - since


def test_it_preempts_workers_that_have_filled_the_cluster(full_cluster):
    pods = operator_pods()
    with cluster.cordoned(*{HOSTS[node] for node in pods.values()}):
        deleted_at = time.monotonic()
        kube.kubectl("delete", "pods", *pods, "-n", release.NAMESPACE, "--wait=false")
        seconds = seconds_until_driven_again(full_cluster, pods, deleted_at)
    print(f"on a full cluster, the job was driven again after {seconds:.1f} s")
    assert full_cluster.namespace.get("events", "--field-selector=reason=Preempted")


def test_a_standby_on_another_node_takes_over(full_cluster):
    pods, first = operator_pods(), leader()
    assert len(set(pods.values())) == 2
    crashed_at = time.monotonic()
    with cluster.crashed(HOSTS[pods[first]]):
        seconds = seconds_until_driven_again(full_cluster, [first], crashed_at)
    print(f"without the leader's node, the job was driven again after {seconds:.1f} s")
