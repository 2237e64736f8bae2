"""The legacy calendar of old Spark and Hive, which is Julian before 15 October 1582."""

from collections.abc import Iterator
from datetime import date

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from podreduce.records.arrays import is_any_list, items_of, to_numpy, valid_rows

EPOCH = date(1970, 1, 1)
FIRST_GREGORIAN_DAY = (date(1582, 10, 15) - EPOCH).days
_FIRST_SAFE_DAY = (date(1900, 1, 1) - EPOCH).days
"""Before it, old Java and today's disagree on the offsets of time zones too."""
_JULIAN_YEAR_0 = -719_470
"""The first of March, so that a leap day ends its year."""
_TICKS_A_DAY = {"s": 86_400, "ms": 86_400 * 10**3, "us": 86_400 * 10**6, "ns": 86_400 * 10**9}


def from_legacy_calendar(batch: pa.RecordBatch) -> pa.RecordBatch:
    """Converts date columns. Raises ValueError for any other time that the calendars differ on."""
    for number, field in enumerate(batch.schema):
        if field.type == pa.date32():
            batch = batch.set_column(number, field, from_julian(batch.column(number)))
        else:
            for days, is_date in day_ranges(batch.column(number)):
                refuse_legacy_day(days[0], is_date, field.name)
    return batch


def refuse_legacy_day(day: int, is_date: bool, name: str) -> None:
    if day < (FIRST_GREGORIAN_DAY if is_date else _FIRST_SAFE_DAY):
        raise ValueError(
            f"column {name!r} holds a time before 1900 in the legacy calendar of Spark 2 "
            "and Hive. Rewrite the file with Spark's rebase modes set to CORRECTED, or "
            "leave the column out of `columns`"
        )


def day_ranges(column: pa.Array) -> Iterator[tuple[list[int], bool]]:
    """For each date or timestamp at any depth: its first and last day, and whether it is a date."""
    kind = column.type
    if pa.types.is_struct(kind):
        for field in column.flatten():
            yield from day_ranges(field)
    elif is_any_list(kind) or pa.types.is_map(kind):
        yield from day_ranges(items_of(column)[0])
    elif (kind == pa.date32() or pa.types.is_timestamp(kind)) and column.null_count < len(column):
        ticks = 1 if kind == pa.date32() else _TICKS_A_DAY[kind.unit]
        yield [end.value // ticks for end in pc.min_max(column).values()], ticks == 1


def from_julian(column: pa.Array) -> pa.Array:
    """The Gregorian dates that have the same year, month and day."""
    days = to_numpy(column).astype(np.int64)
    century = (4 * (days - _JULIAN_YEAR_0) + 3) // 1461 // 100
    days -= np.where(days < FIRST_GREGORIAN_DAY, century - century // 4 - 2, 0)
    return pa.array(days.astype(np.int32), pa.date32(), mask=~valid_rows(column))
