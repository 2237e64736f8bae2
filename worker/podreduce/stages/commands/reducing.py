"""Commands as reducers and combiners."""

from collections.abc import Iterator
from itertools import chain

import pyarrow as pa

from podreduce.model.quantity import MIB
from podreduce.model.spec.streaming import StreamingSpec
from podreduce.records.shape import KEY
from podreduce.shuffle.groups import Groups, in_batches
from podreduce.shuffle.scheme import KeyScheme
from podreduce.stages import context
from podreduce.stages.commands.child import Child
from podreduce.stages.commands.copies import every_copy
from podreduce.stages.declarations import Command
from podreduce.stages.stage import Batches, Reducer, TaskContext

_BATCH_WEIGHT = 4 * MIB


def reduce_command(
    command: Command, options: StreamingSpec, task: TaskContext, groups: Iterator[Groups]
) -> Batches:
    child = Child("reducer", command, options.reducer, options, task)
    blocks = _lines(child, groups)
    if first := next(blocks, b""):
        yield from map(child.cut, child.run(chain([first], blocks)))
        return
    # Hadoop runs a reducer that has no input, but keeps nothing of what it says.
    for _ in child.run(()):
        pass
    context.counters.clear()


def combine_command(
    command: Command, options: StreamingSpec, task: TaskContext, groups: Iterator[Groups]
) -> Batches:
    """Its lines are cut at as many fields as the mapper's were, where both have one separator.

    A key then stays the same key whether or not it went through the combiner.
    """
    same_separator = options.mapper.output_separator == options.reducer.output_separator
    lines = options.mapper if same_separator else options.reducer
    child = Child("combiner", command, lines, options, task)
    return map(child.cut, child.run(_lines(child, groups)))


def sort_and_combine(combiner: Reducer, scheme: KeyScheme, batch: pa.RecordBatch) -> Batches:
    """It may change keys, because they are only partitioned afterwards."""
    return combiner(in_batches([Groups(batch, *scheme.sort(batch[KEY]))], _BATCH_WEIGHT))


def _lines(child: Child, groups: Iterator[Groups]) -> Iterator[bytes]:
    for some in groups:
        yield from every_copy(some.batch, child.options.reducer.input_separator)
