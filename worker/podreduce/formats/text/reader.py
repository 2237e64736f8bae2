"""Reads `format: text`: each line is a record."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property

import pyarrow as pa

from podreduce.formats.chunks import Chunk
from podreduce.formats.pieces import Piece
from podreduce.formats.sources import Reading
from podreduce.formats.text.content import (
    Records,
    blocks_from,
    owned_lines,
    refuse_other_kinds,
    sift,
    without_bom,
)
from podreduce.formats.text.lines import (
    Block,
    count_lines,
    line_ends,
    normalise,
    split_lines,
    starts_of,
)


@dataclass
class LineChunk(Chunk):
    block: Block

    def __len__(self) -> int:
        return self._count

    @cached_property
    def _count(self) -> int:
        return count_lines(self.block.data)

    def batch(self) -> pa.RecordBatch:
        return pa.record_batch([split_lines(self.lines()).view(pa.string())], ["line"])

    def positions(self) -> Sequence[int]:
        offsets: list[int] = (starts_of(line_ends(self.block.data)) + self.block.offset).tolist()
        return offsets

    def values(self) -> Sequence[str]:
        lines = self.lines().decode().split("\n")
        lines.pop()
        return lines

    def lines(self) -> bytes:
        return normalise(without_bom(self.block))


def read_text(reading: Reading) -> Iterator[Chunk]:
    for block in owned_lines(reading):
        if not without_bom(block):
            continue
        if reading.raw:
            yield LineChunk(block)
            continue
        if block.offset == 0:
            refuse_other_kinds(block.data)
        try:
            chunk = _checked(block)
        except UnicodeDecodeError:
            lines = Records.cut(block, line_ends(block.data))
            yield from sift(reading, lines, lambda run: _checked(_joined(run)))
        else:
            yield chunk


def pieces_of_lines(reading: Reading, count: int) -> Iterator[Piece]:
    """Cuts a file after every `count` lines, for which all of it has to be read."""
    file = reading.piece.file
    start = lines_seen = 0
    for block in blocks_from(reading, 0, file.size):
        ends = line_ends(block.data) + block.offset
        for end in ends[count - 1 - lines_seen % count :: count].tolist():
            yield Piece(file, start, end, splittable=False, aligned=True)
            start = end
        lines_seen += len(ends)
    if start < file.size:
        yield Piece(file, start, file.size, splittable=False, aligned=True)


def _checked(block: Block) -> LineChunk:
    if not block.data.isascii():
        block.data.decode()
    return LineChunk(block)


def _joined(lines: Records) -> Block:
    return Block(lines.offsets[0], b"".join(lines.data))
