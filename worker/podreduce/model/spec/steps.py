"""`spec.steps`: the mappers, combiners and reducers."""

from pydantic import Field
from pydantic.alias_generators import to_camel

from podreduce.model.base import Model, Name, Rule, Text, exactly_one_of
from podreduce.model.spec.operations import (
    AggregateSpec,
    DistinctSpec,
    JoinSpec,
    ReduceSpec,
    ShuffleSpec,
    TopSpec,
)
from podreduce.model.spec.streaming import StreamingSpec

MAX_STEPS = 32
MAX_REDUCERS = 100_000
MAX_REPEATS = 1000
SHUFFLE_SETTINGS = ("reducer", "combiner", "partitioner", "total_order", "group_fields")
"""The fields of a step that mean nothing without a shuffle."""
_TABLE_REDUCERS = ("aggregate", "distinct", "sort", "top", "shuffle", "reduce")
_TABLE_FIELDS = ("join", "where", "select", *_TABLE_REDUCERS)
_CLASSIC_FIELDS = (
    "mapper",
    "combiner",
    "reducer",
    "partitioner",
    "group_fields",
    "repeat",
    "streaming",
)


def _has(fields: tuple[str, ...]) -> str:
    return f"[{', '.join(f'has(self.{to_camel(field)})' for field in fields)}]"


class StageSpec(Model):
    function: Name | None = None
    """A function or class in `code`, or `package.module:name`."""
    command: Text | None = None
    """An executable and its arguments. It reads and writes lines, as in Hadoop Streaming."""
    args: tuple[Text, ...] | None = Field(default=None, max_length=256)
    """More arguments for the command, which are passed exactly as they are."""
    aggregate: Text | None = None
    """A built-in aggregate, such as `sum`, or several: `sum(amount) as total, count(*)`. There
    are also min, max, mean, median, count_distinct and more: see docs/tables.md."""
    by: tuple[Name, ...] | None = Field(default=None, min_length=1, max_length=32)
    """The columns that an aggregate groups by. By default the mapper's key."""

    rules = (
        exactly_one_of("function", "command", "aggregate"),
        Rule(
            "args can only be used with command",
            "!has(self.args) || has(self.command)",
            lambda stage: stage.args is None or stage.command is not None,
        ),
        Rule(
            "by can only be used with aggregate",
            "!has(self.by) || has(self.aggregate)",
            lambda stage: stage.by is None or stage.aggregate is not None,
        ),
    )


class PartitionerSpec(Model):
    function: Name
    """A function that takes a key and the number of reducers, and returns a reducer's index."""


class RepeatSpec(Model):
    while_counter: Name | None = None
    """The step runs again as long as its last run left this counter above zero."""
    max: int = Field(ge=1, le=MAX_REPEATS)
    """The maximum number of runs. If the counter is then still above zero, the job warns."""
    must_converge: bool = False
    """The job fails, and publishes nothing, if the counter is still above zero after `max` runs."""


class StepSpec(Model):
    name: Name | None = None
    """The name that later steps, outputs and `redo` use. By default its number, from `"1"`."""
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
    """The number of reduce tasks. 0 is map-only. By default it depends on the input's size."""
    partitioner: PartitionerSpec | None = None
    """Chooses each key's reducer. By default keys are hashed."""
    total_order: bool = False
    """Sort by key across all parts."""
    group_fields: int | None = Field(default=None, ge=1, le=32)
    """Secondary sort: keys are tuples, and this many leading fields make a group. The other
    fields only put the group's values in order."""
    repeat: RepeatSpec | None = None
    """Runs the step again on its own output."""
    streaming: StreamingSpec | None = None
    """For commands: separators, key fields and the rest of Hadoop Streaming's settings."""

    join: JoinSpec | None = None
    """Joins the step's two `inputs`, left and right. Without it, a step with table operations reads
    the union of its inputs, with columns matched by name."""
    where: Text | None = None
    """A SQL filter. It is applied after the join, and before the step's other operations."""
    select: tuple[Text, ...] | None = Field(default=None, min_length=1, max_length=1024)
    """The columns to keep: a name, `*`, or SQL with a name, such as `price * quantity as total`."""
    aggregate: AggregateSpec | None = None
    """Groups the rows, and produces one row for each group."""
    distinct: DistinctSpec | None = None
    """Removes duplicate rows."""
    sort: Text | None = None
    """Sorts across all parts. The order is as in SQL: `revenue desc, day`."""
    top: TopSpec | None = None
    """Keeps the top N rows, overall or for each group."""
    shuffle: ShuffleSpec | None = None
    """Spreads the rows evenly over the parts, in a reproducible random order."""
    reduce: ReduceSpec | None = None
    """Calls a function on the rows of each key."""

    @property
    def is_table(self) -> bool:
        return any(getattr(self, field) is not None for field in _TABLE_FIELDS)

    rules = (
        Rule(
            f"a step can have only one of {', '.join(_TABLE_REDUCERS)}",
            f"{_has(_TABLE_REDUCERS)}.filter(isSet, isSet).size() <= 1",
            lambda step: sum(getattr(step, field) is not None for field in _TABLE_REDUCERS) <= 1,
        ),
        Rule(
            "a step with table operations, such as where or join, can't have a mapper, a reducer "
            "or their settings: give those a step of their own",
            f"!(true in {_has(_TABLE_FIELDS)}) || !(true in {_has(_CLASSIC_FIELDS)}"
            " || (has(self.totalOrder) && self.totalOrder))",
            lambda step: (
                not step.is_table
                or not (step.total_order or any(getattr(step, field) for field in _CLASSIC_FIELDS))
            ),
        ),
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
