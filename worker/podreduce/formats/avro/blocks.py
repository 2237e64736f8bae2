"""An Avro file's header and blocks. A piece owns the blocks whose sync marker starts in it."""

import io
import zlib
from collections.abc import Iterator
from typing import Any, NamedTuple

import cramjam
import fastavro

from podreduce.formats.compression import decompress
from podreduce.formats.faults import MalformedError
from podreduce.formats.input_file import InputFile, as_file
from podreduce.formats.scan import INTERPRETER_BYTES, FileScan
from podreduce.model.quantity import KIB, MIB, describe_bytes

MAGIC, SYNC_BYTES = b"Obj\x01", 16
_STREAM_CODECS = {"bzip2": "bzip2", "xz": "xz", "zstandard": "zstd"}
_BLOCK_COPIES = 6
"""Of a block that is one huge record, between the file and the batch."""


class Header(NamedTuple):
    metadata: dict[str, bytes]
    sync: bytes
    has_blocks: bool


def read_header(file: InputFile) -> Header:
    stream = as_file(file.reads(0, min(16 * KIB, file.size), 16 * KIB))
    if stream.read(len(MAGIC)) != MAGIC:
        raise OSError("it has no Avro header")
    metadata: Any = fastavro.schemaless_reader(stream, {"type": "map", "values": "bytes"})
    return Header(metadata, _exactly(stream, SYNC_BYTES), bool(stream.peek(1)))


def owned_blocks(scan: FileScan, header: Header) -> Iterator[tuple[int, int, bytes]]:
    """Each block's offset, its number of records, and its bytes decompressed."""
    file, piece, most = scan.file, scan.piece, scan.options.free_memory // _BLOCK_COPIES
    position, reads = file.reads_from(header.sync, range(piece.start, piece.end), MIB)
    (stream := as_file(reads)).read(SYNC_BYTES)
    while position < piece.end and stream.peek(1):
        start = position + SYNC_BYTES
        count, size = _long(stream), _long(stream)
        if count < 0 or not 0 <= size <= file.size - start:
            raise OSError(f"the block at offset {start} has an invalid size")
        data = _exactly(stream, size) if size <= most else b""
        if size > most or len(data := _decompressed(header, data, most)) > most:
            needed = max(size, len(data)) * _BLOCK_COPIES + INTERPRETER_BYTES
            raise MalformedError(
                f"a block doesn't fit in a slot of {describe_bytes(scan.options.memory)}. Raise "
                f"`workers.slotMemory` to at least {describe_bytes(needed)}",
                start,
            )
        if stream.read(SYNC_BYTES) != header.sync:
            raise OSError(f"the block at offset {start} doesn't end in the file's sync marker")
        position = start + len(encoded_long(count) + encoded_long(size)) + size
        yield start, count, data


def encoded_long(number: int) -> bytes:
    fastavro.schemaless_writer(data := io.BytesIO(), "long", number)
    return data.getvalue()


def _long(stream: io.BufferedReader) -> int:
    number: Any = fastavro.schemaless_reader(stream, "long")
    return int(number)


def _exactly(stream: io.BufferedReader, size: int) -> bytes:
    if len(data := stream.read(size)) < size:
        raise OSError("it is truncated")
    return data


def _decompressed(header: Header, data: bytes, most: int) -> bytes:
    """It stops soon after `most` bytes."""
    codec = header.metadata.get("avro.codec", b"null").decode()
    if codec == "null":
        return data
    if codec == "deflate":
        return zlib.decompressobj(-zlib.MAX_WBITS).decompress(data, most + 1)
    if codec == "snappy":
        plain = bytes(cramjam.snappy.decompress_raw(data[:-4]))
        if zlib.crc32(plain) != int.from_bytes(data[-4:]):
            raise OSError("a block's checksum is wrong")
        return plain
    if codec not in _STREAM_CODECS:
        raise MalformedError(f"it is compressed with {codec}, which podreduce can't read")
    held = io.BytesIO()
    for part in decompress(_STREAM_CODECS[codec], [data], 256 * KIB):
        if held.write(part) and held.tell() > most:
            break
    return held.getvalue()
