"""Builds a step's stages and key scheme. Only this file tells the kinds of stage apart."""

from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import replace
from functools import partial
from typing import Any

import pyarrow as pa

from podreduce.formats.registry import format_named
from podreduce.model.quantity import KIB, MIB
from podreduce.model.spec.inputs import InputSpec
from podreduce.records.keys.definition import key_column
from podreduce.records.shape import KEY, VALUE, pairs
from podreduce.records.types.joining import joining_pickles
from podreduce.records.types.lossless import from_python
from podreduce.records.types.unions import as_union
from podreduce.shuffle.combining import Combine, by_group
from podreduce.shuffle.partitioners import by_function, by_hash, by_range
from podreduce.shuffle.scheme import KeyScheme
from podreduce.stages.blame import blaming, invalid_job, show
from podreduce.stages.commands import building as commands
from podreduce.stages.commands.lines import as_bytes, as_text
from podreduce.stages.commands.scheme import hadoop_scheme
from podreduce.stages.declarations import Aggregate, Command, Declared, Role, Step
from podreduce.stages.functions import per_batch, per_record
from podreduce.stages.functions.tally import tallied
from podreduce.stages.functions.user_code import UserCode, is_batch, is_per_record
from podreduce.stages.operations import Chain, Distinct
from podreduce.stages.passing import pass_chunks, pass_groups
from podreduce.stages.stage import Batches, Mapper, Reducer, TaskContext
from podreduce.stages.tables.aggregates import Aggregator, combine_values
from podreduce.stages.tables.columns import columns_read
from podreduce.stages.tables.filtering import read_columns
from podreduce.stages.tables.mapping import StateMaker
from podreduce.stages.tables.ordering import Ordered, group_fields, one_of_each_key
from podreduce.stages.tables.steps import TableStep


def input_for(step: Step, mapper: Declared | None, source: InputSpec) -> InputSpec:
    """The input as this step needs it read."""
    can_narrow = format_named(source.format).has_schema and not source.columns
    if can_narrow and mapper is None and isinstance(step.reducer, Aggregate) and step.reducer.by:
        source = source.model_copy(update={"columns": columns_read(step.reducer)})
    return source.model_copy(update={"columns": read_columns(source) or None})


def takes_records(mapper: Declared | None) -> bool:
    """Whether Python gets the input's records one by one."""
    return is_per_record(mapper, "mapper") or (
        isinstance(mapper, Chain) and mapper.starts_row_by_row
    )


def takes_dictionaries(step: Step, mapper: Declared | None) -> bool:
    if isinstance(mapper, Chain):
        return not mapper.starts_in_python and bool(mapper.operations or step.reducer)
    return mapper is None and isinstance(step.reducer, Aggregate)


