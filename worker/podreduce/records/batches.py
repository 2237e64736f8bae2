"""Joins, cuts and measures batches, whose column types may differ from one to the next."""

from collections.abc import Iterable, Iterator, Sequence
from functools import lru_cache
from itertools import pairwise

import numpy as np
import pyarrow as pa

from podreduce.records.arrays import (
    Rows,
    is_any_list,
    is_bytes,
    is_text,
    items_of,
    offsets_of,
    to_numpy,
)
from podreduce.records.types.joining import concat_columns, same_values_as
from podreduce.records.types.lossless import holds_pickles
from podreduce.records.types.nested import inner_fields, with_inner_types
from podreduce.records.types.unions import is_union, members_of

_UNVIEWED = {pa.string_view(): pa.large_string(), pa.binary_view(): pa.large_binary()}
_IRREGULAR_ROWS = 1024
"""Pickled records may each have other fields. They are padded to one schema this many at a time."""


def concat_batches(batches: Sequence[pa.RecordBatch]) -> pa.RecordBatch:
    """Columns are matched by name. Where a batch lacks one, its rows have None."""
    if len(batches) == 1:
        return batches[0]
    try:
        return _joined(batches)
    except pa.ArrowInvalid:  # Arrow can't merge dictionaries that hold nulls or outgrow an index.
        return _joined(list(map(decoded, batches)))


def _joined(batches: Sequence[pa.RecordBatch]) -> pa.RecordBatch:
    schema = batches[0].schema
    are_alike = all(batch.schema.equals(schema) for batch in batches)
    if are_alike and not any(map(is_union, schema.types)):
        return pa.concat_batches(batches)
    names = list(dict.fromkeys(name for batch in batches for name in batch.schema.names))
    columns = [concat_columns([_column(batch, name) for batch in batches]) for name in names]
    return pa.RecordBatch.from_arrays(columns, names, metadata=schema.metadata)


def decoded(batch: pa.RecordBatch) -> pa.RecordBatch:
    """Decodes dictionaries and views, since each slice of one would keep all of its data."""
    kinds = [decoded_type(kind) for kind in batch.schema.types]
    if kinds == batch.schema.types:
        return batch
    columns = [
        same_values_as(column, kind) for column, kind in zip(batch.columns, kinds, strict=True)
    ]
    return pa.RecordBatch.from_arrays(columns, batch.schema.names, metadata=batch.schema.metadata)


def cut(batch: pa.RecordBatch, max_bytes: int) -> Iterator[pa.RecordBatch]:
    """Slices of about `max_bytes` at most. A larger row is a slice by itself."""
    if batch.nbytes <= max_bytes and _is_decoded(batch.schema):
        yield batch
        return
    for start, end in pairwise(cut_points(row_sizes(batch), max_bytes)):
        yield batch.slice(start, end - start)


def decoded_slices(batch: pa.RecordBatch, max_bytes: int) -> Iterator[pa.RecordBatch]:
    """Cut first, since decoding a dictionary can multiply a batch's size."""
    return map(decoded, cut(batch, max_bytes))


def decoded_bytes(batch: pa.RecordBatch) -> int:
    """At most, as if each row had the longest entry of each dictionary."""
    entries = (c.dictionary for c in batch.columns if pa.types.is_dictionary(c.type))
    return int(batch.nbytes + len(batch) * sum(np.max(_sizes(own), initial=0) for own in entries))


def in_regular_slices(batches: Iterable[pa.RecordBatch]) -> Iterator[pa.RecordBatch]:
    for batch in filter(len, batches):
        rows = _IRREGULAR_ROWS if any(map(holds_pickles, batch.schema.types)) else len(batch)
        yield from (batch.slice(start, rows) for start in range(0, len(batch), rows))


def gathered(batches: Iterable[pa.RecordBatch], size: int) -> Iterator[list[pa.RecordBatch]]:
    """Runs of batches that hold about `size` bytes."""
    held: list[pa.RecordBatch] = []
    held_size = 0
    for batch in batches:
        held.append(batch)
        held_size += batch.nbytes + 512 * batch.num_columns  # Arrow's own objects count too.
        if held_size >= size:
            yield held
            held, held_size = [], 0
    if held:
        yield held


def cut_points(sizes: Rows, limit: int, order: Rows | None = None) -> list[int]:
    """Where to cut rows, taken in `order`, into runs of about `limit`, with both ends."""
    count = len(sizes if order is None else order)
    largest = int(sizes.max(initial=1))
    if largest <= min(limit, 2 * sizes.mean()):  # Similar sizes: cut every so many rows.
        return [*range(0, count, limit // largest), count]
    ends = np.cumsum(sizes if order is None else sizes[order])
    points = [0]
    while (start := points[-1]) < count:
        fitting = ends.searchsorted(limit + (ends[start - 1] if start else 0), "right")
        points.append(max(start + 1, int(fitting)))
    return points


def row_sizes(batch: pa.RecordBatch) -> Rows:
    """About how many bytes each row takes."""
    sizes = np.ones(batch.num_rows, np.intp)
    for column in batch.columns:
        sizes += _sizes(column)
    return sizes


def _sizes(column: pa.Array) -> Rows | int:
    kind = column.type
    if is_text(kind) or is_bytes(kind):
        return np.diff(offsets_of(column)).astype(np.intp) + 4
    if pa.types.is_dictionary(kind) and len(column.dictionary):  # As it will be once decoded.
        entries = _sizes(same_values_as(column.dictionary, decoded_type(kind)))
        if isinstance(entries, int):
            return entries
        return entries.take(to_numpy(column.indices), mode="clip")
    if pa.types.is_struct(kind):
        return sum(_sizes(column.field(number)) for number in range(kind.num_fields))
    if is_union(kind):
        of_members = np.empty(len(column), np.intp)
        for rows, values in members_of(column):
            of_members[rows] = _sizes(values) + 5
        return of_members
    if (is_any_list(kind) or pa.types.is_map(kind)) and len(column):
        items, offsets = items_of(column)
        item_sizes = _sizes(items)
        if isinstance(item_sizes, int):
            ends = offsets.astype(np.intp) * item_sizes
        else:
            ends = np.append(0, item_sizes).cumsum()[offsets]
        sizes: Rows = np.diff(ends) + 8
        return sizes
    return int(column.nbytes // max(1, len(column)))


def _column(batch: pa.RecordBatch, name: str) -> pa.Array:
    return batch.column(name) if name in batch.schema.names else pa.nulls(batch.num_rows)


def _is_decoded(schema: pa.Schema) -> bool:
    return all(decoded_type(kind) == kind for kind in schema.types)


@lru_cache(maxsize=256)
def decoded_type(kind: pa.DataType) -> pa.DataType:
    if pa.types.is_dictionary(kind):
        return decoded_type(kind.value_type)
    inner = [decoded_type(field.type) for field in inner_fields(kind)]
    return with_inner_types(_UNVIEWED.get(kind, kind), inner)
