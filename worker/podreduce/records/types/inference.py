"""Gives values that came from Python plain Arrow types, for outputs and batch functions.

Each value has a type of its own, and a column's type is the widest of its values'. So it is the
same however the values are divided between batches and tasks.
"""

from collections import defaultdict
from collections.abc import Sequence
from contextlib import suppress
from datetime import datetime, time, timedelta
from decimal import Decimal
from itertools import chain, repeat, zip_longest
from types import NoneType
from typing import Any
from uuid import UUID

import numpy as np
import pyarrow as pa

from podreduce.model.spec.inputs import MAX_COLUMNS
from podreduce.records.arrays import (
    from_numpy,
    is_any_list,
    items_of,
    to_numpy,
    with_items,
)
from podreduce.records.types.decimals import DECIMAL_DIGITS, WIDE_DECIMAL_DIGITS
from podreduce.records.types.lossless import (
    UTC_TIMESTAMP,
    from_python,
    holds_pickles,
    is_pickled,
    is_tuple,
    to_python,
    tuple_column,
)
from podreduce.records.types.times import FarTime, in_unit, nanosecond_of, with_nanosecond
from podreduce.records.types.values import plain_value
from podreduce.records.types.widening import (
    EMPTY_DICT,
    MixedTypesError,
    are_one_family,
    conformed,
    field_order,
    fields_of,
    roomy,
    widened_to,
    widest,
    widest_type,
)

_NO_TYPE = pa.null()
_PLAIN_SCALARS = frozenset({int, float, str, bool, NoneType})


def inferred(column: pa.Array, name: str, like: pa.DataType = _NO_TYPE) -> pa.Array:
    """The column without pickles. Values that fit the type `like` get it. Raises ValueError.

    Nulls are left without a type, since other batches may have values that don't fit `like`.
    """
    kind = column.type
    if kind in (like, _NO_TYPE) or (like == _NO_TYPE and not holds_pickles(kind)):
        return column
    if is_pickled(kind) or (pa.types.is_struct(kind) and pa.types.is_map(like)):
        return _of_values(to_python(column), name, like)
    if pa.types.is_struct(kind):
        return _structs(fields_of(column), column.is_null(), name, like)
    if is_any_list(kind):
        return _lists(*items_of(column), column.is_null(), name, like)
    return _narrowed(column, name, like)


def _narrowed(column: pa.Array, name: str, like: pa.DataType) -> pa.Array:
    kind = column.type
    if not are_one_family({kind, like}):
        return column
    with suppress(MixedTypesError):
        narrow = widened_to(column, like, name)  # Arrow checks all but a float's digits.
        if not pa.types.is_floating(kind) or _are_same_floats(narrow, column):
            return narrow
    if pa.types.is_timestamp(kind):
        column = column.cast(pa.timestamp(kind.unit, like.tz))
    # Another batch's values may fit, and both must end in the same type.
    return widened_to(column, widest_type({column.type, like}, name), name)


def _are_same_floats(one: pa.Array, other: pa.Array) -> bool:
    return np.array_equal(to_numpy(one.drop_null()), to_numpy(other.drop_null()), equal_nan=True)


def _structs(
    fields: dict[str, pa.Array], is_null: pa.Array | None, name: str, like: pa.DataType
) -> pa.Array:
    likes = {field.name: field.type for field in like} if pa.types.is_struct(like) else {}
    columns = [inferred(own, name, likes.get(field, _NO_TYPE)) for field, own in fields.items()]
    return pa.StructArray.from_arrays(columns, list(fields), mask=is_null)


def _lists(
    items: pa.Array, offsets: Any, is_null: pa.Array | None, name: str, like: pa.DataType
) -> pa.Array:
    items = inferred(items, name, like.value_type if is_any_list(like) else _NO_TYPE)
    make_list = pa.list_ if pa.types.is_list(like) else pa.large_list
    lists = with_items(make_list(items.type), items, offsets, is_null)
    if pa.types.is_fixed_size_list(like) and items.type in (like.value_type, _NO_TYPE):
        with suppress(pa.ArrowInvalid):
            return widened_to(lists, make_list(like.value_type), name).cast(like)
    return lists


def _of_values(values: Sequence[Any], name: str, like: pa.DataType) -> pa.Array:
    """Makes a column of each sort of value, and merges those as it would batches."""
    sorts: defaultdict[object, tuple[list[int], list[Any]]] = defaultdict(lambda: ([], []))
    for row, value in enumerate(values):
        if type(value) not in _PLAIN_SCALARS and not _is_numpy_numbers(value):
            value = plain_value(value)
        rows, members = sorts[_sort_of(value)]
        rows.append(row)
        members.append(value)
    columns = [_of_one_sort(members, name, like) for _, members in sorts.values()]
    if len(columns) < 2:
        return columns[0] if columns else pa.nulls(0)
    tables = [pa.record_batch([column], [name]) for column in columns]
    schema = roomy(widest(table.schema for table in tables), tables)
    merged = pa.concat_arrays([conformed(table, schema)[0] for table in tables])
    return merged.take(from_numpy(np.concatenate([rows for rows, _ in sorts.values()]).argsort()))


def _is_numpy_numbers(value: Any) -> bool:
    """These keep their own type, such as float32."""
    is_numpy = isinstance(value, np.generic) or type(value) is np.ndarray
    return is_numpy and value.dtype.kind in "iuf" and value.ndim < 2 and value.itemsize <= 8


