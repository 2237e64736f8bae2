"""The last task of a cluster job keeps what its attempts printed. That never fails the job."""

import logging
from contextlib import suppress

from podreduce.model.errors import AttemptError, JobError
from podreduce.storage.staging import logs
from podreduce.tasks.host import Assignment
from podreduce.tasks.plans import Plan, read_plan
from podreduce.tasks.storage import home_staging, storage_for

log = logging.getLogger(__name__)


def keep_logs(assignment: Assignment, plan: Plan, *, has_failed: bool) -> None:
    """Never in the output, whose readers may have no right to the records that were printed."""
    if not assignment.worker.in_pod:
        return
    try:
        layout = home_staging(assignment, storage_for(assignment)).layout
        found = logs.gather(layout, plan.job.rounds)
        if found or not has_failed:
            logs.keep_beside(layout, found)
    except (AttemptError, OSError) as error:
        log.warning("Could not save the job's logs: %s", error)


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
