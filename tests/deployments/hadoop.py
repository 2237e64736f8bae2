"""An older release of HDFS on loopback: a NameNode, a datanode and, if asked for, a router."""

import os
import socket
from contextlib import ExitStack

from tests.deployments.tools import BIN, jars_of
from tests.testbed import hdfs, shell
from tests.testbed.loopback import Loopback
from tests.testbed.tools import QUICK_START

ROUTER = "org.apache.hadoop.hdfs.server.federation.router.DFSRouter"
ROUTER_ADMIN = "org.apache.hadoop.hdfs.tools.federation.RouterAdmin"
STATE_STORE = "org.apache.hadoop.hdfs.server.federation.store.driver.impl.StateStoreFileImpl"
LISTING_PAGE = 5
USER = "etl"


class Hadoop(ExitStack):
    """The web servers listen on each release's default ports, on the loopback address `host`."""

    def __init__(self, folder, release, host, *, has_router=False):
        super().__init__()
        self.release, self.host, self.has_router = release, host, has_router
        # A router tells datanodes to reach it by the machine's name, whatever it is bound to.
        self._router_host = socket.gethostbyname(socket.gethostname())
        self.url = f"hdfs://{self._router_host}:8888" if has_router else f"hdfs://{host}:8020"
        self._folder, self._conf, self._machine = folder, folder / "conf", Loopback(folder)

    def start(self):
        router = self._router_properties() if self.has_router else {}
        hdfs.configure(self._conf, self._properties() | router)
        self._run("org.apache.hadoop.crypto.key.KeyShell", "create", "key")
        self._run(hdfs.NAMENODE, "-format", "-force")
        self._start("namenode", hdfs.NAMENODE)
        self._start("datanode", hdfs.DATANODE)
        self._wait_for_log("namenode", "processReport")
        self.dfs("-mkdir", self.real_path("/data"))
        self.dfs("-chmod", "777", self.real_path("/data"))
        if self.has_router:
            # Maven's jars lack the router's web pages, and it doesn't start without their folder.
            (self._conf / "webapps/router").mkdir(parents=True)
            self._start("router", ROUTER)
            self.mount(f"{self.url}/data", f"{self.url}/data")

    def dfs(self, *arguments):
        """`hdfs dfs`, as the superuser, and straight at the NameNode."""
        return self._run("org.apache.hadoop.fs.FsShell", *arguments)

    def real_path(self, url):
        """The path in the NameNode. The router mounts `/real` at `/data`, and nothing else."""
        path = url.removeprefix(self.url)
        return path.replace("/data", "/real", 1) if self.has_router else path

    def make_zone(self, url):
        path = self.real_path(url)
        admin = "org.apache.hadoop.hdfs.tools.CryptoAdmin"
        self._run(admin, "-createZone", "-keyName", "key", "-path", path)

    def mount(self, url, target):
        add = (ROUTER_ADMIN, "-add", url.removeprefix(self.url), "ns", self.real_path(target))
        shell.wait_for("the router", lambda: "Successfully" in self._run(*add))
        shell.wait_for("the mount", lambda: self.dfs("-ls", url) is not None)

    def _wait_for_log(self, daemon, text):
        log = self._folder / f"{daemon}.log"
        shell.wait_for(f"the {daemon}", lambda: text in log.read_text(), timeout=200)

    def _run(self, main_class, *arguments):
        return self._machine.run(*self._java(main_class), *arguments)

    def _start(self, daemon, main_class):
        self._machine.start(daemon, *self._java(main_class, "-Dlevel=INFO"))
        self.callback(self._machine.kill, daemon)

    def _java(self, main_class, *options):
        classpath = os.pathsep.join(map(str, [self._conf, jars_of(self.release) / "*"]))
        return [BIN / "java", "-Xmx512m", *QUICK_START, *options, "-cp", classpath, main_class]

    def _properties(self):
        keys = f"jceks://file{self._folder}/keys.jceks"
        web_port = 50070 if self.release.startswith("2.") else 9870
        return {
            "fs.defaultFS": f"hdfs://{self.host}:8020",
            "hadoop.tmp.dir": str(self._folder / "storage"),
            "hadoop.security.key.provider.path": keys,
            "dfs.encryption.key.provider.uri": keys,
            "dfs.namenode.http-address": f"{self.host}:{web_port}",
            "dfs.namenode.acls.enabled": "true",
            "dfs.namenode.datanode.registration.ip-hostname-check": "false",
            "dfs.datanode.hostname": "127.0.0.1",
            "dfs.datanode.address": "127.0.0.1:0",
            "dfs.datanode.ipc.address": "127.0.0.1:0",
            "dfs.datanode.http.address": "127.0.0.1:0",
            "dfs.client.block.write.locateFollowingBlock.initial.delay.ms": "10",
            "dfs.client.block.write.locateFollowingBlock.retries": "12",
            "hadoop.user.group.static.mapping.overrides": f"{USER}=finance",
            "dfs.replication": "1",
            "dfs.ls.limit": str(LISTING_PAGE),
        }

    def _router_properties(self):
        superuser = shell.run("id", "-un").strip()
        router, host = "dfs.federation.router", self._router_host
        assert host.startswith("127."), "this machine's name must resolve to a loopback address"
        return {
            "dfs.nameservices": "ns",
            "dfs.nameservice.id": "ns",
            "dfs.namenode.rpc-address.ns": f"{self.host}:8020",
            "dfs.namenode.http-address.ns": f"{self.host}:9870",
            f"hadoop.proxyuser.{superuser}.hosts": "*",
            f"hadoop.proxyuser.{superuser}.groups": "*",
            f"{router}.rpc-address": f"{host}:8888",
            f"{router}.rpc-bind-host": host,
            f"{router}.admin-address": f"{host}:8111",
            f"{router}.admin-bind-host": host,
            f"{router}.http-address": f"{host}:50071",
            f"{router}.http-bind-host": host,
            f"{router}.monitor.namenode": "ns",
            f"{router}.default.nameservice.enable": "false",
            f"{router}.safemode.enable": "false",
            f"{router}.cache.ttl": "500",
            f"{router}.heartbeat.interval": "500",
            f"{router}.store.driver.class": STATE_STORE,
            f"{router}.store.driver.file.directory": str(self._folder / "router"),
        }