def _sort_of(value: Any) -> object:
    """The same for all values that have the same type."""
    cls = type(value)
    if cls is int:
        return cls, -(2**63) <= value < 2**63, 0 <= value < 2**64, abs(value) < 10**DECIMAL_DIGITS
    if cls in _PLAIN_SCALARS:
        return cls
    if cls is dict:
        return cls, frozenset(isinstance(key, str) for key in value)
    if cls is tuple:
        return cls, bool(value)
    if cls is Decimal:
        return cls, value.as_tuple().exponent, value.adjusted()
    if cls is FarTime:
        return cls, value.kind
    if cls is np.ndarray:
        return cls, value.dtype, value.ndim
    return (cls, value.tzinfo is None) if isinstance(value, datetime) else cls


def _of_one_sort(values: list[Any], name: str, like: pa.DataType) -> pa.Array:
    first = values[0]
    if isinstance(first, dict):
        return _of_dicts(values, name, like)
    if isinstance(first, tuple):
        return _of_tuples(values, name, like)
    if isinstance(first, list) or np.ndim(first):
        is_numpy = isinstance(first, np.ndarray)
        items = from_numpy(np.concatenate(values)) if is_numpy else _column_of(values)
        return _lists(items, _offsets(values), None, name, like)
    if type(first) is int and like == pa.uint64() and 0 <= first < 2**64:
        return pa.array(values, like)
    return inferred(_of_scalars(values, name), name, like)


def _of_dicts(dicts: list[dict[Any, Any]], name: str, like: pa.DataType) -> pa.Array:
    """A dict is a struct if its keys are text, and otherwise a map."""
    is_map = pa.types.is_map(like)
    if not dicts[0]:
        return _empty_dicts(len(dicts))
    if not is_map and all(isinstance(key, str) for key in dicts[0]):
        names = field_order(dicts, name)
        fields = {field: from_python(list(map(dict.get, dicts, repeat(field)))) for field in names}
        return _structs(fields, None, name, like)
    sides = {"key": _column_of(dicts), "value": _column_of(list(map(dict.values, dicts)))}
    if sides["key"].null_count or any(None in each for each in dicts):
        raise ValueError(f"a dict in column {name!r} has the key None, invalid in a map")
    if is_map and is_tuple(sides["key"].type) and pa.types.is_struct(like.key_type):
        fields = sides["key"].flatten()  # A dict can't be a key, so Python had a tuple.
        if len(fields) == like.key_type.num_fields:
            sides["key"] = pa.StructArray.from_arrays(fields, like.key_type.names)
    entries = _structs(sides, None, name, like.field(0).type if is_map else _NO_TYPE)
    kind = pa.map_(*(field.type for field in entries.type))
    return with_items(kind, entries, _offsets(dicts), None)


def _empty_dicts(count: int) -> pa.Array:
    entries = pa.nulls(0, EMPTY_DICT.field(0).type)
    return with_items(EMPTY_DICT, entries, np.zeros(count + 1), None)


def _of_tuples(tuples: list[tuple[Any, ...]], name: str, like: pa.DataType) -> pa.Array:
    """A shorter one ends in nulls."""
    if not tuples[0]:
        return _empty_dicts(len(tuples))
    if max(map(len, tuples)) > MAX_COLUMNS:
        raise ValueError(f"a tuple in column {name!r} has over {MAX_COLUMNS:,} fields: use a list")
    column = tuple_column(list(map(from_python, zip_longest(*tuples))))
    return inferred(column, name, like if is_tuple(like) else _NO_TYPE)


def _of_scalars(values: list[Any], name: str) -> pa.Array:
    first = values[0]
    if isinstance(first, np.generic | np.ndarray):
        return from_numpy(np.array(values))
    if isinstance(first, Decimal) or (type(first) is int and not -(2**63) <= first < 2**63):
        return pa.array(values, _decimal_type(Decimal(first), name))
    if isinstance(first, FarTime):
        return pa.array([value.ticks for value in values], first.kind)
    if not isinstance(first, datetime | time | timedelta):
        return from_python(values) if isinstance(first, UUID) else pa.array(values)
    is_aware = isinstance(first, datetime) and first.tzinfo is not None
    if any(getattr(value, "tzinfo", None) for value in values) and not is_aware:
        raise MixedTypesError(f"column {name!r} has a time of day with a zone: use a datetime")
    if not any(nanos := list(map(nanosecond_of, values))):
        return pa.array(values, UTC_TIMESTAMP if is_aware else None)
    micros = _of_scalars(list(map(with_nanosecond, values, repeat(0))), name)
    kind = in_unit(micros.type, "ns")
    exact = zip(to_numpy(micros).tolist(), nanos, strict=True)
    return pa.array([1000 * micro + nano for micro, nano in exact], pa.int64()).view(kind)


def _decimal_type(value: Decimal, name: str) -> pa.DataType:
    """As wide as a typed column, however few digits the value has."""
    places = max(0, -int(value.as_tuple().exponent)) if value.is_finite() else 0
    digits = places + max(0, value.adjusted() + 1)
    if not value.is_finite() or digits > WIDE_DECIMAL_DIGITS:
        raise MixedTypesError(f"column {name!r} holds {value:.6g}, which fits no decimal type")
    if digits > DECIMAL_DIGITS:
        return pa.decimal256(WIDE_DECIMAL_DIGITS, places)
    return pa.decimal128(DECIMAL_DIGITS, places)


def _column_of(containers: Sequence[Any]) -> pa.Array:
    return from_python(list(chain.from_iterable(containers)))


def _offsets(containers: Sequence[Any]) -> Any:
    return np.cumsum([0, *map(len, containers)])
