"""Which datanode to ask: the one on this node, then one in its rack, and a failing one last."""

import random
import time
from collections.abc import Iterable
from functools import cache
from typing import Any, NamedTuple, Self

from podreduce.storage.context import StorageContext
from podreduce.storage.filesystem import Replica

SUSPECT_SECONDS = 60

_failed_at: dict[str, float] = {}
_shared_replica = cache(Replica)
"""A large input names each datanode thousands of times, and the plan holds them all."""


class Datanode(NamedTuple):
    replica: Replica
    server: str
    """The base URL of its HTTP server."""

    @classmethod
    def parse(cls, location: dict[str, Any], *, tls: bool) -> Self:
        address, host = location["ipAddr"], location["hostName"]
        # A pod's name may not resolve, but a certificate is for the name.
        if tls or not location["infoPort"]:
            server = f"https://{host}:{location['infoSecurePort']}"
        else:
            bracketed = f"[{address}]" if ":" in address else address
            server = f"http://{bracketed}:{location['infoPort']}"
        return cls(_shared_replica(address, host, location.get("networkLocation", "")), server)

    @classmethod
    def from_status_page(cls, name: str, node: dict[str, Any]) -> Self:
        address = node["infoAddr"].rpartition(":")[0]
        return cls(Replica(address, name.rpartition(":")[0], ""), f"http://{node['infoAddr']}")

    def is_on(self, context: StorageContext) -> bool:
        address, host, _ = self.replica
        return not context.local_datanodes.isdisjoint((address, host, host.partition(".")[0]))


class LocatedBlock(NamedTuple):
    start: int
    end: int
    datanodes: tuple[Datanode, ...]
    striped: bool
    """Erasure coded: each datanode holds only a share."""

    @classmethod
    def parse(cls, located: dict[str, Any], *, tls: bool) -> Self:
        start, block = located["startOffset"], located["block"]
        # When every replica is corrupt, the NameNode lists them all the same.
        locations = () if located.get("isCorrupt") else located["locations"] or ()
        datanodes = tuple(Datanode.parse(each, tls=tls) for each in locations)
        return cls(start, start + block["numBytes"], datanodes, striped=block["blockId"] < 0)


def suspect(server: str) -> None:
    _failed_at[server] = time.monotonic()


def is_suspect(server: str) -> bool:
    return time.monotonic() - _failed_at.get(server, -SUSPECT_SECONDS) < SUSPECT_SECONDS


def nearest_first(datanodes: Iterable[Datanode], context: StorageContext) -> list[Datanode]:
    return sorted(
        datanodes,
        key=lambda datanode: (
            is_suspect(datanode.server),
            not datanode.is_on(context),
            datanode.replica.address not in context.rack_datanodes,
            random.random(),
        ),
    )
