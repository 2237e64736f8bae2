"""Reads `format: sequencefile`. A piece owns the records that follow the sync marks in it."""

import io
import struct
from collections.abc import Iterator
from functools import partial
from typing import NamedTuple

from podreduce.formats.chunks import Chunk, ObjectChunk
from podreduce.formats.compression import decompress
from podreduce.formats.faults import BadRecord, MalformedError, TooLongError
from podreduce.formats.input_file import as_file
from podreduce.formats.scan import FileScan
from podreduce.formats.sequencefile.writables import Decoder, decoder_of, read_vint
from podreduce.model.quantity import MIB

MAGIC = b"SEQ\x06"
SYNC_ESCAPE = b"\xff\xff\xff\xff"
"""Stands where a record's length would, before the file's own 16 random bytes."""
SYNC_BYTES = 20
RECORD_OVERHEAD = 64
"""Counted for each record of a chunk, since Python's objects outweigh tiny records."""
LARGEST_BLOCK = 64 * MIB
"""A block of many records may be this large even where `maxRecordSize` is less."""

_LENGTHS = struct.Struct(">ii")
_CODECS = {
    "DefaultCodec": "zlib",
    "DeflateCodec": "zlib",
    "GzipCodec": "gzip",
    "BZip2Codec": "bzip2",
    "ZStandardCodec": "zstd",
    "SnappyCodec": "snappy",
    "Lz4Codec": "lz4",
}

RawRecord = tuple[int, bytes, bytes]
"""The offset of the record or its block, its key and its value."""


class _Header(NamedTuple):
    decode_key: Decoder
    decode_value: Decoder
    codec: str | None
    has_blocks: bool
    sync: bytes
    end: int


class _Cursor:
    def __init__(self, scan: FileScan, start: int, reads: Iterator[bytes]) -> None:
        self.position = start
        self._file = as_file(reads)
        self._limit = scan.options.max_record_size

    def take(self, size: int) -> bytes:
        data = self._file.read(size) if size >= 0 else b""
        if len(data) != size:
            raise MalformedError("it is damaged or truncated", self.position)
        self.position += size
        return data

    def take_sized(self) -> bytes:
        size = read_vint(self.take)
        if size > max(self._limit, LARGEST_BLOCK):
            raise TooLongError(self._limit, self.position, "a block")
        return self.take(size)


def read_sequencefile(scan: FileScan) -> Iterator[Chunk]:
    if not scan.file.size:
        return
    header = _read_header(scan)
    start, end, size = header.end, scan.piece.end, scan.options.chunk_bytes
    if scan.piece.start:
        span = range(max(scan.piece.start, start), end)
        start, reads = scan.file.reads_from(header.sync, span, size)
        if start >= end:
            return
    else:
        reads = scan.file.reads(start, end, size)
    cursor = _Cursor(scan, start, reads)
    held: list[RawRecord] = []
    size = 0
    for record in (_blocks if header.has_blocks else _records)(scan, header, cursor):
        held.append(record)
        size += len(record[1]) + len(record[2]) + RECORD_OVERHEAD
        if size >= scan.options.chunk_bytes:
            yield from _decoded(scan, header, held)
            held, size = [], 0
    yield from _decoded(scan, header, held)


def _read_header(scan: FileScan) -> _Header:
    cursor = _Cursor(scan, 0, scan.file.reads(0, 0, scan.options.chunk_bytes))
    if scan.file.size < len(MAGIC) or cursor.take(len(MAGIC)) != MAGIC:
        raise MalformedError("it is not a SequenceFile of version 6. Skip it with `exclude`")
    key_class, value_class = (cursor.take_sized().decode(errors="replace") for _ in range(2))
    is_compressed, has_blocks = cursor.take(2)
    codec = None
    if is_compressed:
        codec_class = cursor.take_sized().decode(errors="replace")
        codec = _CODECS.get(codec_class.removeprefix("org.apache.hadoop.io.compress."))
        if codec is None:
            raise MalformedError(f"it uses {codec_class}, but only {', '.join(_CODECS)} are known")
    for _ in range(2 * int.from_bytes(cursor.take(4))):  # The metadata's names and values.
        cursor.take_sized()
    sync = SYNC_ESCAPE + cursor.take(SYNC_BYTES - len(SYNC_ESCAPE))
    decoder = partial(
        decoder_of, for_command=scan.options.for_command, hex_bytes=bool(scan.spec.hex_bytes)
    )
    return _Header(
        decoder(key_class), decoder(value_class), codec, bool(has_blocks), sync, cursor.position
    )


