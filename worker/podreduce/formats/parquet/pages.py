"""Reads the headers of a column chunk's pages, which pyarrow doesn't expose.

Only they tell how much memory decoding will take. They are in Thrift's compact protocol.
"""

from collections.abc import Iterator
from io import BufferedIOBase, BytesIO
from typing import Any, NamedTuple

import pyarrow.parquet as pq
from isal.isal_zlib import crc32

_HEADER_SIZES = (2**8, 2**14, 2**24)
"""Tried in turn. A header is longer than the first only if it holds long statistics."""
_SIZE, _STORED_SIZE, _CHECKSUM, _DATA, _DICTIONARY, _DATA_V2 = 2, 3, 4, 5, 7, 8
"""Fields of a page header. The first field in each of the last three counts the values."""
_BOOLEANS, _INTEGERS, _BINARY, _STRUCT = (1, 2), (4, 5, 6), 8, 12


class Page(NamedTuple):
    size: int
    stored_size: int
    values: int
    is_dictionary: bool = False
    checksum: int | None = None


def byte_range(chunk: pq.ColumnChunkMetaData) -> range:
    start = chunk.dictionary_page_offset or chunk.data_page_offset
    return range(start, start + chunk.total_compressed_size)


def read_pages(stream: BufferedIOBase, chunk: pq.ColumnChunkMetaData) -> Iterator[Page]:
    """Each is given with the stream at the start of its data."""
    span = byte_range(chunk)
    position = span.start
    while position < span.stop:
        header, length = _header(stream, position)
        details = header.get(_DATA) or header.get(_DATA_V2) or header.get(_DICTIONARY) or {}
        sizes = header[_SIZE], header[_STORED_SIZE], details.get(1, 0)
        stream.seek(position + length)
        yield Page(*sizes, _DICTIONARY in header, header.get(_CHECKSUM))
        position += length + header[_STORED_SIZE]


def have_true_checksums(stream: BufferedIOBase, chunk: pq.ColumnChunkMetaData) -> bool:
    return all(
        page.checksum is None or page.checksum % 2**32 == crc32(stream.read(page.stored_size))
        for page in read_pages(stream, chunk)
    )


def _header(stream: BufferedIOBase, position: int) -> tuple[dict[int, Any], int]:
    for size in _HEADER_SIZES:
        stream.seek(position)
        data = BytesIO(stream.read(size))
        try:
            header = _struct(data)
            if min(header[_SIZE], header[_STORED_SIZE]) >= 0:
                return header, data.tell()
        except (LookupError, TypeError, OverflowError, RecursionError):
            continue
    raise OSError(f"the page header at offset {position} can't be read")


def _struct(data: BytesIO) -> dict[int, Any]:
    """Its integers and structs, by field number."""
    fields: dict[int, Any] = {}
    number = 0
    while head := data.read(1)[0]:
        step, kind = divmod(head, 16)
        number = number + step if step else _signed(data)
        if kind in _INTEGERS:
            fields[number] = _signed(data)
        elif kind == _STRUCT:
            fields[number] = _struct(data)
        elif kind == _BINARY:
            data.seek(_unsigned(data), 1)
        elif kind not in _BOOLEANS:
            raise LookupError(kind)
    return fields


def _unsigned(data: BytesIO) -> int:
    number = shift = 0
    while (byte := data.read(1)[0]) >= 0x80 and shift < 64:
        number, shift = number | (byte & 0x7F) << shift, shift + 7
    return number | byte << shift


def _signed(data: BytesIO) -> int:
    number = _unsigned(data)
    return (number >> 1) ^ -(number & 1)
