"""Functions marked `@podreduce.batch`, as stages."""

from collections.abc import Callable, Iterable, Iterator, Mapping
from typing import Any

import numpy as np
import pyarrow as pa

from podreduce.formats.chunks import Chunk
from podreduce.model.errors import JobError, Reason
from podreduce.records.batches import concat_batches
from podreduce.records.shape import as_returned, is_pairs, keyed_rows_as_pairs
from podreduce.records.types.lossless import from_python, is_tuple, to_python
from podreduce.shuffle.groups import Groups
from podreduce.stages.blame import UsageError, blaming, show
from podreduce.stages.functions.batch_types import in_schema, plain, plain_groups, reducer_schema
from podreduce.stages.functions.large_group import pieces_of_group
from podreduce.stages.functions.user_code import UserCode
from podreduce.stages.stage import Batches, TaskContext

_MAX_GROUP_BYTES = 2**31 - 1
"""Arrow's text columns have 32-bit offsets."""


def map_batches(code: UserCode, task: TaskContext, chunks: Iterator[Chunk]) -> Batches:
    def place(chunk: Chunk) -> Callable[[], str]:
        return lambda: f"in {chunk.file}, on {len(chunk)} rows from offset {chunk.positions()[0]}"

    return _call(code, task, ((chunk.batch(), place(chunk)) for chunk in chunks if len(chunk)))


def reduce_batches(code: UserCode, task: TaskContext, groups: Iterator[Groups]) -> Batches:
    """The function gets whole groups, sorted by key: usually many of them at once."""

    def with_place(first: Groups) -> tuple[pa.RecordBatch, Callable[[], str]]:
        def key() -> str:
            return show(to_python(first.keys)[0])

        pieces, size = [], 0
        for piece in pieces_of_group(first, groups):
            pieces.append(piece.batch)
            if (size := size + piece.batch.nbytes) >= _MAX_GROUP_BYTES:
                raise JobError(
                    Reason.TASK_FAILED,
                    f"the rows of the key {key()} take over 2 GiB, which is the most that a batch "
                    "can hold. A per-record reducer or an aggregate takes keys of any size",
                )
        batch = concat_batches(pieces)
        return batch, lambda: f"on {len(batch)} rows from the key {key()}"

    return _call(code, task, map(with_place, groups))


def keyed(code: UserCode, batches: Batches) -> Batches:
    """A function's results, checked to be fit for the shuffle."""
    for batch in batches:
        if "key" not in (names := batch.schema.names):
            with blaming(str(code)):
                raise UsageError(f"gave the columns {names}, but a shuffle needs one named key")
        yield batch


def as_pairs(code: UserCode, batches: Batches) -> Batches:
    """The same for per-record code, to which several columns are one dict value."""
    return map(keyed_rows_as_pairs, keyed(code, batches))


def _call(
    code: UserCode, task: TaskContext, inputs: Iterable[tuple[pa.RecordBatch, Callable[[], str]]]
) -> Batches:
    function, teardown = code.start()
    schema = reducer_schema(task.findings) if code.role == "reducer" else None
    for batch, place in inputs:
        with blaming(str(code), place):
            given = plain(batch) if code.role == "mapper" else plain_groups(batch)
            if schema:
                given = in_schema(given, schema)
            if code.role != "mapper" and is_pairs(batch):
                given = _spread(given)
            yield from _results(function(given))
        task.pulse()
    with blaming(f"tearing down {code}"):
        yield from _results(teardown())


def _spread(batch: pa.RecordBatch) -> pa.RecordBatch:
    """Undoes `as_pairs`: the fields of a dict value become columns."""
    if batch.schema.names != ["key", "value"]:  # Another input gave more columns.
        return batch
    kind = batch["value"].type
    if not pa.types.is_struct(kind) or is_tuple(kind) or "key" in kind.names:
        return batch
    return pa.record_batch([batch["key"], *batch["value"].flatten()], ["key", *kind.names])


def _results(result: Any) -> Batches:
    for item in result if isinstance(result, Iterator | list) else [result]:
        if item is not None:
            yield from filter(len, _as_batches(item))


def _as_batches(data: Any) -> Iterable[pa.RecordBatch]:
    if isinstance(data, pa.RecordBatch):
        batches = [data]
    elif isinstance(data, Mapping):
        batches = pa.table({name: _as_column(data[name]) for name in data}).to_batches()
    elif hasattr(data, "__arrow_c_stream__") and not isinstance(data, pa.ChunkedArray):
        batches = pa.table(data).to_batches()
    else:
        raise UsageError(
            f"gave a {type(data).__name__}. A batch function returns or yields a RecordBatch, "
            "a Table or a dict of columns, such as {'key': words, 'value': counts}"
        )
    return map(as_returned, batches)


def _as_column(column: Any) -> Any:
    if isinstance(column, list):
        return from_python(column)
    # Arrow would share the array's memory, which the function may go on to change.
    return column.copy() if isinstance(column, np.ndarray) else column
