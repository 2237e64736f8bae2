"""What podreduce takes from a Hadoop configuration folder."""

import os
import re
from collections.abc import Mapping
from functools import cache
from pathlib import Path
from urllib.parse import urlsplit
from xml.etree import ElementTree

from podreduce.model.errors import JobError, Reason

_REFERENCE = re.compile(r"\$\{([^${}]+)\}")
_MAX_SUBSTITUTIONS = 20
_AUTHORITY = re.compile(r"([\w.-]+|\[[\da-fA-F:]+\])(:\d{1,5})?")
_SIZE = re.compile(r"(\d+)([kmgt]?)")
_NAMENODE_PORTS = {"http": ("9870", "50070"), "https": ("9871", "50470")}
"""The defaults of Hadoop 3, and those of Hadoop 2, which some distributions kept."""
_ROUTER_PORTS = {"http": "50071", "https": "50072"}
_ROUTER_RPC_PORT = "8888"


def read_properties(path: Path) -> dict[str, str]:
    try:
        entries = ElementTree.parse(path).iter("property")
    except (OSError, ElementTree.ParseError) as error:
        raise JobError(Reason.INVALID_JOB, f"{path} is not Hadoop's XML: {error}") from None
    return {e.findtext("name", "").strip(): e.findtext("value", "") for e in entries}


