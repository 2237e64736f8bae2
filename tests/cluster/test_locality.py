"""Where the input is read, by our own count and by the nodes' network counters."""

from contextlib import nullcontext
from statistics import median

import pytest

from tests.cluster.workloads import (
    AWAIT_GATE,
    ON_THE_CLAIM,
    parse_counts,
    word_count,
    write_words,
)
from tests.testbed import cluster, hdfs_pods, shell
from tests.testbed.hdfs import put
from tests.testbed.hosts import NODES

LINES = 960_000
SIZE = 100 * LINES
BLOCK = 2 << 20
HOLDER, RACK_MATE, OFF_RACK = NODES
# For the tests of where pods go, in which a slow start would rightly lead to remote reads.
PATIENT = {"localityWaitSeconds": 600, "speculation": False}


@pytest.fixture(scope="module")
def words(tmp_path_factory):
    path = tmp_path_factory.mktemp("locality") / "words"
    return path, write_words(path, LINES)


def received_by_nodes():
    return sum(node.received_bytes() for node in NODES)


def assert_read_locally(namespace, source, output, expected):
    """A default job rightly reads remotely if its machine stalls, so the median of three counts."""
    remote, received = [], []
    for run in range(3):
        before = received_by_nodes()
        job = namespace.submit(word_count(source, f"{output}-{run}"), f"job-{run}")
        locality = job.completes()["locality"]
        received.append((received_by_nodes() - before) / SIZE)
        remote.append(locality["remoteBytes"] / SIZE)
        print(f"{locality}; the nodes received {received[-1]:.1%} of the input's size")
        assert locality["localBytes"] + locality["remoteBytes"] >= SIZE

    assert parse_counts(job.output()) == expected
    assert median(remote) <= 0.05
    assert median(received) <= 0.05


@pytest.mark.parametrize("replication", [1, 2])
def test_spread_blocks_are_read_on_their_own_nodes(namespace, words, replication):
    source = namespace.put(words[0], block_size=BLOCK, replication=replication)
    assert_read_locally(namespace, source, namespace.url("out"), words[1])


def test_datanodes_that_are_pods_are_found_too(namespace, reconfigure, words):
    with hdfs_pods.running() as url:
        reconfigure({"locality": {"datanodeNamespaces": [hdfs_pods.NAMESPACE]}})
        put(words[0], f"{url}/words", block_size=BLOCK, replication=1)
        assert_read_locally(namespace, f"{url}/words", f"{url}/out", words[1])


def run_from(first_node, namespace, tmp_path, *, cordon_holder):
    """A job whose first pod is on `first_node`: its status, and the nodes of its later pods."""
    expected = write_words(tmp_path / "words", 160_000)
    source = namespace.put(tmp_path / "words", block_size=BLOCK, replication=1, host=HOLDER)
    volume = namespace.shared_volume()
    spec = word_count(source, namespace.url("out"), splitSize=BLOCK, **PATIENT)
    spec |= {"code": AWAIT_GATE + spec["code"], "workers": ON_THE_CLAIM | {"max": 3}}

    def nodes():
        scheduled = namespace.get("events", "--field-selector=reason=Scheduled")
        return {e["involvedObject"]["name"]: e["message"].split()[-1] for e in scheduled}

    with cluster.cordoned(*(node for node in NODES if node != first_node)):
        job = namespace.submit(spec)
        [(first, node)] = shell.wait_for("the first pod", nodes).items()
    assert node == first_node.name
    with cluster.cordoned(HOLDER) if cordon_holder else nullcontext():
        (volume / "gate").touch()
        status = job.completes()
    assert parse_counts(job.output()) == expected
    shell.wait_for("the later pods' Events", lambda: len(nodes()) > 1)
    return status, {node for pod, node in nodes().items() if pod != first}


@pytest.mark.parametrize("first_node", [HOLDER, RACK_MATE], ids=lambda node: node.name)
def test_pods_go_to_the_data(namespace, tmp_path, first_node):
    status, nodes = run_from(first_node, namespace, tmp_path, cordon_holder=False)
    assert nodes == {HOLDER.name}
    assert status["locality"]["nodeLocal"] == status["maps"]["total"]


def test_pods_go_to_the_rack_of_a_cordoned_node(namespace, tmp_path):
    status, nodes = run_from(OFF_RACK, namespace, tmp_path, cordon_holder=True)
    assert nodes == {RACK_MATE.name}
    assert status["locality"]["rackLocal"] == status["maps"]["total"]
