"""The column types that a spec can declare, and conversions to them that lose nothing."""

import math
import re
from collections.abc import Callable, Mapping, Sequence
from decimal import Decimal
from typing import Any

import pyarrow as pa

from podreduce.records.arrays import is_list, is_text
from podreduce.records.columns import (
    UTC_TIMESTAMP,
    from_python,
    holds_pickles,
    is_pickled,
    to_python,
)
from podreduce.records.decimals import cast_to_decimals
from podreduce.records.types.inference import inferred
from podreduce.records.types.rendering import render

_SHORT_NAMES = {
    "int": pa.int64(),
    "float": pa.float64(),
    "date": pa.date32(),
    "timestamp": pa.timestamp("us"),
    "timestamptz": UTC_TIMESTAMP,
}


def arrow_types(declared: Mapping[str, str] | None) -> dict[str, pa.DataType]:
    return {column: _arrow_type(name) for column, name in (declared or {}).items()}


def _arrow_type(name: str) -> pa.DataType:
    if name.startswith("decimal"):
        digits, places = map(int, re.findall(r"\d+", name))
        return (pa.decimal128 if digits <= 38 else pa.decimal256)(digits, places)
    return _SHORT_NAMES.get(name) or pa.type_for_alias(name)


def convert(column: pa.Array, kind: pa.DataType | None, name: str) -> pa.Array:
    """The column in that type, or with None in any plain type. Raises ValueError by `name`."""
    try:
        if column.type == kind:
            return column
        if kind is None:
            return inferred(to_python(column)) if holds_pickles(column.type) else column
        if is_text(kind):
            return render(column).cast(kind)
        if is_pickled(column.type) and pa.types.is_integer(kind):
            column = from_python(list(map(_as_int_if_whole, to_python(column))))
        if is_pickled(column.type) or _only_through_text(column.type, kind):
            column = render(column).cast(pa.string())
        return cast_to_decimals(column, kind) if pa.types.is_decimal(kind) else column.cast(kind)
    except (pa.ArrowException, OverflowError, UnicodeError, RecursionError) as error:
        if kind is None:
            raise ValueError(
                f"the values of column {name!r} have no one type ({error}): "
                "declare it in `types`, as `string` if need be"
            ) from None
        raise ValueError(f"column {name!r} can't be made {kind}: {error}") from None


def plain_column(values: Sequence[Any], kind: pa.DataType | None, name: str) -> pa.Array:
    return convert(from_python(values), kind, name)


def retyped(kind: pa.DataType, change: Callable[[pa.DataType], pa.DataType]) -> pa.DataType:
    """Applies `change` to the types inside structs and lists, and then to the type itself."""
    if pa.types.is_struct(kind):
        kind = pa.struct(field.with_type(retyped(field.type, change)) for field in kind)
    elif is_list(kind):
        item = kind.value_field.with_type(retyped(kind.value_type, change))
        kind = pa.list_(item) if pa.types.is_list(kind) else pa.large_list(item)
    return change(kind)


def _as_int_if_whole(value: Any) -> Any:
    """As Arrow's cast does for a column of one type."""
    is_finite = isinstance(value, bool | float | Decimal) and math.isfinite(value)
    return int(value) if is_finite and value == int(value) else value


def _only_through_text(source: pa.DataType, target: pa.DataType) -> bool:
    """Where Arrow's own cast would round a float, make 2 true, or guess a number's unit of time."""
    if pa.types.is_decimal(source):
        return not (pa.types.is_integer(target) or pa.types.is_decimal(target))
    is_number = pa.types.is_integer(source) or pa.types.is_floating(source)
    doubts = pa.types.is_decimal, pa.types.is_boolean, pa.types.is_temporal
    return bool(is_number) and any(is_doubtful(target) for is_doubtful in doubts)
