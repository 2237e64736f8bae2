"""What Spark, Hive and pandas mean by a Parquet file, beyond what its column types say."""

import json
from contextlib import suppress
from datetime import date

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq

from podreduce.formats.calendars import EPOCH, day_ranges, from_julian, refuse_legacy_day
from podreduce.formats.faults import MalformedError
from podreduce.formats.input_file import InputFile
from podreduce.formats.parquet.row_groups import open_parquet
from podreduce.records.batches import decoded_type
from podreduce.records.types.lossless import UTC_TIMESTAMP, holds_pickles
from podreduce.records.types.nested import retyped

_INT96_DAYS = range((date.min - EPOCH).days - 3, (date.max - EPOCH).days + 2)
"""The years 1 to 9999, in any calendar and time zone."""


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
            return from_julian(column)
        is_int96 = name in self._int96
        for days, is_date in day_ranges(column):
            if is_int96 and not is_date and not all(day in _INT96_DAYS for day in days):
                raise ValueError(f"column {name!r} holds an INT96 outside the years 1 to 9999")
            is_julian = (
                self._has_julian_int96 if is_int96 and not is_date else self._has_julian_dates
            )
            if is_julian:
                refuse_legacy_day(days[0], is_date, name)
        return column.cast(self._types[name]) if is_int96 else column


def _instant(kind: pa.DataType) -> pa.DataType:
    return UTC_TIMESTAMP if kind == pa.timestamp("s") else kind


def _range_index(metadata: dict[bytes, bytes], rows: int, names: list[str]) -> dict[str, range]:
    """pandas stores a named index of evenly spaced integers in the footer, not as a column."""
    with suppress(LookupError, TypeError, ValueError, OverflowError):  # There is no such index.
        (index,) = json.loads(metadata[b"pandas"])["index_columns"]
        values = range(index["start"], index["stop"], index["step"])
        if index["name"] not in (None, *names) and len(values) == rows:
            return {str(index["name"]): values}
    return {}
