"""Reads `format: wholefile`: each file is one record, of its path and its content."""

from collections.abc import Iterator

from podreduce.formats.chunks import Chunk, ObjectChunk
from podreduce.formats.compression import codec_of
from podreduce.formats.faults import MalformedError, too_long
from podreduce.formats.sources import Reading
from podreduce.formats.text.content import unpacked


def read_wholefile(reading: Reading) -> Iterator[Chunk]:
    """The content is bytes, or text if the input has an `encoding`."""
    if reading.raw:
        yield from _in_chunks(reading)
        return
    file, encoding = reading.piece.file, reading.spec.encoding
    if file.size > reading.limit and not codec_of(file.url):
        raise too_long(reading.limit, what="the file")
    content = bytearray()
    for data in unpacked(reading, file.size):
        content += data
        if len(content) > reading.limit:
            raise too_long(reading.limit, what="the unpacked file")
    try:
        value = content.decode(encoding).removeprefix("\ufeff") if encoding else bytes(content)
    except UnicodeError as error:
        raise MalformedError(f"it is not in the input's `encoding`, {encoding}: {error}") from None
    yield ObjectChunk([file.url], [value], [0])


def _in_chunks(reading: Reading) -> Iterator[Chunk]:
    """A command takes a file of any size as a stream. Only the first chunk counts as a record."""
    reads = unpacked(reading, reading.piece.file.size)
    yield ObjectChunk([reading.url], [next(reads, b"")], [0])
    for data in reads:
        yield ObjectChunk([reading.url], [data], [])
