"""Stand-ins for worker pods. They load the API server as real ones do, but run no tasks.

A job's `params` say what its plan would have found: `maps`, `reduces` and `seconds` a task.
"""

import asyncio
import contextlib
import itertools
import json
from collections import defaultdict
from collections.abc import AsyncIterator

from kubernetes.aio.client import ApiClient

from podreduce.model.attempts import Attempt, Kind, unpack_attempts
from podreduce.model.kube import JOBS, PODS, TRACKERS, ApiError, Body
from podreduce.model.orders import Orders
from podreduce.model.reports import (
    SPLITS_PER_PAGE,
    Outcome,
    Phase,
    Progress,
    Report,
    Result,
    RoundShape,
    SplitPage,
)
from podreduce.tracker.pod import BATCH_SECONDS
from podreduce_operator.cluster.api import Api
from podreduce_operator.cluster.names import JOB_NAME

SPLIT_BYTES = 128 << 20
PHASES = {Kind.MAP: Phase.MAP, Kind.REDUCE: Phase.COPY}


class Fleet:
    """Plays the worker of each pod that is created in a namespace."""

    def __init__(self, client: ApiClient, namespace: str) -> None:
        self._client = client
        self.api = Api(client, lambda method, status: None)
        self.namespace = namespace
        self.accepted_maps: dict[str, set[int]] = defaultdict(set)
        self.started = self.alive = self.most_alive = 0

    async def run(self) -> None:
        async with asyncio.TaskGroup() as workers:
            async for event in self.watch(PODS.at(self.namespace)):
                if event["type"] == "ADDED":
                    workers.create_task(self._play(event["object"]["metadata"]))

    async def watch(self, path: str, **query: str) -> AsyncIterator[Body]:
        parameters = [("watch", "true"), *query.items()]
        _, url, headers, *_ = await self._client.param_serialize("GET", path, None, parameters)
        answer = await self._client.call_api("GET", url, headers, None, None, 3600)
        with contextlib.closing(answer.response) as response:
            async for line in response.content:
                yield json.loads(line)

    async def _play(self, pod: Body) -> None:
        self.started += 1
        self.alive += 1
        self.most_alive = max(self.most_alive, self.alive)
        if job := await self.api.get(JOBS.at(self.namespace, pod["labels"][JOB_NAME])):
            await _Worker(self, pod["name"], job).run()
        self.alive -= 1


class _Worker:
    """Has one slot."""

    def __init__(self, fleet: Fleet, name: str, job: Body) -> None:
        self._fleet = fleet
        self._name = name
        self._address = f"127.0.0.1:{fleet.started}"
        self._params = job["spec"]["params"]
        self._accepted_maps = fleet.accepted_maps[job["metadata"]["name"]]
        self._orders = Orders()
        self._slot = asyncio.Lock()
        self._attempts: dict[Attempt, asyncio.Task[Result]] = {}
        self._running: list[Progress] = []
        self._news = asyncio.Event()

    async def run(self) -> None:
        fleet, only_mine = self._fleet, f"metadata.name={self._name}"
        heartbeats = asyncio.create_task(self._send_heartbeats())
        events = fleet.watch(TRACKERS.at(fleet.namespace), fieldSelector=only_mine)
        try:
            async for event in events:
                self._obey(Orders.model_validate(event["object"]["spec"]))
                if event["type"] == "DELETED" or self._orders.retired:
                    break
        finally:
            for task in (heartbeats, *self._attempts.values()):
                task.cancel()

    def _obey(self, orders: Orders) -> None:
        if orders.serial > self._orders.serial:
            self._orders, assigned = orders, orders.assigned()
            self._accepted_maps.update(unpack_attempts(orders.maps.attempts))
            for revoked in self._attempts.keys() - assigned:
                self._attempts.pop(revoked).cancel()
            for attempt in assigned:
                if attempt not in self._attempts:
                    self._attempts[attempt] = asyncio.create_task(self._attempt(attempt))

    async def _attempt(self, attempt: Attempt) -> Result:
        seconds = self._params["seconds"] if attempt.kind in PHASES else 0
        async with self._slot:
            phase = PHASES.get(attempt.kind, Phase.START)
            self._running = [Progress(attempt=str(attempt), slot=0, phase=phase)]
            try:
                while phase is Phase.COPY and len(self._accepted_maps) < self._params["maps"]:
                    await asyncio.sleep(0.01)
                await asyncio.sleep(seconds)
            finally:
                self._running = []
        self._news.set()
        return Result(attempt=str(attempt), seconds=seconds, outcome=self._outcome(attempt))

    def _outcome(self, attempt: Attempt) -> Outcome:
        if attempt.kind not in (Kind.PLAN, Kind.LOCATE):
            return Outcome()
        maps, reduces = self._params["maps"], self._params["reduces"]
        count = min(SPLITS_PER_PAGE, maps - attempt.task * SPLITS_PER_PAGE)
        shape = RoundShape(
            step=0, maps=maps, reduces=reduces, input_bytes=maps * SPLIT_BYTES, last=True
        )
        page = SplitPage(splits=" ".join([str(SPLIT_BYTES)] * count))
        return Outcome(page=page, shape=shape if attempt.kind is Kind.PLAN else None)

    async def _send_heartbeats(self) -> None:
        path = TRACKERS.at(self._fleet.namespace, self._name, "status")
        for heartbeat in itertools.count():
            self._news.clear()
            report = Report(
                heartbeat=heartbeat,
                slots=1,
                free_slots=1 - len(self._running),
                address=self._address,
                running=self._running,
                results=[task.result() for task in self._attempts.values() if task.done()],
            )
            with contextlib.suppress(ApiError):  # As in a pod, the next report makes up for it.
                await self._fleet.api.put_field(path, "/status", report.to_json(), only_if={})
            with contextlib.suppress(TimeoutError):
                await asyncio.wait_for(self._news.wait(), self._orders.heartbeat_seconds)
                if sum(not task.done() for task in self._attempts.values()) > 1:
                    await asyncio.sleep(BATCH_SECONDS)
