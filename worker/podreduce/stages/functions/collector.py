"""Turns the pairs that a job's code yields into batches.

Every key and value is kept as it was when yielded, whatever the code does to it afterwards.
"""

import pickle
from collections.abc import Callable, Iterable, Iterator
from itertools import chain, islice, repeat
from operator import is_
from types import NoneType
from typing import Any

import pyarrow as pa

from podreduce.model.slow_paths import SlowPath
from podreduce.records import shape
from podreduce.records.types.lossless import PICKLED, from_pickles, from_python
from podreduce.records.types.nested import types_in
from podreduce.records.types.objects import (
    FIXED_SIZE,
    IMMUTABLE,
    STRINGS,
    from_states,
    is_flat_object,
    state_of,
)
from podreduce.stages.blame import UsageError, headline, show
from podreduce.stages.functions.unpacking import BATCH_BYTES, Unpacker

KeyEncoder = Callable[[list[Any]], pa.Array]

_CONTAINERS = frozenset({tuple, list, dict})
_FIRST_PAIRS = 16
_MAX_PAIRS = 16384
_FEW_FIELDS = 16
_MAX_DEPTH = 8
"""A deeper value is copied by pickling, which also copes with one that contains itself."""


class Collector:
    def __init__(self, encode_keys: KeyEncoder) -> None:
        self._encode_keys = encode_keys
        self._unpacker: Unpacker | None = None
        """The faster loop. It is made once a batch has shown the pairs' shape."""
        self._limit = _FIRST_PAIRS

    def batches(self, pairs: Iterator[Any]) -> Iterator[pa.RecordBatch]:
        left: list[Any] = []
        while True:
            some: Iterable[Any] = islice(pairs, self._limit - len(left))
            batch, left = self._batch_of(chain(left, some) if left else some)
            if batch is None:
                return
            # Short values go uncounted, so the number of pairs also follows the last batch's size.
            fitting = len(batch) * BATCH_BYTES // (batch.get_total_buffer_size() + 1)
            self._limit = max(1, min(fitting, 8 * self._limit, _MAX_PAIRS))
            yield batch
            del batch  # It may be huge, and so may the next.

    def _batch_of(self, pairs: Iterable[Any]) -> tuple[pa.RecordBatch | None, list[Any]]:
        """Also returns any pair that was taken but left for the next batch."""
        if self._unpacker:
            batch, left = self._unpacker.batch_of(pairs)
            if batch is not None or not left:
                return batch, left
            pairs, self._unpacker = chain(left, pairs), None
        keys, values = _collect(pairs)
        if not keys:
            return None, []
        batch = shape.pairs(self._encode_keys(keys), _value_column(values))
        if len(keys) >= _FIRST_PAIRS and _has_one_shape(batch, keys[0], values[0]):
            value = values[0]
            is_constant = type(value) in (int, NoneType) and all(map(is_, values, repeat(value)))
            self._unpacker = Unpacker(keys[0], value, is_constant)
        elif len(keys) > _FIRST_PAIRS:
            SlowPath.UNEVEN_PAIRS.add(len(keys))
        return batch, []


def _has_one_shape(batch: pa.RecordBatch, key: Any, value: Any) -> bool:
    """Whether the pairs seem to be shaped like this one, and an Unpacker can take that shape."""
    sides = zip((key, value), batch.schema.types, strict=True)
    return all(kind != PICKLED or type(side) in IMMUTABLE for side, kind in sides) and all(
        kind != PICKLED and (pa.types.is_struct(kind) or not kind.num_fields)
        for kind in types_in(from_python([(key, value)]).type)
    )


def _collect(pairs: Iterable[Any]) -> tuple[list[Any], list[Any]]:
    """The keys and the values. It stops early once they take a batch's bytes."""
    keys, values, room = [], [], BATCH_BYTES
    for pair in pairs:
        key, value = pair if type(pair) is tuple and len(pair) == 2 else as_pair(pair)
        key, room = snapshot_within(key, room)
        value, room = snapshot_within(value, room, keeps_pickle=True)
        keys.append(key)
        values.append(value)
        if room < 0:
            break
    return keys, values


def as_pair(pair: Any) -> tuple[Any, Any]:
    # Text or a dict of length two would unpack as well, and silently be taken for a pair.
    if not isinstance(pair, tuple | list) or len(pair) != 2:
        raise UsageError(
            f"yielded {show(pair)}, which is not a key and a value. Write `yield key, value`; "
            "either may be None, or a tuple of several fields"
        )
    return pair[0], pair[1]


def snapshot(value: Any) -> Any:
    """The value as it is now, safe from later changes."""
    return snapshot_within(value, 0)[0]


def snapshot_within(value: Any, room: int, keeps_pickle: bool = False) -> tuple[Any, int]:
    """Also gives what is left of `room` bytes, once about the value's size is taken."""
    if type(value) in IMMUTABLE:
        return value, room - len(value) if type(value) in STRINGS else room
    try:
        return _copied(value, room, _MAX_DEPTH)
    except _NeedsPicklingError:
        data = _pickle(value)
    # An object that no column type can hold will travel as this very pickle.
    is_kept = keeps_pickle and type(value) not in _CONTAINERS
    return _Pickle(data) if is_kept else pickle.loads(data), room - len(data)


class _NeedsPicklingError(Exception):
    pass


def _copied(value: Any, room: int, depth: int) -> tuple[Any, int]:
    kind = type(value)
    if kind not in _CONTAINERS or not depth:
        if not is_flat_object(value):
            raise _NeedsPicklingError
        state, room = _copied(state_of(value), room, 1)
        return from_states(kind, [state])[0], room
    items, room = value.values() if kind is dict else value, room - 8 * len(value)
    copy = list(value) if kind is tuple else value.copy()
    if len(value) <= _FEW_FIELDS or not FIXED_SIZE.issuperset(map(type, items)):
        for place, item in value.items() if kind is dict else enumerate(value):
            if type(item) in STRINGS:
                room -= len(item)
            elif type(item) not in FIXED_SIZE:
                copy[place], room = _copied(item, room, depth - 1)
    return tuple(copy) if kind is tuple else copy, room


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
