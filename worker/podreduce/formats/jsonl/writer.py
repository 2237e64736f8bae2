"""Writes `format: jsonl`: an object for each record, as `json.dumps` spells it."""

from collections.abc import Iterable, Iterator
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from podreduce.formats.writer import LineWriter
from podreduce.model.quantity import MIB
from podreduce.model.slow_paths import SlowPath
from podreduce.records.arrays import is_any_list, is_text, items_of, to_numpy, with_items
from podreduce.records.batches import decoded
from podreduce.records.types.lossless import is_pickled, is_tuple, to_python
from podreduce.records.types.rendering import (
    contents,
    is_spelled_by_arrow,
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
    return contents(_objects(decoded(table)))


def _objects(table: pa.RecordBatch) -> pa.Array:
    names = table.schema.names
    parts = _members(names, map(_json_column, table.columns, names))
    return join([*parts, b"}\n"]) if parts else pa.repeat(b"{}\n", len(table))


def _members(names: list[str], values: Iterable[pa.Array]) -> list[pa.Array | bytes]:
    """The parts of an object, up to its closing brace."""
    parts: list[pa.Array | bytes] = []
    for name, own in zip(names, values, strict=True):
        parts += [(b", " if parts else b"{") + json_text(name) + b": ", own]
    return parts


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
    if column.null_count:
        nulls, present = pa.repeat(b"null", len(column)), column.drop_null()
        return pc.replace_with_mask(nulls, column.is_valid(), _json_column(present, name))
    if pa.types.is_boolean(kind):
        return pc.if_else(column, b"true", b"false")
    if is_text(kind) and not _needs_escapes(contents(column)):
        return join([b'"', render(column), b'"'])
    if is_spelled_by_arrow(column):
        texts = render(column)
        if pa.types.is_timestamp(kind):
            texts = pc.binary_replace_slice(texts, len("2000-01-01"), len("2000-01-01 "), "T")
        return join([b'"', texts, b'"'])
    if is_any_list(kind):
        items, offsets = items_of(column)
        lists = with_items(pa.list_(pa.binary()), _json_column(items, name), offsets, None)
        return join([b"[", pc.binary_join(lists, b", "), b"]"])
    if _is_object(kind):
        fields = (_json_column(field, name) for field in column.flatten())
        return join([*_members(kind.names, fields), b"}"])
    SlowPath.WRITTEN_IN_PYTHON.add(0 if is_text(kind) else len(column))
    return pa.array(_json_values(column, name), pa.binary())


def _is_object(kind: pa.DataType) -> bool:
    is_struct = pa.types.is_struct(kind) and 0 < len(kind) == len(set(kind.names))
    return bool(is_struct) and not (is_tuple(kind) or is_pickled(kind))


def _json_values(values: pa.Array | list[Any], name: str) -> list[bytes]:
    try:
        return json_texts(values if isinstance(values, list) else to_python(values))
    except ValueError as error:
        raise ValueError(f"in column {name!r}, {error}") from None


def _needs_escapes(text: memoryview) -> bool:
    codes = np.frombuffer(text, np.uint8)
    return bool(((codes < ord(" ")) | (codes == ord('"')) | (codes == ord("\\"))).any())
