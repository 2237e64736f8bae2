"""Writes `format: orc`."""

import io
import sys
from collections.abc import Iterable
from functools import partial
from typing import Any

import pyarrow as pa
import pyarrow.orc

from podreduce.formats.converting import WRITTEN_SCHEMA, ConvertingWriter
from podreduce.formats.input_file import InputFile
from podreduce.formats.orc.columns import IN_MICROSECONDS
from podreduce.formats.orc.footer import read_varint
from podreduce.model.quantity import KIB, MIB
from podreduce.records.arrays import to_numpy
from podreduce.records.types.nested import map_leaves
from podreduce.records.types.times import TICKS_A_DAY
from podreduce.storage import Writer

_CODECS = {"none": "uncompressed", "gzip": "zlib"}
_STRIPE_BYTES = 32 * MIB
_GREGORIAN = b"\x58\x02"
"""The footer's field `calendar`."""
_PLAIN_BLOCK = (2 * len(_GREGORIAN) + 1).to_bytes(3, "little")


class OrcWriter(ConvertingWriter):
    suffix = ".orc"
    largest_table = 16 * MIB
    footer_bytes = 128
    column_bytes = 768 * KIB

    def stored_type(self, kind: pa.DataType) -> pa.DataType:
        if pa.types.is_time(kind) or pa.types.is_decimal256(kind):
            raise ValueError(f"ORC has no type for {kind}")
        return pa.decimal128(kind.precision, kind.scale) if pa.types.is_decimal(kind) else kind

    def write_stored(
        self, schema: pa.Schema, written: str, file: Writer, batches: Iterable[pa.RecordBatch]
    ) -> None:
        attributes = {WRITTEN_SCHEMA.encode(): written}
        if "timestamp[ns" not in str(schema.types):
            attributes[IN_MICROSECONDS] = "true"
        schema = schema.set(0, schema.field(0).with_metadata(attributes))
        codec = self.spec.compression or "snappy"
        stream = _WithCalendar(file, is_compressed=codec != "none")
        # A file grows by whole stripes, so they must be small beside `fileSize`.
        stripe = min(_STRIPE_BYTES, (self.spec.file_size or sys.maxsize) // 4)
        with pyarrow.orc.ORCWriter(
            stream, compression=_CODECS.get(codec, codec), stripe_size=stripe, batch_size=8 * KIB
        ) as writer:
            writer.write(schema.empty_table())
            for batch in batches:
                for name, column in zip(schema.names, batch.columns, strict=True):
                    map_leaves(column, partial(_without_early_fractions, name))
                writer.write(pa.Table.from_arrays(batch.columns, schema=schema))
        stream.finish()

    def written_schema(self, source: InputFile) -> bytes | None:
        schema = pyarrow.orc.ORCFile(source.stream).schema
        attributes = schema.field(0).metadata if schema else None
        return (attributes or {}).get(WRITTEN_SCHEMA.encode())


def _without_early_fractions(name: str, values: pa.Array) -> pa.Array:
    """Arrow would write negative nanoseconds, on which Spark and Hive fail."""
    if pa.types.is_timestamp(values.type):
        ticks = to_numpy(values.drop_null())
        if (ticks[ticks < 0] % (TICKS_A_DAY[values.type.unit] // 86_400)).any():
            raise ValueError(
                f"column {name!r} holds a time before 1970 with a fraction of a second, which "
                "Arrow can't write as ORC. Truncate it to seconds, or write Parquet or Avro"
            )
    return values


class _WithCalendar(io.RawIOBase):
    """Adds to the footer that dates are Gregorian. Arrow omits that, so Java would shift old ones.

    A file ends in the footer, the postscript, whose first field is the footer's size, and one byte
    for the postscript's size.
    """

    def __init__(self, file: Writer, is_compressed: bool) -> None:
        self._file, self._tail = file, b""
        self._addition = _PLAIN_BLOCK * is_compressed + _GREGORIAN

    def writable(self) -> bool:
        return True

    def write(self, data: Any) -> int:
        held = self._tail + bytes(data)
        self._file.write(held[:-256])
        self._tail = held[-256:]
        return len(data)

    def finish(self) -> None:
        start = len(self._tail) - 1 - self._tail[-1]
        size, end = read_varint(self._tail, start + 1)
        script = b"\x08" + _as_varint(size + len(self._addition)) + self._tail[end:-1]
        self._file.write(self._tail[:start] + self._addition + script + bytes([len(script)]))


def _as_varint(number: int) -> bytes:
    return (
        bytes([number]) if number < 128 else bytes([number % 128 + 128]) + _as_varint(number >> 7)
    )
