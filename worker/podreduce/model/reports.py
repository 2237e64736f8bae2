"""What a worker tells the JobTracker: a TaskTracker's status.

The operator treats it as untrusted, so everything here is bounded.
"""

from enum import StrEnum
from typing import Annotated

from pydantic import Field

from podreduce.model.base import Location, Model, Name
from podreduce.model.errors import Reason
from podreduce.model.orders import Accepted
from podreduce.model.spec.output import MAX_OUTPUTS
from podreduce.model.spec.workers import MAX_SLOTS
from podreduce.model.status import FailedTask, HotKey, StepOutline
from podreduce.model.totals import Count, Totals
from podreduce.model.usage import Usage

MAX_TASKS = 250_000
MAX_PLANNED_STEPS = 256
MAX_ATTEMPTS_HELD = 512
MAX_MESSAGE = 6000
MAX_WARNING = 1000
MAX_FILE_NAME = 300
SPLITS_PER_PAGE = 2000
DIGEST_MODULUS = 2**63

Digest = Annotated[int, Field(ge=0, lt=DIGEST_MODULUS)]


class Phase(StrEnum):
    START = "start"
    MAP = "map"
    COPY = "copy"
    """A reducer is fetching. Until it leaves this phase, it needs the map outputs."""
    MERGE = "merge"
    REDUCE = "reduce"


class Progress(Model):
    """An attempt that is running."""

    attempt: Name
    slot: int = Field(ge=0, lt=MAX_SLOTS)
    phase: Phase = Phase.START
    fraction: float = Field(default=0, ge=0, le=1)
    seconds: float = Field(default=0, ge=0, le=1e9)
    status: str = Field(default="", max_length=200)
    """What the job's code last said of itself."""
    file: str = Field(default="", max_length=MAX_FILE_NAME)
    """The input file that a map is reading."""


class Datanode(Model):
    address: Name
    """Its `ipAddr`, as the NameNode gives it."""
    host: str = Field(default="", max_length=253)
    rack: str = Field(default="", max_length=253)


class SplitPage(Model):
    """Sizes and places of SPLITS_PER_PAGE consecutive splits; the last page may have fewer."""

    datanodes: tuple[Datanode, ...] = Field(default=(), max_length=3 * SPLITS_PER_PAGE)
    splits: str = Field(default="", max_length=64 * SPLITS_PER_PAGE, pattern=r"^[0-9: ]*$")
    """`size:replica:replica` for each split, with spaces between. Replicas index `datanodes`."""


class RoundShape(Model):
    """All that the JobTracker needs to know of a round's plan."""

    step: int = Field(ge=0, le=1000)
    strategy: str = Field(default="", max_length=200)
    """What the plan chose from the data's sizes, such as to broadcast one side of a join."""
    maps: int = Field(ge=0, le=MAX_TASKS)
    reduces: int = Field(ge=0, le=MAX_TASKS)
    input_bytes: Count = 0
    last: bool = False
    """The commit follows this round."""
    only_rewrites: bool = False
    """The step has run already. The round merges or widens the parts of its output."""
    only_commits: bool = False
    """Every step has finished, so the round has no tasks."""


class Failure(Model):
    message: str = Field(max_length=MAX_MESSAGE)
    log: str = Field(default="", max_length=MAX_MESSAGE)
    """The attempt's last log lines."""
    fatal: Reason | None = None
    """Set when no retry can help."""
    source: Name | None = None
    """The one of the orders' `sources` whose map outputs could not be fetched."""
    storage: bool = False
    """The storage failed, not this node."""


class Outcome(Model):
    """What a task returns."""

    totals: Totals = Totals()
    digest: Digest = 0
    """Of a map's output. A reducer gives the sum, modulo 2**63, for the maps that it read."""
    shape: RoundShape | None = None
    """From a plan task."""
    outputs: tuple[Location, ...] = Field(default=(), max_length=MAX_OUTPUTS)
    """From the first plan task: the paths that the job has claimed."""
    commit_id: str = Field(default="", max_length=64)
    """From the first plan task, if the job goes on with an earlier run's commit."""
    steps: tuple[StepOutline, ...] = Field(default=(), max_length=MAX_PLANNED_STEPS)
    """From the first plan task."""
    kept: tuple[int, ...] = Field(default=(), max_length=MAX_PLANNED_STEPS)
    """From a plan task: the steps that it passed over, as an earlier run had finished them.
    Its `totals` are theirs."""
    skipped: dict[int, Annotated[str, Field(max_length=200)]] = Field(
        default={}, max_length=MAX_PLANNED_STEPS
    )
    """From a plan task: the steps that need no tasks of their own, each with its strategy."""
    page: SplitPage | None = None
    """From a locate task. A plan task gives the first page."""
    warning: str = Field(default="", max_length=MAX_WARNING)
    """From a plan task: something about the result that the job's owner must know."""
    hot_key: HotKey | None = None
    """From a reduce task."""
    bad_record: str = Field(default="", max_length=MAX_WARNING)
    """The error and the place of the first record that the task set aside."""
    failed_task: FailedTask | None = None
    """From an abort task."""
    committed: bool = False
    """From an abort or reset task: the commit had finished, though no attempt of it said so."""
    datanode_bytes: dict[Name, Count] = Field(default={}, max_length=64)
    """Input bytes by the address of the datanode that served them."""


class Result(Model):
    """An attempt that has ended. It is reported until the orders no longer name it."""

    attempt: Name
    slot: int = Field(default=0, ge=0, lt=MAX_SLOTS)
    seconds: float = Field(default=0, ge=0, le=1e9)
    age: float = Field(default=0, ge=0, le=1e9)
    """Seconds since it ended."""
    status: str = Field(default="", max_length=200)
    """This and `file` are what its progress showed for the longest. Quick attempts have neither."""
    file: str = Field(default="", max_length=MAX_FILE_NAME)
    outcome: Outcome = Outcome()
    failure: Failure | None = None


class Stored(Model):
    """The map outputs that a worker has copied to staging."""

    round: int = 0
    handovers: int = Field(default=0, ge=0, le=MAX_TASKS)
    maps: Accepted = Accepted()
    """What the handovers hold: the `maps` of the worker's present orders, or of earlier ones."""
    failure: str = Field(default="", max_length=MAX_WARNING)
    """Why it has stopped copying in this round."""


class Report(Model):
    """A worker's whole state. Any report may be lost or repeated."""

    heartbeat: int = Field(ge=0, lt=2**62)
    """Grows with every report."""
    slots: int = Field(ge=1, le=MAX_SLOTS)
    """How many attempts the worker runs at once."""
    free_slots: int = Field(default=0, ge=0, le=MAX_SLOTS)
    address: str = Field(pattern=r"^[0-9a-f.:\[\]]+$", max_length=64)
    """`host:port` of its shuffle server."""
    running: tuple[Progress, ...] = Field(default=(), max_length=MAX_SLOTS)
    results: tuple[Result, ...] = Field(default=(), max_length=MAX_ATTEMPTS_HELD)
    stored: Stored = Stored()
    usage: Usage = Usage()
    """What it has used so far. The operator knows what it reserved."""
    leaving: bool = False
    """It has been sent SIGTERM. Some evictions show in the pod's status only once it has ended."""
