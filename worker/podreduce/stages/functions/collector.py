"""Turns the pairs that a job's code yields into batches. These are the hottest loops of a job.

Every key and value is kept as it was when yielded, whatever the code does to it afterwards.
"""

import pickle
from collections.abc import Callable, Iterable, Iterator
from datetime import date, datetime, time, timedelta
from decimal import Decimal
from itertools import chain, islice, repeat
from operator import is_
from types import NoneType
from typing import Any

import pyarrow as pa

from podreduce.model.quantity import MIB
from podreduce.records import shape
from podreduce.records.types.lossless import from_pickles, from_python
from podreduce.stages.blame import UsageError, headline, show

KeyEncoder = Callable[[list[Any]], pa.Array]

_IMMUTABLE = frozenset(
    {str, int, float, bytes, bool, NoneType, Decimal, date, datetime, time, timedelta}
)
_CONTAINERS = frozenset({tuple, list, dict})
_all_immutable = _IMMUTABLE.issuperset

_FIRST_PAIRS = 16
_MAX_PAIRS = 16384
_BATCH_BYTES = MIB


class Collector:
    def __init__(self, encode_keys: KeyEncoder) -> None:
        self._encode_keys = encode_keys
        self._limit = _FIRST_PAIRS
        self._constant: tuple[Any, ...] = ()
        """Holds the value, while every pair has had that same one and a text key."""
        self._is_first = True

    def batches(self, pairs: Iterator[Any]) -> Iterator[pa.RecordBatch]:
        while (batch := self._next_batch(islice(pairs, self._limit))) is not None:
            # Batches grow by steps, so that large values are noticed while there are few.
            fitting = len(batch) * _BATCH_BYTES // (batch.get_total_buffer_size() + 1)
            self._limit = max(1, min(fitting, 8 * self._limit, _MAX_PAIRS))
            yield batch

    def _next_batch(self, pairs: Iterator[Any]) -> pa.RecordBatch | None:
        keys: list[Any] = []
        values: list[Any] = []
        if self._constant:
            (constant,) = self._constant
            misfit = _collect_text_keys(pairs, constant, keys)
            if not misfit:
                return self._with_constant(keys, constant) if keys else None
            self._constant = ()
            pairs, values = chain(misfit, pairs), [constant] * len(keys)
        _collect(pairs, keys, values)
        if not keys:
            return None
        if self._is_first and type(values[0]) in (int, NoneType):
            self._constant = (values[0],) if all(map(is_, values, repeat(values[0]))) else ()
        self._is_first = False
        return shape.pairs(self._encode_keys(keys), _value_column(values))

    def _with_constant(self, keys: list[str], constant: int | None) -> pa.RecordBatch:
        try:
            column = pa.array(keys, pa.string())
        except UnicodeEncodeError:
            column = self._encode_keys(keys)
        return shape.pairs(column, pa.repeat(from_python([constant])[0], len(keys)))


def _collect(pairs: Iterable[Any], keys: list[Any], values: list[Any]) -> None:
    """A flat tuple is looked through right here, since calling `snapshot` would take longer."""
    immutable = _IMMUTABLE
    for pair in pairs:
        try:
            key, value = pair if type(pair) is tuple else as_pair(pair)
        except ValueError:
            raise _not_a_pair(pair) from None
        if type(key) is tuple:
            for item in key:
                if type(item) not in immutable:
                    key = snapshot(key)
                    break
        elif type(key) not in immutable:
            key = snapshot(key)
        keys.append(key)
        if type(value) is tuple:
            for item in value:
                if type(item) not in immutable:
                    value = snapshot(value)
                    break
        elif type(value) not in immutable:
            # An object that no column type can hold is left pickled, as it will travel.
            value = snapshot(value) if type(value) in _CONTAINERS else _Pickle(_pickle(value))
        values.append(value)


def _collect_text_keys(pairs: Iterable[Any], constant: object, keys: list[Any]) -> list[Any]:
    """The loop for `yield word, 1`, which needs only the keys. Returns the first other pair."""
    text = str
    for pair in pairs:
        try:
            key, value = pair
        except (TypeError, ValueError):
            return [pair]
        if value is not constant or type(key) is not text:
            return [pair]
        keys.append(key)
    return []


def as_pair(pair: Any) -> tuple[Any, Any]:
    # Text or a dict of length two would unpack as well, and silently be taken for a pair.
    if not isinstance(pair, tuple | list) or len(pair) != 2:
        raise _not_a_pair(pair)
    return pair[0], pair[1]


def _not_a_pair(pair: object) -> UsageError:
    return UsageError(
        f"yielded {show(pair)}, which is not a key and a value. Write `yield key, value`; "
        "either may be None, or a tuple of several fields"
    )


def snapshot(value: Any) -> Any:
    """The value as it is now, safe from later changes."""
    kind = type(value)
    if kind is tuple:
        for item in value:  # For a few items, this loop beats any call.
            if type(item) not in _IMMUTABLE:
                return tuple(map(snapshot, value))
        return value
    if kind in _IMMUTABLE:
        return value
    if kind is list and _all_immutable(map(type, value)):
        return value.copy()
    if kind is dict and _all_immutable(map(type, value.values())):
        return value.copy()
    return pickle.loads(_pickle(value))


def _value_column(values: list[Any]) -> pa.Array:
    is_pickled = all(type(value) is _Pickle for value in values)
    return from_pickles(values) if is_pickled else from_python(values)


class _Pickle(bytes):
    """Among values of other types it is pickled once more, and still unpickles as its object."""

    def __reduce__(self) -> tuple[Any, ...]:
        return pickle.loads, (bytes(self),)


def _pickle(value: Any) -> bytes:
    try:
        return pickle.dumps(value, pickle.HIGHEST_PROTOCOL)
    except (pickle.PicklingError, TypeError, AttributeError) as error:
        message = f"yielded {show(value)}, which can't be pickled ({headline(error)})"
        raise UsageError(message) from None
