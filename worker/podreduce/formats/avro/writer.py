"""Writes `format: avro`."""

from collections.abc import Iterable
from typing import IO, cast

import fastavro
import pyarrow as pa

from podreduce.formats.avro.blocks import read_header
from podreduce.formats.avro.schemas import avro_schema
from podreduce.formats.converting import WRITTEN_SCHEMA, ConvertingWriter
from podreduce.formats.input_file import InputFile
from podreduce.model.quantity import KIB
from podreduce.records.arrays import is_text
from podreduce.records.batches import cut
from podreduce.records.types.lossless import rows_to_python
from podreduce.records.types.nested import retyped
from podreduce.storage import Writer

BLOCK_BYTES = 64 * KIB
_CODECS = {"none": "null", "gzip": "deflate", "zstd": "zstandard"}


class AvroWriter(ConvertingWriter):
    suffix = ".avro"

    def stored_type(self, kind: pa.DataType) -> pa.DataType:
        if pa.types.is_map(kind) and not is_text(kind.key_type):
            raise ValueError(f"a map has keys of type {kind.key_type}, and Avro's must be text")
        if kind == pa.time64("ns"):
            raise ValueError(f"Avro has no type for {kind}")
        if pa.types.is_timestamp(kind):
            return pa.timestamp("ms" if kind.unit == "s" else kind.unit, kind.tz and "UTC")
        if pa.types.is_fixed_size_binary(kind):
            return pa.binary()
        narrow = {pa.int8(): pa.int32(), pa.int16(): pa.int32(), pa.time32("s"): pa.time32("ms")}
        return narrow.get(kind, kind)

    def write_stored(
        self, schema: pa.Schema, written: str, file: Writer, batches: Iterable[pa.RecordBatch]
    ) -> None:
        kind, codec = pa.struct(schema), self.spec.compression or "snappy"
        plain = retyped(kind, _as_number)
        numbers = (
            pa.RecordBatch.from_struct_array(b.to_struct_array().view(plain)) for b in batches
        )
        parts = (part for batch in numbers for part in cut(batch, 4 * BLOCK_BYTES))
        fastavro.writer(
            cast(IO[bytes], file),
            avro_schema(kind, "row"),
            (row for part in parts for row in rows_to_python(part)),
            codec=_CODECS.get(codec, codec),
            sync_interval=BLOCK_BYTES,
            metadata={WRITTEN_SCHEMA: written},
        )

    def written_schema(self, source: InputFile) -> bytes | None:
        return read_header(source).metadata.get(WRITTEN_SCHEMA)


def _as_number(kind: pa.DataType) -> pa.DataType:
    """fastavro takes a time as its number, which is faster, and holds any year."""
    return pa.type_for_alias(f"int{kind.bit_width}") if pa.types.is_temporal(kind) else kind