def chunk_bytes_for(mapper: Declared | None, task: TaskContext) -> int:
    """As Python objects, records take ten times the room, and should still fit in the cache.

    Each call on a batch has a fixed cost, so those are larger where memory allows.
    """
    if takes_records(mapper):
        return 128 * KIB
    are_objects = task.source and format_named(task.source.format).has_objects
    is_sql = isinstance(mapper, Chain) and not mapper.starts_in_python
    is_sql |= mapper is None and bool(task.source and task.source.where)
    if are_objects or not (is_sql or isinstance(mapper, Chain) or is_batch(mapper, "mapper")):
        return MIB
    return min(max(task.memory // (128 if is_sql else 256), MIB), (8 if is_sql else 4) * MIB)


def build_mapper(step: Step, declared: Declared | None, task: TaskContext) -> Mapper:
    """For a step that shuffles, its batches have the columns that the combiner and reducer take."""
    wants_pairs = step.shuffles and not isinstance(step.reducer, Aggregate)
    mapper: Mapper
    if isinstance(declared, Chain):
        return TableStep(task).map
    if step.has_byte_keys:
        return _bytes_mapper(step, declared, task)
    if declared is None and isinstance(step.reducer, Aggregate):
        return _then(
            StateMaker(step.reducer, task).from_chunks, Aggregator(step.reducer).for_shuffle
        )
    if isinstance(declared, Command):
        mapper = _then(commands.build_mapper(step, declared, task), partial(map, as_text))
    elif declared is None:
        mapper = partial(pass_chunks, step, task)
    elif (code := _user_code("mapper", declared)).is_batch:
        mapper = partial(per_batch.map_batches, code, task)
        if wants_pairs:
            keeps_columns = reduces_batches(step) and not step.combiner
            ready = per_batch.keyed if keeps_columns else per_batch.as_pairs
            mapper = _then(mapper, partial(ready, code))
    else:
        encode_keys = key_column if step.shuffles else from_python
        mapper = partial(per_record.map_records, code, encode_keys, task)
    if isinstance(step.reducer, Aggregate):
        mapper = _then(mapper, StateMaker(step.reducer, task).from_batches)
        return _then(mapper, Aggregator(step.reducer).for_shuffle)
    return mapper


def _bytes_mapper(step: Step, declared: Declared | None, task: TaskContext) -> Mapper:
    if declared is None or isinstance(declared, Command):
        return commands.build_mapper(step, declared, task)
    return _then(build_mapper(Step(), declared, task), partial(map, as_bytes))


@contextmanager
def with_combiner_set_up(step: Step) -> Iterator[Step]:
    """A combiner runs many times in a task, and a class gets one instance for all of them."""
    if not isinstance(step.combiner, type):
        yield step
        return
    with UserCode("combiner", step.combiner).as_function() as function:
        yield replace(step, combiner=function)


def combine_early(step: Step, task: TaskContext, batches: Batches, memory: int) -> Batches:
    """Shrinks a mapper's output before the shuffle sees it, where there is a quicker way."""
    if step.combiner is None or not is_per_record(step.combiner, "combiner"):
        return batches
    code = _user_code("combiner", step.combiner)
    return tallied(batches, partial(per_record.combine_lists, code, task), memory)


def build_combiner(step: Step, scheme: KeyScheme, task: TaskContext) -> Combine | None:
    if step.has_byte_keys:
        return commands.build_combiner(step, scheme, task)
    if isinstance(step.reducer, Aggregate):
        return Aggregator(step.reducer).combine
    if isinstance(step.reducer, Distinct):
        return one_of_each_key
    if isinstance(step.combiner, Aggregate):
        return partial(combine_values, step.combiner)
    if step.combiner is None:
        return None
    code = _user_code("combiner", step.combiner)
    if code.is_batch:
        combiner = partial(per_batch.reduce_batches, code, task)
        return by_group(_then(combiner, partial(per_batch.as_pairs, code)), scheme)
    return by_group(partial(per_record.combine_records, code, task), scheme)


def worthwhile_share(step: Step) -> float:
    """Combining pays while it leaves at most this share of the records.

    One call of a Python combiner takes as long as shuffling about ten small records.
    """
    return 0.125 if is_per_record(step.combiner, "combiner") else 0.5


def reduces_batches(step: Step) -> bool:
    return is_batch(step.reducer, "reducer")


def ready_to_sort(step: Step, batches: Batches) -> Batches:
    """A per-record reducer's values need no one type. Those that don't go with the others are
    marked as a union, so that they don't get the others pickled."""
    if not is_per_record(step.reducer, "reducer"):
        yield from batches
        return
    usual: set[pa.DataType] = set()
    for batch in batches:
        if (kind := batch[VALUE].type) in usual or not any(joining_pickles(k, kind) for k in usual):
            usual |= {kind} - {pa.null()}
        else:
            batch = pairs(batch[KEY], as_union(batch[VALUE]))
        yield batch
        del batch  # It may be huge, and so may the next.


def build_reducer(step: Step, task: TaskContext) -> Reducer:
    if task.node.is_table:
        return TableStep(task).reduce
    if step.reducer is None:
        return pass_groups
    if isinstance(step.reducer, Command):
        return commands.build_reducer(step, step.reducer, task)
    if isinstance(step.reducer, Aggregate):
        return partial(Aggregator(step.reducer).reduce, task)
    code = _user_code("reducer", step.reducer)
    if code.is_batch:
        return partial(per_batch.reduce_batches, code, task)
    return partial(per_record.reduce_records, code, step.group_fields, task)


def build_scheme(task: TaskContext, boundaries: Sequence[Any] = ()) -> KeyScheme:
    """`boundaries` are the keys at which a total order moves on to the next reducer."""
    step = task.node.step
    if task.node.is_table and TableStep(task).groups_by_hash:
        return KeyScheme(is_unordered=True)
    fields = step.group_fields
    if isinstance(step.reducer, Aggregate):
        fields = Aggregator(step.reducer).group_fields
    elif isinstance(step.reducer, Ordered):
        fields = group_fields(step.reducer)
    if step.total_order:
        partitioner = by_range(key_column(list(boundaries)))
    elif step.partitioner:
        partitioner = by_function(partial(_partition, step.partitioner, fields))
    else:
        partitioner = by_hash
    if step.has_byte_keys:
        total_order = partitioner if step.total_order else None
        is_aggregate = step.reducer == commands.AGGREGATE
        return hadoop_scheme(step.command_options, total_order, breaks_ties=is_aggregate)
    return KeyScheme(partitioner, fields)


def _partition(
    partitioner: Callable[[Any, int], int], group_fields: int | None, key: Any, reducers: int
) -> int:
    key = per_record.group_key(key, group_fields) if group_fields else key
    try:
        return partitioner(key, reducers)
    except Exception:
        with blaming("the partitioner", lambda: f"on the key {show(key)}"):
            raise


def _user_code(role: Role, declared: Declared) -> UserCode:
    if not callable(declared):
        raise invalid_job(f"{declared} can't be a {role}")
    return UserCode(role, declared)


def _then(
    stage: Callable[[Any], Batches], after: Callable[[Batches], Batches]
) -> Callable[..., Any]:
    return lambda inputs: after(stage(inputs))
