"""HDFS: a NameNode on the control host, a datanode on each node, and Hadoop's own client."""

import json
import subprocess
import threading
from pathlib import Path
from typing import Any
from xml.etree import ElementTree

from tests.testbed.hosts import CONTROL, NODES, Host
from tests.testbed.shell import STATE, CommandError, environment, render, wait_for, write
from tests.testbed.tools import QUICK_START, java_command

URL = "hdfs://namenode:8020"
CONF = STATE / "hadoop"
NAMENODE = "org.apache.hadoop.hdfs.server.namenode.NameNode"
DATANODE = "org.apache.hadoop.hdfs.server.datanode.DataNode"

TEST_PROPERTIES = {
    "dfs.heartbeat.interval": "1",
    "dfs.namenode.fs-limits.min-block-size": "512",
    # Otherwise a busy datanode is passed over, and blocks are copied to it later, in mid-test.
    "dfs.namenode.redundancy.considerLoad": "false",
    "dfs.namenode.safemode.extension": "0",
}

_resident_shells: dict[Host, subprocess.Popen[bytes]] = {}
_using_a_shell = threading.Lock()


def dfs(*arguments: object, host: Host = CONTROL, stdin: str = "") -> str:
    """`hdfs dfs`. A file put from a node has a replica there; from the control host, anywhere."""
    words = [str(word) for word in arguments]
    if stdin:
        return host.run(*_client("org.apache.hadoop.fs.FsShell", *words), stdin=stdin)
    with _using_a_shell:
        code, printed = _ask_resident_shell(host, words)
    if code:
        raise CommandError(f"hdfs dfs {' '.join(words)} exited with {code}:\n{printed}")
    return printed


def _ask_resident_shell(host: Host, words: list[str]) -> tuple[int, str]:
    """One JVM serves all commands, since starting it takes far longer than most of them."""
    # It is put back only after a whole answer, so a test that times out spoils no other.
    process = _resident_shells.pop(host, None)
    if not process or process.poll() is not None:
        command = host.inside(*_client(str(Path(__file__).with_name("ResidentShell.java"))))
        pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE}
        process = subprocess.Popen(command, env=environment(), **pipes)
    process.stdin.write("\0".join(words).encode() + b"\n")
    process.stdin.flush()
    if not (header := process.stdout.readline()):
        raise CommandError(f"the JVM that ran hdfs dfs {words[0]} exited with {process.wait()}")
    code, length = map(int, header.split())
    printed = process.stdout.read(length).decode()
    _resident_shells[host] = process
    return code, printed


def _client(main_class: str, *arguments: str) -> list[str]:
    return java_command(main_class, *arguments, conf=CONF, options=QUICK_START)


def put(
    source: Path,
    target: str,
    *,
    block_size: int = 128 << 20,
    replication: int = 3,
    host: Host = CONTROL,
) -> None:
    """Copies a file or folder to `target`, whose parent must exist."""
    layout = [f"-Ddfs.blocksize={block_size}", f"-Ddfs.replication={replication}"]
    dfs(*layout, "-put", source.absolute(), target, host=host)


def start() -> None:
    racks = [f"{name} /{node.rack}\n" for node in NODES for name in (node.name, node.address)]
    properties = {
        "fs.defaultFS": URL,
        "hadoop.tmp.dir": "${storage}",
        "net.topology.node.switch.mapping.impl": "org.apache.hadoop.net.TableMapping",
        "net.topology.table.file.name": str(write(CONF / "racks", "".join(racks))),
    }
    configure(CONF, properties)
    for node in NODES:
        start_datanode(node)
    start_namenode(CONTROL, CONF, CONTROL.folder / "hdfs")
    wait_for_datanodes(CONTROL)
    dfs("-chmod", "1777", "/")


def configure(folder: Path, properties: dict[str, str]) -> None:
    for name in ("core-site.xml", "hdfs-site.xml"):
        write(folder / name, site_xml(TEST_PROPERTIES | properties))
    write(folder / "log4j.properties", render("log4j.properties"))


def site_xml(properties: dict[str, str]) -> str:
    site = ElementTree.Element("configuration")
    for name, value in properties.items():
        entry = ElementTree.SubElement(site, "property")
        ElementTree.SubElement(entry, "name").text = name
        ElementTree.SubElement(entry, "value").text = value
    return ElementTree.tostring(site, encoding="unicode")


def start_namenode(host: Host, conf: Path, storage: Path) -> None:
    """Formats `storage` and serves it."""
    options = daemon_options(storage)
    formatting = [*options, *QUICK_START]
    host.run(*java_command(NAMENODE, "-format", "-force", conf=conf, options=formatting))
    host.start("namenode", *java_command(NAMENODE, conf=conf, options=options))


def start_datanode(node: Host) -> None:
    options = daemon_options(node.folder / "hdfs")
    node.start("datanode", *java_command(DATANODE, conf=CONF, options=options))


def daemon_options(storage: Path) -> list[str]:
    return ["-Dlevel=INFO", f"-Dstorage={storage}"]


def wait_for_datanodes(namenode: Host) -> None:
    """Waits until a datanode on every node has told the NameNode that it has room."""

    def all_usable() -> bool:
        live = _jmx(namenode, 9870, "NameNode", "LiveNodes").values()
        return sum(datanode["capacity"] > 0 for datanode in live) == len(NODES)

    wait_for("the datanodes", all_usable, timeout=240, pause=0.5)


def wait_until_registered(node: Host) -> None:
    """Asks the datanode itself, since the NameNode takes minutes to notice that one was gone."""

    def registered() -> bool:
        links = _jmx(node, 9864, "DataNode", "BPServiceActorInfo")
        return any(link["ActorState"] == "RUNNING" for link in links)

    wait_for(f"the datanode on {node.name}", registered, pause=0.5)


def _jmx(host: Host, port: int, daemon: str, attribute: str) -> Any:
    url = f"http://{host.address}:{port}/jmx?qry=Hadoop:service={daemon},name={daemon}Info"
    beans = json.loads(CONTROL.run("busybox", "wget", "-qO-", url))["beans"]
    return json.loads(beans[0].get(attribute, "{}")) if beans else {}
