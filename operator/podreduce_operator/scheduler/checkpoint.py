"""The scheduler's saved state for the whole job. The rest is saved in each worker's orders."""

import json

from pydantic import Field

from podreduce.model import PROTOCOL
from podreduce.model.base import Model
from podreduce.model.orders import Accepted, RoundResult
from podreduce.model.reports import RoundShape
from podreduce.model.status import JobFailure, StepStatus
from podreduce.model.totals import Totals


class Checkpoint(Model):
    protocol: int = PROTOCOL
    resetting: bool = False
    """The job ran under another protocol version, whose staging has yet to be removed."""
    started_at: float | None = None
    """None while the job is suspended."""
    suspended_at: float | None = None
    suspended_seconds: float = 0
    began: bool = False
    """A worker has been given a task, so there may be staging to remove."""
    outputs: tuple[str, ...] = ()
    """The paths that the first plan task claimed."""
    commit_id: str = ""
    steps: tuple[StepStatus, ...] = ()

    round: int = 0
    plan: int | None = None
    shape: RoundShape | None = None
    seal: Accepted | None = None
    """Set when all maps have finished. A reducer is accepted only if it read these outputs."""
    attempt_ceiling: int = 1
    """Above every attempt number given out in this round."""
    failures: dict[str, int] = Field(default={})
    """Failed attempts of this round's unfinished tasks."""
    last_counted: tuple[str, ...] = ()
    """The attempts last added to `failures`. Their workers' orders may not say so yet."""

    previous: RoundResult | None = None
    totals: Totals = Totals()
    """Of the finished rounds, as are the next two."""
    maps: int = 0
    reduces: int = 0
    last_step: int = 0

    warnings: tuple[str, ...] = ()
    failed_attempts: int = 0
    lost_workers: int = 0
    """Workers that were started and lost since a task last finished for the first time."""
    evictions: int = 0
    redone_attempts: int = 0
    vanished: int = 0
    """Workers that were lost together with map outputs."""
    stores_outputs: bool = False
    """So many were lost that every worker copies its map outputs to staging."""
    committing: bool = False
    """The decision to commit, which is final."""
    failure: JobFailure | None = None
    needs_cleanup: bool = False
    """The job ended with no worker to remove its files."""
    ended_at: float | None = None

    def pack(self) -> str:
        return json.dumps(self.to_json() | {"protocol": self.protocol}, separators=(",", ":"))
