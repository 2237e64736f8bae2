"""A job's last task: it publishes the outputs, or removes what was staged."""

import base64
import json
import logging
import zlib
from collections.abc import Iterator
from typing import Any

from podreduce.model.errors import AttemptError, JobError, Reason
from podreduce.model.orders import RoundResult
from podreduce.model.reports import Outcome
from podreduce.model.spec.output import OutputSpec
from podreduce.stages.program import normalise
from podreduce.storage import Staging, Storage
from podreduce.storage.submitted import remove_submitted
from podreduce.tasks.host import Assignment
from podreduce.tasks.plans import Plan, read_plan
from podreduce.tasks.result import sink_of
from podreduce.tasks.storage import home_staging, output_paths, staging_for, storage_for
from podreduce.tasks.task_run import job_loaded

log = logging.getLogger(__name__)


def run_commit(assignment: Assignment) -> Outcome:
    worker, last = assignment.worker, assignment.briefing.previous
    assert last, "a commit is briefed with the last round"
    storage = storage_for(assignment)
    home = home_staging(assignment, storage)
    try:
        plan = read_plan(worker, home, last.round, last.plan)
    except JobError:
        if not home.is_committed():
            raise
        home.discard()
    else:
        _publish(assignment, storage, plan, last)
    _remove_submitted_files(assignment)
    return Outcome()


def _publish(assignment: Assignment, storage: Storage, plan: Plan, last: RoundResult) -> None:
    """The first output goes last, because its staging holds the plan."""
    job, history = plan.job, _decode(assignment.briefing.history)
    for number, (step, output) in reversed(list(enumerate(job.outputs.items()))):
        sink_of(assignment, storage, output).commit(
            staging_for(assignment.worker, output, storage),
            assignment.attempt.number,
            last if step == job.steps[plan.step] else RoundResult(round=0, plan=0),
            job.files.get(step, {}) | ({} if number else job.bad_records),
            history,
            job.shapes[step],
        )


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
    stagings = list(_stagings(assignment))
    for staging in stagings:
        staging.discard_other_versions()
    if committed := all(staging.is_committed() for staging in stagings):
        _remove_submitted_files(assignment)
    return Outcome(committed=committed)


def _stagings(assignment: Assignment) -> Iterator[Staging]:
    worker, storage = assignment.worker, storage_for(assignment)
    if paths := output_paths(worker, assignment.briefing):
        outputs = [OutputSpec(path=path) for path in paths]
    else:
        with job_loaded(assignment, 0, ()) as module:
            graph = normalise(assignment.worker.spec, module)
            outputs = list(graph.outputs.values())
    return (staging_for(worker, output, storage) for output in outputs)


def _is_committed(assignment: Assignment) -> bool:
    may_be = assignment.briefing.may_have_committed
    return may_be and all(staging.is_committed() for staging in _stagings(assignment))


def _discard(assignment: Assignment) -> None:
    try:
        for staging in _stagings(assignment):
            staging.discard()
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
