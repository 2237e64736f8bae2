"""The closed table of the Python values that an output can hold. All others are refused."""

import dataclasses
import sys
from collections import deque
from collections.abc import Callable, Mapping, MappingView, Set
from datetime import date, datetime, time, timedelta
from decimal import Decimal
from enum import Enum
from fractions import Fraction
from functools import lru_cache
from ipaddress import IPv4Address, IPv4Network, IPv6Address, IPv6Network
from operator import methodcaller
from pathlib import PurePath
from types import NoneType
from typing import Any
from uuid import UUID

import numpy as np
import pyarrow as pa

from podreduce.records.types.lossless import to_python
from podreduce.records.types.times import FarTime, nanosecond_of, with_nanosecond

_PLAIN = frozenset(
    {NoneType, bool, int, float, Decimal, str, bytes, UUID}
    | {date, datetime, time, timedelta, FarTime, list, tuple, dict}
)
_WRITTEN_AS_TEXT = (
    *(Enum, PurePath, Fraction, complex),
    *(IPv4Address, IPv6Address, IPv4Network, IPv6Network),
)


class UnwritableError(ValueError):
    def __init__(self, value: object) -> None:
        super().__init__(
            f"a value of type {type(value).__name__} can't be written. Convert it to a number, "
            "text, bytes, a date or time, or a list, tuple, dict or dataclass of those"
        )


def plain_value(value: Any) -> Any:
    """The value as one of the plain classes. Its items, if it has any, are left as they are."""
    cls: type = type(value)
    if cls in _PLAIN:
        return value
    if convert := _conversion(cls):
        return convert(value)
    raise UnwritableError(value)


def is_missing(value: Any) -> bool:
    """None, or what pandas and numpy have in its place. NaN is a number."""
    if type(value) in _PLAIN:
        return value is None
    return isinstance(value, (*_pandas_nulls(), np.generic)) and plain_value(value) is None


def _pandas_nulls() -> tuple[type, ...]:
    pandas = sys.modules.get("pandas")
    return (type(pandas.NA), type(pandas.NaT)) if pandas else ()


@lru_cache(maxsize=256)
def _conversion(cls: type) -> Callable[[Any], Any] | None:
    table: tuple[tuple[Any, Callable[[Any], Any]], ...] = (
        (_pandas_nulls(), lambda _: None),
        (np.datetime64 | np.timedelta64, _from_numpy_time),
        (np.floating, float),
        (np.integer | np.bool_, methodcaller("item")),
        (int, int),
        (float, float),
        (Decimal, Decimal),
        (str, str.__str__),
        (bytes | bytearray, bytes),
        (UUID, lambda value: UUID(bytes=value.bytes)),
        (datetime | time | timedelta, lambda value: with_nanosecond(value, nanosecond_of(value))),
        (date, lambda value: date.fromordinal(value.toordinal())),
        (tuple, tuple),
        (Mapping, dict),
        (list | deque | range | MappingView, list),
        (Set, _sorted_items),
        (np.ndarray, _from_numpy_array),
        (pa.Scalar, lambda value: to_python(pa.repeat(value, 1))[0]),
        (pa.Array | pa.ChunkedArray, lambda v: to_python(pa.chunked_array(v).combine_chunks())),
        (_WRITTEN_AS_TEXT, str),
    )
    for classes, convert in table:
        if issubclass(cls, classes):
            return convert
    if dataclasses.is_dataclass(cls):
        return lambda value: {f.name: getattr(value, f.name) for f in dataclasses.fields(value)}
    # A pandas Series or Index, an array.array, or a tensor.
    return (lambda value: plain_value(value.tolist())) if hasattr(cls, "tolist") else None


def _sorted_items(items: Set[Any]) -> list[Any]:
    """In an order that doesn't depend on the process's hash seed."""
    try:
        return sorted(items)
    except TypeError:
        return sorted(items, key=repr)


def _from_numpy_array(array: Any) -> Any:
    if not array.ndim:
        return plain_value(array[()])
    return list(array) if array.dtype.kind in "mM" else array.tolist()


def _from_numpy_time(value: Any) -> Any:
    """numpy's own conversion gives an integer wherever Python's classes fall short."""
    if not isinstance(item := value.item(), int):
        return item
    coarse = value.astype(f"{value.dtype.kind}8[us]")
    if np.datetime_data(value.dtype)[0] != "ns" or isinstance(coarse.item(), int):
        raise UnwritableError(value)
    return with_nanosecond(coarse.item(), item % 1000)
