"""A MapReduceJob's status, which the operator alone writes."""

from enum import StrEnum
from typing import Annotated, Literal

from pydantic import Field

from podreduce.model.base import Model
from podreduce.model.errors import Reason
from podreduce.model.usage import Usage

MAX_SPLIT_LENGTH = 24_000


class JobPhase(StrEnum):
    PENDING = "Pending"
    RUNNING = "Running"
    SUSPENDED = "Suspended"
    SUCCEEDED = "Succeeded"
    FAILED = "Failed"

    @property
    def finished(self) -> bool:
        return self in (JobPhase.SUCCEEDED, JobPhase.FAILED)


class Condition(Model):
    type: Literal["Complete", "Failed", "Suspended"]
    """As on a batch Job."""
    status: Literal["True", "False"]
    """Whether the condition is true."""
    reason: str
    """The cause, in one word."""
    message: str = ""
    """The cause, in full."""
    last_transition_time: str
    """When the condition last changed."""


class TaskCounts(Model):
    total: int = 0
    """Tasks planned so far, over all steps."""
    succeeded: int = 0
    """Tasks with an accepted attempt."""
    running: int = 0
    """Tasks with an attempt under way."""
    progress: float = 0
    """`succeeded`, plus the completed fraction of each running task."""
    summary: str = ""
    """`succeeded/total`."""


class Locality(Model):
    node_local: int = 0
    """Map tasks that ran on a node that holds their split."""
    rack_local: int = 0
    """Map tasks that ran in the rack of such a node."""
    off_rack: int = 0
    """Other map tasks that read from HDFS."""
    local_bytes: int = 0
    """Bytes read from a datanode that was on the worker's node and held the block."""
    remote_bytes: int = 0
    """Other bytes read from HDFS."""
    summary: str = ""
    """The percentage of the bytes that were local."""


class WorkerCounts(Model):
    ready: int = 0
    """Workers that are reporting."""
    starting: int = 0
    """Workers that have not reported yet."""
    wanted: int = 0
    """Workers that the job could use."""
    slots: int = 0
    """Slots of the ready workers."""
    busy_slots: int = 0
    """Slots that are running an attempt."""


class StepOutline(Model):
    name: str = Field(max_length=300)
    """The step's name."""
    inputs: tuple[Annotated[str, Field(max_length=300)], ...] = Field(default=(), max_length=8)
    """The paths of the first few files and tables that it reads."""
    after: tuple[int, ...] = Field(default=(), max_length=256)
    """The steps whose results it reads, as indexes into this list."""
    output: str = Field(default="", max_length=300)
    """The path that it writes, if it has an output."""


class HotKey(Model):
    key: str = Field(max_length=200)
    """The key, as Python would print it."""
    records: int = Field(ge=0, lt=2**63)
    """How many of the shuffled records had this key."""
    seconds: float = Field(ge=0, le=1e9)
    """How long its reducer spent on them."""


class StepState(StrEnum):
    WAITING = "Waiting"
    RUNNING = "Running"
    SUCCEEDED = "Succeeded"
    KEPT = "Kept"
    FAILED = "Failed"


class StepStatus(StepOutline):
    state: StepState = StepState.WAITING
    """`Kept` means that an earlier run of the job had finished it."""
    strategy: str = ""
    """The strategy chosen from the data's size, such as a broadcast join."""
    started_at: float | None = None
    """When it was first planned, in seconds since the epoch."""
    ended_at: float | None = None
    """When its latest run ended."""
    runs: int = 0
    """More than 1 only for a step that repeats."""
    maps: int = 0
    """Its map tasks, over all runs."""
    reduces: int = 0
    """Its reduce tasks."""
    stats: dict[str, int] = Field(default={})
    """Its share of the job's `stats`."""
    counters: dict[str, int] = Field(default={})
    """Its share of the job's `counters`, up to a limit over all steps."""
    suspended_seconds: float = 0
    """How long the job was suspended during this step."""
    bad_record: str = ""
    """The error and the position of one bad record that it skipped."""
    progress: float = 0
    """How much of its current run is done, from 0 to 1."""
    hot_key: HotKey | None = None
    """The hot key that took the longest to reduce."""


class FailedTask(Model):
    step: str = Field(max_length=300)
    """Its step's name."""
    split: str = Field(default="", max_length=MAX_SPLIT_LENGTH)
    """What a map task read of the job's inputs, compressed. Internal."""


class JobFailure(Model):
    reason: Reason
    """The cause, in one word."""
    message: str
    """The cause, in full. For the job's own code, its traceback and the record."""
    log: str = ""
    """The failed attempt's last log lines."""
    attempt: str = ""
    """That attempt, as `ROUND-KIND-TASK-NUMBER`."""
    task: FailedTask | None = None
    """What `podreduce rerun` needs, if that was a map or reduce task."""


class JobStatus(Model):
    phase: JobPhase = JobPhase.PENDING
    """The job's phase."""
    message: str = ""
    """What the job is doing, or what it is waiting for."""
    conditions: tuple[Condition, ...] = ()
    """`Complete`, `Failed` and `Suspended`, as on a batch Job."""
    start_time: str | None = None
    """When the job was started or last resumed."""
    completion_time: str | None = None
    """When it succeeded or failed."""
    suspended_seconds: float = 0
    """How long it was suspended in all, until it was last resumed."""
    outputs: tuple[str, ...] = ()
    """The paths that it writes, once it is planned. The first also gets the bad records."""
    step: int = 0
    """The step that is running, counted from 1."""
    steps: tuple[StepStatus, ...] = ()
    """The job's steps in the order in which they run, once it is planned."""
    maps: TaskCounts = TaskCounts()
    """Map tasks."""
    reduces: TaskCounts = TaskCounts()
    """Reduce tasks."""
    failed_attempts: int = 0
    """Attempts that failed. Those lost with a worker don't count."""
    evictions: int = 0
    """Workers that the cluster evicted, preempted or deleted."""
    redone_attempts: int = 0
    """Running or finished attempts that were repeated because their worker was lost."""
    workers: WorkerCounts = WorkerCounts()
    """The job's pods."""
    usage: Usage = Usage()
    """The CPU and memory that they reserved and used."""
    suggestion: str = ""
    """A suggested pod size, if the job's requests are far from what it uses."""
    locality: Locality = Locality()
    """How close the map tasks ran to their HDFS blocks."""
    stats: dict[str, int] = Field(default={})
    """Records and bytes read, shuffled and written, by accepted attempts."""
    counters: dict[str, int] = Field(default={})
    """The job's own counters, over accepted attempts."""
    warnings: tuple[str, ...] = ()
    """Reasons to doubt the result, such as a repeated step that did not converge."""
    failure: JobFailure | None = None
    """Why the job failed."""
    history: str = ""
    """A bounded sample of the attempts, for the web pages: JSON, compressed, in base64."""
    checkpoint: str = ""
    """The state that the operator needs to continue after a restart. Internal."""
    revision: int = 0
    """Grows with every write, so that a superseded operator can't overwrite it. Internal."""
