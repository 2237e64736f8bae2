"""The legacy calendar of old Spark and Hive, which is Julian before 15 October 1582."""

from datetime import date
from functools import partial

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from podreduce.records.arrays import to_numpy, valid_rows
from podreduce.records.types.nested import map_leaves
from podreduce.records.types.times import TICKS_A_DAY

EPOCH = date(1970, 1, 1)
FIRST_GREGORIAN_DAY = (date(1582, 10, 15) - EPOCH).days
_FIRST_SAFE_DAY = (date(1900, 1, 1) - EPOCH).days
"""Before it, old Java and today's disagree on the offsets of time zones too."""
_JULIAN_YEAR_0 = -719_470
"""The first of March, so that a leap day ends its year."""


def from_legacy_calendar(batch: pa.RecordBatch) -> pa.RecordBatch:
    """`from_legacy` for every date and timestamp in the batch, at any depth."""
    for number, name in enumerate(batch.schema.names):
        column = map_leaves(batch.column(number), partial(from_legacy, name=name))
        batch = batch.set_column(number, name, column)
    return batch


def from_legacy(values: pa.Array, name: str) -> pa.Array:
    """Converts dates. Raises ValueError for a timestamp that the calendars differ on."""
    if values.type == pa.date32():
        return _from_julian(values)
    if pa.types.is_timestamp(values.type) and min(day_range(values), default=0) < _FIRST_SAFE_DAY:
        raise ValueError(
            f"column {name!r} holds a time before 1900 in the legacy calendar of Spark 2 "
            "and Hive. Rewrite the file with Spark's rebase modes set to CORRECTED, or "
            "leave the column out of `columns`"
        )
    return values


def day_range(timestamps: pa.Array) -> list[int]:
    """The first and the last day, counted from 1970. Empty if all values are null."""
    ticks = TICKS_A_DAY[timestamps.type.unit]
    return [end.value // ticks for end in pc.min_max(timestamps).values() if end.is_valid]


def _from_julian(column: pa.Array) -> pa.Array:
    """The Gregorian dates that have the same year, month and day."""
    days = to_numpy(column).astype(np.int64)
    century = (4 * (days - _JULIAN_YEAR_0) + 3) // 1461 // 100
    days -= np.where(days < FIRST_GREGORIAN_DAY, century - century // 4 - 2, 0)
    return pa.array(days.astype(np.int32), pa.date32(), mask=~valid_rows(column))
