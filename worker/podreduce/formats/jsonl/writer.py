"""Writes `format: jsonl`: an object for each record, as `json.dumps` spells it."""

from typing import Any

import numpy as np
import pyarrow as pa

from podreduce.records.arrays import is_text, to_numpy
from podreduce.records.columns import to_python
from podreduce.records.types.rendering import contents, has_nanos, join, json_text, render


def encode_json_table(table: pa.RecordBatch) -> memoryview:
    return contents(json_of_table(table))


def json_of_rows(rows: list[dict[str, Any]]) -> pa.Array:
    return join([pa.array(list(map(json_text, rows)), pa.binary()), b"\n"])


def json_of_table(table: pa.RecordBatch) -> pa.Array:
    parts: list[pa.Array | bytes] = []
    for name, column in zip(table.schema.names, table.columns, strict=True):
        parts += [(b", " if parts else b"{") + json_text(name) + b": ", _json_column(column)]
    return join([*parts, b"}\n"]) if parts else pa.repeat(b"{}\n", len(table))


def _json_column(column: pa.Array) -> pa.Array:
    if has_nanos(column.type):
        column = column.cast(pa.string())
    kind = column.type
    if pa.types.is_integer(kind) or (
        pa.types.is_floating(kind) and np.isfinite(to_numpy(column)).all()
    ):
        return render(column).fill_null(b"null")
    if is_text(kind) and not column.null_count and not _needs_escapes(contents(column)):
        return join([b'"', render(column), b'"'])
    return pa.array(list(map(json_text, to_python(column))), pa.binary())


def _needs_escapes(text: memoryview) -> bool:
    codes = np.frombuffer(text, np.uint8)
    return bool(((codes < ord(" ")) | (codes == ord('"')) | (codes == ord("\\"))).any())
