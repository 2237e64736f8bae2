"""The rows between a pipeline's Python operations, which become Arrow only when that is needed."""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, field, replace
from datetime import datetime

import pyarrow as pa

from podreduce.formats.chunks import Chunk, RowChunk
from podreduce.formats.faults import bad_input, bad_output
from podreduce.formats.jsonl.writer import JsonLinesWriter
from podreduce.formats.registry import format_named
from podreduce.formats.text.reader import LineChunk
from podreduce.model.spec.output import OutputSpec
from podreduce.outputs.parts import FINISHED_LINES
from podreduce.records.dicts import Row as Row
from podreduce.records.dicts import column_of, convert_field, dense_runs
from podreduce.records.shape import as_rows, pairs
from podreduce.records.stored_types import batch_of
from podreduce.records.types.conversion import convert
from podreduce.records.types.lossless import (
    UTC_TIMESTAMP,
    from_python,
    holds_pickles,
    rows_to_python,
    to_python,
)
from podreduce.records.types.widening import field_order
from podreduce.stages.stage import Batches

Types = Mapping[str, pa.DataType]


@dataclass
class PythonRows(Chunk):
    rows: list[Row]
    file: str = field()
    places: Sequence[int]
    """The position of the input record that each row came from."""
    like: Types
    """The types of the columns that the rows were made from. Python has forgotten them."""
    table: pa.RecordBatch | None = None
    """The same rows, where a filter has kept them from Arrow data."""
    declared: Types = field(default_factory=dict)
    """These columns have exactly these types, even if they hold only nulls."""

    def __len__(self) -> int:
        return len(self.rows)

    def positions(self) -> Sequence[int]:
        return self.places

    def values(self) -> Sequence[Row]:
        return self.rows

    def record(self, index: int) -> Row:
        return self.rows[index]

    def batch(self) -> pa.RecordBatch:
        """Values that no column type holds are still pickled: see `batch_types.plain`."""
        if self.table is not None:
            return self.table
        try:
            names = field_order(self.rows)
        except ValueError as error:
            raise bad_input(self.file, str(error), self.places[0]) from None
        return batch_of(list(map(self._column, names)), names, len(self))

    def _column(self, name: str) -> pa.Array:
        if getattr(zoned := self.like.get(name), "tz", None):  # Such values are slow to pickle.
            values = [row.get(name) for row in self.rows]
            present = [own for own in values if own is not None]
            if present and all(type(own) is datetime and own.tzinfo for own in present):
                with suppress(ValueError):
                    return pa.array(values, UTC_TIMESTAMP).cast(zoned)
        column = column_of(self.rows, name)
        if name in self.declared:
            return convert(column, self.declared[name], name)
        like = self.like.get(name, column.type)
        with suppress(ValueError):
            if like != column.type and (typed := convert(column, None, name, like)).type == like:
                # Widening mixed values would make each depend on the others in its batch.
                is_mixed = holds_pickles(column.type)
                if not is_mixed or _is_alike(to_python(column), to_python(typed)):
                    return typed
        return column

    def dense_batches(self) -> Batches:
        """The rows as batches that stay small even if every row has different fields."""
        if self.table is not None:
            yield self.table
            return
        for run in dense_runs(self.rows):
            yield replace(self, rows=self.rows[run], places=self.places[run]).batch()


def _is_alike(before: object, after: object) -> bool:
    """False if a whole number has become a fraction, or a dict has gained fields."""
    if isinstance(before, dict) and isinstance(after, dict):
        return before.keys() == after.keys() and all(_is_alike(before[k], after[k]) for k in before)
    if isinstance(before, list) and isinstance(after, list):
        return all(map(_is_alike, before, after))
    return type(before) is not int or type(after) is int


def with_types(chunk: Chunk, types: Types, run: slice) -> Chunk:
    """Some rows of a function's result, with these columns converted. Raises ValueError."""
    if isinstance(chunk, PythonRows):
        rows, like = list(map(dict.copy, chunk.rows[run])), {**chunk.like, **types}
        for name, kind in types.items():
            convert_field(rows, name, kind)
        return replace(chunk, rows=rows, places=chunk.places[run], like=like, declared=types)
    table = chunk.batch()[run]
    columns = dict(zip(table.schema.names, table.columns, strict=True))
    for name, kind in types.items():
        columns[name] = convert(columns.get(name, pa.nulls(len(table))), kind, name)
    typed = RowChunk(pa.record_batch(columns), lambda: chunk.positions()[run])
    typed.file = chunk.file
    return typed


def rows_of(chunk: Chunk) -> Sequence[Row]:
    if isinstance(chunk, LineChunk):
        return [{"line": line} for line in chunk.values()]
    return rows_to_python(chunk.exact_batch()) if chunk.is_pairs else chunk.values()


def table_of(chunk: Chunk) -> pa.RecordBatch | None:
    """The chunk's rows, if they are at hand as Arrow data."""
    if isinstance(chunk, RowChunk):
        return as_rows(chunk.batch())
    return chunk.table if isinstance(chunk, PythonRows) else None


def as_chunks(batches: Iterable[pa.RecordBatch], name: str) -> Iterator[Chunk]:
    """Errors name a row by `name` and its number."""
    count = 0
    for batch in filter(len, batches):
        numbers = range(count, count := count + len(batch))
        chunk = RowChunk(as_rows(batch), lambda numbers=numbers: numbers)  # type: ignore[misc]
        chunk.file = name
        yield chunk


def as_batches(chunks: Iterable[Chunk], output: OutputSpec | None = None) -> Batches:
    """Give `output` if the batches go straight to it, since JSON rows keep their own fields."""
    if output and (output.columns or not format_named(output.format).has_objects):
        output = None
    for chunk in chunks:
        if not isinstance(chunk, PythonRows):
            yield as_rows(chunk.exact_batch())
        elif output and chunk.table is None:
            yield _as_objects(chunk.rows, output)
        else:
            yield from chunk.dense_batches()
        del chunk  # It may be huge, and so may the next.


def _as_objects(rows: list[Row], output: OutputSpec) -> pa.RecordBatch:
    """Rendering them here takes a third of the time that the way through columns does."""
    if output.types or output.partition_by or not output.is_folder:
        return pairs(pa.nulls(len(rows)), from_python(rows))
    try:
        return pa.record_batch({FINISHED_LINES: JsonLinesWriter(output).lines_of_rows(rows)})
    except ValueError as error:
        raise bad_output(error) from None
