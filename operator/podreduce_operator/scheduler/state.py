"""Everything that the scheduler knows about one job, and the changes that its policies share."""

from collections import Counter
from typing import Any

from podreduce.model.attempts import Kind
from podreduce.model.errors import Reason
from podreduce.model.orders import Accepted, staged_source
from podreduce.model.spec.job import JobSpec
from podreduce.model.status import JobFailure
from podreduce_operator.scheduler.checkpoint import Checkpoint
from podreduce_operator.scheduler.fleet import Fleet, Task, Worker
from podreduce_operator.scheduler.instructions import AttemptEnded, Instructions, Notice, Verdict
from podreduce_operator.scheduler.ledger import Ledger, merge_ledgers
from podreduce_operator.scheduler.retries import NodeHealth
from podreduce_operator.scheduler.round import COMMIT, PLAN, RESET, Round
from podreduce_operator.scheduler.topology import Topology


class JobState:
    def __init__(self, spec: JobSpec, topology: Topology, checkpoint: Checkpoint, now: float):
        self.spec = spec
        self.topology = topology
        self.checkpoint = checkpoint
        self.now = now
        self.fleet = Fleet()
        self.health = NodeHealth(self.fleet)
        self.outbox = Instructions(checkpoint=checkpoint)
        self.ended: list[AttemptEnded] = []
        self.sources = ""
        self.progressed_at = now
        """When the count of finished tasks last reached a new high."""
        self.interruptions: Counter[Task] = Counter()
        """How often evictions have ended each task since then."""
        self.failed_at = now
        self.needs_staffing = True
        self.open_round(first_attempt=checkpoint.attempt_ceiling if checkpoint.began else 0)

    @property
    def may_be_publishing(self) -> bool:
        """If so, the job can't be suspended or stopped, which could leave a partial output."""
        return self.checkpoint.committing or self.checkpoint.resetting

    @property
    def suspended(self) -> bool:
        return self.spec.suspend and not (self.may_be_publishing or self.checkpoint.failure)

    @property
    def ended_at(self) -> float | None:
        return self.checkpoint.ended_at

    def record(self, **changes: Any) -> None:
        self.checkpoint = self.outbox.checkpoint = self.checkpoint.model_copy(update=changes)

    def notify(self, reason: str, message: str, *, warning: bool = False) -> None:
        self.outbox.notices.append(Notice(reason, message, warning))

    def open_round(self, first_attempt: int = 0) -> None:
        number = self.checkpoint.round
        self.round = Round(number, self.fleet, self.topology, self.ended, first_attempt)
        self.furthest = 0
        """The most tasks of this round that were ever done at once."""
        self.seal_is_current = False
        self.needs_staffing = True
        if self.checkpoint.shape:
            self.round.lay_out(self.checkpoint.shape, self.now)
        elif self.checkpoint.resetting:
            self.round.offer(RESET)
        else:
            self.round.offer(COMMIT if self.checkpoint.committing else PLAN)

    def accepted(self, kind: Kind) -> Accepted:
        workers = self.fleet.all.values()
        return merge_ledgers(w.maps if kind is Kind.MAP else w.reduces for w in workers)

    def fail(self, reason: Reason, message: str, log: str = "", attempt: str = "") -> None:
        if self.checkpoint.failure or self.ended_at is not None:
            return
        self.record(failure=JobFailure(reason=reason, message=message, log=log, attempt=attempt))
        self.failed_at = self.now
        self.needs_staffing = True
        self.round.abandon(self.now)
        if not self.checkpoint.began:
            self.record(needs_cleanup=True)
            self.end()

    def end(self) -> None:
        self.round.revoke(self.now)
        self.record(ended_at=self.now)

    def retire(self, worker: Worker, verdict: Verdict) -> None:
        """The map outputs that it copied to staging stay accepted, and its others are lost."""
        self.fleet.retire(worker)
        worker.usage, worker.reservation = worker.usage_at(self.now), None
        self.outbox.stop.append(worker.number)
        for run in list(worker.runs.values()):
            self.round.end(run, verdict, self.now)
        if self.round.holds_outputs(worker):
            stored = self.round.stored_by(worker)
            self.keep_outputs(worker, worker.maps.cut_back_to(stored.maps), stored.handovers)

    def keep_outputs(self, worker: Worker, kept: Ledger, handovers: int) -> None:
        """Sets which of a retired worker's map outputs remain. One write of its orders saves it."""
        if lost := len(worker.maps.numbers) - len(kept.numbers):
            self.record(redone_attempts=self.checkpoint.redone_attempts + lost)
        worker.handovers = handovers if kept else 0
        self.round.forget_maps(worker, self.now, kept)
        self.update_sources()

    def holders(self) -> dict[str, Worker]:
        """The workers with map outputs, by the address or staging name that reducers use."""
        return {
            source: worker
            for worker in filter(self.round.holds_outputs, self.fleet.all.values())
            if (source := _source_of(worker))
        }

    def update_sources(self) -> None:
        self.sources = " ".join(self.holders())
        for task, runs in self.round.runs.items():
            if task.kind is Kind.REDUCE:
                for run in runs:
                    self.fleet.touch(run.worker)


def _source_of(worker: Worker) -> str:
    return staged_source(worker.number, worker.handovers) if worker.retired else worker.address
