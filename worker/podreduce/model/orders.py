"""What the JobTracker tells a worker, and writes down about it: a TaskTracker's spec."""

from pydantic import Field

from podreduce.model.attempts import Attempt
from podreduce.model.base import Model
from podreduce.model.totals import Stat, Totals
from podreduce.model.usage import Usage

_IN_STAGING = "staging/"


class Accepted(Model):
    """A worker's accepted attempts of one kind, in the current round."""

    attempts: str = ""
    """Task and attempt numbers, as ranges."""
    totals: Totals = Totals()
    digest: int = 0
    """For maps, the sum of their digests. For reducers, the digest of what each one read."""


class RoundResult(Model):
    """A finished round: what the next plan task, or the commit, starts from."""

    round: int
    plan: int
    """The number of the round's accepted plan attempt."""
    maps: str = ""
    """The accepted map attempts, as ranges."""
    reduces: str = ""
    """The accepted reduce attempts, as ranges. Empty for a map-only round."""
    totals: Totals = Totals()


class Briefing(Model):
    """What an attempt needs to know, beyond its name and the job's spec."""

    plan: int | None = None
    """The number of this round's accepted plan attempt, once there is one."""
    outputs: tuple[str, ...] = ()
    """The paths of the job's outputs, once its first plan is accepted."""
    commit_id: str = ""
    """Names the job's commit, if that isn't the job's uid."""
    previous: RoundResult | None = None
    """For plan tasks after the first, and for the commit."""
    history: str = ""
    """For the commit: the job's history as JSON, compressed with zlib, in base64."""
    failed_attempt: str = ""
    """For an abort: the attempt that failed the job."""
    may_have_committed: bool = False
    """For an abort: a commit was begun, by this version or an earlier one."""
    local_datanodes: tuple[str, ...] = ()
    """Addresses of the datanodes on the worker's node."""
    rack_datanodes: tuple[str, ...] = ()
    """Addresses of the other datanodes in its rack."""


class Orders(Model):
    """All that a worker should be doing. Any orders may be skipped or repeated."""

    serial: int = 0
    """Grows with every change."""
    worker: int = 0
    """The worker's number in its job."""
    round: int = 0
    partitions: int = 0
    """Of the round's map outputs. 0 if it has no shuffle."""
    attempts: str = ""
    """The attempts to run, in order, with spaces between. Any other is stopped."""
    distant: dict[str, Stat] = Field(default={})
    """The locality of those map attempts that aren't on a node with their split."""
    briefing: Briefing = Briefing()
    sources: str = ""
    """Where the map outputs are, with spaces between: `host:port`, or a `staged_source`."""
    maps: Accepted = Accepted()
    """The map outputs that the worker may serve."""
    stores: bool = False
    """The worker also copies them to staging, so that they outlive it."""
    handovers: int = 0
    """Of a retired worker: the number of files in staging that hold its `maps`."""
    reduces: Accepted = Accepted()
    usage: Usage = Usage()
    heartbeat_seconds: float = 2.0
    preferred_node: str | None = None
    """The node that the pod was asked to run on."""
    leaving: bool = False
    """The JobTracker knows that the pod is ending, and gives it no more tasks."""
    eviction: str = ""
    """The cluster's reason for that, once it has given one."""
    retired: bool = False
    """The worker was released or declared dead. Nothing that it says counts any more."""

    def assigned(self) -> list[Attempt]:
        return [Attempt.parse(name) for name in self.attempts.split()]


def staged_source(worker: int, handovers: int) -> str:
    """Names the map outputs that a retired worker left in staging."""
    return f"{_IN_STAGING}{worker}/{handovers}"


def is_staged(source: str) -> bool:
    return source.startswith(_IN_STAGING)


def parse_staged(source: str) -> tuple[int, int]:
    _, worker, handovers = source.split("/")
    return int(worker), int(handovers)
