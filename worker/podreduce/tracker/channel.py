"""A pod's line to the JobTracker: it watches its TaskTracker's spec, and patches its status."""

import logging
import time
from collections.abc import Iterator

from podreduce.model.kube import JOBS, TRACKERS, ApiError, Body
from podreduce.model.orders import Orders
from podreduce.model.pod import PodSettings
from podreduce.model.reports import Report
from podreduce.model.spec.job import JobSpec
from podreduce.model.status import JobPhase
from podreduce.tracker.kube import BlockingApi

REQUEST_SECONDS = 5
WATCH_SECONDS = 10

log = logging.getLogger(__name__)


class Channel:
    def __init__(self, api: BlockingApi, settings: PodSettings) -> None:
        self._api = api
        self._settings = settings

    def await_spec(self) -> JobSpec | None:
        """None if the job is gone."""
        while True:
            try:
                job = self._read_job()
                return JobSpec.model_validate(job["spec"]) if job else None
            except ApiError as error:
                _back_off("read the job", error)

    def job_phase(self) -> JobPhase:
        """A job that was deleted counts as failed, and one that can't be read as running."""
        try:
            job = self._read_job()
        except ApiError:
            return JobPhase.RUNNING
        return JobPhase(job["status"]["phase"]) if job else JobPhase.FAILED

    def _read_job(self) -> Body | None:
        settings = self._settings
        if job := self._api.get(JOBS.at(settings.namespace, settings.job_name)):
            metadata = job["metadata"]
            if metadata["uid"] == settings.job_uid and "deletionTimestamp" not in metadata:
                return job
        return None

    def watch_orders(self) -> Iterator[Orders]:
        """Rides out any outage, and ends when the TaskTracker is deleted."""
        trackers = TRACKERS.at(self._settings.namespace)
        while True:
            try:
                # Orders are snapshots, so each watch simply starts from the latest.
                for event in self._api.watch(trackers, self._settings.name, WATCH_SECONDS):
                    if event["type"] == "DELETED":
                        return
                    if event["type"] == "ERROR":
                        status = event["object"]
                        raise ApiError(status.get("code", 0), "", status.get("message", ""))
                    yield Orders.model_validate(event["object"]["spec"])
            except ApiError as error:
                _back_off("watch for orders", error)

    def send(self, report: Report) -> bool:
        path = TRACKERS.at(self._settings.namespace, self._settings.name, "status")
        patch = [{"op": "add", "path": "/status", "value": report.to_json()}]
        try:
            self._api.request("PATCH", path, patch)
        except ApiError as error:
            _back_off("report", error)
            return False
        return True


def _back_off(action: str, error: ApiError) -> None:
    log.warning("Could not %s: %s", action, error)
    time.sleep(error.retry_after)
