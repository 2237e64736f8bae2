"""One attempt's client for one HDFS: block locations, and connections to datanodes."""

import socket
from collections import defaultdict
from contextlib import closing, suppress
from http.client import HTTPConnection
from typing import Any
from urllib.parse import urlsplit

from podreduce.model.errors import JobError, Reason
from podreduce.storage.context import StorageContext
from podreduce.storage.streams import FileChangedError, FileInfo
from podreduce.storage.urls import parse
from podreduce.storage.webhdfs import wire
from podreduce.storage.webhdfs.datanodes import (
    Datanode,
    LocatedBlock,
    is_suspect,
    nearest_first,
    suspect,
)
from podreduce.storage.webhdfs.escaping import escaped
from podreduce.storage.webhdfs.namenode import NameNode

_seen: defaultdict[str, dict[Datanode, None]] = defaultdict(dict)
"""By NameNode. Where a datanode listens is learned on the way, mostly from block locations."""

_SUGGESTIONS = 5


class Client:
    def __init__(self, namenode: NameNode, context: StorageContext) -> None:
        self.namenode = namenode
        self.context = context

    def call(self, method: str, url: str, **parameters: object) -> Any:
        return self.namenode.call(method, parse(url).path, self.context.patience, **parameters)

    def status(self, url: str) -> Any:
        return self.call("GET", url, op="GETFILESTATUS")["FileStatus"]

    @property
    def is_gateway(self) -> bool:
        return not self.namenode.rpc_address(self.context.patience)

    def locate(self, file: FileInfo, start: int, length: int) -> list[LocatedBlock]:
        """The blocks in a range, where they are now. A gateway tells of none."""
        if self.is_gateway:
            return []
        try:
            found = self._ask_for_blocks(file.url, start, length)
        except FileNotFoundError:
            raise FileChangedError(file.url, "was removed") from None
        if found["isUnderConstruction"]:
            raise JobError(
                Reason.BAD_INPUT, f"{file.url} is still being written by another program"
            )
        if found["fileLength"] != file.size:
            raise FileChangedError(file.url, "changed")
        return self._learn(found)

    def datanode_for_writing(self) -> str:
        """This node's datanode, which then keeps the first replica, or else any healthy one."""
        # Those from block locations come first: the NameNode suggests names that may not resolve.
        seen = self._own_datanodes() + nearest_first(list(_seen[self.namenode.name]), self.context)
        for datanode in seen:
            if not is_suspect(datanode.server):
                return datanode.server
        for _ in range(_SUGGESTIONS):
            server = self._suggestion()
            if not is_suspect(server):
                break
        return server

    def begin(
        self, server: str, method: str, url: str, timeout: float, **parameters: object
    ) -> HTTPConnection:
        """A new connection to a datanode, with a request whose headers aren't ended yet."""

        def look_up(path: str) -> None:
            with closing(self._begin(server, "GET", path, timeout, {"op": "OPEN"})) as connection:
                connection.endheaders()
                response = connection.getresponse()
                failure = wire.refusal(response.status, response.read(), url)
            raise failure

        path = escaped(server, parse(url).path, look_up)
        return self._begin(server, method, path, timeout, parameters)

    def _begin(
        self, server: str, method: str, path: str, timeout: float, parameters: dict[str, object]
    ) -> HTTPConnection:
        if rpc_address := self.namenode.rpc_address(self.context.patience):
            parameters["namenoderpcaddress"] = rpc_address
        credentials = self.namenode.credentials(self.context.patience)
        target = wire.target(path, {**parameters, **credentials})
        connection = wire.connect(server, self.namenode.configuration.authority_file, timeout)
        connection.putrequest(method, target)
        return connection

    def note_failure(self, server: str, error: Exception) -> None:
        if isinstance(error, wire.StaleTokenError):
            self.namenode.forget_token()
        else:
            suspect(server)

    def _suggestion(self) -> str:
        namenode, patience = self.namenode, self.context.patience
        server = namenode.suggest_datanode(patience) or namenode.server
        if server.startswith("https:") or _resolves(server):
            return server
        live = nearest_first(namenode.live_datanodes(patience), self.context)
        _seen[namenode.name].update(dict.fromkeys(live))
        return live[0].server if live else server

    def _own_datanodes(self) -> list[Datanode]:
        seen, hint = _seen[self.namenode.name], self.context.local_block
        is_known = any(datanode.is_on(self.context) for datanode in list(seen))
        if not is_known and hint and hint.url.startswith(f"{self.namenode.name}/"):
            with suppress(FileNotFoundError, FileExistsError, JobError):
                self._learn(self._ask_for_blocks(hint.url, hint.offset, 1))
        return [datanode for datanode in list(seen) if datanode.is_on(self.context)]

    def _ask_for_blocks(self, url: str, start: int, length: int) -> Any:
        range_ = {"offset": start, "length": max(length, 1)}
        return self.call("GET", url, op="GET_BLOCK_LOCATIONS", **range_)["LocatedBlocks"]

    def _learn(self, found: Any) -> list[LocatedBlock]:
        tls = self.namenode.server.startswith("https:")
        blocks = [LocatedBlock.parse(block, tls=tls) for block in found["locatedBlocks"]]
        _seen[self.namenode.name].update({each: None for b in blocks for each in b.datanodes})
        return blocks


def _resolves(server: str) -> bool:
    """The names of datanodes that are pods often don't."""
    try:
        return bool(socket.getaddrinfo(urlsplit(server).hostname, None))
    except socket.gaierror:
        return False
