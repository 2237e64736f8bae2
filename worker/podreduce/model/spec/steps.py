"""`spec.steps`: the mappers, combiners and reducers."""

from pydantic import Field

from podreduce.model.base import Model, Name, Rule, Text, exactly_one_of
from podreduce.model.spec.streaming import StreamingSpec

MAX_STEPS = 32
MAX_REDUCERS = 100_000
MAX_REPEATS = 1000
SHUFFLE_SETTINGS = ("reducer", "combiner", "partitioner", "total_order", "group_fields")
"""The fields of a step that mean nothing without a shuffle."""


class StageSpec(Model):
    function: Name | None = None
    """A function or class in `code`, or `package.module:name`."""
    command: Text | None = None
    """An executable and its arguments, under Hadoop Streaming's contract."""
    args: tuple[Text, ...] | None = Field(default=None, max_length=256)
    """More arguments for the command, which are passed exactly as they are."""
    aggregate: Text | None = None
    """A declared aggregate, such as `sum`, or several: `sum(amount) as total, count(*)`. There
    are sum, count, min, max, mean and count_distinct."""
    by: tuple[Name, ...] | None = Field(default=None, min_length=1, max_length=32)
    """The columns that an aggregate groups by. By default the mapper's key."""

    rules = (
        exactly_one_of("function", "command", "aggregate"),
        Rule(
            "args belong to a command",
            "!has(self.args) || has(self.command)",
            lambda stage: stage.args is None or stage.command is not None,
        ),
        Rule(
            "by belongs to an aggregate",
            "!has(self.by) || has(self.aggregate)",
            lambda stage: stage.by is None or stage.aggregate is not None,
        ),
    )


class PartitionerSpec(Model):
    function: Name
    """Takes a key and the number of reducers, and returns a reducer's number, from 0."""


class RepeatSpec(Model):
    while_counter: Name | None = None
    """The step runs again as long as its last run left this counter above zero."""
    max: int = Field(ge=1, le=MAX_REPEATS)
    """The most runs. If the counter is still above zero then, the job goes on with a warning."""
    must_converge: bool = False
    """The job fails, and publishes nothing, if the counter is still above zero after `max` runs."""


class StepSpec(Model):
    name: Name | None = None
    """What later steps, outputs and `redo` call it. By default `steps[0]` and so on."""
    inputs: tuple[Name, ...] | None = Field(default=None, min_length=1, max_length=256)
    """The names of the job's inputs and the earlier steps that it reads. By default the first
    step reads all of the job's inputs, and each other step reads the one before."""
    mapper: StageSpec | None = None
    """Turns each record into any number of keys and values."""
    combiner: StageSpec | None = None
    """Shrinks map output before the shuffle. It may run any number of times."""
    reducer: StageSpec | None = None
    """Turns each key and its values into any number of records."""
    reducers: int | None = Field(default=None, ge=0, le=MAX_REDUCERS)
    """How many reduce tasks; 0 is map-only. By default it follows the data's size."""
    partitioner: PartitionerSpec | None = None
    """Chooses each key's reducer, in place of a hash."""
    total_order: bool = False
    """The parts, read in order, are sorted by key."""
    group_fields: int | None = Field(default=None, ge=1, le=32)
    """Secondary sort: keys are tuples, and this many leading fields make a group. The other
    fields only put the group's values in order."""
    repeat: RepeatSpec | None = None
    """Runs the step again on its own output."""
    streaming: StreamingSpec | None = None
    """For commands: separators, key fields and the rest of Hadoop Streaming's settings."""

    rules = (
        Rule(
            "totalOrder chooses the reducers itself, so it can't have a partitioner",
            "!has(self.partitioner) || !has(self.totalOrder) || !self.totalOrder",
            lambda step: not (step.partitioner and step.total_order),
        ),
        Rule(
            "reducers: 0 is map-only, so the step can't have a reducer, combiner, partitioner, "
            "totalOrder or groupFields",
            "!has(self.reducers) || self.reducers > 0 || !(has(self.reducer) || has(self.combiner)"
            " || has(self.partitioner) || has(self.groupFields)"
            " || (has(self.totalOrder) && self.totalOrder))",
            lambda step: (
                step.reducers != 0 or not any(getattr(step, name) for name in SHUFFLE_SETTINGS)
            ),
        ),
    )
