"""A second HDFS whose datanodes are pods, known to their NameNode only by the pods' addresses."""

import contextlib
import shutil
from collections.abc import Iterator
from pathlib import Path

from tests.testbed import hdfs, images
from tests.testbed.hosts import NODES
from tests.testbed.kube import apply, kubectl
from tests.testbed.shell import STATE, render
from tests.testbed.tools import JARS, QUICK_START, java_command

NAMESPACE = "hdfs"
NAMENODE = NODES[-1]
URL = f"hdfs://{NAMENODE.name}:8020"
CONF = STATE / "hadoop-pods"


@contextlib.contextmanager
def running() -> Iterator[str]:
    """Yields its URL."""
    properties = {
        "dfs.namenode.datanode.registration.ip-hostname-check": "false",
        "fs.defaultFS": URL,
        "hadoop.tmp.dir": "${storage}",
    }
    hdfs.configure(CONF, properties)
    images.load(images.BASE)
    hdfs.start_namenode(NAMENODE, CONF, NAMENODE.folder / "namenode")
    try:
        apply(_datanodes())
        hdfs.wait_for_datanodes(NAMENODE)
        hdfs.dfs("-chmod", "1777", f"{URL}/")
        yield URL
    finally:
        kubectl("delete", f"--namespace={NAMESPACE}", "daemonset/datanode", "--cascade=foreground")
        NAMENODE.kill("namenode")


def _datanodes() -> str:
    java = Path(shutil.which("java") or "java").resolve()
    options = [*hdfs.daemon_options(Path("/data")), *QUICK_START]
    _, *arguments = java_command(hdfs.DATANODE, conf=CONF, options=options)
    return render(
        "datanodes.yaml",
        namespace=NAMESPACE,
        image=images.BASE,
        command=[str(java), *arguments],
        java_home=java.parents[1],
        jars=JARS,
        conf=CONF,
    )
