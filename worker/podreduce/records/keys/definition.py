"""What a key is: which values may be one, when two are the same, and how they are ordered.

`comparable` is the definition. The kernels that hash and sort whole columns must agree with it.
"""

import pickle
from collections.abc import Iterator, Sequence
from contextlib import suppress
from datetime import UTC, date, datetime, time, timedelta
from decimal import Decimal
from enum import IntEnum
from typing import Any
from uuid import UUID

import numpy as np
import pyarrow as pa

from podreduce.model.errors import JobError, Reason
from podreduce.records.arrays import Rows, to_numpy
from podreduce.records.types.lossless import (
    PICKLED,
    from_python,
    is_pickled,
    is_tuple,
    to_python,
    tuple_column,
)
from podreduce.records.types.nested import types_in
from podreduce.records.types.times import FarTime, in_unit, nanosecond_of
from podreduce.records.types.values import is_missing, plain_value


class KeyKind(IntEnum):
    """Keys of different kinds are never equal, and sort in this order."""

    NONE = 0
    NUMBER = 1
    NAN = 2
    STR = 3
    BYTES = 4
    DATE = 5
    DATETIME = 6
    AWARE_DATETIME = 7
    TIME = 8
    TIMEDELTA = 9
    UUID = 10
    TUPLE = 11


Comparable = tuple[KeyKind, Any]

IN_NANOSECONDS = (KeyKind.DATETIME, KeyKind.AWARE_DATETIME, KeyKind.TIME, KeyKind.TIMEDELTA)
"""Keys of these kinds are compared in nanoseconds, which Arrow has and Python lacks."""

_EPOCH = datetime(1970, 1, 1)
_UTC_EPOCH = _EPOCH.replace(tzinfo=UTC)
_MICROSECOND = timedelta(microseconds=1)
_PLAIN_KINDS = {
    type(None): KeyKind.NONE,
    bool: KeyKind.NUMBER,
    int: KeyKind.NUMBER,
    str: KeyKind.STR,
}
_NUMPY_SCALARS = (np.integer, np.floating, np.bool_, np.str_, np.bytes_, np.datetime64)


def comparable(key: Any) -> Comparable:
    """A hashable stand-in that is equal to, and ordered among, those of all other keys."""
    if type(key) in _PLAIN_KINDS:
        return _PLAIN_KINDS[type(key)], key
    if isinstance(key, tuple | list):
        return KeyKind.TUPLE, tuple(map(comparable, key))
    if isinstance(key, _NUMPY_SCALARS) or is_missing(key):
        return comparable(plain_value(key))
    if isinstance(key, FarTime):
        return comparable_at(key.column(), 0)
    if isinstance(key, UUID):
        return KeyKind.UUID, key.bytes
    if isinstance(key, int | float | Decimal):
        is_nan = key.is_nan() if isinstance(key, Decimal) else key != key
        return (KeyKind.NAN, None) if is_nan else (KeyKind.NUMBER, key)
    if isinstance(key, str):
        return KeyKind.STR, str.__str__(key)
    if isinstance(key, bytes):
        return KeyKind.BYTES, key
    if isinstance(key, date | timedelta) or (isinstance(key, time) and key.tzinfo is None):
        return _comparable_moment(key)
    raise _unsupported(key)


def comparable_at(keys: pa.Array, row: int) -> Comparable:
    key = widened(keys.slice(row, 1))
    if key.null_count:
        return KeyKind.NONE, None
    if has_fields(key.type):
        return KeyKind.TUPLE, tuple(comparable_at(field, 0) for field in key.flatten())
    if keys.type == pa.uuid():
        return KeyKind.UUID, key[0].as_py()
    if key.type == pa.date32():  # It may be outside the years that Python has.
        return KeyKind.DATE, int(to_numpy(key)[0])
    if kind := _clock_kind(key.type):
        return kind, int(to_numpy(key)[0]) * (1 if key.type.unit == "ns" else 1000)
    return comparable(to_python(key)[0])


def key_column(keys: Sequence[Any]) -> pa.Array:
    """The column of keys that are bound for a shuffle. Lists become tuples."""
    try:
        column = from_python(keys)
        if all(is_tuple(kind) or not kind.num_fields for kind in types_in(column.type)):
            return column
    except (pickle.PicklingError, TypeError, AttributeError):
        pass  # The check of each key below names the culprit.
    return from_python(list(map(_checked, keys)))


def keys_to_python(keys: pa.Array) -> list[Any]:
    """The keys as the job's code sees them: a struct of several key columns is a tuple."""
    values = to_python(as_tuples(keys))
    holds_lists = any(k.num_fields and not pa.types.is_struct(k) for k in types_in(keys.type))
    return list(map(_checked, values)) if holds_lists else values


def as_tuples(keys: pa.Array) -> pa.Array:
    """The same keys, without the names of their fields."""
    if not has_fields(keys.type):
        return keys
    mask = keys.is_null() if keys.null_count else None
    return tuple_column([as_tuples(field) for field in keys.flatten()], mask)


def has_fields(kind: pa.DataType) -> bool:
    return bool(pa.types.is_struct(kind) and kind.num_fields) and not is_pickled(kind)


def has_kernel(kind: pa.DataType) -> bool:
    """Whether keys of this type are hashed and sorted without becoming Python objects."""
    if has_fields(kind):
        return all(has_kernel(field.type) for field in kind)
    return not kind.num_fields and not pa.types.is_decimal(kind)