def _records(scan: FileScan, header: _Header, cursor: _Cursor) -> Iterator[RawRecord]:
    file_size = scan.file.size
    while (offset := cursor.position) < file_size:
        lengths = cursor.take(_LENGTHS.size)
        size, key_size = _LENGTHS.unpack(lengths)
        if size == -1:
            _check_sync(header, lengths + cursor.take(SYNC_BYTES - len(lengths)), offset)
            if offset >= scan.piece.end:
                return
            continue
        if not 0 <= key_size <= size:
            raise MalformedError("it is damaged: a record's length is impossible", offset)
        if size > scan.options.max_record_size:
            raise TooLongError(scan.options.max_record_size, offset)
        data = cursor.take(size)
        value = data[key_size:]
        if header.codec:
            value = _decompressed(header.codec, value, scan.options.max_record_size, offset)
        yield offset, data[:key_size], value


def _blocks(scan: FileScan, header: _Header, cursor: _Cursor) -> Iterator[RawRecord]:
    limit = max(scan.options.max_record_size, LARGEST_BLOCK)
    while (offset := cursor.position) < scan.piece.end:
        _check_sync(header, cursor.take(SYNC_BYTES), offset)
        if scan.file.size == cursor.position:  # A writer may end with a bare mark.
            return
        count = read_vint(cursor.take)
        key_sizes, keys, value_sizes, values = (
            _decompressed(header.codec or "", cursor.take_sized(), limit, offset) for _ in range(4)
        )
        records = _cut(keys, key_sizes, count, offset), _cut(values, value_sizes, count, offset)
        for key, value in zip(*records, strict=True):
            if len(key) + len(value) > scan.options.max_record_size:
                raise TooLongError(scan.options.max_record_size, offset)
            yield offset, key, value


def _cut(data: bytes, packed_sizes: bytes, count: int, offset: int) -> list[bytes]:
    read = io.BytesIO(packed_sizes).read
    try:
        # Sizes under 128 are one byte each.
        sizes = (
            packed_sizes if len(packed_sizes) == count else [read_vint(read) for _ in range(count)]
        )
    except struct.error:
        sizes = []
    if len(sizes) != count or sum(sizes) != len(data):
        raise MalformedError("it is damaged: a block's lengths don't add up", offset)
    return list(map(io.BytesIO(data).read, sizes))


def _check_sync(header: _Header, mark: bytes, offset: int) -> None:
    if mark != header.sync:
        raise MalformedError("it is damaged: a sync mark is wrong", offset)


def _decompressed(codec: str, packed: bytes, limit: int, offset: int) -> bytes:
    content = bytearray()
    for data in decompress(codec, [packed], max(8 * len(packed), 4096)):
        content += data
        if len(content) > limit:
            raise TooLongError(limit, offset, "a record or block, decompressed,")
    return bytes(content)


def _decoded(scan: FileScan, header: _Header, records: list[RawRecord]) -> Iterator[Chunk]:
    offsets, keys, values = [], [], []
    for offset, key, value in records:
        try:
            decoded_key, decoded_value = header.decode_key(key), header.decode_value(value)
        except (ValueError, IndexError, struct.error) as error:
            scan.options.reject(
                BadRecord(scan.file.url, offset, key + value, f"bad Writable: {error}")
            )
        else:
            offsets.append(offset)
            keys.append(decoded_key)
            values.append(decoded_value)
    if offsets:
        yield ObjectChunk(keys, values, offsets)
