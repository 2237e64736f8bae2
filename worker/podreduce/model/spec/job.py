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
    """Several outputs, in place of `output`. None is published until every step has succeeded."""
    code: str | None = Field(default=None, max_length=200_000)
    """Python source. A job of one step takes whichever of `mapper`, `combiner` and `reducer`
    it doesn't name from here. If it defines a pipeline as `job`, the spec needs no inputs,
    outputs or steps."""
    origin: OriginSpec = OriginSpec()
    """Where a pipeline was built, as written by the client. Remove it if you edit the pipeline."""
    steps: tuple[StepSpec, ...] = Field(default=(), max_length=32)
    """The steps, in the order in which they run. By default there is one, taken from `code`."""
    params: dict[str, Any] = Field(default={})
    """Values that the code reads from `podreduce.params`."""
    files: tuple[FileSpec, ...] = Field(default=(), max_length=256)
    """Code and side files, fetched once per pod into the tasks' working folder."""
    requirements: RequirementsSpec | None = None
    """Python packages, installed once per pod."""
    resumable: bool = False
    """A job that fails or is deleted keeps its finished work, and the same job resumes from it."""
    redo: tuple[Name, ...] = Field(default=(), max_length=256)
    """Steps whose kept work is discarded, with that of all the steps that depend on them."""
    keep_finished: bool = False
    """Resume from the kept work of all other steps, even where their code has changed."""
    split_size: Size | None = None
    """Input bytes for each map task. By default splits follow the blocks, and fill the slots."""
    max_record_size: Size = 64 * MIB
    """A longer record fails the job."""
    max_bad_records: int = Field(default=0, ge=0)
    """How many records a per-record mapper may fail on. They are set aside beside the output."""
    max_attempts: int = Field(default=4, ge=1, le=100)
    """Failed attempts of one task before the job fails. Lost workers don't count."""
    max_lost_workers: int = Field(default=20, ge=0)
    """New workers that may crash or fall silent, while the job gets no further, before it fails.
    Evictions and preemptions don't count."""
    task_timeout_seconds: int = Field(default=600, ge=0)
    """An attempt that makes no progress for this long fails. 0 waits for ever."""
    locality_wait_seconds: int = Field(default=3, ge=0, le=3600)
    """How long a slot leaves a split to a worker on its node, and again to one in its rack."""
    speculation: bool = True
    """Run a second attempt of a task that lags. Turn it off for code with side effects."""
    priority: int = Field(default=0, ge=-1000, le=1000)
    """Within a namespace, higher priorities get workers first. It can be changed."""
    suspend: bool = False
    """Frees the pods and keeps the finished steps, until it is set back. A commit goes on."""
    active_deadline_seconds: int | None = Field(default=None, ge=1)
    """The job fails this long after it was started or resumed."""
    start_deadline_seconds: int = Field(default=300, ge=1)
    """The job fails when its pods can't start for this long. Waiting for quota doesn't count,
    and a node that is on its way, or must replace a lost one, is given at least 6 hours."""
    ttl_seconds_after_finished: int | None = Field(default=None, ge=0)
    """The job object is deleted this long after it ends. The output stays."""
    profile: Location | None = None
    """A folder in which each attempt leaves a profile, for `podreduce profile` to read."""
    workers: WorkersSpec = WorkersSpec()
    """The pods."""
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
