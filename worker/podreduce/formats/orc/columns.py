"""What Hive and Spark mean by an ORC file's columns, beyond the types that pyarrow gives them."""

import os
from collections.abc import Iterator
from importlib.resources import files
from itertools import count
from typing import NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.orc

from podreduce.formats.calendars import from_legacy_calendar
from podreduce.formats.faults import MalformedError
from podreduce.formats.orc.footer import Footer, Message
from podreduce.formats.scan import FileScan
from podreduce.records.arrays import items_of, view, with_items
from podreduce.records.types.nested import inner_fields, with_inner_types

SPARK_TYPE = b"spark.sql.catalyst.type"
IN_MICROSECONDS = b"podreduce.microseconds"
"""An attribute of the first column: no timestamp in the file has nanoseconds."""
_CHAR = 17

# Arrow's ORC library needs the time zones as files. Small images lack them, or their older names.
os.environ.setdefault("TZDIR", str(files("tzdata") / "zoneinfo"))


class Column(NamedTuple):
    """A column at any depth."""

    stored_name: str
    kind: pa.DataType
    numbers: range
    """The ORC column ids of it and of the columns inside it."""
    is_padded: bool
    inner: list["Column"]


class OrcColumns:
    def __init__(self, scan: FileScan) -> None:
        self.orc = pyarrow.orc.ORCFile(scan.file.stream)
        self.footer, stored = Footer(scan.file, self.orc), self.orc.schema
        if self.footer.is_encrypted:
            raise MalformedError("it has encrypted columns, which podreduce can't read")
        is_ours = stored and IN_MICROSECONDS in (stored.field(0).metadata or {})
        is_from_spark = b"org.apache.spark.version" in self.orc.metadata
        self._unit = "us" if is_ours or is_from_spark else "ns"
        numbers, names = count(1), stored.names
        if scan.spec.names and names == [f"_col{n}" for n in range(len(names))]:
            names = [*scan.spec.names, *names[len(scan.spec.names) :]]
        own = [self._column(field, numbers) for field in stored]
        self.schema = pa.schema(zip(names, (column.kind for column in own), strict=False))
        wanted = set((scan.schema or self.schema).names)
        self.chosen = {name: c for name, c in zip(names, own, strict=False) if name in wanted}

    def corrected(self, batch: pa.RecordBatch, first_row: int) -> pa.RecordBatch:
        """The chosen columns. Raises ValueError for a time that can't be read correctly."""
        if not self.chosen:
            return batch.select([])
        rows = pa.record_batch({n: _meant(batch[c.stored_name], c) for n, c in self.chosen.items()})
        return from_legacy_calendar(rows) if self.footer.is_julian else rows

    def _column(self, field: pa.Field, numbers: Iterator[int]) -> Column:
        kind, number = field.type, next(numbers)
        described = self.footer.types[number]
        is_map = pa.types.is_map(kind)
        inner = [
            self._column(f, numbers) for f in inner_fields(kind.field(0).type if is_map else kind)
        ]
        kinds = [column.kind for column in inner]
        attributes = {pair.get(1): pair.get(2) for pair in map(Message, described.repeated(7))}
        if pa.types.is_union(kind):
            kind = pa.struct({f"member{n}": own for n, own in enumerate(kinds)})
        elif is_map:
            kind = pa.map_(*kinds)
        elif pa.types.is_timestamp(kind):
            kind = pa.timestamp(self._unit, kind.tz)
        elif attributes.get(SPARK_TYPE) == b"timestamp_ntz":  # Stored as a number.
            kind = pa.timestamp("us")
        else:
            kind = with_inner_types(kind, kinds)
        end = inner[-1].numbers.stop if inner else number + 1
        is_padded = described.get(1) == _CHAR or any(column.is_padded for column in inner)
        return Column(field.name, kind, range(number, end), is_padded, inner)


def _meant(values: pa.Array, column: Column) -> pa.Array:
    kind = column.kind
    if values.type == kind and not column.is_padded:
        return values
    if not column.inner:
        return pc.ascii_rtrim(values.cast(kind), " ") if column.is_padded else values.cast(kind)
    if pa.types.is_union(values.type):
        rows, members = np.arange(len(values)), view(values, "i1", len(values))
        fields = [values.field(n).take(pa.array(rows, mask=members != n)) for n in range(len(kind))]
        is_null = pa.array(np.logical_and.reduce([np.array(own.is_null()) for own in fields]))
    elif pa.types.is_struct(kind):
        fields, is_null = values.flatten(), values.is_null()
    else:
        items, offsets = items_of(values)
        entries = column._replace(kind=kind.field(0).type)
        items = _meant(items, entries if pa.types.is_map(kind) else column.inner[0])
        return with_items(kind, items, offsets, values.is_null())
    fields = list(map(_meant, fields, column.inner))
    return pa.StructArray.from_arrays(fields, fields=list(kind), mask=is_null)
