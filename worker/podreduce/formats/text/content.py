"""What the formats of text share: decompressing, decoding, and finding the lines of a piece."""

import codecs
import re
from collections.abc import Callable, Iterable, Iterator, Sequence
from itertools import compress
from typing import NamedTuple

from podreduce.formats.compression import codec_of, decompress
from podreduce.formats.faults import BadRecord, MalformedError
from podreduce.formats.registry import FORMATS
from podreduce.formats.scan import Decoded, FileScan, good_runs
from podreduce.formats.text.lines import Block, Offsets, end_of_line, line_blocks, starts_of
from podreduce.model.errors import JobError, Reason
from podreduce.model.spec.inputs import InputSpec

BOM = codecs.BOM_UTF8
_NO_FORMAT = "which podreduce can't read. Convert it to Parquet"
_TAR = {rb".{257}ustar[ \0]": "it is a tar archive: extract its files first"}
_NOT_TEXT = {
    **_TAR,
    **{
        f.magic: f"it is {f.article} {f.title} file: {f.advice}"
        for f in FORMATS.values()
        if f.magic
    },
    rb"ARROW1\0\0": "it is an Arrow or Feather file, " + _NO_FORMAT,
    rb"\x1f\x8b\x08": "it is compressed with gzip: rename it to end in .gz",
    rb"BZh[1-9]1AY&SY": "it is compressed with bzip2: rename it to end in .bz2",
    rb"\x28\xb5\x2f\xfd": "it is compressed with zstd: rename it to end in .zst",
    rb"\x04\x22\x4d\x18": "it is compressed with lz4: rename it to end in .lz4",
    rb"\xfd7zXZ\x00": "it is compressed with xz: rename it to end in .xz",
    rb"PK\x03\x04": "it is a zip archive or a workbook: extract its files, or save it as CSV",
    rb"7z\xbc\xaf\x27\x1c|Rar!\x1a\x07": "it is a 7z or RAR archive: extract its files first",
    rb"\xd0\xcf\x11\xe0": "it is an Excel workbook or another Office file: save it as CSV",
    rb"\xff\xfe\0\0|\0\0\xfe\xff": "it is UTF-32: set `encoding: utf-32`",
    rb"\xff\xfe|\xfe\xff": "it is UTF-16: set `encoding: utf-16`",
    rb"(?:[^\0]\0){8}": "it is UTF-16: set `encoding: utf-16-le`",
    rb"(?:\0[^\0]){8}": "it is UTF-16: set `encoding: utf-16-be`",
}
"""By a file's first bytes."""
_ANY_NOT_TEXT = re.compile(b"|".join(_NOT_TEXT), re.DOTALL)
_HEAD_BYTES = 512


class Records(NamedTuple):
    """The bytes of records one by one, with their line breaks."""

    offsets: list[int]
    data: list[bytes]

    @classmethod
    def cut(cls, block: Block, ends: Offsets) -> "Records":
        starts = starts_of(ends)
        spans = map(slice, starts.tolist(), ends.tolist())
        return cls((starts + block.offset).tolist(), list(map(block.data.__getitem__, spans)))

    def where(self, wanted: Sequence[object]) -> "Records":
        return Records(list(compress(self.offsets, wanted)), list(compress(self.data, wanted)))

    def part(self, run: slice) -> "Records":
        return Records(self.offsets[run], self.data[run])


def check_encoding(encoding: str | None) -> None:
    try:
        "a".encode(encoding or "utf-8")
    except LookupError:
        message = f"`encoding` {encoding!r} is not a text encoding such as cp1252 or utf-16"
        raise JobError(Reason.INVALID_JOB, message) from None


def is_stream(spec: InputSpec, url: str) -> bool:
    """Whether the text differs from the file's bytes, so that it can only be read from the top."""
    return codec_of(url) is not None or not _is_utf8(spec.encoding)


def decompressed(scan: FileScan, end: int) -> Iterator[bytes]:
    """The whole file's bytes. Those up to `end`, as stored, are fetched in one request."""
    size, codec = scan.options.chunk_bytes, codec_of(scan.file.url)
    reads = scan.file.reads(0, end, size)
    return decompress(codec, reads, size) if codec else reads


