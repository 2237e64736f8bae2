"""Joins columns of different types for the shuffle, so that every value stays as it was."""

from collections.abc import Sequence

import numpy as np
import pyarrow as pa

from podreduce.records.arrays import is_list
from podreduce.records.types.lossless import PICKLED, pickled, to_python
from podreduce.records.types.nested import types_in
from podreduce.records.types.unions import (
    MAX_MEMBERS,
    Member,
    as_union,
    is_union,
    members_of,
    union_of,
)
from podreduce.records.types.widening import are_one_family, widest_type


def concat_columns(columns: Sequence[pa.Array]) -> pa.Array:
    """One column of the same Python values. It is pickled if no one type holds them all."""
    if len(columns) == 1:
        return columns[0]
    kinds = {column.type for column in columns}
    if any(map(is_union, kinds)):
        return _concat_unions([own if is_union(own.type) else as_union(own) for own in columns])
    if len(kinds) == 1:
        return pa.concat_arrays(columns)
    kinds.discard(pa.null())
    common = _common_type(kinds)
    if common is not None:
        return pa.concat_arrays([same_values_as(column, common) for column in columns])
    if all(pa.types.is_struct(kind) and kind.num_fields for kind in kinds):
        names = {tuple(kind.names) for kind in kinds}
        if len(names) == 1:
            return _concat_structs(columns, next(iter(kinds)))
    return pa.concat_arrays([_as_pickles(column) for column in columns])


def joining_pickles(one: pa.DataType, other: pa.DataType) -> bool:
    """Whether `concat_columns` would pickle values of either type that aren't pickled yet."""
    if one == other:
        return False
    kinds = concat_columns([pa.nulls(0, one), pa.nulls(0, other)]).type, one, other
    joined, *own = (list(types_in(kind)).count(PICKLED) for kind in kinds)
    return joined > min(own)


def same_values_as(column: pa.Array, kind: pa.DataType) -> pa.Array:
    if column.type == kind:
        return column
    if column.null_count == len(column):
        return pa.nulls(len(column), kind)
    if pa.types.is_dictionary(column.type):
        return same_values_as(column.dictionary, kind).take(column.indices)
    return column.cast(kind)


def _as_pickles(column: pa.Array) -> pa.Array:
    return column if column.type == PICKLED else pickled(to_python(column))


def _common_type(kinds: set[pa.DataType]) -> pa.DataType | None:
    """A type whose Python values are the same as those of each of these."""
    if len(kinds) < 2:
        return next(iter(kinds), pa.null())
    if all(map(is_list, kinds)):
        items = _common_type({kind.value_type for kind in kinds} - {pa.null()})
        return None if items is None else pa.large_list(items)
    if all(map(pa.types.is_decimal, kinds)) and len({kind.scale for kind in kinds}) == 1:
        return max(kinds, key=lambda kind: (kind.precision, kind.bit_width))
    if pa.uint64() in kinds or any(map(pa.types.is_decimal, kinds)):
        return None  # They would widen to decimals with other places, which Python tells apart.
    has_one_zone = len({getattr(kind, "tz", None) for kind in kinds}) == 1
    return widest_type(kinds, "") if has_one_zone and are_one_family(kinds) else None


def _concat_structs(columns: Sequence[pa.Array], kind: pa.DataType) -> pa.Array:
    """Field by field, so that one odd field doesn't get the others pickled."""
    columns = [same_values_as(each, kind) if each.type == pa.null() else each for each in columns]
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
