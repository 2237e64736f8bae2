"""What the scheduler tells the pages."""

from podreduce.model.reports import Progress, Result, RoundShape, SplitPage
from podreduce.model.status import StepOutline
from podreduce.model.totals import Totals
from podreduce_operator.scheduler import events


def planned(job, maps):
    job.report(0)
    shape = RoundShape(step=0, maps=maps, reduces=1, last=True)
    job.finish(0, shape=shape, page=SplitPage(splits="1 " * maps), steps=[StepOutline(name="sum")])
    return job


def test_time_spent_suspended_is_counted_across_a_restart(new_job):
    job = planned(new_job(workers=1), maps=2)
    job.tell(events.SpecChanged(job.spec.model_copy(update={"suspend": True})), after=5)
    job.now += 60
    job.restore(job.orders)

    assert job.status.suspended_seconds == job.status.steps[0].suspended_seconds == 60


def test_a_step_has_its_counters_and_its_first_bad_record(new_job):
    job = planned(new_job(workers=1), maps=2)
    for error in ("first", "second"):
        job.finish(0, totals=Totals(counters={"lines": 2}), bad_record=error)

    [step] = job.status.steps
    assert (step.counters, step.bad_record) == ({"lines": 4}, "first")


def test_a_lost_worker_costs_its_finished_maps_and_the_running_one(new_job):
    job = planned(new_job(workers=1), maps=9)
    for task in range(5):
        job.report(0, Result(attempt=f"0-map-{task}-0", seconds=3), after=3)
    job.report(0, running=[Progress(attempt=job.given(0), slot=0, seconds=1)], after=1)
    job.tell(events.WorkerLost(0, "it was deleted", evicted=True), after=1)

    assert (job.status.evictions, job.status.redone_attempts) == (1, 6)
