"""Collects pairs that all have one shape straight into a list for each field.

Any function call for each pair would double the time, so the loop is generated for the shape, as
`dataclasses` generates methods. For `yield word, (1.5, 2)` it is about this:

    for pair in pairs:
        key, value = pair
        if type(key) is not str or len(key) > 128: ...
        if type(value) is not tuple: break
        value_0, value_1 = value
        ...
        all_key.append(key)

The source holds only generated names. The job's classes and field names are its globals.
"""

import math
from collections.abc import Callable, Iterable, Mapping
from functools import lru_cache
from operator import itemgetter
from types import CodeType
from typing import Any

import pyarrow as pa

from podreduce.model.quantity import MIB
from podreduce.records.shape import pairs
from podreduce.records.types.lossless import from_python, object_column, of_class, tuple_column
from podreduce.records.types.objects import FIXED_SIZE, IMMUTABLE, STRINGS, state_of

BATCH_BYTES = MIB
SHORT = 128
"""Shorter text is not counted towards a batch's bytes: the number of pairs bounds it."""

Assemble = Callable[[Mapping[str, pa.Array]], pa.Array]
"""Makes a key's or a value's column from the columns of all the fields."""

_LOOP = """
def loop(pairs, room, {lists}, {names}, type=type, len=len, tuple=tuple):
    is_mixed = False
    for pair in pairs:
        try:
            {checks}
        except (TypeError, ValueError):
            break
        {appends}
    else:
        return [], is_mixed
    return [pair], is_mixed
"""


class Unpacker:
    def __init__(self, key: Any, value: Any, is_constant: bool) -> None:
        """For pairs like this one, which has no lists and nothing that has to be pickled."""
        self._globals: dict[str, Any] = {"size_of": _size_of, "constant": value}
        self._fields: dict[str, type] = {}
        self._checks = ["if type(pair) is not tuple: break", "key, value = pair"]
        self._keys = self._unpack("key", key)
        if is_constant:  # As in `yield word, 1`, which needs only the keys.
            self._checks.append("if value is not constant: break")
            self._values: Assemble = lambda columns: pa.repeat(
                from_python([value])[0], len(next(iter(columns.values())))
            )
        else:
            self._values = self._unpack("value", value)
        source = _LOOP.format(
            lists=", ".join(f"all_{name}" for name in self._fields),
            names=", ".join(f"{name}={name}" for name in self._globals),  # Locals load faster.
            checks="\n            ".join(self._checks),
            appends="; ".join(f"all_{name}.append({name})" for name in self._fields),
        )
        exec(_compiled(source), self._globals)

    def batch_of(self, given: Iterable[Any]) -> tuple[pa.RecordBatch | None, list[Any]]:
        """It ends at a pair that has another shape or would make it too large, and returns that."""
        lists: list[list[Any]] = [[] for _ in self._fields]
        left, is_mixed = self._globals["loop"](given, BATCH_BYTES, *lists)
        if not lists[0]:
            return None, left
        columns = {
            name: from_python(values) if is_mixed else of_class(values, cls)
            for (name, cls), values in zip(self._fields.items(), lists, strict=True)
        }
        return pairs(self._keys(columns), self._values(columns)), left

    def _unpack(self, name: str, sample: Any) -> Assemble:
        """Adds the checks for the variable with that name."""
        cls = self._globals[f"{name}_class"] = type(sample)
        is_other = f"type({name}) is not {name}_class"
        if cls in IMMUTABLE:
            self._fields[name] = cls
            self._checks += [
                f"if {is_other}{f' or len({name}) > {SHORT}' * (cls in STRINGS)}:",
                f"    if (room := room - size_of({name})) < 0: break",
                "    is_mixed = True",
            ]
            return itemgetter(name)
        self._checks.append(f"if {is_other}: break")
        if cls in (tuple, dict):
            return self._unpack_items(name, sample)
        if not isinstance(sample, tuple):
            self._checks.append(f"{name} = {name}.__dict__")
        states = self._unpack_items(name, state_of(sample))
        return lambda columns: object_column(cls, states(columns))

    def _unpack_items(self, name: str, sample: tuple[Any, ...] | dict[str, Any]) -> Assemble:
        items = [f"{name}_{number}" for number in range(len(sample))]
        self._checks.append(f"{', '.join(items)}, = {name}")
        if isinstance(sample, tuple):
            fields = list(map(self._unpack, items, sample))
            return lambda columns: tuple_column([field(columns) for field in fields])
        for item, label in zip(items, sample, strict=True):
            self._globals[f"{item}_label"] = label
            self._checks += [
                f"if type({item}) is not str or {item} != {item}_label: break",
                f"{item} = {name}[{item}]",
            ]
        fields, labels = list(map(self._unpack, items, sample.values())), list(sample)
        return lambda columns: pa.StructArray.from_arrays([own(columns) for own in fields], labels)


@lru_cache(maxsize=64)
def _compiled(source: str) -> CodeType:
    return compile(source, __file__ + " (generated)", "exec")


def _size_of(value: Any) -> float:
    """A value that could still change never fits."""
    return len(value) if type(value) in STRINGS else 0 if type(value) in FIXED_SIZE else math.inf
