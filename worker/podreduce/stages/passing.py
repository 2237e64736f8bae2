"""What a step does where it has no mapper or no reducer: records pass as they are."""

from collections.abc import Iterator
from functools import partial

import numpy as np
import pyarrow as pa

from podreduce.formats.chunks import Chunk, PairChunk
from podreduce.formats.registry import format_named
from podreduce.records.arrays import from_numpy
from podreduce.records.keys.definition import key_column
from podreduce.records.shape import KEY, keyed_rows_as_pairs, pairs
from podreduce.records.types.lossless import from_python
from podreduce.shuffle.groups import Groups
from podreduce.stages.blame import invalid_job
from podreduce.stages.declarations import Step
from podreduce.stages.stage import Batches, TaskContext

_CARRIED = "\x1f"
"""A prefix for a row's own columns, while it is shuffled under a row number as its key."""
_ROWS_PER_TASK = 2**40


def pass_chunks(step: Step, task: TaskContext, chunks: Iterator[Chunk]) -> Batches:
    if not step.shuffles:
        return map(partial(_unchanged, task), chunks)  # A loop would hold on to a huge record.
    return _keyed(step, task, chunks)


def pass_groups(groups: Iterator[Groups]) -> Batches:
    for some in groups:
        batch = some.batch
        names = [name for name in batch.schema.names if name != KEY]
        if names and all(name.startswith(_CARRIED) for name in names):
            own = [name[1:] for name in names]
            batch = pa.record_batch(
                batch.select(names).columns, own, metadata=batch.schema.metadata
            )
        yield batch


def _unchanged(task: TaskContext, chunk: Chunk) -> pa.RecordBatch:
    """JSON objects stay whole where the output allows, since each has its own fields and order."""
    source = task.source
    are_objects = source and format_named(source.format).has_objects and not source.columns
    if are_objects and (output := task.node.output):
        written = format_named(output.format)
        if not written.has_schema or written.is_untyped or output.columns:
            return pairs(pa.nulls(len(chunk)), from_python(chunk.values()))
    return chunk.exact_batch()


def _keyed(step: Step, task: TaskContext, chunks: Iterator[Chunk]) -> Batches:
    meets_code = step.reducer or any(feed.mapper for feed in task.node.feeds)
    next_number = task.attempt.task * _ROWS_PER_TASK
    for chunk in chunks:
        if isinstance(chunk, PairChunk):
            yield chunk.batch()
        elif chunk.is_pairs or (task.source and meets_code):
            yield pairs(key_column(list(chunk.keys())), from_python(chunk.values()))
        elif step.reducer:
            yield keyed_rows_as_pairs(_with_own_key(chunk))
        elif step.total_order or step.partitioner or step.group_fields:
            yield _with_own_key(chunk)
        else:
            yield _numbered(_unchanged(task, chunk), next_number)
            next_number += len(chunk)


def _with_own_key(chunk: Chunk) -> pa.RecordBatch:
    batch = chunk.exact_batch()
    if KEY not in batch.schema.names:
        raise invalid_job(
            f"a step groups or sorts by key, but its records have the columns {batch.schema.names} "
            "and none named key. Give it a mapper that yields the key"
        )
    return batch


def _numbered(batch: pa.RecordBatch, first: int) -> pa.RecordBatch:
    """Numbers spread the rows evenly over the reducers, and keep their order within each."""
    numbers = from_numpy(np.arange(first, first + len(batch)))
    names = [_CARRIED + name for name in batch.schema.names]
    return pa.record_batch([numbers, *batch.columns], [KEY, *names], metadata=batch.schema.metadata)
