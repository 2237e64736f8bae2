"""Reads `format: avro`. A record's position is the offset of its block."""

import io
import json
import zlib
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

import cramjam
import fastavro
import pyarrow as pa

from podreduce.formats.avro.blocks import Header, owned_blocks, read_header
from podreduce.formats.avro.schemas import Schema, Translator, unreadable_in
from podreduce.formats.calendars import from_legacy_calendar
from podreduce.formats.chunks import Chunk
from podreduce.formats.columns import InputColumns
from podreduce.formats.faults import MalformedError
from podreduce.formats.scan import FileScan, StoredSchema
from podreduce.formats.typed_rows import named_damage, typed_chunks
from podreduce.model.quantity import KIB
from podreduce.records.batches import cut
from podreduce.records.types.nested import retyped

DECODED_AT_ONCE = 256 * KIB
"""As Python objects, records take ten or twenty times their bytes."""
MAX_ROWS = 4096


def read_avro_schema(scan: FileScan) -> StoredSchema:
    with _named_damage():
        header = read_header(scan.file)
        return StoredSchema(_translated(scan, header)[1], is_empty=not header.has_blocks)


def read_avro(scan: FileScan) -> Iterator[Chunk]:
    if not scan.file.size or scan.schema is None:
        return
    with _named_damage():
        header, columns = read_header(scan.file), InputColumns(scan)
        plain, stored = _translated(scan, header)
    wanted = set(scan.schema.names)
    kind = pa.struct([field for field in stored if field.name in wanted])
    as_bytes = retyped(kind, lambda own: pa.binary() if own == pa.string() else own)
    is_julian = _is_julian(header.metadata)

    def corrected(batch: pa.RecordBatch, first_row: int) -> pa.RecordBatch:
        return from_legacy_calendar(batch) if is_julian else batch

    def batches() -> Iterator[tuple[list[int], pa.RecordBatch]]:
        with _named_damage():
            for offsets, rows in _decoded(scan, header, plain, min(columns.max_rows, MAX_ROWS)):
                table = pa.array(rows, as_bytes).view(kind)
                rows.clear()
                yield offsets, pa.RecordBatch.from_struct_array(table)

    for offsets, batch in batches():
        for part in cut(batch, 2 * scan.options.chunk_bytes):
            yield from typed_chunks(scan, columns, part, offsets[: len(part)], corrected)
            offsets = offsets[len(part) :]


def _translated(scan: FileScan, header: Header) -> tuple[Schema, pa.Schema]:
    """Records of any other type than `record` have the one column `value`."""
    written = json.loads(header.metadata["avro.schema"])
    if not (isinstance(written, dict) and written["type"] == "record"):
        written = {"type": "record", "name": "_", "fields": [{"name": "value", "type": written}]}
    plain, kind = Translator().translate(written)
    wanted = scan.schema.names if scan.schema else scan.spec.columns or kind.names
    for field in kind:
        if field.name in wanted and (what := unreadable_in(field.type)):
            raise MalformedError(
                f"its column {field.name!r} has {what}, which podreduce can't read. "
                "Leave it out of `columns`"
            )
    return plain, pa.schema(field for field in kind if not unreadable_in(field.type))


def _decoded(
    scan: FileScan, header: Header, schema: Schema, most: int
) -> Iterator[tuple[list[int], list[Any]]]:
    """Runs of records, with the offset of each one's block."""
    parsed, limit = fastavro.parse_schema(schema), min(scan.options.chunk_bytes, DECODED_AT_ONCE)
    offsets: list[int] = []
    rows: list[Any] = []
    size, read = 0, fastavro.schemaless_reader
    for offset, count, data in owned_blocks(scan, header):
        stream = io.BytesIO(data)
        while count:
            start, step = (
                stream.tell(),
                min(count, most - len(rows), limit * count // len(data or b" ") + 1),
            )
            rows += [read(stream, parsed) for _ in range(step)]
            offsets += [offset] * step
            count, size = count - step, size + stream.tell() - start
            if size >= limit or len(rows) == most:
                yield offsets, rows
                offsets, rows, size = [], [], 0
        if stream.tell() < len(data):
            raise OSError(f"the block at offset {offset} has more bytes than its records")
    if rows:
        yield offsets, rows


def _is_julian(metadata: dict[str, bytes]) -> bool:
    if version := metadata.get("org.apache.spark.version"):
        return version < b"3" or "org.apache.spark.legacyDateTime" in metadata
    return metadata.get("writer.proleptic") == b"false"


@contextmanager
def _named_damage() -> Iterator[None]:
    with named_damage("Avro"):
        try:
            yield
        except (
            *(EOFError, LookupError, ValueError, TypeError, ArithmeticError, RecursionError),
            *(zlib.error, cramjam.DecompressionError, fastavro.schema.SchemaParseException),
        ) as error:
            raise OSError(f"{type(error).__name__}: {error}") from None
