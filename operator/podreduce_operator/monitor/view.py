"""One view of a job, from which its metrics, progress bars and pages are made."""

import time
from dataclasses import dataclass, field, replace
from typing import Any, Self

from podreduce.model.attempts import Kind
from podreduce.model.status import JobStatus
from podreduce_operator.monitor.history import FULL_BYTES, SUMMARY_BYTES, History, pack_within
from podreduce_operator.monitor.record import RUNNING, Bar, Record, read_record, unpack
from podreduce_operator.scheduler.fleet import Run
from podreduce_operator.scheduler.instructions import Verdict
from podreduce_operator.scheduler.job import JobScheduler
from podreduce_operator.scheduler.round import describe_run
from podreduce_operator.scheduler.summary import seconds_of, summarise_as_committed


@dataclass
class JobView:
    name: str
    uid: str
    created_at: float
    namespace: str = ""
    status: JobStatus = field(default_factory=JobStatus)
    history: History | None = None
    """While the job runs in this process, as is the scheduler. Both are only to be read."""
    scheduler: JobScheduler | None = None
    saved: Record | None = None
    """The history, if it comes from neither this process nor the status."""
    inputs: tuple[str, ...] = ()
    """This and `outputs` are the spec's paths, for a job that has not been planned."""
    outputs: tuple[str, ...] = ()

    @classmethod
    def of(cls, job: dict[str, Any]) -> Self:
        """A MapReduceJob, as the API server holds it."""
        metadata = job["metadata"]
        created_at = seconds_of(metadata["creationTimestamp"])
        status = _read_status(job.get("status", {}))
        view = cls(metadata["name"], metadata["uid"], created_at, metadata["namespace"], status)
        return view.with_paths(job.get("spec", {}))

    def with_paths(self, spec: dict[str, Any]) -> Self:
        """Takes the spec as JSON, since an invalid job has a page too."""
        ends = (spec.get("inputs", ()), [spec.get("output") or {}, *spec.get("outputs", ())])
        inputs, outputs = (tuple(end["path"] for end in some if end.get("path")) for some in ends)
        return replace(self, inputs=inputs, outputs=outputs)

    @property
    def seconds(self) -> float:
        """From its creation to its end, or to now."""
        ended_at = self.scheduler and self.scheduler.state.ended_at
        if not ended_at and self.status.completion_time:
            ended_at = seconds_of(self.status.completion_time)
        return max(0, (ended_at or time.time()) - self.created_at)

    @property
    def seconds_since_start(self) -> float:
        """Leaves out the time before a suspended job was resumed."""
        started_at = self.scheduler and self.scheduler.state.checkpoint.started_at
        return time.time() - started_at if started_at else 0

    def record(self) -> Record:
        if self.history:
            bars = (self._bar(run) for run in self._runs() if run.progress)
            return self.history.snapshot([bar._replace(outcome=RUNNING) for bar in bars])
        return self.saved or (unpack(self.status.history) if self.status.history else Record())

    def snapshot(self) -> Self:
        """A copy that another thread may read."""
        return replace(self, saved=self.record(), history=None, scheduler=None)

    def _runs(self) -> list[Run]:
        workers = self.scheduler.state.fleet.live if self.scheduler else ()
        return [run for worker in workers for run in worker.runs.values()]

    def _bar(self, run: Run) -> Bar:
        """The attempt as it would be drawn if it were accepted now."""
        assert self.history and self.scheduler
        state = self.scheduler.state
        return self.history.bar_of(describe_run(run, state.round.step, Verdict.ACCEPTED, state.now))

    def pack_summary(self) -> str:
        """For the job's status, from which anyone who may read the job gets its page."""
        return pack_within(SUMMARY_BYTES, self.record())

    def pack_full(self) -> str:
        """The history that the commit publishes, as it will be once that commit has succeeded."""
        assert self.history and self.scheduler
        commits = [self._bar(run) for run in self._runs() if run.task.kind is Kind.COMMIT]
        record = self.history.snapshot(commits)
        return pack_within(
            FULL_BYTES,
            record._replace(attempts=record.attempts + len(commits)),
            name=self.name,
            namespace=self.namespace,
            createdAt=self.created_at,
            status=summarise_as_committed(self.scheduler).to_json(),
        )


def read_history(document: Any) -> JobView:
    """A job from its `_history.json`. Raises a ValueError for any other document."""
    record = read_record(document)
    try:
        names = [str(document[key]) for key in ("name", "uid", "namespace")]
        created_at, status = float(document["createdAt"]), document["status"]
    except (KeyError, TypeError) as error:
        raise ValueError(f"it is incomplete or damaged: {error}") from None
    name, uid, namespace = names
    return JobView(name, uid, created_at, namespace, _read_status(status), saved=record)


def _read_status(status: object) -> JobStatus:
    """It may come from a later release than this one."""
    return JobStatus.model_validate(status, extra="ignore")
