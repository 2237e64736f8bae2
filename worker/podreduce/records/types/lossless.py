"""The one codec between Python values and Arrow columns, which loses nothing.

A column is typed only where the round trip gives back equal values of the very same types.
Anything else is pickled, value by value. A typed tuple, dict or list may have pickled parts.
Flat objects of one class count as pickled too, but only their class is: see `object_column`.
"""

import pickle
import struct
from collections.abc import Callable, Iterable, Sequence
from contextlib import suppress
from datetime import UTC, date, datetime
from decimal import Decimal
from functools import cache
from itertools import chain, pairwise, repeat
from operator import itemgetter
from types import NoneType
from typing import Any
from uuid import UUID

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from podreduce.records.arrays import from_numpy, is_any_list, items_of, to_numpy, valid_rows
from podreduce.records.types.decimals import from_decimals, to_decimals
from podreduce.records.types.nested import types_in
from podreduce.records.types.objects import from_states, is_flat_object, state_of
from podreduce.records.types.times import TICKS_A_DAY, FarTime, in_unit, with_nanosecond
from podreduce.records.types.unions import is_union, members_of

_PICKLES = pa.field("__podreduce_pickle__", pa.large_binary())
PICKLED = pa.struct([_PICKLES])
UTC_TIMESTAMP = pa.timestamp("us", "UTC")

_MAX_FIELDS = 128
"""Past this, a column for each field costs more than pickling."""
_MAX_DEPTH = 4
"""Deeper values are pickled, which also stops at one that contains itself."""
_SCALARS = {
    bool: pa.bool_(),
    int: pa.int64(),
    float: pa.float64(),
    str: pa.string(),
    bytes: pa.binary(),
    date: pa.date32(),
}
_FLAT_TYPES = {*_SCALARS.values()} - {pa.date32()}
_STRUCT_CODES = {pa.int64(): "q", pa.float64(): "d"}


class OutOfRangeError(ValueError):
    """A column holds a value that Python has no object for, such as a map with a key twice."""


def from_python(values: Sequence[Any], depth: int = 0) -> pa.Array:
    types = _types_of(values)
    has_none = NoneType in types
    types.discard(NoneType)
    if not types:
        return pa.nulls(len(values))
    if len(types) > 1:
        return pickled(values)
    return of_class(values, types.pop(), has_none, depth)


def of_class(values: Sequence[Any], cls: type, has_none: bool = False, depth: int = 0) -> pa.Array:
    """The same, for values that are known to have exactly that class."""
    if cls is NoneType:
        return pa.nulls(len(values))
    if cls in _SCALARS:
        return _scalars(values, _SCALARS[cls], has_none)
    if depth >= _MAX_DEPTH:
        return pickled(values)
    if has_none:
        return _with_nulls(values, depth)
    column = _ENCODERS.get(cls, _objects)(values, depth + 1)
    return pickled(values) if column is None else column


def to_python(column: pa.Array) -> list[Any]:
    """The values of any Arrow column. A struct gives dicts, unless it was made from tuples.

    So does a map. Raises OutOfRangeError.
    """
    kind = column.type
    if column.null_count == len(column):
        return [None] * len(column)
    if pa.types.is_dictionary(kind):
        return to_python(column.dictionary_decode())
    if is_union(kind):
        return _from_union(column)
    decode = _decoder(kind)
    if decode is None:
        return column.to_pylist()  # type: ignore[no-any-return]
    if not column.null_count:
        return decode(column)
    present = iter(decode(column.drop_null()))
    return [next(present) if valid else None for valid in valid_rows(column).tolist()]


def rows_to_python(batch: pa.RecordBatch) -> list[dict[str, Any]]:
    """Dicts, even if the columns are named as the fields of a tuple or a pickle are."""
    rows = batch.to_struct_array()
    if is_tuple(rows.type) or is_pickled(rows.type):
        return _as_dicts(batch.schema.names, list(map(to_python, batch.columns)), len(batch))
    return to_python(rows)


def pickled(values: Iterable[Any]) -> pa.Array:
    return from_pickles(list(map(pickle.dumps, values, repeat(pickle.HIGHEST_PROTOCOL))))


def from_pickles(pickles: Sequence[bytes]) -> pa.Array:
    """The column of values that the caller has pickled already."""
    return pa.StructArray.from_arrays([pa.array(pickles, pa.large_binary())], fields=list(PICKLED))


def object_column(cls: type, states: pa.Array) -> pa.Array:
    classes = pa.repeat(pa.scalar(pickle.dumps(cls), pa.large_binary()), len(states))
    return pa.StructArray.from_arrays([classes, states], [_PICKLES.name, "#state"])


def is_pickled(kind: pa.DataType) -> bool:
    """Whether only Python can make sense of the values. An `object_column` counts."""
    return 0 < kind.num_fields <= 2 and bool(kind.field(0) == _PICKLES)


def holds_pickles(kind: pa.DataType) -> bool:
    """Whether the type, or any type inside it, is pickled."""
    return any(map(is_pickled, types_in(kind)))


