"""Runs row-wise operations, one after another, on chunks of rows."""

from collections.abc import Callable, Collection, Iterator, Sequence
from functools import cache, partial

import pyarrow as pa

from podreduce.formats.chunks import Chunk, RowChunk
from podreduce.formats.registry import format_named
from podreduce.model.quantity import KIB, MIB
from podreduce.records.batches import cut, decoded, decoded_bytes
from podreduce.records.shape import as_rows
from podreduce.records.stored_types import UNTYPED, batch_of
from podreduce.records.types.conversion import convert
from podreduce.records.types.declared import arrow_types
from podreduce.records.types.lossless import from_python
from podreduce.sql.evaluation import Part, evaluate, in_bulk
from podreduce.stages import operations as ops
from podreduce.stages.functions import rows as python
from podreduce.stages.functions.row_chunks import PythonRows, table_of
from podreduce.stages.graph import Feed
from podreduce.stages.stage import TaskContext
from podreduce.stages.tables.filtering import are_true, kept
from podreduce.stages.tables.schemas import columns_read, kept_columns, schema_after, typed_columns

Chunks = Iterator[Chunk]

_ROWS_BYTES = 512 * KIB
_BATCH_BYTES = 8 * MIB
_OBJECTS_BYTES = 8 * MIB
"""What a chunk of Python objects is taken to hold."""


def run_chain(
    chain: ops.Chain,
    task: TaskContext,
    schema: pa.Schema,
    chunks: Chunks,
    wanted: Collection[str] | None = None,
) -> Chunks:
    """The chunks have that schema. If only some columns are `wanted`, the others may be lost."""
    operations = chain.operations
    for number, each in enumerate(operations):
        match each:
            case ops.Where():
                chunks = _where(
                    each, task, schema, columns_needed(operations[number + 1 :], wanted), chunks
                )
            case ops.Select():
                chunks = _select(each, task, schema, chunks)
            case _:
                chunks = _python(each, task, chunks)
        schema = schema_after(each, schema)
    return chunks


def as_row_chunks(feed: Feed, chunks: Chunks) -> Chunks:
    """Lines and pairs become tables. JSON objects keep their own fields."""
    source = feed.external
    are_objects = source and not source.reader and format_named(source.format).has_objects
    for chunk in chunks:
        if source and are_objects:
            rows, types = list(chunk.values()), arrow_types(source.types)
            yield PythonRows(rows, chunk.file, chunk.positions(), types, declared=types)
        elif chunk.is_pairs or not isinstance(chunk, RowChunk):
            yield with_rows(chunk, as_rows(chunk.exact_batch()))
        else:
            yield chunk
        del chunk  # It may be huge, and so may the next.


def columns_of(chunk: Chunk, schema: pa.Schema, names: Sequence[str]) -> pa.RecordBatch:
    """Those columns in the schema's types, which Python's values have forgotten."""
    table, columns = table_of(chunk), []
    if table is not None and {*names} <= {*table.schema.names}:
        return table.select(names)
    rows = chunk.values()
    for name in names:
        column = from_python([row.get(name) for row in rows])
        kind = schema.field(name).type if name in schema.names else UNTYPED
        columns.append(column if kind == UNTYPED else convert(column, kind, name))
    return batch_of(columns, names, len(chunk))


def with_rows(chunk: Chunk, rows: pa.RecordBatch) -> RowChunk:
    """The same records, with other columns."""
    changed = RowChunk(rows, chunk.locate if isinstance(chunk, RowChunk) else chunk.positions)
    changed.file = chunk.file
    return changed


def _python(
    each: ops.Map | ops.FlatMap | ops.Filter | ops.MapBatches, task: TaskContext, chunks: Chunks
) -> Chunks:
    options = {name: value for name, value in vars(each).items() if name != "function"}
    chunks = _small(chunks, _BATCH_BYTES if isinstance(each, ops.MapBatches) else _ROWS_BYTES)
    match each:
        case ops.Map():
            return python.map_rows(each.function, task, chunks, **options)
        case ops.FlatMap():
            return python.flat_map_rows(each.function, task, chunks, **options)
        case ops.Filter():
            return python.filter_rows(each.function, task, chunks, **options)
    return python.map_row_batches(each.function, task, chunks, **options)


def _small(chunks: Chunks, size: int) -> Chunks:
    """SQL takes large chunks, with dictionaries. As Python objects they would be far larger."""
    for chunk in chunks:
        if not isinstance(chunk, RowChunk) or chunk.is_pairs:
            yield chunk
            continue
        start, positions = 0, cache(chunk.locate)
        for rows in cut(chunk.rows, size):
            run = slice(start, start := start + len(rows))
            small = with_rows(chunk, decoded(rows))
            small.locate = partial(_sliced, positions, run)
            yield small


def _sliced(locate: Callable[[], Sequence[int]], run: slice) -> Sequence[int]:
    return locate()[run]


def columns_needed(
    later: Sequence[ops.RowOperation], wanted: Collection[str] | None
) -> set[str] | None:
    """Those that the operations have to be given, to give the `wanted` ones. None for all."""
    if not later:
        return None if wanted is None else set(wanted)
    read = columns_read(later[0])
    rest = columns_needed(later[1:], wanted) if isinstance(later[0], ops.Where) else set()
    return None if read is None or rest is None else rest.union(read)


def _parts(chunks: Chunks, schema: pa.Schema, names: Sequence[str]) -> Iterator[Part[Chunk]]:
    for chunk in chunks:
        size = decoded_bytes(chunk.rows) if isinstance(chunk, RowChunk) else _OBJECTS_BYTES
        yield Part(chunk, columns_of(chunk, schema, names), size)


def _where(
    where: ops.Where, task: TaskContext, schema: pa.Schema, needed: set[str] | None, chunks: Chunks
) -> Chunks:
    parts = _parts(chunks, schema, typed_columns(where))
    judged = in_bulk(lambda rows: [evaluate(where.condition, rows)], parts, task.bulk_bytes)
    for chunk, (verdicts,) in judged:
        if needed is not None and isinstance(chunk, RowChunk):
            names = [name for name in chunk.rows.schema.names if name in needed]
            chunk = with_rows(chunk, chunk.rows.select(names))
        if (passes := are_true(verdicts)).any():
            yield kept(chunk, passes)


def _select(select: ops.Select, task: TaskContext, schema: pa.Schema, chunks: Chunks) -> Chunks:
    names, computed = kept_columns(select, schema.names), dict(select.computed)

    def compute(rows: pa.Table) -> list[pa.Array]:
        return [evaluate(sql, rows) for sql in computed.values()]

    parts = _parts(chunks, schema, typed_columns(select))
    for chunk, results in in_bulk(compute, parts, task.bulk_bytes if computed else 0):
        columns = dict(zip(names, columns_of(chunk, schema, names).columns, strict=True))
        yield with_rows(chunk, pa.record_batch(columns | dict(zip(computed, results, strict=True))))
