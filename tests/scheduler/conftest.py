import pytest

from podreduce.model.reports import Failure, Outcome, Report, Result, RoundShape, SplitPage
from podreduce.model.spec.job import JobSpec
from podreduce_operator.scheduler import events
from podreduce_operator.scheduler.job import JobScheduler
from podreduce_operator.scheduler.summary import summarise


class Job:
    """A scheduler whose workers say exactly what a test tells them to."""

    def __init__(self, workers=2, **spec):
        paths = {"inputs": [{"path": "in"}], "output": {"path": "out"}}
        self.spec = JobSpec.model_validate(paths | {"workers": {"max": workers}} | spec)
        self.now, self.heartbeat = 0.0, 0
        self.orders, self.checks = {}, []
        self.scheduler = JobScheduler(self.spec, self.now, slots_per_worker=1)
        self.tell(events.Granted(workers))

    @property
    def status(self):
        return summarise(self.scheduler)

    def tell(self, *news, after=0.0):
        self.now += after
        for event in news:
            self.scheduler.observe(event, self.now)
        instructions = self.scheduler.decide(self.now)
        self.orders |= instructions.start | instructions.orders
        self.checks = instructions.check

    def restore(self, orders):
        """Another scheduler takes over, from the latest checkpoint and these orders."""
        written = {"checkpoint": self.scheduler.state.checkpoint, "orders": orders}
        self.scheduler = JobScheduler(self.spec, self.now, slots_per_worker=1, **written)
        self.tell()

    def report(self, worker, *results, after=0.0, **fields):
        self.heartbeat += 1
        fields |= {"slots": 1, "address": f"10.0.0.{worker}:1"}
        report = Report(heartbeat=self.heartbeat, results=results, **fields)
        placed = events.WorkerPlaced(worker, f"node{worker}")
        self.tell(placed, events.WorkerReported(worker, report), after=after)

    def finish(self, worker, after=0.0, **outcome):
        result = Result(attempt=self.given(worker), seconds=1, outcome=Outcome(**outcome))
        self.report(worker, result, after=after)

    def fail(self, worker, message="ValueError: no", **failure):
        failure = Failure(message=message, **failure)
        self.report(worker, Result(attempt=self.given(worker), failure=failure))

    def given(self, worker):
        return self.orders[worker].attempts

    def plan(self, maps, reduces, input_bytes=2**30):
        """Also has every worker that is then started report."""
        self.report(0)
        shape = RoundShape(step=0, maps=maps, reduces=reduces, input_bytes=input_bytes, last=True)
        self.finish(0, shape=shape, page=SplitPage(splits="1 " * maps))
        for worker in list(self.orders)[1:]:
            self.report(worker)
        return self


@pytest.fixture
def new_job():
    return Job
