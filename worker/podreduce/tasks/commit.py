"""A job's last task: it publishes the outputs, or removes what was staged."""

import base64
import json
import logging
import zlib
from collections.abc import Callable
from contextlib import AbstractContextManager, suppress
from functools import partial
from types import ModuleType
from typing import Any

from podreduce.model.errors import AttemptError, JobError, Reason
from podreduce.model.orders import RoundResult
from podreduce.model.reports import Outcome
from podreduce.model.spec.output import OutputSpec
from podreduce.storage import Staging, Storage
from podreduce.storage.staging import together
from podreduce.storage.staging.kept import Kept
from podreduce.storage.submitted import remove_submitted
from podreduce.tasks.failed_task import describe_task
from podreduce.tasks.host import Assignment
from podreduce.tasks.kept_logs import keep_logs, last_plan
from podreduce.tasks.outputs import output_files
from podreduce.tasks.plans import Plan, read_plan
from podreduce.tasks.result import sink_of, stagings_of
from podreduce.tasks.resuming import kept_key
from podreduce.tasks.storage import home_staging, output_paths, storage_for
from podreduce.tasks.task_run import graph_of, job_loaded

log = logging.getLogger(__name__)


def run_commit(assignment: Assignment) -> Outcome:
    worker, last = assignment.worker, assignment.briefing.previous
    assert last, "a commit is briefed with the last round"
    storage = storage_for(assignment)
    try:
        plan = read_plan(worker, home_staging(assignment, storage), last.round, last.plan)
        _commit(assignment, storage, plan, last)
    except JobError:
        # An earlier attempt may have published everything, and removed the staging.
        stagings = _stagings(assignment)
        if not all(staging.is_committed() for staging in stagings):
            raise
        together.discard(stagings)
    _remove_submitted_files(assignment)
    return Outcome()


def _commit(assignment: Assignment, storage: Storage, plan: Plan, last: RoundResult) -> None:
    job, history = plan.job, _decode(assignment.briefing.history)
    stagings = stagings_of(
        assignment, storage, job.outputs.values(), job.kept, job.commit_id, _loader(assignment)
    )
    home, steps = stagings[0], dict(zip(stagings, job.outputs, strict=True))
    keep_logs(assignment, plan, has_failed=False)

    def prepare(staging: Staging) -> None:
        step, number = steps[staging], assignment.attempt.number
        files = job.files.get(step, {})
        if step == job.steps[plan.step] and (plan.tasks.rewrites or step not in job.files):
            files = output_files(plan, staging.files(last))
        files = files | (job.bad_records if staging is home else {})
        sink = sink_of(assignment, storage, staging.spec, job.targets.get(step))
        finish = partial(sink.finish, job.shapes[step]) if sink.needs_finish else None
        if together.needs_decision(stagings):
            staging.prepare(
                number, files, history, finish, home=home.layout, data_folder=sink.data_folder
            )
        else:
            staging.commit(number, files, history, finish)

    if together.needs_decision(stagings):
        together.commit(stagings, job.identity, prepare)
    else:
        prepare(home)
    if not job.kept:  # An earlier run may have been resumable.
        key = kept_key(assignment.worker, job)
        for staging in stagings:
            if key in staging.kept_keys():
                Kept(staging.layout, key).remove_all()
                staging.clear()


def run_abort(assignment: Assignment) -> Outcome:
    """The commit's attempts may all have failed after the output was published."""
    if plan := last_plan(assignment):
        keep_logs(assignment, plan, has_failed=True)
    _remove_submitted_files(assignment)
    try:
        _discard(assignment)
    except (AttemptError, OSError) as error:
        if not _is_committed(assignment):
            raise
        log.warning("The output is complete, but the staging files could not be removed: %s", error)
    _clean_up_own_sinks(assignment)
    task = plan and describe_task(plan, assignment.briefing.failed_attempt)
    return Outcome(committed=_is_committed(assignment), failed_task=task)


def run_reset(assignment: Assignment) -> Outcome:
    """The earlier version's commit is finished or undone. If it is finished, so is the job."""
    stagings = _stagings(assignment)
    for staging in stagings:
        staging.discard_other_versions()
    if committed := all(staging.is_committed() for staging in stagings):
        together.forget(stagings[0])
        _remove_submitted_files(assignment)
    return Outcome(committed=committed)


def _stagings(assignment: Assignment) -> list[Staging]:
    worker, briefing, load_code = assignment.worker, assignment.briefing, _loader(assignment)
    outputs = [OutputSpec(path=path) for path in output_paths(worker, briefing)]
    if not outputs:
        with load_code() as module:
            outputs = list(graph_of(worker, module).outputs.values())
    storage = storage_for(assignment)
    return stagings_of(assignment, storage, outputs, "", briefing.commit_id, load_code)


def _loader(assignment: Assignment) -> Callable[[], AbstractContextManager[ModuleType]]:
    return partial(job_loaded, assignment, 0, ())


def _clean_up_own_sinks(assignment: Assignment) -> None:
    """What a resumable job's sinks have stored is part of its kept work."""
    spec, storage = assignment.worker.spec, storage_for(assignment)
    has_none = spec.all_outputs and not any(output.sink for output in spec.all_outputs)
    if has_none or spec.resumable or not assignment.briefing.outputs:
        return
    with suppress(AttemptError), job_loaded(assignment, 0, ()) as module:
        for output in graph_of(assignment.worker, module).outputs.values():
            if output.sink:
                sink_of(assignment, storage, output).clean_up()


def _is_committed(assignment: Assignment) -> bool:
    may_be = assignment.briefing.may_have_committed
    return may_be and all(staging.is_committed() for staging in _stagings(assignment))


def _discard(assignment: Assignment) -> None:
    try:
        together.discard(_stagings(assignment))
    except JobError as error:
        # A job that failed before its first plan, on this same error, has staged nothing.
        briefing = assignment.briefing
        is_planned = briefing.outputs or briefing.plan is not None or assignment.attempt.round > 0
        has_staged = is_planned or briefing.may_have_committed
        if has_staged or error.reason is Reason.OUTPUT_EXISTS:
            raise


def _remove_submitted_files(assignment: Assignment) -> None:
    worker = assignment.worker
    remove_submitted(storage_for(assignment), worker.spec.files, worker.job_uid)


def _decode(history: str) -> dict[str, Any]:
    return dict(json.loads(zlib.decompress(base64.b64decode(history)))) if history else {}
