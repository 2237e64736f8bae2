"""Lays keys and values out as named columns.

A dict gives a column for each field. A tuple gives `key_0`, `key_1` and so on, and anything else
gives `key` or `value`. None beside a dict or a tuple gives no column.
"""

from collections import defaultdict
from collections.abc import Sequence
from itertools import repeat
from typing import Any, NamedTuple

import numpy as np
import pyarrow as pa

from podreduce.model.spec.inputs import MAX_COLUMNS
from podreduce.model.spec.output import OutputSpec
from podreduce.records.batches import SIDES, concat_batches, is_pairs, pairs
from podreduce.records.columns import from_python, is_pickled, is_tuple, to_python
from podreduce.records.types.declared import arrow_types, convert
from podreduce.records.types.order import merged_order


class _Side(NamedTuple):
    """The columns that the keys give, or the values."""

    columns: dict[str, pa.Array]
    by_name: bool = False


class Placeholders:
    """Finds the column `key` or `value` of Nones alone, where other records have fields instead."""

    def __init__(self) -> None:
        self._lacked: set[str] = set()
        self._filled: set[str] = set()

    def note(self, batch: pa.RecordBatch) -> pa.RecordBatch:
        for name in SIDES:
            if name not in batch.schema.names:
                self._lacked.add(name)
            elif not pa.types.is_null(batch[name].type):
                self._filled.add(name)
        return batch

    def without(self, schema: pa.Schema) -> pa.Schema:
        return pa.schema(field for field in schema if field.name not in self._lacked - self._filled)


def tabulate(spec: OutputSpec, batch: pa.RecordBatch, is_table: bool = False) -> pa.RecordBatch:
    """The records as a table with the declared names and types. Raises ValueError."""
    are_pairs = is_pairs(batch) and not is_table
    columns = _of_pairs(spec, batch) if are_pairs else _of_table(spec, batch)
    if not columns:
        raise ValueError("a record has no fields")
    may_have_more = any(map(_may_lack_fields, batch.columns)) and not spec.columns
    if (missing := {*spec.partition_by} - {*columns}) and are_pairs and not may_have_more:
        raise ValueError(f"`partitionBy` names {min(missing)!r}, but the columns are {[*columns]}")
    for name, kind in arrow_types(spec.types).items():
        if name in columns:
            columns[name] = convert(columns[name], kind, name)
        elif not (are_pairs and may_have_more):
            raise ValueError(f"`output.types` names {name!r}, but the columns are {list(columns)}")
    return pa.record_batch(columns)


def as_row(key: Any, value: Any, spread_dicts: bool) -> dict[str, Any]:
    """One record's columns, where no names are declared."""
    spread = (dict, tuple) if spread_dicts else tuple
    left = _fields("key", key) if isinstance(key, spread) else {"key": key}
    right = _fields("value", value) if isinstance(value, spread) else {"value": value}
    if key is None and isinstance(value, spread):
        return right
    if value is None and isinstance(key, spread):
        return left
    return _merged(left, right)


def _of_table(spec: OutputSpec, batch: pa.RecordBatch) -> dict[str, pa.Array]:
    columns = dict(zip(batch.schema.names, batch.columns, strict=True))
    if len(columns) < batch.num_columns:
        raise ValueError(f"two of the columns {batch.schema.names} have the same name")
    if not spec.columns:
        return columns
    side = _Side(columns, by_name=columns.keys() <= set(spec.columns))
    if not side.by_name:
        _refuse_misplaced(spec.columns, list(columns))
    return _declared(spec.columns, side, _Side({}), len(batch), is_whole=not side.by_name)


def _refuse_misplaced(declared: Sequence[str], own: Sequence[str]) -> None:
    """Renaming by place must not put a column under the name of another."""
    for given, name in zip(declared, own, strict=False):
        if given != name and given in own and len(declared) == len(own):
            raise ValueError(
                f"`output.columns` would rename {name!r} to {given!r}, which is another of the "
                f"columns {own}. List them in that order, or under their own names alone"
            )


def _of_pairs(spec: OutputSpec, batch: pa.RecordBatch) -> dict[str, pa.Array]:
    if spec.columns and len(lots := _rows_by_width(batch)) > 1:
        # Each gets the places, or the error, that it would get in a batch of its own.
        parts = [pa.record_batch(_of_pairs(spec, _retyped(batch.take(rows)))) for rows in lots]
        table = concat_batches(parts).take(np.concatenate(lots).argsort())
        return dict(zip(table.schema.names, table.columns, strict=True))
    # Text has no header to say what a dict's fields are, so there it stays JSON unless declared.
    spread_dicts = spec.format != "text" or bool(spec.columns)
    key, value = (_side(name, batch[name], spread_dicts) for name in SIDES)
    if spec.columns:
        is_whole = all(side.columns and not side.by_name for side in (key, value))
        return _declared(spec.columns, key, value, len(batch), is_whole)
    if {*key.columns, *value.columns} <= {*SIDES} and not (key.by_name or value.by_name):
        return dict.fromkeys(SIDES, pa.nulls(len(batch))) | key.columns | value.columns
    return _merged(key.columns, value.columns)


