"""Carries out the scheduler's instructions on a job's TaskTrackers, and through its launcher."""

from podreduce.model.kube import PODS, TRACKERS, Body, Resource
from podreduce.model.orders import Orders
from podreduce.model.pod import API_VERSION
from podreduce.model.spec.job import JobSpec
from podreduce_operator.cluster.api import gather
from podreduce_operator.cluster.context import Context
from podreduce_operator.cluster.inbox import Inbox
from podreduce_operator.cluster.launcher import Launcher
from podreduce_operator.cluster.names import JobRef
from podreduce_operator.scheduler.events import WorkerChecked
from podreduce_operator.scheduler.instructions import Instructions
from podreduce_operator.scheduler.state import JobState


class Workers:
    """Lives as long as one scheduler does. What it learns goes to the inbox."""

    def __init__(self, context: Context, job: JobRef, spec: JobSpec, inbox: Inbox) -> None:
        self._api = context.api
        self._job = job
        self._inbox = inbox
        self._launcher = Launcher(context, job, spec, inbox)
        self._serials: dict[int, int] = {}

    async def recover(self) -> dict[int, Orders]:
        """Reads what an earlier scheduler wrote down, and what has happened since."""
        trackers, pods = await self._list(TRACKERS), await self._list(PODS)
        self._launcher.adopt({number: pod for number, pod in pods.items() if number in trackers})
        written = {number: Orders.model_validate(body["spec"]) for number, body in trackers.items()}
        for number, tracker in trackers.items():
            self._serials[number] = written[number].serial
            if written[number].retired:
                if number in pods:
                    await self._launcher.stop(number)
            elif number in pods or tracker.get("status"):
                self._inbox.put_tracker(number, tracker)
                self._inbox.put_pod(number, pods.get(number))
            else:
                self._launcher.request(number, tracker)
        return written

    async def _list(self, resource: Resource) -> dict[int, Body]:
        job = self._job
        items = await self._api.list(resource.at(job.namespace), labelSelector=job.selector)
        return {number: item for item in items if (number := job.worker_number(item)) is not None}

    async def carry_out(self, instructions: Instructions, state: JobState) -> None:
        await gather(self._send(*item) for item in instructions.orders.items())
        await gather(self._register(*item) for item in instructions.start.items())
        await gather(map(self._launcher.stop, instructions.stop))
        await gather(map(self._check, instructions.check))
        await self._launcher.update(state)

    async def _send(self, number: int, orders: Orders) -> None:
        unchanged = {"/spec/serial": self._serials[number]}
        path = self._job.path(TRACKERS, number)
        await self._api.put_field(path, "/spec", orders.to_json(), only_if=unchanged)
        self._serials[number] = orders.serial

    async def _register(self, number: int, orders: Orders) -> None:
        job = self._job
        tracker = {
            "apiVersion": API_VERSION,
            "kind": "TaskTracker",
            "metadata": {
                "name": job.worker_name(number),
                "labels": job.labels(number),
                "ownerReferences": [job.reference | {"controller": True}],
            },
            "spec": orders.to_json(),
        }
        self._launcher.request(number, await self._api.create(TRACKERS.at(job.namespace), tracker))
        self._serials[number] = orders.serial

    async def _check(self, number: int) -> None:
        if tracker := await self._api.get(self._job.path(TRACKERS, number)):
            self._inbox.put_tracker(number, tracker)
        self._inbox.put(WorkerChecked(number))
