"""A round's splits: where each lies, and which still wait for a worker."""

from collections import Counter, defaultdict, deque
from collections.abc import Iterable
from itertools import islice
from typing import NamedTuple

from podreduce.model.reports import SPLITS_PER_PAGE, Datanode, SplitPage
from podreduce.model.totals import Stat
from podreduce_operator.scheduler.topology import Topology

MAX_REPLICAS = 8
# Workers name the datanodes, and the API server refuses orders that are too large.
MAX_DATANODES_NEAR = 256


class Split(NamedTuple):
    size: int
    on_hdfs: bool
    nodes: tuple[str, ...]
    racks: tuple[str, ...]


def read_page(page: SplitPage, number: int, maps: int, topology: Topology) -> dict[int, Split]:
    """Raises ValueError or IndexError if the page is not one of this round's."""
    nodes = [topology.node_of(datanode) for datanode in page.datanodes]
    racks = [topology.rack_of(datanode) for datanode in page.datanodes]
    tasks = range(number * SPLITS_PER_PAGE, min(maps, (number + 1) * SPLITS_PER_PAGE))
    splits = {}
    for task, text in zip(tasks, page.splits.split(), strict=True):
        size, *replicas = (int(part[:18]) for part in text.split(":")[: MAX_REPLICAS + 1])
        splits[task] = Split(
            size,
            on_hdfs=bool(replicas),
            nodes=tuple(dict.fromkeys(filter(None, (nodes[replica] for replica in replicas)))),
            racks=tuple(dict.fromkeys(filter(None, (racks[replica] for replica in replicas)))),
        )
    return splits


class Splits:
    """A task is in several queues at once. A stale entry is dropped when it reaches the front."""

    def __init__(self, topology: Topology) -> None:
        self._topology = topology
        self.known: dict[int, Split] = {}
        self.nodes: set[str] = set()
        """Those that hold any of the splits."""
        self.waiting: set[int] = set()
        self.waiting_on_node: Counter[str] = Counter()
        self._datanodes_on: defaultdict[str, dict[str, None]] = defaultdict(dict)
        self._datanodes_in: defaultdict[str, dict[str, None]] = defaultdict(dict)
        self._by_node: defaultdict[str, deque[int]] = defaultdict(deque)
        self._by_rack: defaultdict[str, deque[int]] = defaultdict(deque)
        self._without_node: deque[int] = deque()
        self._anywhere: deque[int] = deque()

    def learn(self, datanodes: Iterable[Datanode]) -> None:
        for datanode in datanodes:
            if node := self._topology.node_of(datanode):
                self._datanodes_on[node][datanode.address] = None
            if rack := self._topology.rack_of(datanode):
                self._datanodes_in[rack][datanode.address] = None

    def datanodes_near(self, node: str) -> tuple[tuple[str, ...], tuple[str, ...]]:
        """The addresses of those on the node, and of the others in its rack."""
        local = self._datanodes_on[node]
        in_rack = self._datanodes_in[self._topology.racks.get(node, "")]
        others = (address for address in in_rack if address not in local)
        return tuple(islice(local, MAX_DATANODES_NEAR)), tuple(islice(others, MAX_DATANODES_NEAR))

    def enqueue(self, task: int) -> None:
        split = self.known.get(task)
        if split is None or task in self.waiting:
            return
        self.waiting.add(task)
        self.nodes.update(split.nodes)
        for node in split.nodes:
            self.waiting_on_node[node] += 1
            self._by_node[node].append(task)
        for rack in split.racks:
            self._by_rack[rack].appendleft(task)
        if split.nodes:
            # Others take from the end that the node's own workers would reach last.
            self._anywhere.appendleft(task)
        else:
            self._without_node.append(task)

    def remove(self, task: int) -> None:
        if task not in self.waiting:
            return
        self.waiting.remove(task)
        for node in self.known[task].nodes:
            self.waiting_on_node[node] -= 1
            if not self.waiting_on_node[node]:
                del self.waiting_on_node[node]

    def next_local(self, node: str) -> int | None:
        """A split on this node, or else one that no node of the cluster is closer to."""
        task = self._first(self._by_node[node])
        return self._first(self._without_node) if task is None else task

    def next_in_rack(self, node: str) -> int | None:
        return self._first(self._by_rack[self._topology.racks.get(node, "")])

    def next_anywhere(self) -> int | None:
        return self._first(self._anywhere)

    def _first(self, queue: deque[int]) -> int | None:
        while queue and queue[0] not in self.waiting:
            queue.popleft()
        return queue[0] if queue else None

    def locality(self, task: int, node: str) -> Stat | None:
        split = self.known.get(task)
        if split is None or not split.on_hdfs:
            return None
        if node in split.nodes:
            return Stat.NODE_LOCAL
        return Stat.RACK_LOCAL if self._topology.racks.get(node) in split.racks else Stat.OFF_RACK
