"""Which waiting task goes to which slot."""

from collections.abc import Iterable
from functools import cached_property

from podreduce.model.attempts import Kind
from podreduce.model.reports import MAX_ATTEMPTS_HELD
from podreduce_operator.scheduler.fleet import Run, Task, Worker
from podreduce_operator.scheduler.instructions import Verdict
from podreduce_operator.scheduler.moving import awaits_room
from podreduce_operator.scheduler.speculation import lag
from podreduce_operator.scheduler.state import JobState

# How long splits are kept for a worker that is still starting on their node.
START_GRACE_SECONDS = 10.0
# Short tasks are queued behind each slot, so that it never waits for a round trip.
QUEUE_SECONDS = 1.0
MAX_QUEUE_PER_SLOT = 32


class Placement:
    """One pass of handing out tasks."""

    def __init__(self, state: JobState, *, more_workers_asked_for: bool) -> None:
        self._state = state
        self._round = state.round
        self._fleet = state.fleet
        self._health = state.health
        self._now = state.now
        self._locality_wait = state.spec.locality_wait_seconds
        self._more_workers_asked_for = more_workers_asked_for
        self._wants_maps = state.round.open_maps > 0 and state.round.needs_map_outputs()
        self.started: list[Run] = []

    def fill(self, workers: Iterable[Worker]) -> None:
        usable = [worker for worker in workers if self._is_usable(worker)]
        self._deal(usable, queued=False)
        if self._wants_maps:
            self._displace_reducers(usable)
        self._deal(usable, queued=True)

    def speculate(self) -> None:
        """Starts a second attempt for the tasks that lag most, on slots that have nothing to do."""
        kind = Kind.MAP if self._wants_maps else Kind.REDUCE
        if self._maps_wait() or (kind is Kind.REDUCE and self._round.waiting_reduces):
            return
        lags = [
            (self._lag(runs[0]), runs[0])
            for task, runs in self._round.runs.items()
            if task.kind is kind and len(runs) == 1
        ]
        stragglers = sorted((pair for pair in lags if pair[0]), key=lambda pair: -pair[0])
        slow = {run.worker for _, run in stragglers}
        hosts = [
            worker
            for worker in self._fleet.ready.values()
            if worker not in slow and self._is_usable(worker) and self._has_room(worker, kind)
        ]
        for gain, run in stragglers:
            if not hosts:
                return
            split = self._round.splits.known.get(run.task.number) if kind is Kind.MAP else None
            host = max(hosts, key=lambda w: (bool(split and w.node in split.nodes), -len(w.runs)))
            is_remote = split and split.nodes and host.node not in split.nodes
            if is_remote and gain <= self._locality_wait:
                continue  # A cold datanode, for example, is slow only for a moment.
            self._make_room(host)
            self._start(run.task, host)
            if not self._has_room(host, kind):
                hosts.remove(host)

    def _lag(self, run: Run) -> float:
        expected = self._round.expected_seconds(run.task)
        since = run.assigned_at
        if run.task.kind is Kind.REDUCE:
            since = max(since, self._round.maps_changed_at)
        return 0 if expected is None else lag(self._now - since, run.progress, expected)

    def _is_usable(self, worker: Worker) -> bool:
        return bool(worker.slots) and not (worker.retired or worker.draining)

    def _deal(self, workers: list[Worker], *, queued: bool) -> None:
        """One task to each worker in turn, so that a few tasks spread over many workers."""
        while workers:
            workers = [worker for worker in workers if self._deal_one(worker, queued=queued)]

    def _deal_one(self, worker: Worker, *, queued: bool) -> bool:
        if len(worker.runs) < worker.slots:
            task = None if queued else self._next_task(worker)
        else:
            task = self._next_to_queue(worker) if queued else None
        if task:
            self._start(task, worker)
        return task is not None

    def _displace_reducers(self, workers: list[Worker]) -> None:
        """A reducer that waits for maps gives its slot to one, so one slot is always enough."""
        for worker in workers:
            while self._maps_wait() and self._has_room(worker, Kind.MAP):
                task = self._next_task(worker)
                if task is None:
                    break
                self._make_room(worker)
                self._start(task, worker)

    def _has_room(self, worker: Worker, kind: Kind) -> bool:
        staying = sum(not (kind is Kind.MAP and run.fetching) for run in worker.runs.values())
        return staying < worker.slots and self._health.allows(worker.node)

    def _make_room(self, worker: Worker) -> None:
        for run in reversed(list(worker.runs.values())):
            if len(worker.runs) >= worker.slots and run.fetching:
                self._round.end(run, Verdict.REVOKED, self._now)

    def _start(self, task: Task, worker: Worker) -> None:
        self.started.append(self._round.start(task, worker, self._now))

    def _maps_wait(self) -> bool:
        return self._wants_maps and (
            bool(self._round.splits.waiting)
            or any(task.kind is not Kind.REDUCE for task in self._round.urgent)
        )

    def _next_task(self, worker: Worker) -> Task | None:
        maps_wait = self._maps_wait()
        for task in self._round.urgent:
            due = {Kind.MAP: maps_wait, Kind.REDUCE: not maps_wait}.get(task.kind, True)
            if due and self._health.allows(worker.node, self._round.failed_on.get(task)):
                return task
        if not self._health.allows(worker.node):
            return None
        if maps_wait:
            index = self._next_split(worker)
            return None if index is None else Task(Kind.MAP, index)
        return self._next_reduce()

    def _next_reduce(self) -> Task | None:
        index = next(iter(self._round.waiting_reduces), None)
        return None if index is None else Task(Kind.REDUCE, index)

    def _next_split(self, worker: Worker) -> int | None:
        """Node-local, then rack-local, then any: waiting first if another is better placed."""
        splits = self._round.splits
        if (index := splits.next_local(worker.node)) is not None:
            worker.starved_since = None
            return index
        if worker.starved_since is None or self._local_worker_is_starting():
            worker.starved_since = self._now
        waited = self._now - worker.starved_since
        if self._awaits_room or (waited < self._locality_wait and self._local_worker_is_likely()):
            return None
        if (index := splits.next_in_rack(worker.node)) is not None:
            return index
        if waited < 2 * self._locality_wait and any(
            count and splits.next_in_rack(site) is not None
            for site, count in self._fleet.at_site.items()
        ):
            return None
        return splits.next_anywhere()

    @cached_property
    def _awaits_room(self) -> bool:
        return awaits_room(self._state)

    def _local_worker_is_likely(self) -> bool:
        """Requested workers count too: they are granted in a later pass, and start on the data."""
        nodes = self._round.splits.waiting_on_node
        return self._more_workers_asked_for or any(self._fleet.at_site[node] for node in nodes)

    def _local_worker_is_starting(self) -> bool:
        return any(
            worker.site in self._round.splits.waiting_on_node
            and not worker.stuck
            and self._now - worker.created_at < START_GRACE_SECONDS
            for worker in self._fleet.starting.values()
        )

    def _next_to_queue(self, worker: Worker) -> Task | None:
        """Queues shrink with the backlog, so that no worker sits on tasks while another idles."""
        current = self._round
        kind = Kind.MAP if self._wants_maps else Kind.REDUCE
        seconds = current.pace[kind].seconds
        if seconds is None or current.urgent or not self._health.allows(worker.node):
            return None
        backlog = len(current.splits.waiting if kind is Kind.MAP else current.waiting_reduces)
        per_slot = min(MAX_QUEUE_PER_SLOT, int(QUEUE_SECONDS / max(seconds, 1e-6)))
        depth = min(per_slot * worker.slots, backlog // (2 * len(self._fleet)))
        if len(worker.runs) >= min(worker.slots + depth, MAX_ATTEMPTS_HELD):
            return None
        if kind is Kind.REDUCE:
            return self._next_reduce()
        if any(run.task.kind is Kind.REDUCE for run in worker.runs.values()):
            return None
        index = current.splits.next_local(worker.node)
        return None if index is None else Task(Kind.MAP, index)
