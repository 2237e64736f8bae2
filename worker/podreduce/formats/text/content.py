"""What the formats of text share: unpacking, decoding, and finding the lines of a piece."""

import codecs
import re
from collections.abc import Callable, Iterable, Iterator, Sequence
from itertools import compress
from typing import NamedTuple, TypeVar

from podreduce.formats.compression import codec_of, decompress
from podreduce.formats.faults import BadRecord, MalformedError
from podreduce.formats.sources import Reading
from podreduce.formats.text.lines import Block, Offsets, end_of_line, line_blocks, starts_of
from podreduce.model.spec.inputs import InputSpec

BOM = codecs.BOM_UTF8
_SIGNATURES = {
    rb"PAR1\x15[\x00-\x06]": "it is a Parquet file: set `format: parquet`",
    rb"SEQ[\x04-\x06]": "it is a SequenceFile: set `format: sequencefile`",
    rb"\x1f\x8b\x08": "it is packed with gzip: end its name with .gz",
    rb"BZh[1-9]1AY&SY": "it is packed with bzip2: end its name with .bz2",
    rb"\x28\xb5\x2f\xfd": "it is packed with zstd: end its name with .zst",
    rb"\x04\x22\x4d\x18": "it is packed with lz4: end its name with .lz4",
    rb"\xfd7zXZ\x00": "it is packed with xz: end its name with .xz",
    rb"PK\x03\x04": "it is a zip archive or a workbook: unpack it, or save it as CSV",
    rb"\xff\xfe\0\0|\0\0\xfe\xff": "it is UTF-32: set `encoding: utf-32`",
    rb"\xff\xfe|\xfe\xff": "it is UTF-16: set `encoding: utf-16`",
    rb"(?:[^\0]\0){8}": "it is UTF-16: set `encoding: utf-16-le`",
    rb"(?:\0[^\0]){8}": "it is UTF-16: set `encoding: utf-16-be`",
}
_SIGNATURE = re.compile(b"|".join(b"(%s)" % signature for signature in _SIGNATURES))
_SIGNATURE_BYTES = 16

Parsed = TypeVar("Parsed")


class Records(NamedTuple):
    """The bytes of records one by one, with their line breaks. For the slow, careful path."""

    offsets: list[int]
    data: list[bytes]

    @classmethod
    def cut(cls, block: Block, ends: Offsets) -> "Records":
        starts = starts_of(ends)
        spans = map(slice, starts.tolist(), ends.tolist())
        return cls((starts + block.offset).tolist(), list(map(block.data.__getitem__, spans)))

    def where(self, wanted: Sequence[object]) -> "Records":
        return Records(list(compress(self.offsets, wanted)), list(compress(self.data, wanted)))


def is_stream(spec: InputSpec, url: str) -> bool:
    """Whether the text differs from the file's bytes, so that it can only be read from the top."""
    return codec_of(url) is not None or not is_utf8(spec.encoding)


def is_utf8(encoding: str | None) -> bool:
    return encoding is None or codecs.lookup(encoding).name in ("utf-8", "utf-8-sig")


def unpacked(reading: Reading, end: int) -> Iterator[bytes]:
    """The whole file's bytes. Those up to `end`, as stored, are fetched in one request."""
    reads = reading.source.reads(0, end, reading.chunk_bytes)
    codec = codec_of(reading.url)
    return decompress(codec, reads, reading.chunk_bytes) if codec else reads


def blocks_from(reading: Reading, start: int, end: int) -> Iterator[Block]:
    """Lines in UTF-8 from `start` to the file's end. Those past `end` cost further requests."""
    if not is_stream(reading.spec, reading.url):
        reads = reading.source.reads(start, end, reading.chunk_bytes)
        return line_blocks(reads, reading.limit, start)
    reads = unpacked(reading, end)
    if reading.spec.encoding and not is_utf8(reading.spec.encoding):
        reads = _transcoded(reads, reading.spec.encoding)
    blocks = line_blocks(reads, reading.limit)
    return (block.after(max(start - block.offset, 0)) for block in blocks if block.end > start)


def last_start(reading: Reading) -> int | None:
    """A piece owns the records that start after its start, up to and at its end, as in Hadoop."""
    piece = reading.piece
    if piece.end >= piece.file.size:
        return None
    return piece.end - 1 if piece.aligned else piece.end


def owned_lines(reading: Reading) -> Iterator[Block]:
    piece, last = reading.piece, last_start(reading)
    skip_first = piece.start > 0 and not piece.aligned
    for block in blocks_from(reading, piece.start, piece.end):
        done = last is not None and last < block.end
        if last is not None and done:
            block = block.before(end_of_line(block.data, last - block.offset))
        if skip_first:
            block, skip_first = block.after(end_of_line(block.data, 0)), False
        if block.data:
            yield block
        if done:
            return


def without_bom(block: Block) -> bytes:
    return block.data if block.offset else block.data.removeprefix(BOM)


def refuse_other_kinds(head: bytes) -> None:
    """Fails if these first bytes show that a file is no UTF-8 text at all."""
    match = _SIGNATURE.match(head)
    if match and match.lastindex:
        raise MalformedError(list(_SIGNATURES.values())[match.lastindex - 1])


def sift(
    reading: Reading, records: Records, parse: Callable[[Records], Parsed]
) -> Iterator[Parsed]:
    """Parses all runs of good records, and rejects the ones on which `parse` raises ValueError."""
    may_be_other_kind = not is_stream(reading.spec, reading.url)
    pending = [records] if records.data else []
    while pending:
        offsets, data = run = pending.pop()
        try:
            parsed = parse(run)
        except ValueError as error:
            if may_be_other_kind:
                refuse_other_kinds(reading.source.read(0, _SIGNATURE_BYTES))
                may_be_other_kind = False
            if half := len(data) // 2:
                pending.append(Records(offsets[half:], data[half:]))
                pending.append(Records(offsets[:half], data[:half]))
            else:
                record = data[0].rstrip(b"\r\n")
                reading.reject(BadRecord(reading.url, offsets[0], record, _explain(error)))
        else:
            yield parsed


def _explain(error: ValueError) -> str:
    if not isinstance(error, UnicodeDecodeError):
        return str(error)
    return (
        f"byte {error.object[error.start]:#04x} is not valid UTF-8. Set this input's `encoding` "
        "to the file's, such as cp1252 or latin-1"
    )


def _transcoded(reads: Iterable[bytes], encoding: str) -> Iterator[bytes]:
    try:
        for text in codecs.iterdecode(reads, encoding):
            yield text.encode()
    except UnicodeError as error:
        raise MalformedError(f"it is not in the input's `encoding`, {encoding}: {error}") from None
