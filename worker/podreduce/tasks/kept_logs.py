"""The last task of a cluster job keeps what its attempts printed. That never fails the job."""

import logging
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from typing import Any

from podreduce.model.errors import AttemptError, JobError
from podreduce.storage import Staging
from podreduce.storage.staging import logs
from podreduce.tasks.host import Assignment
from podreduce.tasks.plans import JobPlan, Plan, read_plan
from podreduce.tasks.storage import home_staging, storage_for

log = logging.getLogger(__name__)


def logs_for_history(assignment: Assignment, home: Staging, job: JobPlan) -> dict[str, Any]:
    """The logs go into the history only if the job wrote one new folder, and otherwise beside it.

    Several outputs may have different permissions, and an append has no history of its own.
    """
    if not assignment.worker.in_pod:
        return {}
    with _best_effort():
        found = logs.gather(home.layout, job.rounds)
        fits_history = len(job.outputs) == 1 and not home.spec.adds
        logs.keep_beside(home.layout, () if fits_history else found)
        return {"logs": found} if found and fits_history else {}
    return {}


def keep_logs_of_failure(assignment: Assignment, plan: Plan | None) -> None:
    if assignment.worker.in_pod and plan:
        with _best_effort():
            layout = home_staging(assignment, storage_for(assignment)).layout
            if found := logs.gather(layout, plan.job.rounds):
                logs.keep_beside(layout, found)


def last_plan(assignment: Assignment) -> Plan | None:
    """For the abort of a job that failed. None once staging is gone, or if the job was deleted."""
    briefing, number = assignment.briefing, assignment.attempt.round
    plan = briefing.plan
    if plan is None and briefing.previous:
        number, plan = briefing.previous.round, briefing.previous.plan
    if plan is not None:
        with suppress(JobError):
            home = home_staging(assignment, storage_for(assignment))
            return read_plan(assignment.worker, home, number, plan)
    return None


@contextmanager
def _best_effort() -> Iterator[None]:
    try:
        yield
    except (AttemptError, OSError) as error:
        log.warning("The job's logs can't be kept: %s", error)
