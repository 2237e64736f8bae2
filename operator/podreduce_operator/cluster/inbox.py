"""What has happened to a job since its last pass.

Only the latest state of each object is kept, so a worker that floods its status costs one entry.
"""

import asyncio
import contextlib

from pydantic import ValidationError

from podreduce.model.kube import Body
from podreduce.model.reports import Report
from podreduce_operator.cluster.pod_status import pod_events
from podreduce_operator.scheduler.events import Event, WorkerLost, WorkerReported, WorkerUnstuck


class Inbox:
    def __init__(self) -> None:
        self._pods: dict[int, Body | None] = {}
        self._statuses: dict[int, Body] = {}
        self._events: list[Event] = []
        self._arrival = asyncio.Event()

    def put(self, event: Event) -> None:
        self._events.append(event)
        self._arrival.set()

    def put_pod(self, worker: int, pod: Body | None) -> None:
        self._pods[worker] = pod
        self._arrival.set()

    def put_tracker(self, worker: int, tracker: Body) -> None:
        # A late watch event must not replace what a direct read has just found.
        status, held = tracker.get("status"), self._statuses.get(worker, {})
        if status and status.get("heartbeat", 0) >= held.get("heartbeat", 0):
            self._statuses[worker] = status
            self._arrival.set()

    async def take(self, wait_seconds: float) -> list[Event]:
        with contextlib.suppress(TimeoutError):
            async with asyncio.timeout(wait_seconds):
                await self._arrival.wait()
        self._arrival.clear()
        # A pod was created before it had any status, so that event goes first.
        events: list[Event] = [e for e in self._events if isinstance(e, WorkerUnstuck)]
        of_pods = [event for item in self._pods.items() for event in pod_events(*item)]
        events += [e for e in of_pods if not isinstance(e, WorkerLost)]
        events += [_read_status(*item) for item in self._statuses.items()]
        # A worker's last report says what it handed over.
        events += [e for e in of_pods if isinstance(e, WorkerLost)]
        events += [e for e in self._events if not isinstance(e, WorkerUnstuck)]
        self.clear()
        return events

    def clear(self) -> None:
        self._pods, self._statuses, self._events = {}, {}, []


def _read_status(worker: int, status: Body) -> Event:
    try:
        return WorkerReported(worker, Report.model_validate(status))
    except ValidationError as error:
        field = ".".join(map(str, error.errors()[0]["loc"]))[:100]
        return WorkerLost(worker, f"it sent a malformed report ({field})", crashed=True)
