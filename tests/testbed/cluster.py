"""The cluster as a whole: bringing it up and down, and the faults that it can be given."""

import contextlib
import shutil
from collections.abc import Iterator
from pathlib import Path

from tests.testbed import hdfs, images, kubernetes, network
from tests.testbed.hosts import CONTROL, HOSTS, NODES, Host
from tests.testbed.kube import get, kubectl
from tests.testbed.shell import STATE, wait_for


def is_up() -> bool:
    return CONTROL.is_running() and (STATE / "up").exists()


def up() -> None:
    """Starts Kubernetes and HDFS, unless they are running."""
    if is_up():
        return
    down()
    images.build_pause()
    network.create()
    kubernetes.create_credentials()
    for host in HOSTS.values():
        host.power_on()
    kubernetes.start_control_plane()
    for node in NODES:
        kubernetes.start_node(node)
    hdfs.start()
    for node in NODES:
        kubernetes.wait_until_ready(node)
    wait_for("the controllers", lambda: kubectl("get", "serviceaccount", "default"))
    (STATE / "up").touch()


def down() -> None:
    """Removes the cluster and its data. The tools and built images stay."""
    for host in HOSTS.values():
        host.power_off()
    network.remove()
    if CONTROL.folder.exists():
        shutil.rmtree(STATE)


def crash(node: Host) -> None:
    """Cuts a node's power: its pods and its datanode end without a word to anyone."""
    network.cut(node)
    node.power_off()


def restart(node: Host) -> None:
    """Boots a node again from its disks, and waits for its kubelet and its datanode."""
    node.power_off()
    network.mend(node)
    node.power_on()
    kubernetes.start_node(node)
    hdfs.start_datanode(node)
    hdfs.wait_until_registered(node)
    kubernetes.wait_until_ready(node)


@contextlib.contextmanager
def api_server_down() -> Iterator[None]:
    # In production the controllers exit too, once they can't renew their leases.
    for daemon in ("api-server", "controller-manager", "scheduler"):
        CONTROL.kill(daemon)
    try:
        yield
    finally:
        kubernetes.start_api_server()
        kubernetes.start_controllers()


@contextlib.contextmanager
def ca_without_key_usage() -> Iterator[Path]:
    """Pods that start meanwhile are given that CA. Yields its file."""

    def publish(root_ca: Path) -> Path:
        for daemon in ("controller-manager", "scheduler"):
            CONTROL.kill(daemon)
        kubernetes.start_controllers(root_ca)
        maps = ("configmaps", "--all-namespaces", "--field-selector=metadata.name=kube-root-ca.crt")
        wait_for(
            "the CA", lambda: {m["data"]["ca.crt"] for m in get(*maps)} == {root_ca.read_text()}
        )
        return root_ca

    try:
        yield publish(kubernetes.write_ca_without_key_usage())
    finally:
        publish(kubernetes.PKI / "ca.crt")


@contextlib.contextmanager
def crashed(node: Host) -> Iterator[None]:
    crash(node)
    try:
        yield
    finally:
        restart(node)


@contextlib.contextmanager
def disconnected(node: Host) -> Iterator[None]:
    network.cut(node)
    try:
        yield
    finally:
        network.mend(node)
        kubernetes.wait_until_ready(node)


@contextlib.contextmanager
def cordoned(*nodes: Host) -> Iterator[None]:
    names = [node.name for node in nodes]
    kubectl("cordon", *names)
    try:
        yield
    finally:
        kubectl("uncordon", *names)
