"""HDFS as production runs it: two NameNodes, Kerberos, TLS and wire encryption.

It runs on loopback, or on the cluster's hosts beside their plain HDFS. Tickets and tokens last
seconds, so that every job of any length outlives them.
"""

import shutil
from collections.abc import Sequence
from contextlib import ExitStack
from pathlib import Path

from tests.testbed import hdfs, realm
from tests.testbed.hosts import Host
from tests.testbed.loopback import Loopback
from tests.testbed.shell import run, wait_for, write
from tests.testbed.tools import QUICK_START, java_command

URL = "hdfs://vault"
USER = "alice"
CREDENTIAL_SECONDS = 10
BLOCK_SIZE = 1 << 20
ERASURE_CODING = "XOR-2-1-1024k"
LISTING_PAGE = 5
ZONE_KEY = "zone-key"
USER_GROUP = "finance"

KDC_PORT = 28088
NAMENODE_PORTS = {"nn1": (28020, 28021), "nn2": (28030, 28031)}
"""For RPC and for HTTPS."""
PASSWORD = "unused"

Machine = Host | Loopback


class SecureHdfs(ExitStack):
    """Leaving its `with` block stops whatever `start` started."""

    def __init__(self, folder: Path, master: Machine, nodes: Sequence[Machine]) -> None:
        super().__init__()
        self.folder, self.master, self.nodes = folder, master, nodes
        self.conf = folder / "conf"
        self.realm = realm.Realm(folder / "realm", f"{master.address}:{KDC_PORT}")
        self.keytab = self.realm.keytab(USER, USER, ticket_seconds=CREDENTIAL_SECONDS)
        self._own_keytab = self.realm.keytab("hdfs", "hdfs/servers", f"HTTP/{master.name}")
        self.active, self._standby = NAMENODE_PORTS

    def start(self) -> None:
        hdfs.configure(self.conf, self._high_availability() | self._security() | self._layout())
        self._certify()
        self._start(self.master, "kdc", self.realm.command("krb5kdc", "-n"))
        kinit = self.realm.command("kinit", "-kt", self._own_keytab, "hdfs/servers")
        wait_for("the KDC", lambda: self.master.run(*kinit) == "")
        self.master.run(*self._java("org.apache.hadoop.crypto.key.KeyShell", "create", ZONE_KEY))
        self._start_namenodes()
        for number in range(len(self.nodes)):
            self._start_datanode(number)
        wait_for("a NameNode", lambda: "RPC up at" in self.log(self.active), timeout=200)
        self._administer("DFSHAAdmin", "-transitionToActive", self.active)
        wait_for("the datanodes", self._have_datanodes_reported, timeout=200)
        self.dfs("-chmod", "1777", "/")

    def dfs(self, *arguments: object) -> str:
        """`hdfs dfs`, as the superuser."""
        return self.master.run(*self._java("org.apache.hadoop.fs.FsShell", *map(str, arguments)))

    def fail_over(self) -> None:
        self._administer("DFSHAAdmin", "-failover", self.active, self._standby)
        self.active, self._standby = self._standby, self.active

    def set_safe_mode(self, action: str) -> None:
        self._administer("DFSAdmin", "-safemode", action)

    def make_zone(self, path: str) -> None:
        self._administer("CryptoAdmin", "-createZone", "-keyName", ZONE_KEY, "-path", path)

    def kill_datanode(self, number: int) -> None:
        self.nodes[number].kill(f"secure-dn{number}")

    def datanode_url(self, number: int) -> str:
        return f"https://{self.nodes[number].name}:{_port_prefix(number)}2"

    def log(self, daemon: str) -> str:
        """Of a daemon on the master."""
        return (self.master.folder / f"{daemon}.log").read_text()

    def _start(self, machine: Machine, daemon: str, command: Sequence[object]) -> None:
        (machine.folder / f"{daemon}.log").unlink(missing_ok=True)
        machine.start(daemon, *command)
        self.callback(machine.kill, daemon)

    def _start_namenodes(self) -> None:
        def command(name: str, *arguments: str) -> list[object]:
            options = [*hdfs.daemon_options(self.folder / name), f"-Dnamenode={name}"]
            return self._java(hdfs.NAMENODE, *arguments, options=options)

        (self.folder / "edits").mkdir()
        self.master.run(*command("nn1", "-format", "-force"))
        shutil.copytree(self.folder / "nn1", self.folder / "nn2")
        for name in NAMENODE_PORTS:
            self._start(self.master, name, command(name))

    def _start_datanode(self, number: int) -> None:
        node = self.nodes[number]
        options = [
            *hdfs.daemon_options(self.folder / f"dn{number}"),
            f"-Dhost={node.name}",
            f"-Dports={_port_prefix(number)}",
        ]
        self._start(node, f"secure-dn{number}", self._java(hdfs.DATANODE, options=options))

    def _have_datanodes_reported(self) -> bool:
        logs = [self.log(name) for name in NAMENODE_PORTS]
        return all(log.count("Processing first storage report") >= len(self.nodes) for log in logs)

    def _administer(self, tool: str, *arguments: str) -> None:
        self.master.run(*self._java(f"org.apache.hadoop.hdfs.tools.{tool}", *arguments))

    def _java(self, main_class: str, *arguments: str, options: Sequence[str] = ()) -> list[object]:
        options = [*options, *QUICK_START, f"-Djava.security.krb5.conf={self.realm.conf}"]
        command = java_command(main_class, *arguments, conf=self.conf, options=options)
        return self.realm.command(*command)

    def _high_availability(self) -> dict[str, str]:
        properties = {
            "fs.defaultFS": URL,
            "dfs.nameservices": "vault",
            "dfs.ha.namenodes.vault": ",".join(NAMENODE_PORTS),
            "dfs.ha.namenode.id": "${namenode}",
            "dfs.ha.fencing.methods": "shell(true)",
            "dfs.namenode.shared.edits.dir": (self.folder / "edits").as_uri(),
            "dfs.client.failover.proxy.provider.vault": (
                "org.apache.hadoop.hdfs.server.namenode.ha.ConfiguredFailoverProxyProvider"
            ),
        }
        for name, (rpc, https) in NAMENODE_PORTS.items():
            properties[f"dfs.namenode.rpc-address.vault.{name}"] = f"{self.master.name}:{rpc}"
            properties[f"dfs.namenode.https-address.vault.{name}"] = f"{self.master.name}:{https}"
        return properties

    def _security(self) -> dict[str, str]:
        properties = {
            "hadoop.security.authentication": "kerberos",
            "hadoop.rpc.protection": "privacy",
            "hadoop.http.authentication.type": "kerberos",
            "hadoop.http.authentication.kerberos.principal": (
                f"HTTP/{self.master.name}@{realm.NAME}"
            ),
            "hadoop.http.authentication.kerberos.keytab": str(self._own_keytab),
            "hadoop.security.key.provider.path": f"jceks://file{self.folder}/keys.jceks",
            "hadoop.user.group.static.mapping.overrides": f"{USER}={USER_GROUP}",
            "dfs.http.policy": "HTTPS_ONLY",
            "dfs.block.access.token.enable": "true",
            "dfs.data.transfer.protection": "privacy",
            "dfs.encrypt.data.transfer.cipher.suites": "AES/CTR/NoPadding",
            "dfs.namenode.delegation.token.max-lifetime": str(CREDENTIAL_SECONDS * 1000),
            "dfs.namenode.delegation.token.renew-interval": str(CREDENTIAL_SECONDS * 1000),
        }
        for daemon in ("namenode", "datanode"):
            properties[f"dfs.{daemon}.kerberos.principal"] = f"hdfs/servers@{realm.NAME}"
            properties[f"dfs.{daemon}.keytab.file"] = str(self._own_keytab)
        return properties

    def _layout(self) -> dict[str, str]:
        return {
            "hadoop.tmp.dir": "${storage}",
            "dfs.blocksize": str(BLOCK_SIZE),
            "dfs.replication": "2",
            "dfs.ls.limit": str(LISTING_PAGE),
            "dfs.namenode.ec.system.default.policy": ERASURE_CODING,
            "dfs.namenode.redundancy.considerLoad": "false",
            "dfs.namenode.redundancy.interval.seconds": "1",
            "fs.permissions.umask-mode": "027",
            # Each datanode overrides these two, but the other programs must be able to parse them.
            "host": self.master.name,
            "ports": str(_port_prefix(0)),
            "dfs.datanode.hostname": "${host}",
            "dfs.datanode.address": "${host}:${ports}0",
            "dfs.datanode.ipc.address": "${host}:${ports}1",
            "dfs.datanode.https.address": "${host}:${ports}2",
        }

    def _certify(self) -> None:
        """One certificate names every host, and is its own authority."""
        key, store, certificate = self.folder / "key", self.folder / "store", self.conf / "ca.crt"
        names = ",".join(f"DNS:{machine.name}" for machine in (self.master, *self.nodes))
        subject = ["-subj", "/CN=hdfs", "-addext", f"subjectAltName={names}"]
        run("openssl", "req", "-x509", "-noenc", *subject, "-keyout", key, "-out", certificate)
        contents = ["-inkey", key, "-in", certificate, "-passout", f"pass:{PASSWORD}"]
        run("openssl", "pkcs12", "-export", *contents, "-out", store)
        settings = {"location": str(store), "password": PASSWORD, "type": "pkcs12"}
        for side, kind in (("server", "keystore"), ("client", "truststore")):
            properties = {f"ssl.{side}.{kind}.{name}": value for name, value in settings.items()}
            write(self.conf / f"ssl-{side}.xml", hdfs.site_xml(properties))


def _port_prefix(number: int) -> int:
    """A datanode's three ports are this with one more digit."""
    return 2810 + number
