"""A job that was running under another protocol version starts again, on new workers.

Only the job's public status is trusted to mean the same in every version.
"""

import json

from podreduce.model import PROTOCOL
from podreduce.model.status import JobPhase, JobStatus
from podreduce.model.totals import Totals
from podreduce_operator.scheduler.checkpoint import Checkpoint
from podreduce_operator.scheduler.summary import all_stats, seconds_of


def is_of_another_version(status: JobStatus) -> bool:
    return bool(status.checkpoint) and json.loads(status.checkpoint).get("protocol") != PROTOCOL


def restart_checkpoint(status: JobStatus) -> Checkpoint:
    """It keeps the figures, in case the reset task finds that the job's commit had finished."""
    started_at = seconds_of(status.start_time) if status.start_time else None
    if status.phase is not JobPhase.RUNNING:  # No commit has begun, and the plan sweeps the rest.
        return Checkpoint(started_at=started_at)
    return Checkpoint(
        started_at=started_at,
        began=True,
        resetting=True,
        totals=Totals(stats=all_stats(status), counters=status.counters),
        maps=status.maps.total,
        reduces=status.reduces.total,
        last_step=max(status.step - 1, 0),
        warnings=status.warnings,
        failure=status.failure,
    )
