"""What a driver tells the scheduler. Workers are known by their number within the job."""

from dataclasses import dataclass

from podreduce.model.errors import Reason
from podreduce.model.reports import Report
from podreduce.model.spec.job import JobSpec


@dataclass(frozen=True, slots=True)
class Reservation:
    """What a pod requests, and since when it has had that on a node."""

    since: float
    cpus: float
    memory: float


@dataclass(frozen=True, slots=True)
class WorkerPlaced:
    worker: int
    node: str
    unanswered: bool = False
    """The node's kubelet has not yet acknowledged the pod."""
    reservation: Reservation | None = None


@dataclass(frozen=True, slots=True)
class WorkerStuck:
    """A worker can't start, for now."""

    worker: int
    why: str
    queued: bool = False
    """It waits for quota or in a queue, so the start deadline doesn't apply."""
    needs_node: bool = False
    """No node can take it."""


@dataclass(frozen=True, slots=True)
class NodeExpected:
    """An autoscaler is adding a node for the worker."""

    worker: int


@dataclass(frozen=True, slots=True)
class WorkerUnstuck:
    worker: int


@dataclass(frozen=True, slots=True)
class WorkerReported:
    worker: int
    report: Report


@dataclass(frozen=True, slots=True)
class WorkerChecked:
    """Follows `Instructions.check`, once the worker's latest report has been read and observed."""

    worker: int


@dataclass(frozen=True, slots=True)
class WorkerLost:
    worker: int
    why: str
    crashed: bool = False
    """The job caused it, for example by running out of memory, so its attempts count as failed."""
    evicted: bool = False
    """The cluster caused it, so it counts against none of the job's limits."""


@dataclass(frozen=True, slots=True)
class WorkerEvicted:
    """The worker's pod is in its grace period."""

    worker: int
    why: str
    deadline: float | None = None


@dataclass(frozen=True, slots=True)
class ContactRestored:
    """Reports could not get through, so silence up to now says nothing about a worker."""


@dataclass(frozen=True, slots=True)
class SpecChanged:
    spec: JobSpec


@dataclass(frozen=True, slots=True)
class Granted:
    """The job's share of the worker budget."""

    workers: int


@dataclass(frozen=True, slots=True)
class Stopped:
    """The job must fail, unless it is already committing."""

    reason: Reason
    message: str


Event = (
    WorkerPlaced
    | WorkerStuck
    | WorkerUnstuck
    | WorkerReported
    | WorkerChecked
    | WorkerLost
    | WorkerEvicted
    | NodeExpected
    | ContactRestored
    | SpecChanged
    | Granted
    | Stopped
)
