"""Keeps one reconciler for each job, hands each what the watches see, and shares the budget."""

import asyncio
import logging
from collections.abc import Callable, Coroutine
from functools import partial
from typing import Any

from pydantic import ValidationError

from podreduce.model.kube import JOBS, ApiError, Body
from podreduce_operator.cluster.api import Api
from podreduce_operator.cluster.cleanup_pod import is_cleanup_pod, remove_when_done
from podreduce_operator.cluster.context import Context
from podreduce_operator.cluster.names import JOB_UID
from podreduce_operator.cluster.nodes import Nodes
from podreduce_operator.cluster.reconcile import Reconciler
from podreduce_operator.cluster.settings import Settings
from podreduce_operator.monitor.metrics import Metrics
from podreduce_operator.monitor.view import JobView
from podreduce_operator.scheduler.events import ContactRestored
from podreduce_operator.scheduler.sharing import share

# Listing the jobs finds any event that a watch missed.
RESYNC_SECONDS = 60
SHARE_EVERY_SECONDS = 0.02

log = logging.getLogger(__name__)


class Controller:
    def __init__(self, api: Api, settings: Settings, metrics: Metrics) -> None:
        self._demand_changed = asyncio.Event()
        self._context = Context(
            api, settings, Nodes(api, settings), metrics, self._demand_changed.set
        )
        self._reconcilers: dict[str, Reconciler] = {}
        self._tasks: dict[str, asyncio.Task[None]] = {}
        self._cleanups: dict[str, asyncio.Task[None]] = {}

    def views(self) -> list[JobView]:
        return [reconciler.view for reconciler in self._reconcilers.values()]

    def on_job(self, job: Body, *, deleted: bool) -> None:
        uid = job["metadata"]["uid"]
        if deleted or "deletionTimestamp" in job["metadata"]:
            self._on_job_deleted(uid)
        elif uid in self._reconcilers:
            self._reconcilers[uid].update(job)
        else:
            try:
                self._reconcilers[uid] = Reconciler(self._context, job)
            except (ValidationError, ValueError):
                log.exception(
                    "Job %s is ignored, since its status is invalid", job["metadata"]["name"]
                )
            else:
                self._tasks[uid] = asyncio.create_task(self._reconcilers[uid].run())

    def on_tracker(self, tracker: Body) -> None:
        if owner := self._owner(tracker):
            owner[0].inbox.put_tracker(owner[1], tracker)

    def on_pod(self, pod: Body, *, deleted: bool) -> None:
        if is_cleanup_pod(pod):
            self._start_once(
                pod["metadata"]["uid"],
                partial(remove_when_done, self._context.api, pod["metadata"]),
            )
        elif owner := self._owner(pod):
            owner[0].inbox.put_pod(owner[1], None if deleted else pod)

    def on_api_trouble(self) -> None:
        for reconciler in self._reconcilers.values():
            if reconciler.demand:
                reconciler.inbox.put(ContactRestored())

    def _owner(self, body: Body) -> tuple[Reconciler, int] | None:
        reconciler = self._reconcilers.get(body["metadata"].get("labels", {}).get(JOB_UID))
        if reconciler is None or reconciler.view.status.phase.finished:
            return None
        number = reconciler.job.worker_number(body)
        return None if number is None else (reconciler, number)

    def _on_job_deleted(self, uid: str) -> None:
        if reconciler := self._reconcilers.get(uid):
            self._forget(uid)
            self._start_once(uid, reconciler.clean_up)

    def _start_once(self, uid: str, cleanup: Callable[[], Coroutine[Any, Any, None]]) -> None:
        """Does nothing if the object's cleanup is already running."""
        if uid not in self._cleanups:
            self._cleanups[uid] = asyncio.create_task(cleanup())
            self._cleanups[uid].add_done_callback(lambda _: self._cleanups.pop(uid))

    def _forget(self, uid: str) -> None:
        del self._reconcilers[uid]
        self._tasks.pop(uid).cancel()
        self._demand_changed.set()

    async def run(self) -> None:
        try:
            await asyncio.gather(self._share_budget(), self._resync())
        finally:
            for uid in list(self._reconcilers):
                self._forget(uid)

    async def _share_budget(self) -> None:
        settings = self._context.settings
        while await self._demand_changed.wait():
            self._demand_changed.clear()
            demands = {uid: job.demand for uid, job in self._reconcilers.items() if job.demand}
            for uid, workers in share(demands, settings.worker_budget, settings.headroom).items():
                self._reconcilers[uid].grant(workers)
            await asyncio.sleep(SHARE_EVERY_SECONDS)

    async def _resync(self) -> None:
        api, namespaces = self._context.api, self._context.settings.namespaces or (None,)
        while True:
            await asyncio.sleep(RESYNC_SECONDS)
            known = set(self._reconcilers)
            try:
                jobs = [job for name in namespaces for job in await api.list(JOBS.at(name))]
            except ApiError as error:
                log.warning("Could not list the jobs: %s", error)
                continue
            for job in jobs:
                self.on_job(job, deleted=False)
            for uid in known - {job["metadata"]["uid"] for job in jobs}:
                self._on_job_deleted(uid)
