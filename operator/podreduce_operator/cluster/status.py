"""Writes a job's status, and its Events."""

import logging
import time

from podreduce.model.kube import EVENTS, JOBS, ApiError
from podreduce.model.status import JobStatus
from podreduce_operator.cluster.api import Api
from podreduce_operator.cluster.names import JobRef
from podreduce_operator.scheduler.instructions import Notice
from podreduce_operator.scheduler.summary import timestamp

# Thousands of failed attempts must neither flood etcd nor crowd out the other kinds of Event.
MAX_EVENTS_PER_REASON = 10
MAX_EVENT_MESSAGE = 1000

log = logging.getLogger(__name__)


class StatusWriter:
    def __init__(self, api: Api, job: JobRef, written: JobStatus) -> None:
        self._api = api
        self._job = job
        self.written = written
        self._announced: set[Notice] = set()

    async def write(self, status: JobStatus) -> None:
        """Refused if anyone else has written since, or if the job was made anew."""
        job, revision = self._job, self.written.revision
        if status.model_copy(update={"revision": revision}) == self.written:
            return
        status = status.model_copy(update={"revision": revision + 1})
        await self._api.put_field(
            JOBS.at(job.namespace, job.name, "status"),
            "/status",
            status.model_dump(mode="json", exclude_none=True),
            only_if={"/metadata/uid": job.uid, "/status/revision": revision},
        )
        self.written = status

    async def announce(self, notice: Notice) -> None:
        alike = sum(other.reason == notice.reason for other in self._announced)
        if notice in self._announced or alike >= MAX_EVENTS_PER_REASON:
            return
        self._announced.add(notice)
        job, now = self._job, timestamp(time.time())
        log.info("%s/%s: %s: %r", job.namespace, job.name, notice.reason, notice.message[:200])
        event = {
            "metadata": {"generateName": f"{job.name[:200].rstrip('.-')}-"},
            "involvedObject": job.reference | {"namespace": job.namespace},
            "type": "Warning" if notice.warning else "Normal",
            "reason": notice.reason,
            "message": notice.message[:MAX_EVENT_MESSAGE],
            "source": {"component": "podreduce"},
            "firstTimestamp": now,
            "lastTimestamp": now,
            "count": 1,
        }
        try:
            await self._api.create(EVENTS.at(job.namespace), event)
        except ApiError as error:
            log.warning("Could not post an Event for %s/%s: %s", job.namespace, job.name, error)
