"""What a pod's status means for its worker."""

import re
from collections.abc import Iterator

from kubernetes.utils import parse_quantity

from podreduce.model.kube import Body
from podreduce_operator.cluster.names import CONTAINER, WRONG_VERSION_EXIT, worker_container
from podreduce_operator.scheduler.events import (
    Event,
    Reservation,
    WorkerEvicted,
    WorkerLost,
    WorkerPlaced,
    WorkerStuck,
)
from podreduce_operator.scheduler.summary import seconds_of

MAX_REASON = 1000
_ROUTINE_WAITS = ("ContainerCreating", "PodInitializing")
_SIGTERM_EXITS = (0, 128 + 15)
# The reasons for which a kubelet ends or rejects a pod because of the node's state.
_KUBELETS_REASONS = ("Evicted", "Preempting", "Terminated", "NodeShutdown")
# Only the kubelet's message tells that a pod was evicted for using more than it asked for.
_OVER_DISK_LIMIT = re.compile(r"exceed(s|ed) .*limit")
_OVER_REQUEST = re.compile(r"has larger consumption of (memory|ephemeral-storage)")


def pod_events(worker: int, pod: Body | None) -> Iterator[Event]:
    """`pod` is None once it is gone."""
    if pod is None:
        yield WorkerLost(worker, "its pod was deleted", evicted=True)
        return
    if node := pod["spec"].get("nodeName"):
        unanswered = "startTime" not in pod.get("status", {})
        yield WorkerPlaced(worker, node, unanswered, _reservation(pod))
    if event := _ending(worker, pod) or _hindrance(worker, pod):
        yield event


def _reservation(pod: Body) -> Reservation | None:
    if not (scheduled := _condition(pod, "PodScheduled", "True")):
        return None
    sidecars = [c for c in pod["spec"].get("initContainers", ()) if c.get("restartPolicy")]
    requests = [c["resources"].get("requests", {}) for c in (*pod["spec"]["containers"], *sidecars)]
    cpus, memory = (
        float(sum(parse_quantity(each.get(name, 0)) for each in requests))
        for name in ("cpu", "memory")
    )
    return Reservation(seconds_of(scheduled["lastTransitionTime"]), cpus, memory)


def _ending(worker: int, pod: Body) -> WorkerLost | WorkerEvicted | None:
    status, container = pod.get("status", {}), container_state(pod)
    disruption = _condition(pod, "DisruptionTarget", "True") or {}
    message = (status.get("message") or disruption.get("message", ""))[:MAX_REASON]
    if status.get("reason") == "Evicted" and _OVER_DISK_LIMIT.search(message):
        return WorkerLost(worker, f"its scratch volume is full: {message}", crashed=True)
    if overuse := _OVER_REQUEST.search(message):
        why = f"its pod used more {overuse[1]} than workers.resources requests: {message}"
        return WorkerLost(worker, why, crashed=True)
    is_evicted = disruption or status.get("reason") in _KUBELETS_REASONS
    if (deadline := pod["metadata"].get("deletionTimestamp")) or is_evicted:
        why = f"its pod was evicted: {message}" if is_evicted else "its pod was deleted"
        if "running" in container and status.get("phase") != "Failed":
            return WorkerEvicted(worker, why, seconds_of(deadline) if deadline else None)
        return WorkerLost(worker, why, evicted=True)
    if ended := container.get("terminated"):
        return _container_ending(worker, pod, CONTAINER, ended)
    if status.get("phase") in ("Failed", "Succeeded"):
        for init in status.get("initContainerStatuses", ()):
            if (ended := init["state"].get("terminated", {})).get("exitCode"):
                return _container_ending(worker, pod, init["name"], ended)
        return WorkerLost(worker, f"its pod ended: {status.get('reason', '')} {message}")
    return None


def _container_ending(worker: int, pod: Body, name: str, ended: Body) -> WorkerLost:
    if ended.get("reason") == "OOMKilled" and name == CONTAINER:
        limit = worker_container(pod).get("resources", {}).get("limits", {}).get("memory", "none")
        why = f"its pod ran out of memory (workers.resources.limits.memory is {limit})"
        return WorkerLost(worker, why, crashed=True)
    code, log = ended.get("exitCode"), ended.get("message", "")[-MAX_REASON:]
    if code == WRONG_VERSION_EXIT and name == CONTAINER:
        why = (
            f"the image {worker_container(pod)['image']} has a different version of podreduce "
            "from the operator. Rebuild it FROM the operator's image"
        )
        return WorkerLost(worker, why, crashed=True)
    # A node that restarts reports its old containers as having ended for no known reason.
    if "Unknown" in ended.get("reason", ""):
        return WorkerLost(worker, "its node restarted", evicted=True)
    why = f"its container {name} exited with code {code}. {log}".strip()
    return WorkerLost(worker, why, crashed=code not in _SIGTERM_EXITS)


def _hindrance(worker: int, pod: Body) -> WorkerStuck | None:
    if gates := pod["spec"].get("schedulingGates"):
        return WorkerStuck(worker, f"its pod is queued by {gates[0]['name']}", queued=True)
    if unscheduled := _condition(pod, "PodScheduled", "False"):
        why = unscheduled.get("message", "")[:MAX_REASON]
        # Every ephemeral claim takes a moment to appear.
        if "ephemeral volume controller" not in why:
            return WorkerStuck(worker, f"no node can take its pod: {why}", needs_node=True)
    inits = pod.get("status", {}).get("initContainerStatuses", ())
    for state in (*(init["state"] for init in inits), container_state(pod)):
        if (waiting := state.get("waiting")) and waiting.get("reason") not in _ROUTINE_WAITS:
            why = f"{waiting.get('reason')}: {waiting.get('message', '')}"
            return WorkerStuck(worker, why[:MAX_REASON])
    return None


def _condition(pod: Body, kind: str, status: str) -> Body | None:
    conditions = pod.get("status", {}).get("conditions", ())
    return next((c for c in conditions if (c["type"], c["status"]) == (kind, status)), None)


def container_state(pod: Body) -> Body:
    statuses = pod.get("status", {}).get("containerStatuses", ())
    return next((status["state"] for status in statuses if status["name"] == CONTAINER), {})
