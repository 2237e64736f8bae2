"""Joins, cuts and measures batches, whose column types may differ from one to the next."""

from collections.abc import Iterator, Sequence
from functools import lru_cache
from itertools import pairwise

import numpy as np
import pyarrow as pa

from podreduce.records.arrays import Rows, is_bytes, is_list, is_text, offsets_of, to_numpy
from podreduce.records.columns import PICKLED, is_pickled, pickled, to_python
from podreduce.records.unions import MAX_MEMBERS, Member, is_union, members_of, union_of

KEY = "key"
VALUE = "value"


def pairs(keys: pa.Array, values: pa.Array) -> pa.RecordBatch:
    return pa.RecordBatch.from_arrays([keys, values], [KEY, VALUE])


def concat_columns(columns: Sequence[pa.Array]) -> pa.Array:
    """One column of the same Python values. It is pickled if no one type holds them all."""
    if len(columns) == 1:
        return columns[0]
    kinds = {column.type for column in columns}
    if all(map(is_union, kinds)):
        return _concat_unions(columns)
    if len(kinds) == 1:
        return pa.concat_arrays(columns)
    kinds.discard(pa.null())
    common = _common_type(kinds)
    if common is not None:
        return pa.concat_arrays([_converted(column, common) for column in columns])
    if all(pa.types.is_struct(kind) and kind.num_fields for kind in kinds):
        names = {tuple(kind.names) for kind in kinds}
        if len(names) == 1:
            return _concat_structs(columns, next(iter(kinds)))
    return pa.concat_arrays([_as_pickles(column) for column in columns])


def concat_batches(batches: Sequence[pa.RecordBatch]) -> pa.RecordBatch:
    """Columns are matched by name. Where a batch lacks one, its rows have None."""
    if len(batches) == 1:
        return batches[0]
    schema = batches[0].schema
    are_alike = all(batch.schema.equals(schema) for batch in batches)
    if are_alike and not any(map(is_union, schema.types)):
        return pa.concat_batches(batches)
    names = list(dict.fromkeys(name for batch in batches for name in batch.schema.names))
    columns = [concat_columns([_column(batch, name) for batch in batches]) for name in names]
    return pa.RecordBatch.from_arrays(columns, names)


def decoded(batch: pa.RecordBatch) -> pa.RecordBatch:
    """Without dictionaries and views, any slice of which would drag all of their data along."""
    kinds = [_decoded_type(kind) for kind in batch.schema.types]
    if kinds == batch.schema.types:
        return batch
    columns = [_converted(column, kind) for column, kind in zip(batch.columns, kinds, strict=True)]
    return pa.RecordBatch.from_arrays(columns, batch.schema.names)


def cut(batch: pa.RecordBatch, max_bytes: int) -> Iterator[pa.RecordBatch]:
    """Slices of about `max_bytes` at most. A larger row is a slice by itself."""
    if batch.nbytes <= max_bytes:
        yield batch
        return
    for start, end in pairwise(cut_points(row_sizes(batch), max_bytes)):
        yield batch.slice(start, end - start)


def cut_points(sizes: Rows, limit: int, order: Rows | None = None) -> list[int]:
    """Where to cut rows, taken in `order`, into runs of about `limit`, with both ends."""
    count = len(sizes if order is None else order)
    largest = int(sizes.max(initial=1))
    if largest <= min(limit, 2 * sizes.mean()):  # Alike enough to be counted, not added up.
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
    if pa.types.is_struct(kind):
        return sum(_sizes(column.field(number)) for number in range(kind.num_fields))
    if is_union(kind):
        of_members = np.empty(len(column), np.intp)
        for rows, values in members_of(column):
            of_members[rows] = _sizes(values) + 5
        return of_members
    if is_list(kind) and len(column):
        offsets = to_numpy(column.offsets)
        items = column.values[offsets[0] : offsets[-1]]
        item_sizes = _sizes(items)
        if isinstance(item_sizes, int):
            ends = offsets.astype(np.intp) * item_sizes
        else:
            ends = np.append(0, item_sizes).cumsum()[offsets - offsets[0]]
        sizes: Rows = np.diff(ends) + 8
        return sizes
    return int(column.nbytes // max(1, len(column)))


def _column(batch: pa.RecordBatch, name: str) -> pa.Array:
    return batch.column(name) if name in batch.schema.names else pa.nulls(batch.num_rows)


def _converted(column: pa.Array, kind: pa.DataType) -> pa.Array:
    if column.type == kind:
        return column
    if column.null_count == len(column):
        return pa.nulls(len(column), kind)
    if pa.types.is_dictionary(column.type):
        return _converted(column.dictionary, kind).take(column.indices)
    return column.cast(kind)


def _as_pickles(column: pa.Array) -> pa.Array:
    return column if is_pickled(column.type) else pickled(to_python(column))


def _common_type(kinds: set[pa.DataType]) -> pa.DataType | None:
    """A type whose Python values are the same as those of each of these."""
    if len(kinds) < 2:
        return next(iter(kinds), pa.null())
    if all(map(is_list, kinds)):
        items = _common_type({kind.value_type for kind in kinds} - {pa.null()})
        return None if items is None else pa.large_list(items)
    if all(map(pa.types.is_timestamp, kinds)) and len({kind.tz for kind in kinds}) == 1:
        return max(kinds, key=lambda kind: ("s", "ms", "us", "ns").index(kind.unit))
    for belongs, common in (
        (is_text, pa.large_string()),
        (is_bytes, pa.large_binary()),
        (pa.types.is_floating, pa.float64()),
        (lambda kind: pa.types.is_integer(kind) and kind != pa.uint64(), pa.int64()),
    ):
        if all(map(belongs, kinds)):
            return common
    return None


def _concat_structs(columns: Sequence[pa.Array], kind: pa.DataType) -> pa.Array:
    """Field by field, so that one odd field doesn't get the others pickled."""
    columns = [_converted(each, kind) if each.type == pa.null() else each for each in columns]
    fields = zip(*(column.flatten() for column in columns), strict=True)
    mask = pa.concat_arrays([column.is_null() for column in columns])
    return pa.StructArray.from_arrays(list(map(concat_columns, fields)), kind.names, mask=mask)


def _concat_unions(columns: Sequence[pa.Array]) -> pa.Array:
    by_type: dict[pa.DataType, list[Member]] = {}
    start = 0
    for column in columns:
        for rows, values in members_of(column):
            has_room = values.type in by_type or len(by_type) < MAX_MEMBERS - 1
            by_type.setdefault(values.type if has_room else PICKLED, []).append(
                Member(rows + start, values)
            )
        start += len(column)
    sides = (zip(*members, strict=True) for members in by_type.values())
    return union_of([Member(np.concatenate(rows), concat_columns(parts)) for rows, parts in sides])


@lru_cache(maxsize=256)
def _decoded_type(kind: pa.DataType) -> pa.DataType:
    if pa.types.is_dictionary(kind):
        return _decoded_type(kind.value_type)
    if pa.types.is_string_view(kind):
        return pa.large_string()
    if pa.types.is_binary_view(kind):
        return pa.large_binary()
    if is_pickled(kind):
        return kind
    fields = [kind.field(number) for number in range(kind.num_fields)]
    inner = [field.with_type(_decoded_type(field.type)) for field in fields]
    if inner == fields:
        return kind
    if pa.types.is_struct(kind):
        return pa.struct(inner)
    return pa.map_(*inner[0].type) if pa.types.is_map(kind) else pa.large_list(inner[0])


SIDES = ("key", "value")


def is_pairs(batch: pa.RecordBatch) -> bool:
    return tuple(batch.schema.names) == SIDES