def _rows_by_width(batch: pa.RecordBatch) -> list[list[int]]:
    """Where neither side is pickled, all records have the same fields."""
    if not any(map(is_pickled, batch.schema.types)):
        return []
    sides = [map(_width, to_python(side)) for side in batch.columns]
    lots: defaultdict[object, list[int]] = defaultdict(list)
    for row, widths in enumerate(zip(*sides, strict=True)):
        lots[widths].append(row)
    return list(lots.values())


def _retyped(batch: pa.RecordBatch) -> pa.RecordBatch:
    return pairs(*(from_python(to_python(side)) for side in batch.columns))


def _width(side: Any) -> int | type:
    if isinstance(side, tuple):
        return len(side)
    return dict if isinstance(side, dict) else int(side is not None)


def _side(name: str, column: pa.Array, spread_dicts: bool) -> _Side:
    kind = column.type
    if pa.types.is_null(kind):
        return _Side({})
    if is_pickled(kind):
        return _irregular_side(name, column, spread_dicts)
    if is_tuple(kind):
        return _Side(_fields(name, tuple(column.flatten())))
    if pa.types.is_struct(kind) and spread_dicts:
        return _Side(dict(zip(kind.names, column.flatten(), strict=True)), by_name=True)
    return _Side({name: column})


def _irregular_side(name: str, column: pa.Array, spread_dicts: bool) -> _Side:
    values = to_python(column)
    if all(value is None for value in values):
        return _Side({})
    has_dicts = any(isinstance(value, dict) for value in values)
    if not any(map(_has_fields, values)) or (has_dicts and not spread_dicts):
        return _Side({name: column})
    rows = [{} if value is None else _fields(name, value) for value in values]
    names = merged_order(rows)
    if len(names) > MAX_COLUMNS:
        raise ValueError(f"the {name}s have over {MAX_COLUMNS} different fields: use jsonl or text")
    columns = {field: from_python(list(map(dict.get, rows, repeat(field)))) for field in names}
    return _Side(columns, by_name=has_dicts and bool(columns))


def _may_lack_fields(column: pa.Array) -> bool:
    """Whether other batches can have fields that this one doesn't."""
    kind = column.type
    return bool(pa.types.is_null(kind) or (pa.types.is_struct(kind) and not is_tuple(kind)))


def _has_fields(value: Any) -> bool:
    return isinstance(value, dict | tuple)


def _fields(side: str, value: Any) -> dict[str, Any]:
    if isinstance(value, dict):
        fields = dict(zip(map(str, value), value.values(), strict=True))
        if len(fields) < len(value):
            raise ValueError(f"two of the keys {list(value)!r:.200} give the same column")
        return fields
    if isinstance(value, tuple):
        return {f"{side}_{number}": item for number, item in enumerate(value)}
    return {side: value}


def _merged(left: dict[str, Any], right: dict[str, Any]) -> dict[str, Any]:
    merged = left | right
    if len(merged) < len(left) + len(right):
        raise ValueError(
            f"both the key and the value give a column {min(left.keys() & right.keys())!r}: "
            "name the columns in `output.columns`, or yield None as the key"
        )
    return merged


def _declared(
    names: Sequence[str], key: _Side, value: _Side, length: int, is_whole: bool
) -> dict[str, pa.Array]:
    """Unless they have names, the key's fields take the first and the value's the last."""
    counts = [0 if side.by_name else len(side.columns) for side in (key, value)]
    if sum(counts) > len(names) or (is_whole and sum(counts) < len(names)):
        raise ValueError(
            f"`output.columns` has {len(names)} names, but a record has the {sum(counts)} fields "
            f"{[*key.columns, *value.columns]}"
        )
    left, right = (
        side.columns if side.by_name else dict(zip(own, side.columns.values(), strict=True))
        for side, own in ((key, names[: counts[0]]), (value, names[len(names) - counts[1] :]))
    )
    columns = _merged(left, right)
    if extra := columns.keys() - set(names):
        raise ValueError(f"a record has the field {min(extra)!r}, which `output.columns` lacks")
    return {name: columns[name] if name in columns else pa.nulls(length) for name in names}
