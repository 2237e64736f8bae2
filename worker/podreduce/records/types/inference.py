"""Gives Python values the nearest plain Arrow type, for those who can't be handed pickles.

Tuples are structs and lists are lists, as in a typed column, whichever values share a batch.
"""

from collections.abc import Sequence
from datetime import date, datetime
from decimal import Decimal
from itertools import accumulate, chain, repeat, zip_longest
from typing import Any

import pyarrow as pa

from podreduce.model.spec.inputs import MAX_COLUMNS
from podreduce.records.columns import UTC_TIMESTAMP, tuple_column
from podreduce.records.decimals import DECIMAL_DIGITS, WIDE_DECIMAL_DIGITS
from podreduce.records.types.order import merged_order
from podreduce.records.types.rendering import set_items

_NEVER_MIXED = (bool, date, tuple)
"""Arrow would turn True among floats into 1.0, drop the time of day among dates, and take a tuple
among lists for one of them."""


def inferred(values: Sequence[Any]) -> pa.Array:
    """Raises Arrow's errors if the values have no one type."""
    kinds = {type(value) for value in values if value is not None}
    for family, build in ((dict, _dicts), (tuple, _tuples), (list | set | frozenset, _lists)):
        if kinds and all(issubclass(kind, family) for kind in kinds):
            return build(values, pa.array([value is None for value in values], pa.bool_()))
    if len(kinds) > 1 and any(issubclass(kind, _NEVER_MIXED) for kind in kinds):
        raise pa.ArrowTypeError(" and ".join(sorted(kind.__name__ for kind in kinds)))
    if Decimal in kinds:
        return _decimals(values)
    return _datetimes(values) if datetime in kinds else pa.array(values)


def _dicts(values: Sequence[Any], is_none: pa.Array) -> pa.Array:
    rows = [value or {} for value in values]
    if not all(isinstance(name, str) for name in set(chain.from_iterable(rows))):
        raise pa.ArrowTypeError("a dict has a key that is not a string")
    names = merged_order(rows)
    return _structs([inferred(list(map(dict.get, rows, repeat(n)))) for n in names], names, is_none)


def _tuples(values: Sequence[Any], is_none: pa.Array) -> pa.Array:
    """A shorter one ends in nulls."""
    rows = [value or () for value in values]
    if max(map(len, rows)) > MAX_COLUMNS:
        raise pa.ArrowTypeError(f"a tuple has over {MAX_COLUMNS} fields, so make it a list")
    fields = list(map(inferred, zip_longest(*rows)))
    return tuple_column(fields, is_none) if fields else _structs([], [], is_none)


def _structs(fields: list[pa.Array], names: list[str], is_none: pa.Array) -> pa.Array:
    if fields:
        return pa.StructArray.from_arrays(fields, names, mask=is_none)
    return pa.array([None if none else {} for none in is_none.to_pylist()], pa.struct([]))


def _lists(values: Sequence[Any], is_none: pa.Array) -> pa.Array:
    rows = [
        set_items(value) if isinstance(value, set | frozenset) else value or () for value in values
    ]
    offsets = pa.array(accumulate(map(len, rows), initial=0), pa.int32())
    return pa.ListArray.from_arrays(
        offsets, inferred(list(chain.from_iterable(rows))), mask=is_none
    )


def _decimals(values: Sequence[Any]) -> pa.Array:
    """As wide as a typed column, however few digits these have."""
    given = [value for value in values if isinstance(value, Decimal)]
    if not all(value.is_finite() for value in given):
        raise pa.ArrowInvalid("a decimal is infinite or NaN")
    places = max(0, *(-int(value.as_tuple().exponent) for value in given))
    digits = places + max(0, *(value.adjusted() + 1 for value in given))
    if digits > WIDE_DECIMAL_DIGITS:
        raise pa.ArrowInvalid(f"decimals need over {WIDE_DECIMAL_DIGITS} digits")
    column = pa.array(values, pa.decimal256(WIDE_DECIMAL_DIGITS, places))
    return (
        column.cast(pa.decimal128(DECIMAL_DIGITS, places)) if digits <= DECIMAL_DIGITS else column
    )


def _datetimes(values: Sequence[datetime | None]) -> pa.Array:
    are_zoned = {bool(value.tzinfo) for value in values if value}
    if len(are_zoned) > 1:
        raise pa.ArrowTypeError("only some have a time zone")
    return pa.array(values, UTC_TIMESTAMP if are_zoned.pop() else None)
