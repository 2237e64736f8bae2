"""What the scheduler asks of a driver."""

from dataclasses import dataclass, field
from enum import StrEnum

from podreduce.model.attempts import Attempt
from podreduce.model.orders import Orders
from podreduce.model.reports import Result
from podreduce.model.totals import Stat
from podreduce_operator.scheduler.checkpoint import Checkpoint


@dataclass(frozen=True, slots=True)
class Notice:
    """Something worth telling the job's owner."""

    reason: str
    message: str
    warning: bool = False


class Verdict(StrEnum):
    ACCEPTED = "accepted"
    FAILED = "failed"
    LOST = "lost"
    """Its worker was lost, or map outputs that it needed were."""
    REVOKED = "revoked"
    """Its slot was needed for a map, another attempt won, or it was no longer needed."""


@dataclass(frozen=True, slots=True)
class AttemptEnded:
    attempt: Attempt
    verdict: Verdict
    worker: int
    node: str
    slot: int
    started_at: float
    ended_at: float
    locality: Stat | None
    speculative: bool
    result: Result | None
    step: int | None = None
    """None for an attempt that works for the whole job, as the commit does."""
    status: str = ""
    file: str = ""

    @property
    def has_run(self) -> bool:
        """False if it was never seen to leave its worker's queue."""
        return self.result is not None or self.started_at < self.ended_at


@dataclass(slots=True)
class Instructions:
    """One pass's decisions, to be carried out in the order of these fields.

    Nobody may see the orders before the checkpoint is written down. If any write fails, the
    driver drops the scheduler and restores another from what was written.
    """

    checkpoint: Checkpoint | None = None
    orders: dict[int, Orders] = field(default_factory=dict)
    start: dict[int, Orders] = field(default_factory=dict)
    """New workers, with their first orders."""
    stop: list[int] = field(default_factory=list)
    check: list[int] = field(default_factory=list)
    """Silent workers: read each one's report directly, then send `WorkerChecked`."""
    notices: list[Notice] = field(default_factory=list)
    ended: list[AttemptEnded] = field(default_factory=list)
