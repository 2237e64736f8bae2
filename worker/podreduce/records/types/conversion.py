"""Converts a column to a declared type, and refuses a value that would lose digits."""

import json
import math
from decimal import Decimal
from itertools import chain
from typing import Any

import numpy as np
import pyarrow as pa

from podreduce.records.arrays import (
    from_numpy,
    is_any_list,
    is_list,
    is_text,
    items_of,
    to_numpy,
    valid_rows,
    with_items,
)
from podreduce.records.types.decimals import cast_to_decimals
from podreduce.records.types.inference import inferred
from podreduce.records.types.lossless import from_python, is_pickled, to_python
from podreduce.records.types.parsing import parse_text
from podreduce.records.types.rendering import render
from podreduce.records.types.times import nanosecond_of, with_nanosecond
from podreduce.records.types.values import UnwritableError, plain_value
from podreduce.records.types.widening import MixedTypesError


def convert(
    column: pa.Array, kind: pa.DataType | None, name: str, like: pa.DataType | None = None
) -> pa.Array:
    """The column in that type. Raises ValueError, which names the column.

    With no `kind` the type is inferred, and is `like` wherever the values fit that.
    """
    try:
        if kind is None:
            return inferred(column, name, pa.null() if like is None else like)
        return _converted(column, kind)
    except (ValueError, OverflowError, RecursionError, pa.ArrowException) as error:
        if kind is not None:
            raise ValueError(f"column {name!r} can't be converted to {kind}: {error}") from None
        if isinstance(error, UnwritableError):
            raise ValueError(f"in column {name!r}, {error}") from None
        if type(error) in (ValueError, MixedTypesError):
            raise
        raise MixedTypesError(f"column {name!r} has a value of no known type ({error})") from None


def _converted(column: pa.Array, kind: pa.DataType) -> pa.Array:
    source = column.type
    if source == kind:
        return column
    if column.null_count == len(column):
        return pa.nulls(len(column), kind)
    if pa.types.is_dictionary(source):
        return _converted(column.dictionary_decode(), kind)
    if is_text(kind):
        return render(column).cast(kind)
    if is_any_list(source) and is_list(kind) and not column.null_count:
        items, offsets = items_of(column)
        return with_items(kind, _converted(items, kind.value_type), offsets, None)
    if kind.num_fields:
        return _nested([_container(value, kind) for value in to_python(column)], kind)
    if is_pickled(source):
        column = from_python([_scalar(value, kind) for value in to_python(column)])
    return _converted_scalars(column, kind)


def _converted_scalars(column: pa.Array, kind: pa.DataType) -> pa.Array:
    source = column.type
    if pa.types.is_timestamp(source) and source.unit == "ns":  # Declared ones end at microseconds.
        micros = pa.array(to_numpy(column) // 1000, mask=~valid_rows(column))
        column = micros.view(pa.timestamp("us", source.tz))
    if is_pickled(source) or _only_through_text(source, kind):
        column = render(column).cast(pa.string())
    if is_text(column.type):
        return parse_text(column, kind)
    if pa.types.is_decimal(kind):
        return cast_to_decimals(column, kind)
    converted = column.cast(kind)
    if kind == pa.float32() and source == pa.float64():
        before, after = (np.isinf(to_numpy(each.drop_null())) for each in (column, converted))
        if (before != after).any():
            raise ValueError("a number is too large")
    return converted


def _scalar(value: Any, kind: pa.DataType) -> Any:
    """Prepares a value of a mixed column, so that it converts as it would in a typed one."""
    value = plain_value(value)
    if nanosecond_of(value):
        return with_nanosecond(value, 0)
    is_finite = isinstance(value, bool | float | Decimal) and math.isfinite(value)
    return int(value) if pa.types.is_integer(kind) and is_finite and value == int(value) else value


def _container(value: Any, kind: pa.DataType) -> Any:
    """A list, a dict or None, as the type needs. Text, such as a CSV cell, is read as JSON."""
    value = plain_value(value)
    if isinstance(value, str):
        value = json.loads(value, parse_float=Decimal) if value else None
    if isinstance(value, tuple) and pa.types.is_struct(kind) and len(value) <= kind.num_fields:
        value = dict(zip(kind.names, value, strict=False))
    if value is not None and not isinstance(value, list | tuple if is_list(kind) else dict):
        raise ValueError(f"it holds {value!r:.80}")
    return value


def _nested(values: list[Any], kind: pa.DataType) -> pa.Array:
    is_null = from_numpy(np.array([value is None for value in values], bool))
    rows = [value or {} for value in values]
    items = list(chain.from_iterable(rows))
    if pa.types.is_struct(kind):
        if extra := set(items) - set(kind.names):
            raise ValueError(f"it holds a field {min(map(str, extra))!r}, not in its type")
        fields = [_converted(from_python([row.get(f.name) for row in rows]), f.type) for f in kind]
        return pa.StructArray.from_arrays(fields, fields=list(kind), mask=is_null)
    if pa.types.is_map(kind):
        keys = _converted(from_python(items), kind.key_type)
        if keys.null_count:
            raise ValueError("a map can't have the key None")
        own = from_python([item for row in rows for item in row.values()])
        column = pa.StructArray.from_arrays([keys, _converted(own, kind.item_type)], ["k", "v"])
    else:
        column = _converted(from_python(items), kind.value_type)
    nested = with_items(kind, column, np.cumsum([0, *map(len, rows)]), is_null)
    if pa.types.is_map(kind) and from_python(items).type != kind.key_type:
        to_python(nested)  # It refuses keys that have become equal, such as "1" and "01".
    return nested


def _only_through_text(source: pa.DataType, target: pa.DataType) -> bool:
    """Where Arrow's own cast would round a float, make 2 true, or guess a unit of time."""
    if pa.types.is_timestamp(source):
        return not pa.types.is_temporal(target)
    if pa.types.is_decimal(source):
        return not (pa.types.is_integer(target) or pa.types.is_decimal(target))
    is_number = pa.types.is_integer(source) or pa.types.is_floating(source)
    doubts = pa.types.is_decimal, pa.types.is_boolean, pa.types.is_temporal
    return bool(is_number) and any(is_doubtful(target) for is_doubtful in doubts)
