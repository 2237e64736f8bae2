"""Keeps the records of a chunk that match a condition, in whichever form the chunk has them."""

from collections.abc import Iterator, Sequence
from copy import copy
from dataclasses import dataclass, replace
from itertools import compress
from typing import Any

import numpy as np
import pyarrow as pa

from podreduce.formats.chunks import Chunk, RowChunk
from podreduce.model.spec.inputs import InputSpec
from podreduce.records.arrays import Flags, Rows, from_numpy
from podreduce.sql.evaluation import evaluate
from podreduce.sql.expressions import columns_in
from podreduce.stages.functions.batch_types import plain
from podreduce.stages.functions.row_chunks import PythonRows


def read_columns(source: InputSpec) -> tuple[str, ...]:
    """Its `columns`, if it has any, and then those that only its `where` needs."""
    if not (source.columns and source.where):
        return source.columns or ()
    return tuple(dict.fromkeys([*source.columns, *columns_in(source.where)]))


def are_true(verdicts: pa.Array) -> Flags:
    """Null counts as false."""
    passes: Flags = verdicts.cast(pa.bool_()).fill_null(False).to_numpy(zero_copy_only=False)
    return passes


def kept(chunk: Chunk, passes: Flags) -> Chunk:
    if passes.all():
        return chunk
    if isinstance(chunk, PythonRows):
        flags = passes.tolist()
        rows, places = list(compress(chunk.rows, flags)), list(compress(chunk.places, flags))
        table = chunk.table and chunk.table.filter(from_numpy(passes))
        return replace(chunk, rows=rows, places=places, table=table)
    assert isinstance(chunk, RowChunk)
    fewer, locate = copy(chunk), chunk.locate
    fewer.rows = chunk.rows.filter(from_numpy(passes))
    fewer.locate = lambda: np.asarray(locate())[passes].tolist()
    return fewer


def filtered(source: InputSpec, chunks: Iterator[Chunk]) -> Iterator[Chunk]:
    """Applies an input's `where` for a classic step, whose mapper gets what the reader made."""
    assert source.where
    names = source.columns if source.columns != read_columns(source) else None
    for chunk in chunks:
        batch = chunk.exact_batch()
        for name in {*columns_in(source.where)} - {*batch.schema.names}:
            batch = batch.append_column(name, pa.nulls(len(batch)))  # Another table's column.
        if len(rows := np.flatnonzero(are_true(evaluate(source.where, batch)))):
            some = _SomeRecords(chunk, rows, names)
            some.file, some.piece, some.fraction = chunk.file, chunk.piece, chunk.fraction
            yield some


@dataclass
class _SomeRecords(Chunk):
    whole: Chunk
    rows: Rows
    names: Sequence[str] | None
    """The columns to keep, if not all."""

    def __len__(self) -> int:
        return len(self.rows)

    def batch(self) -> pa.RecordBatch:
        return plain(self.exact_batch())

    def exact_batch(self) -> pa.RecordBatch:
        batch = self.whole.exact_batch()
        return (batch.select(self.names) if self.names else batch).take(from_numpy(self.rows))

    def positions(self) -> Sequence[int]:
        return list(map(self.whole.positions().__getitem__, self.rows.tolist()))

    def values(self) -> Sequence[Any]:
        values = list(map(self.whole.values().__getitem__, self.rows.tolist()))
        return [{n: row[n] for n in self.names} for row in values] if self.names else values

    def record(self, index: int) -> Any:
        return self.whole.record(int(self.rows[index]))