def has_pickle_field(schema: pa.Schema) -> bool:
    """Whether some choice of its columns or fields could pass for a pickled column."""
    structs = filter(pa.types.is_struct, types_in(pa.struct(schema)))
    return any(_PICKLES.name in kind.names for kind in structs)


def tuple_column(fields: Sequence[pa.Array], mask: pa.Array | None = None) -> pa.Array:
    """The column of tuples whose items come from `fields`. Where `mask` is true, it has None."""
    return pa.StructArray.from_arrays(fields, _tuple_names(len(fields)), mask=mask)


def is_tuple(kind: pa.DataType) -> bool:
    return bool(pa.types.is_struct(kind)) and _are_tuple_names(kind.names)


def _tuple_names(count: int) -> list[str]:
    return [f"#{number}" for number in range(count)]


def _are_tuple_names(names: list[str]) -> bool:
    return bool(names) and names == _tuple_names(len(names))


def _types_of(values: Sequence[Any]) -> set[type]:
    """The values' classes. Counting the first is quicker than putting each in a set."""
    types = list(map(type, values))
    return set(types[:1] if types and types.count(types[0]) == len(types) else types)


def _scalars(values: Sequence[Any], kind: pa.DataType, has_none: bool) -> pa.Array:
    try:
        if kind in _STRUCT_CODES and not has_none:  # Three times as fast as Arrow's conversion.
            data = struct.pack(f"{len(values)}{_STRUCT_CODES[kind]}", *values)
            return pa.Array.from_buffers(kind, len(values), [None, pa.py_buffer(data)])
        column = pa.array(values, kind)
    except (OverflowError, struct.error, UnicodeEncodeError):  # A huge int, or a lone surrogate.
        return pickled(values)
    # Arrow answers in chunks when text outgrows 32-bit offsets.
    return column if isinstance(column, pa.Array) else pickled(values)


def _with_nulls(values: Sequence[Any], depth: int) -> pa.Array:
    present = np.array([value is not None for value in values])
    column = from_python([value for value in values if value is not None], depth)
    return column.take(pa.array(np.cumsum(present) - 1, mask=~present))


def _datetimes(values: Sequence[datetime], _depth: int) -> pa.Array | None:
    zone = values[0].tzinfo
    if zone is not None and zone is not UTC:
        return None
    if any(value.fold or value.tzinfo is not zone for value in values):
        return None
    return pa.array(values, UTC_TIMESTAMP if zone else pa.timestamp("us"))


def _tuples(values: Sequence[tuple[Any, ...]], depth: int) -> pa.Array | None:
    width = len(values[0])
    if not 0 < width <= _MAX_FIELDS or list(map(len, values)).count(width) < len(values):
        return None
    return tuple_column(_fields(values, range(width), depth))


def _dicts(values: Sequence[dict[Any, Any]], depth: int) -> pa.Array | None:
    names = list(values[0])
    if not 0 < len(names) <= _MAX_FIELDS or _are_tuple_names(names) or names[0] == _PICKLES.name:
        return None
    every_name = list(chain.from_iterable(values))
    if _types_of(every_name) != {str} or every_name != names * len(values):
        return None
    if not all(map(str.isprintable, names)):
        return None
    return pa.StructArray.from_arrays(_fields(values, names, depth), names)


def _objects(values: Sequence[Any], depth: int) -> pa.Array | None:
    if not all(map(is_flat_object, values)):
        return None
    encode = _tuples if isinstance(values[0], tuple) else _dicts
    states = encode(list(map(state_of, values)), depth)
    return None if states is None else object_column(type(values[0]), states)


def _fields(values: Sequence[Any], names: Iterable[Any], depth: int) -> list[pa.Array]:
    return [from_python(list(map(itemgetter(name), values)), depth) for name in names]


def _lists(values: Sequence[list[Any]], depth: int) -> pa.Array | None:
    items = from_python(list(chain.from_iterable(values)), depth)
    if is_pickled(items.type):
        return None  # One pickle for each list is smaller than one for each item.
    offsets = np.fromiter(chain([0], map(len, values)), np.int64, len(values) + 1).cumsum()
    return pa.LargeListArray.from_arrays(from_numpy(offsets), items)


_ENCODERS: dict[type, Callable[[Sequence[Any], int], pa.Array | None]] = {
    datetime: _datetimes,
    Decimal: lambda values, _depth: from_decimals(values),
    tuple: _tuples,
    UUID: lambda values, _depth: pa.array([value.bytes for value in values], pa.uuid()),
    dict: _dicts,
    list: _lists,
}


def _decoder(kind: pa.DataType) -> Callable[[pa.Array], list[Any]] | None:
    """A decoder for columns without nulls, where Arrow's `to_pylist` is slower or wrong."""
    if pa.types.is_integer(kind) or pa.types.is_floating(kind):
        return lambda column: to_numpy(column).tolist()
    if pa.types.is_struct(kind) and not _is_plain_dict(kind):
        return _from_struct
    if is_any_list(kind):
        return _from_lists
    if pa.types.is_map(kind):
        return _from_maps
    if pa.types.is_temporal(kind):
        return _from_times
    if pa.types.is_decimal(kind):
        return to_decimals
    return None


