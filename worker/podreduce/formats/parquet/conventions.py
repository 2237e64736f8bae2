"""What Spark, Hive and pandas mean by a Parquet file, beyond what its column types say."""

import json
from collections import defaultdict
from contextlib import suppress
from datetime import date

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq

from podreduce.formats.calendars import EPOCH, day_range, from_legacy
from podreduce.formats.faults import MalformedError
from podreduce.records.arrays import from_numpy, view
from podreduce.records.batches import decoded_type
from podreduce.records.types.lossless import UTC_TIMESTAMP, holds_pickles
from podreduce.records.types.nested import map_leaves

_INT96_DAYS = range((date.min - EPOCH).days - 3, (date.max - EPOCH).days + 2)
"""The years 1 to 9999, in any calendar and time zone."""
_INTERVAL = np.dtype([("months", "<u4"), ("days", "<u4"), ("milliseconds", "<u4")])


class Conventions:
    def __init__(self, parquet: pq.ParquetFile) -> None:
        self._metadata = parquet.metadata.metadata or {}
        stored = parquet.schema_arrow
        if any(map(holds_pickles, stored.types)):
            raise MalformedError("a column is pickled, and loading pickles can run code")
        self._has_julian_dates = self._is_legacy(b"3.0", b"legacyDateTime")
        self._has_julian_int96 = self._is_legacy(b"3.1", b"legacyINT96")
        self._leaves = defaultdict[str, list[pq.ColumnSchema]](list)
        self._to_correct: set[str] = set()
        for leaf, (name, *_) in zip(parquet.schema, parquet.reader.column_paths, strict=True):
            self._leaves[name].append(leaf)
            if self._needs_correction(leaf):
                self._to_correct.add(name)
        kinds = (
            self._corrected(pa.nulls(0, field.type), field.name).type
            if field.name in self._to_correct
            else field.type
            for field in stored
        )
        fields = list(zip(stored.names, map(decoded_type, kinds), strict=True))
        self._index = _range_index(self._metadata, parquet.metadata.num_rows, stored.names)
        self.schema = pa.schema(fields + [(name, pa.int64()) for name in self._index])

    def apply(self, batch: pa.RecordBatch, first_row: int) -> pa.RecordBatch:
        """Raises ValueError for a time that can't be read correctly."""
        for number, name in enumerate(batch.schema.names):
            if name in self._to_correct:
                batch = batch.set_column(number, name, self._corrected(batch[name], name))
        for name, index in self._index.items():
            rows = np.arange(first_row, first_row + len(batch))
            batch = batch.append_column(name, pa.array(index.start + index.step * rows))
        return batch

    def leaves_alone(self, name: str) -> bool:
        return name not in self._to_correct and name not in self._index

    def _is_legacy(self, fixed_in: bytes, flag: bytes) -> bool:
        """Whether the writer used the Julian calendar before 1582, as old Spark and Hive do."""
        spark = {key.removeprefix(b"org.apache.spark."): v for key, v in self._metadata.items()}
        if b"version" in spark or b"sql.parquet.row.metadata" in spark:
            return flag in spark or spark.get(b"version", b"") < fixed_in
        return self._metadata.get(b"writer.date.proleptic") == b"false"

    def _needs_correction(self, leaf: pq.ColumnSchema) -> bool:
        if leaf.physical_type == "INT96" or leaf.converted_type in ("ENUM", "INTERVAL"):
            return True
        return self._has_julian_dates and leaf.logical_type.type in ("DATE", "TIMESTAMP")

    def _corrected(self, column: pa.Array, name: str) -> pa.Array:
        leaves = iter(self._leaves[name])
        return map_leaves(column, lambda values: self._corrected_leaf(values, next(leaves), name))

    def _corrected_leaf(self, values: pa.Array, leaf: pq.ColumnSchema, name: str) -> pa.Array:
        """Arrow reads ENUM and INTERVAL as plain bytes, and knows only one calendar."""
        if leaf.converted_type == "ENUM":
            return values.view(pa.string())
        if leaf.converted_type == "INTERVAL":
            return _intervals(values)
        if leaf.physical_type != "INT96":
            return from_legacy(values, name) if self._has_julian_dates else values
        if not all(day in _INT96_DAYS for day in day_range(values)):
            raise ValueError(f"column {name!r} holds an INT96 outside the years 1 to 9999")
        values = from_legacy(values, name) if self._has_julian_int96 else values
        return values if b"ARROW:schema" in self._metadata else values.cast(UTC_TIMESTAMP)


def _intervals(values: pa.Array) -> pa.Array:
    """Structs, since a month has no fixed length."""
    parts, names = view(values, _INTERVAL, len(values)), list(_INTERVAL.names or ())
    fields = [from_numpy(parts[name].astype(np.int64)) for name in names]
    return pa.StructArray.from_arrays(fields, names, mask=values.is_null())


def _range_index(metadata: dict[bytes, bytes], rows: int, names: list[str]) -> dict[str, range]:
    """pandas stores a named index of evenly spaced integers in the footer, not as a column."""
    with suppress(LookupError, TypeError, ValueError, OverflowError):  # There is no such index.
        (index,) = json.loads(metadata[b"pandas"])["index_columns"]
        values = range(index["start"], index["stop"], index["step"])
        if index["name"] not in (None, *names) and len(values) == rows:
            return {str(index["name"]): values}
    return {}
