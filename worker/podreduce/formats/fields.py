"""Records as lines of separated fields, for text output and for commands."""

from functools import partial
from typing import Any

import pyarrow as pa
import pyarrow.compute as pc

from podreduce.records.shape import is_pairs
from podreduce.records.types.lossless import is_tuple
from podreduce.records.types.rendering import contents, join, render, render_value


def render_lines(batch: pa.RecordBatch, separator: bytes = b"\t") -> memoryview:
    """A line for each record. A table's columns are written like a tuple's fields."""
    return contents(line_column(batch, separator))


def line_column(batch: pa.RecordBatch, separator: bytes) -> pa.Array:
    fields = [field_column(column, separator) for column in batch.columns]
    if is_pairs(batch) and any(field.null_count for field in fields):
        key, value = fields
        has_both = pc.and_(key.is_valid(), value.is_valid())
        return join([key, pc.if_else(has_both, separator, b""), value, b"\n"])
    parts = [part for field in fields for part in (separator, field)]
    return join([*parts[1:], b"\n"])


def field_column(column: pa.Array, separator: bytes) -> pa.Array:
    if not is_tuple(column.type):
        return render(column, partial(_fields_of_value, separator))
    joined = join([field_column(field, separator) for field in column.flatten()], separator)
    return pc.if_else(column.is_valid(), joined, None) if column.null_count else joined


def _fields_of_value(separator: bytes, value: Any) -> bytes | None:
    if isinstance(value, tuple):
        return separator.join([_fields_of_value(separator, item) or b"" for item in value])
    return render_value(value)
