"""One round's tasks: which wait, which run where, and which have an accepted attempt."""

from collections import Counter
from collections.abc import Iterable

from podreduce.model.attempts import Attempt, Kind
from podreduce.model.reports import SPLITS_PER_PAGE, Result, RoundShape, Stored
from podreduce_operator.scheduler.fleet import Fleet, Run, Task, Worker
from podreduce_operator.scheduler.instructions import AttemptEnded, Verdict
from podreduce_operator.scheduler.ledger import Ledger
from podreduce_operator.scheduler.speculation import Pace
from podreduce_operator.scheduler.splits import Split, Splits
from podreduce_operator.scheduler.topology import Topology

PLAN, COMMIT, ABORT = Task(Kind.PLAN, 0), Task(Kind.COMMIT, 0), Task(Kind.ABORT, 0)
RESET = Task(Kind.RESET, 0)

_UNPLANNED = RoundShape(step=0, maps=0, reduces=0)


class Round:
    def __init__(
        self,
        number: int,
        fleet: Fleet,
        topology: Topology,
        ended: list[AttemptEnded],
        first_attempt: int = 0,
    ) -> None:
        self.number = number
        self.shape = _UNPLANNED
        self.planned_at = 0.0
        self.splits = Splits(topology)
        self.waiting_reduces: dict[int, None] = {}
        self.urgent: dict[Task, None] = {}
        """Waiting tasks that go first: retries, and those that are neither map nor reduce."""
        self.runs: dict[Task, list[Run]] = {}
        self.done: set[Task] = set()
        self.done_count: Counter[Kind] = Counter()
        self.failed_on: dict[Task, set[str]] = {}
        self.pace = {Kind.MAP: Pace(), Kind.REDUCE: Pace()}
        self.maps_changed_at = 0.0
        """When a map output was last accepted or lost."""
        self.has_new_work = False
        self.abandoned = False
        self._fleet = fleet
        self._ended = ended
        self._first_attempt = first_attempt
        self._next_attempt: dict[Task, int] = {}

    @property
    def planned(self) -> bool:
        return self.shape is not _UNPLANNED

    @property
    def step(self) -> int | None:
        return _step_of(self.shape)

    @property
    def open_maps(self) -> int:
        return self.shape.maps - self.done_count[Kind.MAP]

    @property
    def open_reduces(self) -> int:
        return self.shape.reduces - self.done_count[Kind.REDUCE]

    def needs_map_outputs(self) -> bool:
        """False once every reducer has copied its partition, whatever is lost after that."""
        if self.abandoned:
            return False
        if not self.shape.reduces or self.waiting_reduces:
            return True
        return any(task.kind is Kind.REDUCE for task in self.urgent) or any(
            run.fetching for runs in self.runs.values() for run in runs
        )

    def holds_outputs(self, worker: Worker) -> bool:
        return bool(worker.maps) and self.shape.reduces > 0

    def expected_seconds(self, task: Task) -> float | None:
        split = self.splits.known.get(task.number) if task.kind is Kind.MAP else None
        return self.pace[task.kind].expected(split.size if split else 0)

    def stored_by(self, worker: Worker) -> Stored:
        return worker.stored if worker.stored.round == self.number else Stored()

    def has_unstored_outputs(self, worker: Worker) -> bool:
        stored = self.stored_by(worker).maps
        return self.holds_outputs(worker) and stored.attempts != worker.maps.written.attempts

    def lay_out(self, shape: RoundShape, now: float) -> None:
        self.shape, self.planned_at, self.maps_changed_at = shape, now, now
        for page in range(-(-shape.maps // SPLITS_PER_PAGE)):
            self.offer(Task(Kind.LOCATE, page))
        for index in range(shape.reduces):
            self.offer(Task(Kind.REDUCE, index))

    def locate(self, page: int, splits: dict[int, Split]) -> None:
        self.mark_done(Task(Kind.LOCATE, page))
        self.splits.known |= splits
        for index in splits:
            self.offer(Task(Kind.MAP, index))

    def offer(self, task: Task) -> None:
        """Makes the task wait for a slot, unless it is done or under way."""
        if task in self.done or task in self.runs or (self.abandoned and task != ABORT):
            return
        self.has_new_work = True
        if task in self.failed_on or task.kind not in (Kind.MAP, Kind.REDUCE):
            self.urgent[task] = None
        elif task.kind is Kind.MAP:
            self.splits.enqueue(task.number)
        else:
            self.waiting_reduces[task.number] = None

    def _withdraw(self, task: Task) -> None:
        self.urgent.pop(task, None)
        if task.kind is Kind.MAP:
            self.splits.remove(task.number)
        elif task.kind is Kind.REDUCE:
            self.waiting_reduces.pop(task.number, None)

    def start(self, task: Task, worker: Worker, now: float) -> Run:
        number = self._next_attempt.get(task, self._first_attempt)
        self._next_attempt[task] = number + 1
        self._fleet.touch(worker)
        run = self.adopt(Attempt(self.number, task.kind, task.number, number), worker, now)
        if task.kind is Kind.MAP:
            run.locality = self.splits.locality(task.number, worker.node)
        return run

    def adopt(self, attempt: Attempt, worker: Worker, now: float) -> Run:
        task = Task(attempt.kind, attempt.task)
        self._withdraw(task)
        run = Run(task, attempt, worker, now, speculative=task in self.runs)
        self.runs.setdefault(task, []).append(run)
        worker.runs[str(attempt)] = run
        return run

    def end(self, run: Run, verdict: Verdict, now: float, result: Result | None = None) -> None:
        """Takes the attempt from its worker. Its task waits again, unless it is done."""
        worker = run.worker
        del worker.runs[str(run.attempt)]
        worker.busy_at = now
        self._fleet.touch(worker)
        self.runs[run.task].remove(run)
        if not self.runs[run.task]:
            del self.runs[run.task]
        self.offer(run.task)
        step = _step_of((result and result.outcome.shape) or self.shape)
        self._ended.append(describe_run(run, step, verdict, now, result))

    def revoke(self, now: float, kind: Kind | None = None) -> None:
        for task, runs in list(self.runs.items()):
            if kind in (None, task.kind):
                for run in list(runs):
                    self.end(run, Verdict.REVOKED, now)

    def abandon(self, now: float) -> None:
        """Leaves only the task that removes the staging."""
        self.abandoned = True
        self.revoke(now)
        self.urgent.clear()
        self.waiting_reduces.clear()
        for index in list(self.splits.waiting):
            self.splits.remove(index)
        self.offer(ABORT)

    def accept(self, run: Run, result: Result, now: float) -> None:
        self.mark_done(run.task)
        self.end(run, Verdict.ACCEPTED, now, result)
        for other in list(self.runs.get(run.task, ())):
            self.end(other, Verdict.REVOKED, now)

    def mark_done(self, task: Task) -> None:
        self._withdraw(task)
        self.failed_on.pop(task, None)
        if task not in self.done:
            self.done.add(task)
            self.done_count[task.kind] += 1

    def forget_maps(self, worker: Worker, now: float, kept: Ledger) -> None:
        lost = [index for index in worker.maps.numbers if index not in kept.numbers]
        self._reopen(Kind.MAP, worker, lost)
        worker.maps = kept
        if lost:
            self.maps_changed_at = now

    def forget_reduces(self, worker: Worker) -> None:
        self._reopen(Kind.REDUCE, worker, worker.reduces.numbers)
        worker.reduces = Ledger()

    def _reopen(self, kind: Kind, worker: Worker, indexes: Iterable[int]) -> None:
        for index in indexes:
            self.done.remove(Task(kind, index))
            self.done_count[kind] -= 1
            self.offer(Task(kind, index))
            self._fleet.touch(worker)


def _step_of(shape: RoundShape) -> int | None:
    return None if shape is _UNPLANNED or shape.only_commits else shape.step


def describe_run(
    run: Run, step: int | None, verdict: Verdict, now: float, result: Result | None = None
) -> AttemptEnded:
    seen = result or run.progress
    ended_at = max(run.assigned_at, now - result.age) if result else now
    last_seen_at = ended_at if result else run.worker.heard_at
    started_at = max(run.assigned_at, last_seen_at - seen.seconds) if seen else ended_at
    return AttemptEnded(
        run.attempt,
        verdict,
        run.worker.number,
        run.worker.node,
        seen.slot if seen else 0,
        started_at,
        ended_at,
        run.locality,
        run.speculative,
        result,
        step,
        seen.status if seen else "",
        seen.file if seen else "",
    )
