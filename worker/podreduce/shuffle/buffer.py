"""Batches that wait in memory to be partitioned or sorted together."""

from collections.abc import Iterator
from itertools import pairwise

import pyarrow as pa

from podreduce.records.batches import concat_batches, cut_points
from podreduce.records.keys.definition import as_tuples, has_fields, has_kernel
from podreduce.records.shape import KEY
from podreduce.records.types.joining import joining_pickles
from podreduce.shuffle.budget import BYTES_TO_SORT_IN_PYTHON, row_weights, weight


class Buffer:
    def __init__(self) -> None:
        self._batches: list[pa.RecordBatch] = []
        self._key_types: set[pa.DataType] = set()
        self._weight = 0
        self._rows = 0
        self._needs_python = False

    def __bool__(self) -> bool:
        return bool(self._batches)

    @property
    def weight(self) -> int:
        return self._weight + self._needs_python * self._rows * BYTES_TO_SORT_IN_PYTHON

    @property
    def keys(self) -> list[pa.Array]:
        return [batch.column(KEY) for batch in self._batches]

    def would_pickle(self, batch: pa.RecordBatch) -> bool:
        if not self._batches or (last := self._batches[-1]).schema.equals(batch.schema):
            return False
        names = {*last.schema.names} & {*batch.schema.names}
        return any(joining_pickles(last[name].type, batch[name].type) for name in names)

    def add(self, batch: pa.RecordBatch, known_weight: int = 0) -> None:
        if not batch.num_rows:
            return
        self._batches.append(batch)
        self._weight += known_weight or weight(batch)
        self._rows += batch.num_rows
        kind = batch.schema.field(KEY).type
        if kind not in self._key_types and kind != pa.null():
            is_mixed = any(joining_pickles(kind, other) for other in self._key_types)
            self._needs_python |= is_mixed or not has_kernel(kind)
            self._key_types.add(kind)

    def drain(self) -> pa.RecordBatch:
        """Empties the buffer into one batch."""
        return concat_batches(self.take_all())

    def take_all(self) -> list[pa.RecordBatch]:
        batches = self._batches
        if len(set(map(field_names, self._key_types))) > 1:
            batches = list(map(with_tuple_keys, batches))
        self._batches, self._key_types = [], set()
        self._weight, self._rows, self._needs_python = 0, 0, False
        return batches


def pieces(batch: pa.RecordBatch, limit: int) -> Iterator[tuple[pa.RecordBatch, int]]:
    """Slices, with their weights of about `limit` at most. A heavier row is a slice by itself."""
    if (whole := weight(batch)) <= limit:
        yield batch, whole
        return
    for start, end in pairwise(cut_points(row_weights(batch), limit)):
        piece = batch.slice(start, end - start)
        yield piece, weight(piece)


def field_names(kind: pa.DataType) -> tuple[object, ...]:
    if not has_fields(kind):
        return ()
    return tuple((field.name, field_names(field.type)) for field in kind)


def with_tuple_keys(batch: pa.RecordBatch) -> pa.RecordBatch:
    """Structs whose names differ would be joined as dicts, but as keys they are tuples."""
    return batch.set_column(batch.schema.get_field_index(KEY), KEY, as_tuples(batch.column(KEY)))
