"""Reads `format: wholefile`: each file is one record, of its path and its content."""

from collections.abc import Iterator

from podreduce.formats.chunks import Chunk, ObjectChunk
from podreduce.formats.compression import codec_of
from podreduce.formats.faults import MalformedError, TooLongError
from podreduce.formats.scan import FileScan
from podreduce.formats.text.content import decompressed


def read_wholefile(scan: FileScan) -> Iterator[Chunk]:
    """The content is bytes, or text if the input has an `encoding`."""
    if scan.options.for_command:
        yield from _in_chunks(scan)
        return
    file, encoding = scan.piece.file, scan.spec.encoding
    if file.size > scan.options.max_record_size and not codec_of(file.url):
        raise TooLongError(scan.options.max_record_size, what="the file")
    content = bytearray()
    for data in decompressed(scan, file.size):
        content += data
        if len(content) > scan.options.max_record_size:
            raise TooLongError(scan.options.max_record_size, what="the decompressed file")
    try:
        value = content.decode(encoding).removeprefix("\ufeff") if encoding else bytes(content)
    except UnicodeError as error:
        raise MalformedError(f"it is not in the input's `encoding`, {encoding}: {error}") from None
    yield ObjectChunk([file.url], [value], [0])


def _in_chunks(scan: FileScan) -> Iterator[Chunk]:
    """A command takes a file of any size as a stream. Only the first chunk counts as a record."""
    reads = decompressed(scan, scan.file.size)
    yield ObjectChunk([scan.file.url], [next(reads, b"")], [0])
    for data in reads:
        yield ObjectChunk([scan.file.url], [data], [])
