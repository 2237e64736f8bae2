"""Writes `format: jsonl`: an object for each record, as `json.dumps` spells it."""

from collections.abc import Iterable, Iterator
from typing import Any

import numpy as np
import pyarrow as pa

from podreduce.formats.writer import LineWriter
from podreduce.model.quantity import MIB
from podreduce.records.arrays import is_text, to_numpy
from podreduce.records.types.lossless import to_python
from podreduce.records.types.rendering import (
    contents,
    join,
    json_text,
    json_texts,
    render,
    text_pieces,
)


class JsonLinesWriter(LineWriter):
    suffix = ".jsonl"
    names_fields = True

    def lines(self, batch: pa.RecordBatch) -> pa.Array:
        return _objects(batch)

    def lines_of_rows(self, rows: list[dict[str, Any]]) -> pa.Array:
        try:
            return join([pa.array(json_texts(rows), pa.binary()), b"\n"])
        except ValueError:
            for row in rows:
                for name, value in row.items():
                    _json_values([value], name)
            raise

    def encode(self, batch: pa.RecordBatch) -> Iterable[bytes | memoryview]:
        is_huge = len(batch) == 1 and batch.nbytes > MIB
        return _pieces_of_object(batch) if is_huge else [encode_json_table(batch)]


def encode_json_table(table: pa.RecordBatch) -> memoryview:
    return contents(_objects(table))


def _objects(table: pa.RecordBatch) -> pa.Array:
    parts: list[pa.Array | bytes] = []
    for name, column in zip(table.schema.names, table.columns, strict=True):
        parts += [(b", " if parts else b"{") + json_text(name) + b": ", _json_column(column, name)]
    return join([*parts, b"}\n"]) if parts else pa.repeat(b"{}\n", len(table))


def _pieces_of_object(row: pa.RecordBatch) -> Iterator[bytes | memoryview]:
    """A huge record's text is escaped a piece at a time, so that it is never copied whole."""
    for number, (name, column) in enumerate(zip(row.schema.names, row.columns, strict=True)):
        yield (b", " if number else b"{") + json_text(name) + b": "
        if is_text(column.type) and not column.null_count:
            yield b'"'
            yield from (json_text(text)[1:-1] for text in text_pieces(column))
            yield b'"'
        else:
            yield contents(_json_column(column, name))
    yield b"}\n"


def _json_column(column: pa.Array, name: str) -> pa.Array:
    kind = column.type
    if pa.types.is_integer(kind) or (
        pa.types.is_floating(kind) and np.isfinite(to_numpy(column)).all()
    ):
        return render(column).fill_null(b"null")
    if is_text(kind) and not column.null_count and not _needs_escapes(contents(column)):
        return join([b'"', render(column), b'"'])
    return pa.array(_json_values(column, name), pa.binary())


def _json_values(values: pa.Array | list[Any], name: str) -> list[bytes]:
    try:
        return json_texts(values if isinstance(values, list) else to_python(values))
    except ValueError as error:
        raise ValueError(f"in column {name!r}, {error}") from None


def _needs_escapes(text: memoryview) -> bool:
    codes = np.frombuffer(text, np.uint8)
    return bool(((codes < ord(" ")) | (codes == ord('"')) | (codes == ord("\\"))).any())
