"""Rows as Python dicts, each of which may have its own fields."""

from collections.abc import Iterator, Sequence
from itertools import repeat
from typing import Any

import pyarrow as pa

from podreduce.records.types.conversion import convert
from podreduce.records.types.lossless import from_python, to_python

Row = dict[str, Any]

_MAX_CELLS = 2**21


def column_of(rows: Sequence[Row], name: str) -> pa.Array:
    """It is null where a row lacks the field."""
    return from_python(list(map(dict.get, rows, repeat(name))))


def convert_field(rows: Sequence[Row], name: str, kind: pa.DataType) -> None:
    """Sets the field in every row to its value in that type. Raises ValueError."""
    typed = list(map(dict.get, rows, repeat(name)))
    if (column := from_python(typed)).type != kind:
        typed = to_python(convert(column, kind, name))
    for row, value in zip(rows, typed, strict=True):
        row[name] = value


def dense_runs(rows: Sequence[Row], max_rows: int = _MAX_CELLS) -> Iterator[slice]:
    """Runs that make small batches, although each field of any row takes room in every row."""
    step = min(_MAX_CELLS // (len(set().union(*rows)) + 1) + 1, max_rows)
    return (slice(start, start + step) for start in range(0, len(rows), step))
