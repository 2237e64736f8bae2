"""Starts and stops a job's pods, and finds out why one doesn't start."""

import logging
import time
from collections.abc import Mapping
from http import HTTPStatus

from podreduce.model.errors import Reason
from podreduce.model.kube import EVENTS, PODS, ApiError, Body
from podreduce.model.pod import API_VERSION
from podreduce.model.spec.job import JobSpec
from podreduce_operator.cluster.api import gather
from podreduce_operator.cluster.context import Context
from podreduce_operator.cluster.inbox import Inbox
from podreduce_operator.cluster.names import JobRef
from podreduce_operator.cluster.pod_status import MAX_REASON
from podreduce_operator.cluster.pods import (
    CommonToPods,
    autoscaler_annotations,
    node_affinity,
    own_annotations,
    worker_pod,
)
from podreduce_operator.cluster.template import PodRefusedError
from podreduce_operator.scheduler.events import NodeExpected, Stopped, WorkerStuck, WorkerUnstuck
from podreduce_operator.scheduler.state import JobState

RELAUNCH_SECONDS = 1.0
INSPECT_SECONDS = 3.0
PODS_INSPECTED = 3
_FAILURES_TO_START = ("FailedMount", "FailedAttachVolume", "FailedCreatePodSandBox")
_NODE_IS_COMING = ("TriggeredScaleUp", "Nominated")
"""From the Cluster Autoscaler and from Karpenter."""
# A worker that is only between two tasks isn't idle.
IDLE_MARK_SECONDS = 2.0
MARK_EVERY_SECONDS = 0.5

log = logging.getLogger(__name__)


class Launcher:
    def __init__(self, context: Context, job: JobRef, spec: JobSpec, inbox: Inbox) -> None:
        self._context = context
        self._api = context.api
        self._job = job
        self._inbox = inbox
        self._shared = CommonToPods.new(spec, context.settings)
        self._without_pod: dict[int, Body] = {}
        self._launch_at = 0.0
        self._inspect_at = time.monotonic() + INSPECT_SECONDS
        self._mark_at = 0.0
        self._marked_busy: dict[int, bool | None] = {}
        """A new pod is marked busy. None stands for a mark that an earlier scheduler left."""

    def adopt(self, pods: Mapping[int, Body]) -> None:
        self._marked_busy = dict.fromkeys(pods)
        if pods:
            self._shared = CommonToPods.of(pods[max(pods)])

    def request(self, number: int, tracker: Body) -> None:
        """The tracker's pod is made by the next `update`."""
        self._without_pod[number] = tracker
        self._launch_at = 0.0

    async def stop(self, number: int) -> None:
        if self._without_pod.pop(number, None) is None:
            await self._api.delete(self._job.path(PODS, number), {"gracePeriodSeconds": 5})

    async def update(self, state: JobState) -> None:
        now = time.monotonic()
        if self._without_pod and now >= self._launch_at:
            self._launch_at = now + RELAUNCH_SECONDS
            await gather([self._launch(number, state) for number in self._without_pod])
        if now >= self._inspect_at:
            self._inspect_at = now + INSPECT_SECONDS
            launched = [n for n in state.fleet.starting if n not in self._without_pod]
            await gather(map(self._inspect, launched[:PODS_INSPECTED]))
        if now >= self._mark_at:
            self._mark_at = now + MARK_EVERY_SECONDS
            busy = {
                number: bool(worker.runs) or state.now - worker.busy_at < IDLE_MARK_SECONDS
                for number, worker in state.fleet.ready.items()
            }
            await gather(
                self._mark(number, state.spec, is_busy=is_busy)
                for number, is_busy in busy.items()
                if is_busy != self._marked_busy.get(number, True)
            )

    async def _launch(self, number: int, state: JobState) -> None:
        settings, node = self._context.settings, state.fleet.all[number].preferred_node
        rack = state.topology.racks.get(node or "")
        affinity = node_affinity(node, settings.rack_label, rack, state.health.bad_for_pods)
        tracker = self._without_pod[number]["metadata"]
        owner = {"apiVersion": API_VERSION, "kind": "TaskTracker", "controller": True}
        metadata = {
            "name": tracker["name"],
            "labels": tracker["labels"],
            "ownerReferences": [owner | {"name": tracker["name"], "uid": tracker["uid"]}],
        }
        try:
            rules = await self._context.prepare_namespace(self._job.namespace)
            pod = worker_pod(
                self._job,
                state.spec,
                settings,
                metadata,
                affinity=affinity,
                shared=self._shared,
                rules=rules,
            )
            await self._api.ensure(PODS.at(self._job.namespace), pod)
        except PodRefusedError as error:
            self._inbox.put(Stopped(Reason.INVALID_JOB, str(error)))
        except ApiError as error:
            why = str(error)[:MAX_REASON]
            if error.code in (HTTPStatus.BAD_REQUEST, HTTPStatus.UNPROCESSABLE_ENTITY):
                self._inbox.put(Stopped(Reason.INVALID_JOB, f"spec.workers: {why}"))
            elif not error.code:
                raise
            elif error.code != HTTPStatus.CONFLICT:
                self._inbox.put(WorkerStuck(number, why, queued=error.is_over_quota))
        else:
            del self._without_pod[number]
            self._inbox.put(WorkerUnstuck(number))

    async def _inspect(self, number: int) -> None:
        """A volume that won't mount, or a node on its way, shows only in the pod's Events."""
        pod = await self._api.get(self._job.path(PODS, number))
        self._inbox.put_pod(number, pod)
        if not pod or pod["status"].get("phase") != "Pending":
            return
        about_it = f"involvedObject.uid={pod['metadata']['uid']}"
        for event in await self._api.list(EVENTS.at(self._job.namespace), fieldSelector=about_it):
            if event.get("reason") in _NODE_IS_COMING:
                self._inbox.put(NodeExpected(number))
            elif event.get("reason") in _FAILURES_TO_START:
                self._inbox.put(WorkerStuck(number, event["message"][:MAX_REASON]))
                return

    async def _mark(self, number: int, spec: JobSpec, *, is_busy: bool) -> None:
        """Tells autoscalers whether the worker is busy. It is only a hint, so it may fail."""
        self._marked_busy[number] = is_busy
        patch: list[Body] = []
        for key, value in autoscaler_annotations(is_busy=is_busy).items():
            if key not in own_annotations(spec, self._context.settings):
                path = f"/metadata/annotations/{key.replace('/', '~1')}"
                # Added first, since it is an error to remove what isn't there.
                patch.append({"op": "add", "path": path, "value": value or ""})
                patch += [] if value else [{"op": "remove", "path": path}]
        try:
            await self._api.patch(self._job.path(PODS, number), patch)
        except ApiError as error:
            log.warning("Could not annotate %s: %s", self._job.worker_name(number), error)
