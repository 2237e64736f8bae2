"""`spec`: a whole MapReduceJob."""

from typing import Any

from pydantic import Field

from podreduce.model.base import Location, Model, Name, Rule
from podreduce.model.quantity import MIB, Size
from podreduce.model.spec.inputs import InputSpec
from podreduce.model.spec.output import MAX_OUTPUTS, OutputSpec
from podreduce.model.spec.shipping import FileSpec, OriginSpec, RequirementsSpec
from podreduce.model.spec.steps import StepSpec
from podreduce.model.spec.storage import HdfsSpec, S3Spec
from podreduce.model.spec.workers import WorkersSpec


class JobSpec(Model):
    inputs: tuple[InputSpec, ...] = Field(default=(), min_length=1, max_length=256)
    """What the job reads."""
    output: OutputSpec | None = None
    """What the job writes."""
    outputs: tuple[OutputSpec, ...] = Field(default=(), min_length=1, max_length=MAX_OUTPUTS)
    """Several outputs, instead of `output`. None is published until every step has succeeded."""
    code: str | None = Field(default=None, max_length=200_000)
    """Python source. A job of one step uses the `mapper`, `combiner` and `reducer` defined here,
    unless the step names others. If the code defines a pipeline as `job`, the spec needs no
    inputs, outputs or steps."""
    origin: OriginSpec = OriginSpec()
    """Set by the client for a pipeline. Remove it if you edit the pipeline's code."""
    steps: tuple[StepSpec, ...] = Field(default=(), max_length=32)
    """The steps, in the order in which they run. By default there is one, taken from `code`."""
    params: dict[str, Any] = Field(default={})
    """Values that the code reads from `podreduce.params`."""
    files: tuple[FileSpec, ...] = Field(default=(), max_length=256)
    """Code and side files, fetched once per pod into the tasks' working folder."""
    requirements: RequirementsSpec | None = None
    """Python packages, installed once per pod."""
    resumable: bool = False
    """Keep finished work if the job fails or is deleted, and resume from it on the next run."""
    redo: tuple[Name, ...] = Field(default=(), max_length=256)
    """When resuming, run these steps again, along with all steps that depend on them."""
    keep_finished: bool = False
    """When resuming, reuse finished steps that aren't in `redo`, even if the code has changed."""
    split_size: Size | None = None
    """Input bytes for each map task. By default splits follow the blocks, and fill the slots."""
    max_record_size: Size = 64 * MIB
    """The maximum size of one record. A larger one fails the job."""
    max_bad_records: int = Field(default=0, ge=0)
    """How many records may be skipped because they can't be decoded, or a per-record mapper raises
    an exception. They are listed in the output's `_bad_records` folder."""
    max_attempts: int = Field(default=4, ge=1, le=100)
    """The job fails when one task has failed this many times. Lost workers don't count."""
    max_lost_workers: int = Field(default=20, ge=0)
    """How many new workers may crash or stop responding while the job makes no progress.
    Evictions and preemptions don't count."""
    task_timeout_seconds: int = Field(default=600, ge=0)
    """An attempt that makes no progress for this long fails. 0 turns the timeout off."""
    locality_wait_seconds: int = Field(default=3, ge=0, le=3600)
    """How long a split waits for a worker on its own node, and then again for one in its rack."""
    speculation: bool = True
    """Start a speculative attempt of a slow task. Turn it off for code with side effects."""
    priority: int = Field(default=0, ge=-1000, le=1000)
    """Within a namespace, jobs with a higher priority get workers first. It can be changed."""
    suspend: bool = False
    """Pauses the job: removes its pods, and keeps its finished steps. A commit is not paused."""
    active_deadline_seconds: int | None = Field(default=None, ge=1)
    """The job fails this long after it was started or resumed."""
    start_deadline_seconds: int = Field(default=300, ge=1)
    """The job fails when its pods can't start for this long. Waiting for quota doesn't count.
    The job waits at least 6 hours for a node that is being added, or that replaces a lost one."""
    ttl_seconds_after_finished: int | None = Field(default=None, ge=0)
    """The job object is deleted this long after it ends. The output stays."""
    profile: Location | None = None
    """Turns on profiling. Each attempt writes to this folder, for `podreduce profile` to read."""
    workers: WorkersSpec = WorkersSpec()
    """The worker pods."""
    hdfs: HdfsSpec = HdfsSpec()
    """How to reach HDFS."""
    s3: S3Spec = S3Spec()
    """How to reach S3."""

    rules = (
        Rule(
            "redo and keepFinished are only for a job that is resumable",
            "!(has(self.redo) && size(self.redo) > 0"
            " || has(self.keepFinished) && self.keepFinished)"
            " || has(self.resumable) && self.resumable",
            lambda job: job.resumable or not (job.redo or job.keep_finished),
        ),
        Rule(
            "set output or outputs, not both",
            "!has(self.output) || !has(self.outputs)",
            lambda job: not (job.output and job.outputs),
        ),
        Rule(
            "a job needs inputs and an output, or else code that defines a pipeline as job",
            "has(self.inputs) == (has(self.output) || has(self.outputs))"
            " && (has(self.inputs) || has(self.code))",
            lambda job: bool(job.inputs) == bool(job.all_outputs) and (job.inputs or job.code),
        ),
    )

    @property
    def all_outputs(self) -> tuple[OutputSpec, ...]:
        """Empty if only the job's code knows them."""
        return (self.output,) if self.output else self.outputs