def widened(keys: pa.Array) -> pa.Array:
    """Casts the keys to one of the few types that the kernels know, if one holds them exactly."""
    kind = keys.type
    if pa.types.is_dictionary(kind):
        return widened(keys.dictionary).take(keys.indices)
    if isinstance(kind, pa.BaseExtensionType):
        return widened(keys.storage)
    if kind == pa.uint64() and to_numpy(keys).max(initial=0) >= 2**63:
        return keys
    if pa.types.is_integer(kind) or pa.types.is_boolean(kind):
        return _cast(keys, pa.int64())
    if pa.types.is_decimal128(kind) and kind.scale == 0:  # How databases export their ids.
        with suppress(pa.ArrowInvalid):
            return keys.cast(pa.int64())
    if pa.types.is_floating(kind):
        return _cast(keys, pa.float64())
    if pa.types.is_date(kind):
        return _cast(keys, pa.date32())
    if _clock_kind(kind) and kind.unit in ("s", "ms"):
        return _cast(keys, in_unit(kind, "us"))
    if pa.types.is_fixed_size_binary(kind) or pa.types.is_binary_view(kind):
        return _cast(keys, pa.large_binary())
    return _cast(keys, pa.large_string()) if pa.types.is_string_view(kind) else keys


def is_integral(kind: pa.DataType) -> bool:
    """Whether widened keys of this type are held as integers, which order them."""
    return kind in (pa.int64(), pa.date32()) or _clock_kind(kind) is not None


def distinct_comparables(keys: pa.Array) -> tuple[list[Comparable], Rows]:
    """For keys that no kernel knows: the distinct comparables, and each row's index in them."""
    if keys.type == PICKLED:
        encoded = keys.flatten()[0].dictionary_encode("encode")
        distinct = [pickle.loads(data) if data else None for data in encoded.dictionary.to_pylist()]
    elif pa.types.is_decimal128(keys.type):
        encoded = keys.dictionary_encode("encode")
        distinct = encoded.dictionary.to_pylist()
    else:
        return list(map(comparable, to_python(keys))), np.arange(len(keys))
    return list(map(comparable, distinct)), to_numpy(encoded.indices)


def key_kinds(keys: pa.Array, place: str = "") -> set[tuple[str, str]]:
    """The kinds of value in a column of keys, but None, by place: `("[0]", "number")`."""
    keys = keys.drop_null()
    if not len(keys):
        return set()
    if has_fields(keys.type):
        fields = (key_kinds(field, f"{place}[{n}]") for n, field in enumerate(keys.flatten()))
        return {(place, f"tuple of {keys.type.num_fields}")}.union(*fields)
    is_uniform = not keys.type.num_fields
    distinct = [comparable_at(keys, 0)] if is_uniform else distinct_comparables(keys)[0]
    return {found for key in distinct for found in _kinds_in(key, place)}


def _kinds_in(key: Comparable, place: str) -> Iterator[tuple[str, str]]:
    kind, value = key
    if kind == KeyKind.TUPLE:
        yield place, f"tuple of {len(value)}"
        for number, item in enumerate(value):
            yield from _kinds_in(item, f"{place}[{number}]")
    elif kind != KeyKind.NONE:
        yield (
            place,
            (KeyKind.NUMBER if kind == KeyKind.NAN else kind).name.lower().replace("_", " "),
        )


def _comparable_moment(key: date | time | timedelta) -> Comparable:
    if isinstance(key, timedelta):
        kind, span = KeyKind.TIMEDELTA, key
    elif isinstance(key, time):
        kind, span = KeyKind.TIME, datetime.combine(_EPOCH, key) - _EPOCH
    elif not isinstance(key, datetime):
        return KeyKind.DATE, key.toordinal() - _EPOCH.toordinal()
    elif key.utcoffset() is None:
        kind, span = KeyKind.DATETIME, key - _EPOCH
    else:
        kind, span = KeyKind.AWARE_DATETIME, key - _UTC_EPOCH
    return kind, span // _MICROSECOND * 1000 + nanosecond_of(key)


def _clock_kind(kind: pa.DataType) -> KeyKind | None:
    if pa.types.is_timestamp(kind):
        return KeyKind.AWARE_DATETIME if kind.tz else KeyKind.DATETIME
    if pa.types.is_time(kind):
        return KeyKind.TIME
    return KeyKind.TIMEDELTA if pa.types.is_duration(kind) else None


def _checked(key: Any) -> Any:
    if type(key) in _PLAIN_KINDS:
        return key
    if type(key) in (tuple, list):
        return tuple(map(_checked, key))
    comparable(key)
    return plain_value(key) if isinstance(key, _NUMPY_SCALARS) or is_missing(key) else key


def _cast(keys: pa.Array, kind: pa.DataType) -> pa.Array:
    try:
        return keys if keys.type == kind else keys.cast(kind)
    except pa.ArrowInvalid as error:
        message = f"keys of type {keys.type} must fit in {kind}, or be cast to integers: {error}"
        raise JobError(Reason.TASK_FAILED, message) from None


def _unsupported(key: Any) -> JobError:
    return JobError(
        Reason.TASK_FAILED,
        f"a key of type {type(key).__name__} can't be shuffled: {key!r:.80}. A key is None, a "
        "bool, int, float, str, bytes, date, datetime, time, timedelta, Decimal or UUID, or a "
        "tuple of those",
    )
