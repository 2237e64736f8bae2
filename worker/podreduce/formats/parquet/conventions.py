"""What Spark, Hive and pandas mean by a Parquet file, beyond what its column types say."""

import json
from collections.abc import Iterator
from contextlib import suppress
from datetime import date

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.parquet as pq

from podreduce.formats.faults import MalformedError
from podreduce.formats.input_file import InputFile
from podreduce.formats.parquet.row_groups import open_parquet
from podreduce.records.arrays import is_any_list, items_of, to_numpy, valid_rows
from podreduce.records.batches import decoded_type
from podreduce.records.types.lossless import UTC_TIMESTAMP, holds_pickles
from podreduce.records.types.nested import retyped

_EPOCH = date(1970, 1, 1)
_FIRST_GREGORIAN_DAY = (date(1582, 10, 15) - _EPOCH).days
_FIRST_SAFE_DAY = (date(1900, 1, 1) - _EPOCH).days
"""Before it, old Java and today's disagree on the offsets of time zones too."""
_JULIAN_YEAR_0 = -719_470
"""The first of March, so that a leap day ends its year."""
_INT96_DAYS = range((date.min - _EPOCH).days - 3, (date.max - _EPOCH).days + 2)
"""The years 1 to 9999, in any calendar and time zone."""
_TICKS_A_DAY = {"s": 86_400, "ms": 86_400 * 10**3, "us": 86_400 * 10**6, "ns": 86_400 * 10**9}


class Conventions:
    def __init__(self, file: InputFile, parquet: pq.ParquetFile) -> None:
        self._metadata = parquet.metadata.metadata or {}
        stored = parquet.schema_arrow
        if any(map(holds_pickles, stored.types)):
            raise MalformedError("a column claims to hold pickles, and loading those can run code")
        paths = enumerate(parquet.reader.column_paths)
        self._int96 = {p[0] for n, p in paths if parquet.schema.column(n).physical_type == "INT96"}
        if self._int96 and b"ARROW:schema" not in self._metadata:
            # Nothing else in Parquet is in seconds, so this finds INT96 at any depth.
            marked = open_parquet(file.stream, "s", metadata=parquet.metadata).schema_arrow
            stored = pa.schema((field.name, retyped(field.type, _instant)) for field in marked)
        fields = [(field.name, decoded_type(field.type)) for field in stored]
        self._types = dict(fields)
        self._index = _range_index(self._metadata, parquet.metadata.num_rows, stored.names)
        self._has_julian_dates = self._is_legacy(b"3.0", b"legacyDateTime")
        self._has_julian_int96 = self._is_legacy(b"3.1", b"legacyINT96")
        self.schema = pa.schema(fields + [(name, pa.int64()) for name in self._index])

    def apply(self, batch: pa.RecordBatch, first_row: int) -> pa.RecordBatch:
        """Raises ValueError for a time that can't be read correctly."""
        if self._int96 or self._has_julian_dates:
            for number, name in enumerate(batch.schema.names):
                batch = batch.set_column(number, name, self._in_our_calendar(batch[name], name))
        for name, index in self._index.items():
            rows = np.arange(first_row, first_row + len(batch))
            batch = batch.append_column(name, pa.array(index.start + index.step * rows))
        return batch

    def _is_legacy(self, fixed_in: bytes, flag: bytes) -> bool:
        """Whether the writer used the Julian calendar before 1582, as old Spark and Hive do."""
        spark = {key.removeprefix(b"org.apache.spark."): v for key, v in self._metadata.items()}
        if b"version" in spark or b"sql.parquet.row.metadata" in spark:
            return flag in spark or spark.get(b"version", b"") < fixed_in
        return self._metadata.get(b"writer.date.proleptic") == b"false"

    def _in_our_calendar(self, column: pa.Array, name: str) -> pa.Array:
        if self._has_julian_dates and column.type == pa.date32():
            return _from_julian(column)
        is_int96 = name in self._int96
        for days, is_date in _day_ranges(column):
            if is_int96 and not is_date and not all(day in _INT96_DAYS for day in days):
                raise ValueError(f"column {name!r} holds an INT96 outside the years 1 to 9999")
            is_julian = (
                self._has_julian_int96 if is_int96 and not is_date else self._has_julian_dates
            )
            if is_julian and days[0] < (_FIRST_GREGORIAN_DAY if is_date else _FIRST_SAFE_DAY):
                raise ValueError(
                    f"column {name!r} holds a time before 1900 in the legacy calendar of Spark 2 "
                    "and Hive. Rewrite the file with Spark's rebase modes set to CORRECTED, or "
                    "leave the column out of `columns`"
                )
        return column.cast(self._types[name]) if is_int96 else column


def _instant(kind: pa.DataType) -> pa.DataType:
    return UTC_TIMESTAMP if kind == pa.timestamp("s") else kind


def _day_ranges(column: pa.Array) -> Iterator[tuple[list[int], bool]]:
    """For each date or timestamp at any depth: its first and last day, and whether it is a date."""
    kind = column.type
    if pa.types.is_struct(kind):
        for field in column.flatten():
            yield from _day_ranges(field)
    elif is_any_list(kind) or pa.types.is_map(kind):
        yield from _day_ranges(items_of(column)[0])
    elif (kind == pa.date32() or pa.types.is_timestamp(kind)) and column.null_count < len(column):
        ticks = 1 if kind == pa.date32() else _TICKS_A_DAY[kind.unit]
        yield [end.value // ticks for end in pc.min_max(column).values()], ticks == 1


def _from_julian(column: pa.Array) -> pa.Array:
    """The Gregorian dates that have the same year, month and day."""
    days = to_numpy(column).astype(np.int64)
    century = (4 * (days - _JULIAN_YEAR_0) + 3) // 1461 // 100
    days -= np.where(days < _FIRST_GREGORIAN_DAY, century - century // 4 - 2, 0)
    return pa.array(days.astype(np.int32), pa.date32(), mask=~valid_rows(column))


def _range_index(metadata: dict[bytes, bytes], rows: int, names: list[str]) -> dict[str, range]:
    """pandas stores a named index of evenly spaced integers in the footer, not as a column."""
    with suppress(LookupError, TypeError, ValueError, OverflowError):  # There is no such index.
        (index,) = json.loads(metadata[b"pandas"])["index_columns"]
        values = range(index["start"], index["stop"], index["step"])
        if index["name"] not in (None, *names) and len(values) == rows:
            return {str(index["name"]): values}
    return {}
