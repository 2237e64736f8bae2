"""The attempt's settings for its storage, and the counts of the bytes that it read."""

import threading
from collections import Counter
from collections.abc import Callable
from dataclasses import dataclass, field
from typing import NamedTuple

from podreduce.model.totals import Stat


class Traffic:
    """Bytes read, in the form that an attempt's outcome takes."""

    def __init__(self) -> None:
        self.stats: Counter[Stat] = Counter()
        self.datanode_bytes: Counter[str] = Counter()
        """By the address of the datanode that held the block and served it."""
        self._lock = threading.Lock()

    def count(self, stat: Stat, size: int, datanode: str | None = None) -> None:
        with self._lock:
            self.stats[stat] += size
            if datanode:
                self.datanode_bytes[datanode] += size


class FileOffset(NamedTuple):
    url: str
    offset: int


@dataclass(kw_only=True)
class StorageContext:
    in_pod: bool = False
    runner_pid: int | None = None
    """The process that runs a local job, if it isn't this one."""
    local_datanodes: frozenset[str] = frozenset()
    """Any name or address by which a datanode on this node may be known."""
    rack_datanodes: frozenset[str] = frozenset()
    local_block: FileOffset | None = None
    """In a block on this node, whose locations tell a writer where the node's datanode listens."""
    patience: float = 3
    """Seconds to wait for a server that can't be reached."""
    pulse: Callable[[], object] = lambda: None
    """Called as a long listing or commit advances."""
    traffic: Traffic = field(default_factory=Traffic)
