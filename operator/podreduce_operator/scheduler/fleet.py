"""A job's workers, as the scheduler knows them."""

import math
from collections import Counter
from dataclasses import dataclass, field
from typing import NamedTuple

from podreduce.model.attempts import Attempt, Kind
from podreduce.model.reports import Phase, Progress, Stored
from podreduce.model.totals import Stat
from podreduce.model.usage import MAX_AMOUNT, Usage
from podreduce_operator.scheduler.events import Reservation, WorkerStuck
from podreduce_operator.scheduler.ledger import Ledger

MIN_HEARTBEAT_SECONDS = 2.0
MIN_TIMEOUT_SECONDS = 8.0


class Task(NamedTuple):
    kind: Kind
    number: int

    def __str__(self) -> str:
        return f"{self.kind} {self.number}" if self.kind in (Kind.MAP, Kind.REDUCE) else self.kind


@dataclass(eq=False, slots=True)
class Run:
    """An attempt that a worker has been given, and that has no verdict yet."""

    task: Task
    attempt: Attempt
    worker: "Worker"
    assigned_at: float
    locality: Stat | None = None
    speculative: bool = False
    progress: Progress | None = None
    """None until the worker says that it has left its queue."""

    @property
    def fetching(self) -> bool:
        """It is a reducer that may still need map outputs."""
        return self.task.kind is Kind.REDUCE and (
            self.progress is None or self.progress.phase in (Phase.START, Phase.COPY)
        )


@dataclass(eq=False, slots=True)
class Worker:
    number: int
    created_at: float
    preferred_node: str | None = None
    node: str = ""
    stuck: WorkerStuck | None = None
    unanswered: bool = False
    node_expected: bool = False
    reservation: Reservation | None = None
    usage: Usage = field(default_factory=Usage)

    slots: int = 0
    """0 until it first reports."""
    address: str = ""
    heartbeat: int = -1
    heartbeat_seconds: float = MIN_HEARTBEAT_SECONDS
    heard_at: float = 0

    serial: int = 0
    runs: dict[str, Run] = field(default_factory=dict)
    maps: Ledger = field(default_factory=Ledger)
    reduces: Ledger = field(default_factory=Ledger)
    busy_at: float = 0
    starved_since: float | None = None
    """Since when it has had a free slot, and no map task that is local to it."""
    failed_sources: int = 0
    """Other workers that it couldn't fetch from, since it last finished a reducer."""
    stored: Stored = field(default_factory=Stored)
    handovers: int = 0
    """Once it is retired: the number of files in staging that hold its `maps`."""
    draining_since: float | None = None
    """It gets no more tasks, and copies its map outputs to staging, so that it can go."""
    leave_by: float | None = None
    """Set once its pod is known to be ending."""
    eviction: str = ""
    """The cluster's reason for that, once it has given one."""
    retired: bool = False

    @property
    def draining(self) -> bool:
        return self.draining_since is not None or self.leave_by is not None

    def usage_at(self, now: float) -> Usage:
        if not (held := self.reservation):
            return self.usage
        seconds = max(0, now - held.since)
        reserved = Usage.model_construct(
            worker_seconds=seconds,
            cpu_seconds_reserved=seconds * held.cpus,
            memory_byte_seconds_reserved=min(seconds * held.memory, MAX_AMOUNT),
        )
        return self.usage.at_least(reserved)

    @property
    def site(self) -> str:
        """Its node, or the node that it is expected on."""
        return self.node or self.preferred_node or ""


class Fleet:
    """The workers, with the indexes that keep the cost of an event independent of their number.

    Dicts stand in for sets, so that decisions don't depend on hashing.
    """

    def __init__(self) -> None:
        self.all: dict[int, Worker] = {}
        self.starting: dict[int, Worker] = {}
        self.ready: dict[int, Worker] = {}
        self.evicted: dict[int, Worker] = {}
        """In their grace period. They aren't counted, so that their replacements start at once."""
        self.at_site: Counter[str] = Counter()
        self.changed: dict[int, Worker] = {}
        """Their orders must be written again."""

    def __len__(self) -> int:
        return len(self.starting) + len(self.ready)

    @property
    def counted(self) -> list[Worker]:
        return [*self.ready.values(), *self.starting.values()]

    @property
    def live(self) -> list[Worker]:
        return [*self.counted, *self.evicted.values()]

    @property
    def is_held_up(self) -> bool:
        """A worker can't start, so no more are requested."""
        return any(worker.stuck for worker in self.starting.values())

    @property
    def heartbeat_seconds(self) -> float:
        """10 s for 1,000 workers. The API server copes with a few hundred patches a second."""
        return max(MIN_HEARTBEAT_SECONDS, math.isqrt(len(self) // 10))

    def add(self, worker: Worker) -> None:
        self.all[worker.number] = worker
        if not worker.retired:
            self.starting[worker.number] = worker
            self.at_site[worker.site] += 1

    def place(self, worker: Worker, node: str) -> None:
        is_counted = worker.number not in self.evicted
        self.at_site[worker.site] -= is_counted
        worker.node = node
        self.at_site[worker.site] += is_counted

    def mark_ready(self, worker: Worker) -> None:
        worker.stuck = None
        if self.starting.pop(worker.number, None):
            self.ready[worker.number] = worker

    def mark_evicted(self, worker: Worker) -> None:
        self._stop_counting(worker)
        self.evicted[worker.number] = worker

    def retire(self, worker: Worker) -> None:
        worker.retired = True
        self._stop_counting(worker)
        self.evicted.pop(worker.number, None)

    def _stop_counting(self, worker: Worker) -> None:
        if self.starting.pop(worker.number, None) or self.ready.pop(worker.number, None):
            self.at_site[worker.site] -= 1
        self.touch(worker)

    def touch(self, worker: Worker) -> None:
        self.changed[worker.number] = worker


def is_silent(worker: Worker, now: float, timeout: float) -> bool:
    """A failed heartbeat is sent again at once, so a longer interval only adds to the timeout."""
    longer_by = worker.heartbeat_seconds - MIN_HEARTBEAT_SECONDS
    return now - worker.heard_at > max(timeout, MIN_TIMEOUT_SECONDS) + longer_by
