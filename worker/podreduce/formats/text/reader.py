"""Reads `format: text`: each line is a record."""

from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import pairwise

import pyarrow as pa

from podreduce.formats.chunks import Chunk
from podreduce.formats.pieces import Piece
from podreduce.formats.scan import FileScan
from podreduce.formats.text.content import (
    Records,
    blocks_from,
    owned_lines,
    parse_or_reject,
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
from podreduce.model.quantity import MIB

LARGE_BLOCK = 8 * MIB
"""A larger block is decoded line by line, which saves one copy of its long line."""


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
        data = self.lines()
        if len(data) < LARGE_BLOCK:
            return str(memoryview(data)[:-1], "utf-8").split("\n")
        spans = pairwise([0, *line_ends(data).tolist()])
        return [str(memoryview(data)[start : end - 1], "utf-8") for start, end in spans]

    def record(self, index: int) -> str:
        return self.values()[index]

    def lines(self) -> bytes:
        return normalise(without_bom(self.block))


def read_text(scan: FileScan) -> Iterator[Chunk]:
    for block in owned_lines(scan):
        if scan.options.for_command or _is_utf8(block.data):
            yield from [LineChunk(block)] if without_bom(block) else []
        else:
            yield from parse_or_reject(scan, Records.cut(block, line_ends(block.data)), _decodable)
        del block  # It may be a huge line, and the next one is about to be read.


def pieces_of_lines(scan: FileScan, count: int) -> Iterator[Piece]:
    """Cuts a file after every `count` lines, for which all of it has to be read."""
    file = scan.piece.file
    start = lines_seen = 0
    unchecked = scan._replace(options=replace(scan.options, for_command=True))
    for block in blocks_from(unchecked, 0, file.size):
        ends = line_ends(block.data) + block.offset
        for end in ends[count - 1 - lines_seen % count :: count].tolist():
            yield Piece(file, start, end, splittable=False, aligned=True)
            start = end
        lines_seen += len(ends)
    if start < file.size:
        yield Piece(file, start, file.size, splittable=False, aligned=True)


def _is_utf8(data: bytes) -> bool:
    with suppress(UnicodeDecodeError):
        return data.isascii() or bool(data.decode())
    return False


def _decodable(lines: Records) -> LineChunk:
    data = b"".join(lines.data)
    data.decode()
    return LineChunk(Block(lines.offsets[0], data))
