"""One view of a job, from which its metrics, progress bars and pages are made."""

import time
from dataclasses import dataclass, field
from typing import Any, Self

from podreduce.model.status import JobPhase, JobStatus
from podreduce_operator.monitor.history import History
from podreduce_operator.monitor.record import Bar, Record, read_record, unpack
from podreduce_operator.scheduler.job import JobScheduler
from podreduce_operator.scheduler.summary import seconds_of, summarise, timestamp

RUNNING = "running"
"""The outcome of a bar whose attempt has none yet."""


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

    @classmethod
    def of(cls, job: dict[str, Any]) -> Self:
        """A MapReduceJob, as the API server holds it."""
        metadata = job["metadata"]
        created_at = seconds_of(metadata["creationTimestamp"])
        status = _read_status(job.get("status", {}))
        return cls(metadata["name"], metadata["uid"], created_at, metadata["namespace"], status)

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
        if self.history is None:
            return unpack(self.status.history) if self.status.history else Record()
        record = self.history.snapshot()
        return record._replace(timeline=(*record.timeline, *self._running()))

    def _running(self) -> list[Bar]:
        workers = self.scheduler.state.fleet.live if self.scheduler else ()
        return [
            Bar(
                worker.node,
                worker.number,
                run.progress.slot,
                *run.attempt,
                RUNNING,
                max(run.assigned_at, worker.heard_at - run.progress.seconds) - self.created_at,
                self.seconds,
                run.locality or "",
                run.speculative,
            )
            for worker in workers
            for run in worker.runs.values()
            if run.progress
        ]

    def pack_full(self) -> str:
        """The history that the commit publishes, with the status that the commit brings about."""
        assert self.history and self.scheduler
        status = summarise(self.scheduler).model_dump(
            mode="json", exclude_defaults=True, exclude={"message", "workers"}
        )
        ending = {
            "phase": JobPhase.SUCCEEDED,
            "completionTime": timestamp(self.scheduler.state.now),
        }
        return self.history.pack_full(
            name=self.name,
            namespace=self.namespace,
            createdAt=self.created_at,
            status=status | ending,
        )


def read_history(document: Any) -> tuple[JobView, Record]:
    """A job from its `_history.json`. Raises a ValueError for any other document."""
    record = read_record(document)
    try:
        names = [str(document[key]) for key in ("name", "uid", "namespace")]
        created_at, status = float(document["createdAt"]), document["status"]
    except (KeyError, TypeError) as error:
        raise ValueError(f"it is incomplete or damaged: {error}") from None
    name, uid, namespace = names
    return JobView(name, uid, created_at, namespace, _read_status(status)), record


def _read_status(status: object) -> JobStatus:
    """It may come from a later release than this one."""
    return JobStatus.model_validate(status, extra="ignore")