def blocks_from(scan: FileScan, start: int, end: int) -> Iterator[Block]:
    """Lines in UTF-8 from `start` to the file's end. Those past `end` cost further requests."""
    limit = scan.options.max_record_size
    if not is_stream(scan.spec, scan.file.url):
        reads = scan.file.reads(start, end, scan.options.chunk_bytes)
        return line_blocks(reads if start else _only_text(scan, reads), limit, start)
    reads = decompressed(scan, end)
    if scan.spec.encoding and not _is_utf8(scan.spec.encoding):
        reads = _transcoded(reads, scan.spec.encoding)
    blocks = line_blocks(_only_text(scan, reads), limit)
    if not start:
        return blocks
    return (block.after(max(start - block.offset, 0)) for block in blocks if block.end > start)


def last_start(scan: FileScan) -> int | None:
    """A piece owns the records that start after its start, up to and at its end, as in Hadoop."""
    piece = scan.piece
    if piece.end >= piece.file.size:
        return None
    return piece.end - 1 if piece.aligned else piece.end


def owned_lines(scan: FileScan) -> Iterator[Block]:
    piece, last = scan.piece, last_start(scan)
    skip_first = piece.start > 0 and not piece.aligned
    for block in blocks_from(scan, piece.start, piece.end):
        done = last is not None and last < block.end
        if last is not None and done:
            block = block.before(end_of_line(block.data, last - block.offset))
        if skip_first:
            block, skip_first = block.after(end_of_line(block.data, 0)), False
        if block.data:
            yield block
        if done:
            return
        del block  # It may be a huge line, and the next one is about to be read.


def without_bom(block: Block) -> bytes:
    return block.data if block.offset else block.data.removeprefix(BOM)


def parse_or_reject(
    scan: FileScan, records: Records, parse: Callable[[Records], Decoded]
) -> Iterator[Decoded]:
    """Parses the runs of good records, and rejects each on which `parse` raises ValueError."""
    is_head_checked = scan.piece.start == 0

    def reject(index: int, error: ValueError) -> None:
        nonlocal is_head_checked
        if not is_head_checked:  # So that every task gives the same reason.
            _refuse_other_kinds(scan, scan.file.read(0, _HEAD_BYTES))
            is_head_checked = True
        data, reason = records.data[index].rstrip(b"\r\n"), str(error)
        if isinstance(error, UnicodeDecodeError):
            reason = (
                f"byte {error.object[error.start]:#04x} is not valid UTF-8. Set this input's "
                "`encoding` to the file's, such as cp1252 or latin-1"
            )
        scan.options.reject(BadRecord(scan.file.url, records.offsets[index], data, reason))

    return good_runs(len(records.data), lambda run: parse(records.part(run)), reject)


def _only_text(scan: FileScan, reads: Iterator[bytes]) -> Iterator[bytes]:
    head, held = b"", []
    while len(head) < _HEAD_BYTES and (data := next(reads, None)) is not None:
        head += data[:_HEAD_BYTES]
        held.append(data)
    _refuse_other_kinds(scan, head)
    yield from held
    yield from reads


def _refuse_other_kinds(scan: FileScan, head: bytes) -> None:
    """A command gets text unchecked, but would take an archive's headers for lines of it."""
    if _ANY_NOT_TEXT.match(head):
        for signature, message in (_TAR if scan.options.for_command else _NOT_TEXT).items():
            if re.match(signature, head, re.DOTALL):
                raise MalformedError(message)


def _is_utf8(encoding: str | None) -> bool:
    return encoding is None or codecs.lookup(encoding).name in ("utf-8", "utf-8-sig")


def _transcoded(reads: Iterable[bytes], encoding: str) -> Iterator[bytes]:
    try:
        for text in codecs.iterdecode(reads, encoding):
            yield text.encode()
    except UnicodeError as error:
        raise MalformedError(f"it is not in the input's `encoding`, {encoding}: {error}") from None
