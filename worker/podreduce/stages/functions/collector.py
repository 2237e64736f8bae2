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

_FIXED_SIZE = frozenset({int, float, bool, NoneType, Decimal, date, datetime, time, timedelta})
_STRINGS = frozenset({str, bytes})
_IMMUTABLE = _FIXED_SIZE | _STRINGS
_CONTAINERS = frozenset({tuple, list, dict})

_FIRST_PAIRS = 16
_MAX_PAIRS = 16384
_BATCH_BYTES = MIB
_FEW_FIELDS = 16
_SHORT = 128
"""Shorter text is not counted towards a batch's bytes: the number of pairs bounds it."""


class Collector:
    def __init__(self, encode_keys: KeyEncoder) -> None:
        self._encode_keys = encode_keys
        self._constant: tuple[Any, ...] = ()
        """Holds the value, while every pair has had that same one and a short text key."""
        self._is_first = True
        self._limit = _FIRST_PAIRS

    def batches(self, pairs: Iterator[Any]) -> Iterator[pa.RecordBatch]:
        while (batch := self._batch_of(islice(pairs, self._limit))) is not None:
            # Short values go uncounted, so the number of pairs also follows the last batch's size.
            fitting = len(batch) * _BATCH_BYTES // (batch.get_total_buffer_size() + 1)
            self._limit = max(1, min(fitting, 8 * self._limit, _MAX_PAIRS))
            yield batch
            del batch  # It may be huge, and so may the next.

    def _batch_of(self, pairs: Iterator[Any]) -> pa.RecordBatch | None:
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
    """Stops early once the pairs take a batch's bytes.

    Short scalars, and flat tuples of them, are recognised inline: any call would double the time.
    """
    fixed, sized, short, room = _FIXED_SIZE, _STRINGS, _SHORT, _BATCH_BYTES
    for pair in pairs:
        try:
            key, value = pair if type(pair) is tuple else as_pair(pair)
        except ValueError:
            raise _not_a_pair(pair) from None
        if type(key) is tuple:
            for item in key:
                if type(item) not in fixed and (type(item) not in sized or len(item) > short):
                    key, room = snapshot_within(key, room)
                    break
        elif type(key) not in fixed and (type(key) not in sized or len(key) > short):
            key, room = snapshot_within(key, room)
        keys.append(key)
        if type(value) is tuple and len(value) <= _FEW_FIELDS:
            for item in value:
                if type(item) not in fixed and (type(item) not in sized or len(item) > short):
                    value, room = snapshot_within(value, room)
                    break
        elif type(value) not in fixed and (type(value) not in sized or len(value) > short):
            value, room = snapshot_within(value, room, keeps_pickle=True)
        values.append(value)
        if room < 0:
            return


def _collect_text_keys(pairs: Iterable[Any], constant: object, keys: list[Any]) -> list[Any]:
    """The loop for `yield word, 1`, which needs only the keys. Returns the first other pair."""
    type_of, length_of, text, short = type, len, str, 4 * _SHORT  # Locals are quicker to load.
    for pair in pairs:
        try:
            key, value = pair
        except (TypeError, ValueError):
            return [pair]
        if value is constant and type_of(key) is text and length_of(key) <= short:
            keys.append(key)
        else:
            return [pair]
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
    return value if type(value) in _IMMUTABLE else snapshot_within(value, 0)[0]


def snapshot_within(value: Any, room: int, keeps_pickle: bool = False) -> tuple[Any, int]:
    """Also gives what is left of `room` bytes, once about the value's size is taken."""
    kind = type(value)
    if kind not in _CONTAINERS:
        if kind in _STRINGS:
            return value, room - len(value)
        data = _pickle(value)  # No column type can hold it, so this is how it will travel.
        return _Pickle(data) if keeps_pickle else pickle.loads(data), room - len(data)
    items, size = value.values() if kind is dict else value, 8 * len(value)
    for item in () if size > _SHORT and _FIXED_SIZE.issuperset(map(type, items)) else items:
        if type(item) in _FIXED_SIZE:
            continue
        if type(item) in _STRINGS:
            size += len(item)
        elif type(item) is tuple and (inner := snapshot_within(item, room))[0] is item:
            room = inner[1]
        else:
            data = _pickle(value)
            return pickle.loads(data), room - len(data)
    return value if kind is tuple else value.copy(), room - size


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
        message += ". Is an `await` missing?" if "'coroutine'" in str(error) else ""
        raise UsageError(message) from None
