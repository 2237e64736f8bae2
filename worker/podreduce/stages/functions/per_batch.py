"""Functions marked `@podreduce.batch`, as stages."""

from collections.abc import Iterable, Iterator, Mapping
from functools import partial
from typing import Any, NamedTuple

import numpy as np
import pyarrow as pa

from podreduce.formats.chunks import Chunk
from podreduce.records.batches import concat_batches
from podreduce.records.shape import as_returned, is_pairs, keyed_rows_as_pairs
from podreduce.records.types.lossless import from_python, is_tuple, to_python
from podreduce.shuffle.groups import Groups
from podreduce.stages.blame import UsageError, blaming, show
from podreduce.stages.functions.arguments import Inputs
from podreduce.stages.functions.batch_types import in_schema, plain, reducer_schema
from podreduce.stages.functions.calls import Calls
from podreduce.stages.functions.large_group import whole_group
from podreduce.stages.functions.marks import SIZE_MARK
from podreduce.stages.functions.user_code import UserCode
from podreduce.stages.stage import Batches, TaskContext


def map_batches(code: UserCode, task: TaskContext, chunks: Iterator[Chunk]) -> Batches:
    inputs = batch_inputs(code, chunks, code.mark(SIZE_MARK))
    return map(as_returned, call_on_batches(code, task, inputs))


def batch_inputs(code: UserCode, chunks: Iterator[Chunk], size: int | None) -> Iterator[Inputs]:
    """With a size, a batch may hold rows of several files, so it has no `input_file()`."""
    pieces = (_Piece(chunk.batch(), chunk, 0) for chunk in chunks if len(chunk))
    for run in _runs_of(size, pieces) if size else ([piece] for piece in pieces):
        batch = concat_batches([piece.rows for piece in run])
        place = partial(_batch_place, run[0], len(batch))
        with blaming(str(code), place):
            given = plain(batch)
        yield Inputs([given], (), place, None if size else run[0].chunk.file)


class _Piece(NamedTuple):
    rows: pa.RecordBatch
    chunk: Chunk
    start: int
    """The index of the first of these rows in the chunk."""


def _runs_of(size: int, pieces: Iterator[_Piece]) -> Iterator[list[_Piece]]:
    """Each has `size` rows in all, except the last."""
    run: list[_Piece] = []
    lacking = size
    for rows, chunk, start in pieces:
        while len(taken := rows.slice(start, lacking)):
            run.append(_Piece(taken, chunk, start))
            start, lacking = start + len(taken), lacking - len(taken)
            if not lacking:
                yield run
                run, lacking = [], size
    if run:
        yield run


def _batch_place(first: _Piece, rows: int, _call: int = 0) -> str:
    offset = first.chunk.positions()[first.start]
    return f"in {first.chunk.file}, on {rows} rows from offset {offset}"


def reduce_batches(code: UserCode, task: TaskContext, groups: Iterator[Groups]) -> Batches:
    """The function gets whole groups, sorted by key: usually many of them at once."""

    def inputs(first: Groups) -> Inputs:
        batch = whole_group(first, groups, task)

        def place(_call: int = 0) -> str:
            return f"on {len(batch)} rows from the key {show(to_python(first.keys)[0])}"

        with blaming(str(code), place):
            given = in_schema(batch, schema)
        return Inputs([_spread(given) if is_pairs(batch) else given], (), place)

    schema = reducer_schema(task.findings) if code.role == "reducer" else None
    return map(as_returned, call_on_batches(code, task, map(inputs, groups)))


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


def call_on_batches(code: UserCode, task: TaskContext, inputs: Iterable[Inputs]) -> Batches:
    with Calls(code, task, _results) as calls:
        yield from calls.run(inputs, iter)
        yield from calls.finish(iter, _results)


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
        batches = pa.table({name: _as_column(name, data[name]) for name in data}).to_batches()
    elif hasattr(data, "__arrow_c_stream__") and not isinstance(data, pa.ChunkedArray):
        batches = pa.table(data).to_batches()
    else:
        raise UsageError(
            f"gave a {type(data).__name__}. A batch function returns or yields a RecordBatch, "
            "a Table or a dict of columns, such as {'key': words, 'value': counts}"
        )
    return batches


def _as_column(name: str, column: Any) -> Any:
    if isinstance(column, str | bytes | Mapping | set | int | float | None):
        raise UsageError(
            f"gave {show(column)} as the column {name!r}, which must be a list or an array with a "
            "value for each row"
        )
    if isinstance(column, list):
        return from_python(column)
    # Arrow would share the array's memory, which the function may go on to change.
    return _from_array(column.copy(order="C")) if isinstance(column, np.ndarray) else column


def _from_array(array: Any) -> pa.Array:
    """Each dimension after the first becomes a fixed-size list."""
    if array.ndim < 2:
        return pa.array(array)
    rows, width, *rest = array.shape
    return pa.FixedSizeListArray.from_arrays(_from_array(array.reshape(rows * width, *rest)), width)
