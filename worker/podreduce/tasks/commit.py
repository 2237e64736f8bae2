"""A job's last task: it publishes the output, or removes what was staged."""

import base64
import json
import logging
import zlib
from typing import Any

from podreduce.model.errors import AttemptError, JobError, Reason
from podreduce.model.reports import Outcome
from podreduce.storage.submitted import remove_submitted
from podreduce.tasks.host import Assignment
from podreduce.tasks.plans import read_plan
from podreduce.tasks.result import sink_of
from podreduce.tasks.storage import staging_for, storage_for

log = logging.getLogger(__name__)


def run_commit(assignment: Assignment) -> Outcome:
    briefing = assignment.briefing
    assert briefing.previous, "a commit is briefed with the last round"
    storage = storage_for(assignment)
    staging, last = staging_for(assignment.worker, storage), briefing.previous
    sink_of(assignment, storage).commit(
        staging,
        assignment.attempt.number,
        last,
        _decode(briefing.history),
        lambda: read_plan(assignment.worker, staging, last.round, last.plan).result,
    )
    _remove_submitted_files(assignment)
    return Outcome()


def run_abort(assignment: Assignment) -> Outcome:
    """The commit's attempts may all have failed after the output was published."""
    _remove_submitted_files(assignment)
    try:
        _discard(assignment)
    except (AttemptError, OSError) as error:
        if not _is_committed(assignment):
            raise
        log.warning("The output is whole, but the staging files stay: %s", error)
    return Outcome(committed=_is_committed(assignment))


def run_reset(assignment: Assignment) -> Outcome:
    """The earlier version's commit is finished or undone. If it is finished, so is the job."""
    staging = staging_for(assignment.worker, storage_for(assignment))
    staging.discard_other_versions()
    if committed := staging.is_committed():
        _remove_submitted_files(assignment)
    return Outcome(committed=committed)


def _is_committed(assignment: Assignment) -> bool:
    return assignment.briefing.may_have_committed and staging_for(assignment.worker).is_committed()


def _discard(assignment: Assignment) -> None:
    try:
        staging_for(assignment.worker, storage_for(assignment)).discard()
    except JobError as error:
        # What refuses the output for good also kept a job with no plan from staging anything.
        briefing = assignment.briefing
        is_planned = briefing.plan is not None or assignment.attempt.round > 0
        has_staged = is_planned or briefing.may_have_committed
        if has_staged or error.reason is Reason.OUTPUT_EXISTS:
            raise


def _remove_submitted_files(assignment: Assignment) -> None:
    worker = assignment.worker
    remove_submitted(storage_for(assignment), worker.spec.files, worker.job_uid)


def _decode(history: str) -> dict[str, Any]:
    return dict(json.loads(zlib.decompress(base64.b64decode(history)))) if history else {}