class Configuration:
    def __init__(self, properties: Mapping[str, str], folder: Path | None = None) -> None:
        self._properties = properties
        self._folder = folder

    def get(self, name: str, default: str = "") -> str:
        value = self._properties.get(name, default)
        for _ in range(_MAX_SUBSTITUTIONS if "${" in value else 0):
            value = _REFERENCE.sub(lambda match: self._properties.get(match[1], match[0]), value)
        return value.strip()

    @property
    def default_filesystem(self) -> str:
        return self.get("fs.defaultFS") or self.get("fs.default.name")

    @property
    def uses_kerberos(self) -> bool:
        return self.get("hadoop.security.authentication").lower() == "kerberos"

    @property
    def authority_file(self) -> Path | None:
        """The certificate of a private authority, if the folder has one."""
        path = self._folder and self._folder / "ca.crt"
        return path if path and path.exists() else None

    @property
    def umask(self) -> int:
        mode = self.get("fs.permissions.umask-mode", "022")
        if re.fullmatch("[0-7]{2,4}", mode):
            return int(mode, 8) & 0o777
        if not re.fullmatch("([ugoa]+=[rwx]*,?)+", mode):
            raise JobError(Reason.INVALID_JOB, f"fs.permissions.umask-mode can't be {mode!r}")
        allowed = 0
        for who, rights in re.findall("([ugoa]+)=([rwx]*)", mode):
            bits = sum({"r": 4, "w": 2, "x": 1}[right] for right in set(rights))
            for party in who:
                allowed |= bits * {"u": 0o100, "g": 0o10, "o": 0o1, "a": 0o111}[party]
        return 0o777 & ~allowed

    @property
    def file_layout(self) -> dict[str, str]:
        """What the site asks of new files, as parameters. Datanodes have defaults for the rest."""
        layout = {"replication": self.get("dfs.replication")}
        if text := self.get("dfs.blocksize"):
            size = _SIZE.fullmatch(text.lower())
            if not size:
                raise JobError(Reason.INVALID_JOB, f"dfs.blocksize can't be {text!r}")
            layout["blocksize"] = str(int(size[1]) * 1024 ** " kmgt".index(size[2] or " "))
        return {name: value for name, value in layout.items() if value}

    def namenodes(self, scheme: str, authority: str) -> list[list[str]]:
        """The NameNodes that a location's scheme and authority stand for.

        Each is a list of base URLs: one if its port is known, and otherwise one for each default.
        """
        authority = authority or self._default_authority(scheme)
        if not _AUTHORITY.fullmatch(authority):
            shown = re.sub(".*@", "...@", authority)
            message = f"{scheme}://{shown} must name a host, a host and port, or a nameservice"
            raise JobError(Reason.INVALID_JOB, message)
        is_secure = self.get("dfs.http.policy").upper() == "HTTPS_ONLY"
        web = "https" if scheme == "swebhdfs" or (scheme == "hdfs" and is_secure) else "http"
        host, port = _split_address(authority)
        if scheme != "hdfs" and port:
            return [[f"{web}://{authority}"]]
        suffixes = self._namenode_suffixes(host, port)
        if not suffixes:
            return [self._web_urls(web, "", host, port)]
        namenodes = []
        for suffix in suffixes:
            rpc_host, rpc_port = _split_address(self.get(f"dfs.namenode.rpc-address{suffix}"))
            address = self.get(f"dfs.namenode.{web}-address{suffix}")
            if not suffix and port != rpc_port and self._is_router_port(port):
                address, rpc_host = "", host  # That is the address of a NameNode behind the router.
            namenodes.append(self._web_urls(web, address, rpc_host or host, port or rpc_port))
        return namenodes

    def _web_urls(self, web: str, address: str, rpc_host: str, rpc_port: str) -> list[str]:
        """`address` is the configured one, which may be empty or name no host."""
        host, port = _split_address(address)
        if not port and self._is_router_port(rpc_port):
            configured = self.get(f"dfs.federation.router.{web}-address")
            port = _split_address(configured)[1] or _ROUTER_PORTS[web]
        host = rpc_host if host in ("", "0.0.0.0") else host
        return [f"{web}://{host}:{each}" for each in ([port] if port else _NAMENODE_PORTS[web])]

    def _is_router_port(self, port: str) -> bool:
        configured = _split_address(self.get("dfs.federation.router.rpc-address"))[1]
        return port == (configured or _ROUTER_RPC_PORT)

    def _default_authority(self, scheme: str) -> str:
        default = urlsplit(self.default_filesystem)
        if default.scheme != scheme or not default.netloc:
            message = f"{scheme}:/// names no NameNode, and neither does fs.defaultFS"
            raise JobError(Reason.INVALID_JOB, message)
        return default.netloc

    def _namenode_suffixes(self, host: str, port: str) -> list[str]:
        """What follows `dfs.namenode.http-address` in the properties that are about this host."""
        if members := self.get(f"dfs.ha.namenodes.{host}"):
            return [f".{host}.{member.strip()}" for member in members.strip(",").split(",")]
        rpc = "dfs.namenode.rpc-address"
        if self.get(f"{rpc}.{host}"):
            return [f".{host}"]
        for name in filter(lambda name: name.startswith(rpc), self._properties):
            if self.get(name) == f"{host}:{port or 8020}":
                return [name.removeprefix(rpc)]
        known = (urlsplit(self.default_filesystem).netloc, self.get("dfs.namenode.http-address"))
        return [""] if host in (_split_address(address)[0] for address in known) else []


def _split_address(address: str) -> tuple[str, str]:
    host, _, port = address.rpartition(":")
    return (host, port) if port.isdecimal() else (address, "")


def site_configuration() -> Configuration:
    return _read_folder(os.environ.get("HADOOP_CONF_DIR"))


@cache
def _read_folder(folder: str | None) -> Configuration:
    if not folder:
        return Configuration({})
    try:
        files = {file.name: file for file in Path(folder).iterdir()}
    except OSError as error:  # Going on without it would lose the site's umask, among other things.
        message = f"HADOOP_CONF_DIR is {folder}, which can't be read: {error.strerror}"
        raise JobError(Reason.INVALID_JOB, message) from None
    names = (name for name in ("core-site.xml", "hdfs-site.xml") if name in files)
    properties = [read_properties(files[name]) for name in names]
    return Configuration({k: v for some in properties for k, v in some.items()}, Path(folder))