def _is_plain_dict(kind: pa.DataType) -> bool:
    is_flat = all(field.type in _FLAT_TYPES for field in kind)
    return is_flat and not is_tuple(kind)


def _from_struct(column: pa.Array) -> list[Any]:
    if is_pickled(column.type) and column.type != PICKLED:
        return _from_objects(*column.flatten())
    fields = [to_python(field) for field in column.flatten()]
    if column.type == PICKLED:
        return list(map(pickle.loads, fields[0]))
    if is_tuple(column.type):
        return list(zip(*fields, strict=True))
    return _as_dicts(column.type.names, fields, len(column))


def _from_objects(classes: pa.Array, states: pa.Array) -> list[Any]:
    """Columns that were joined may have several classes."""
    runs = pc.run_end_encode(classes)
    spans = pairwise([0, *runs.run_ends.to_pylist()])
    load, values = cache(pickle.loads), to_python(states)
    each = zip(runs.values.to_pylist(), spans, strict=True)
    return [own for cls, (start, end) in each for own in from_states(load(cls), values[start:end])]


def _as_dicts(names: list[str], fields: list[list[Any]], count: int) -> list[Any]:
    """Copying a dict and filling it in is twice as fast as building each one from pairs."""
    rows = list(map(dict.copy, repeat(dict.fromkeys(names), count)))
    for name, field in zip(names, fields, strict=True):
        for row, value in zip(rows, field, strict=True):
            row[name] = value
    return rows


def _from_union(column: pa.Array) -> list[Any]:
    members = members_of(column)
    if len(members) == 1:
        return to_python(members[0].values)
    objects = np.empty(len(column), object)
    for rows, values in members:
        objects[rows] = np.fromiter(to_python(values), object, len(rows))
    return objects.tolist()


def _from_lists(column: pa.Array) -> list[Any]:
    items, offsets = items_of(column)
    values = to_python(items)
    return [values[start:end] for start, end in pairwise(offsets.tolist())]


def _from_maps(column: pa.Array) -> list[Any]:
    entries, offsets = items_of(column)
    keys, items = map(to_python, entries.flatten())
    if column.type.key_type.num_fields:
        keys = list(map(_hashable, keys))
    spans = pairwise(offsets.tolist())
    dicts = [dict(zip(keys[start:end], items[start:end], strict=True)) for start, end in spans]
    if sum(map(len, dicts)) < len(keys):
        raise OutOfRangeError("a map has the same key twice, so it can't be converted to a dict")
    return dicts


def _hashable(key: Any) -> Any:
    items = key.values() if isinstance(key, dict) else key
    return tuple(map(_hashable, items)) if isinstance(key, dict | list | tuple) else key


def _from_times(column: pa.Array) -> list[Any]:
    kind = column.type
    if pa.types.is_time(kind) and not _is_within_a_day(column):  # Arrow would wrap it around.
        return [_time_of_day(column[row : row + 1]) for row in range(len(column))]
    if getattr(kind, "unit", None) == "ns":
        micros, nanos = np.divmod(to_numpy(column), 1000)
        coarse = _from_times(from_numpy(micros).view(in_unit(kind, "us")))
        return list(map(with_nanosecond, coarse, nanos.tolist())) if nanos.any() else coarse
    if kind == pa.date32() or pa.types.is_timestamp(kind):  # numpy is several times faster.
        unit = getattr(kind, "unit", "D")
        times: list[Any] = to_numpy(column).astype(f"datetime64[{unit}]").tolist()
        if {int, NoneType}.isdisjoint(map(type, times)):  # What numpy gives for other years.
            if not getattr(kind, "tz", None):
                return times
            times = [datetime.combine(each, each.time(), UTC) for each in times]
            if kind == UTC_TIMESTAMP:
                return times
            with suppress(OverflowError, ValueError):
                zone = pa.scalar(0, kind).as_py().tzinfo
                return list(map(datetime.astimezone, times, repeat(zone)))
    try:
        return column.to_pylist()  # type: ignore[no-any-return]
    except (OverflowError, ValueError):
        return list(
            map(_time_or_stand_in, column.cast(pa.date32()) if kind == pa.date64() else column)
        )


def _time_of_day(cell: pa.Array) -> Any:
    if _is_within_a_day(cell):
        return _from_times(cell)[0]
    if (ticks := int(to_numpy(cell)[0])) != TICKS_A_DAY[cell.type.unit]:
        raise OutOfRangeError(f"the {cell.type} {ticks} is not a time of day")
    return FarTime(cell.type, ticks)


def _is_within_a_day(times: pa.Array) -> bool:
    ticks = to_numpy(times)
    return bool(((ticks >= 0) & (ticks < TICKS_A_DAY[times.type.unit])).all())


def _time_or_stand_in(scalar: pa.Scalar) -> Any:
    try:
        return scalar.as_py()
    except (OverflowError, ValueError):
        if pa.types.is_timestamp(scalar.type) or pa.types.is_date(scalar.type):
            return FarTime(scalar.type, scalar.value)
        raise OutOfRangeError(f"the {scalar.type} {scalar.value} is too large") from None
