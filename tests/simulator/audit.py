"""The invariants. Most are checked against what was written down and what workers really did."""

from collections import Counter

from podreduce.model.attempts import Attempt, Kind, unpack_attempts
from podreduce_operator.scheduler.fleet import Task


class Audit:
    def __init__(self, scenario):
        self.scenario = scenario
        self.worker_of = {}
        self.digest_of = {}
        self.read_by = {}
        self.repeats = 0
        """Attempts that were started for a task whose result had been written down."""
        self._written_down = set()

    def started(self, attempt, worker):
        assert attempt not in self.worker_of, f"{attempt} was started twice"
        self.worker_of[attempt] = worker
        self.repeats += attempt[:3] in self._written_down

    def finished(self, attempt, digest, fetched):
        self.digest_of[attempt] = digest
        self.read_by[attempt] = fetched

    def orders_written(self, number, old, new, everyones, checkpoint):
        if self.scenario.at_scale:
            return
        assert new.round <= checkpoint.round, "orders ran ahead of the checkpoint"
        assert not (new.retired and new.attempts), "a retired worker has attempts"
        if old and old.retired:
            assert new.retired, "a retired worker came back"
            assert _accepted(new) <= _accepted(old), "a retired worker's result was accepted"
        for attempt in _accepted(new):
            assert attempt in self.digest_of, f"{attempt} was accepted, but never finished"
            assert self.worker_of[attempt] == number, f"{attempt} was accepted from another worker"
            self._written_down.add(attempt[:3])
        seal = checkpoint.seal
        tasks = Counter(
            attempt[:3]
            for orders in everyones.values()
            for attempt in _accepted(orders)
            if orders.round == checkpoint.round
            and (attempt.kind is Kind.MAP or (seal and orders.reduces.digest == seal.digest))
        )
        assert max(tasks.values(), default=1) == 1, f"accepted twice: {tasks.most_common(1)}"

    def checkpoint_written(self, old, new):
        assert new.round >= old.round
        assert new.committing or not old.committing, "the decision to commit was undone"
        if old.failure and new.ended_at is None:  # The abort may yet find the output published.
            assert new.failure == old.failure, "the cause of failure changed"
        assert new.ended_at == old.ended_at or old.ended_at is None
        if new.round > old.round:
            self._check_round(new.previous)

    def _check_round(self, result):
        maps, reduces = self.scenario.rounds[result.round]
        winners = _attempts(result.round, Kind.MAP, result.maps)
        reducers = _attempts(result.round, Kind.REDUCE, result.reduces)
        assert sorted(attempt.task for attempt in winners) == list(range(maps))
        assert sorted(attempt.task for attempt in reducers) == list(range(reduces))
        assert Counter(result.totals.counters) == Counter(map=maps, reduce=reduces)
        outputs = {attempt.task: self.digest_of[attempt] for attempt in winners}
        for reducer in () if self.scenario.at_scale else reducers:
            assert self.read_by[reducer] == outputs, f"{reducer} read other map outputs"

    def check_scheduler(self, state):
        """Every task is done, under way or waiting, and never two of those."""
        current = state.round
        if self.scenario.at_scale or current.abandoned or state.ended_at is not None:
            return
        waiting = [
            *current.urgent,
            *(Task(Kind.MAP, index) for index in current.splits.waiting),
            *(Task(Kind.REDUCE, index) for index in current.waiting_reduces),
        ]
        placed = Counter([*waiting, *current.runs, *current.done])
        assert max(placed.values()) == 1, f"in two places: {placed.most_common(1)}"
        assert all(Task(Kind.MAP, index) in placed for index in current.splits.known)
        assert all(Task(Kind.REDUCE, index) in placed for index in range(current.shape.reduces))
        assert sum(map(len, current.runs.values())) == sum(len(w.runs) for w in state.fleet.live)
        assert len(state.fleet) <= state.spec.workers.max


def _attempts(round_number, kind, packed):
    return {Attempt(round_number, kind, *item) for item in unpack_attempts(packed).items()}


def _accepted(orders):
    maps = _attempts(orders.round, Kind.MAP, orders.maps.attempts)
    return maps | _attempts(orders.round, Kind.REDUCE, orders.reduces.attempts)
