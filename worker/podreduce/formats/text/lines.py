"""Cuts a stream of bytes into lines, a block at a time. LF, CRLF and a lone CR end a line."""

import io
import re
from collections.abc import Iterable, Iterator
from typing import NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

from podreduce.formats.faults import TooLongError
from podreduce.records.arrays import Flags

LF, CR = b"\n\r"
LINE_BREAK = re.compile(rb"\r\n?|\n")
_FEW_BYTES = 4096
"""For less, as in a tiny file, Python is quicker than the calls to numpy and Arrow."""

Offsets = NDArray[np.intp]


class Block(NamedTuple):
    """Whole lines or rows, as they are in the stream. Only the stream's last may lack its end."""

    offset: int
    data: bytes

    @classmethod
    def joined(cls, blocks: list["Block"]) -> "Block":
        return cls(blocks[0].offset, b"".join(block.data for block in blocks))

    @property
    def end(self) -> int:
        return self.offset + len(self.data)

    def before(self, length: int) -> "Block":
        return Block(self.offset, self.data[:length])

    def after(self, length: int) -> "Block":
        return Block(self.offset + length, self.data[length:])


def line_blocks(reads: Iterable[bytes], limit: int, offset: int = 0) -> Iterator[Block]:
    """Regroups the reads into whole lines. A line over `limit` bytes is a MalformedError."""
    held, ends_in_cr = io.BytesIO(), False  # Its value is taken without a copy.

    def taken() -> Block:
        nonlocal held, offset
        block, held = Block(offset, held.getvalue()), io.BytesIO()
        offset = block.end
        if len(block.data) > limit:
            check_lengths(block, line_ends(block.data), limit, "a line")
        return block

    for data in filter(None, reads):
        last_lf = data.rfind(LF)
        # A CR at the very end has to wait, because an LF may follow it.
        cut = max(last_lf, data.rfind(CR, last_lf + 1, -1)) + 1
        if cut or ends_in_cr:
            held.write(memoryview(data)[:cut])
            yield taken()
        held.write(memoryview(data)[cut:])
        ends_in_cr = data[-1] == CR
        if held.tell() > limit + 1:
            raise TooLongError(limit, offset, "a line")
    if held.tell():
        yield taken()


def line_ends(data: bytes) -> Offsets:
    """For each line, the position just past its line break."""
    return np.flatnonzero(_is_end(data)) + 1


def starts_of(ends: Offsets) -> Offsets:
    return np.concatenate(([0], ends))[:-1]


def end_of_line(data: bytes, position: int) -> int:
    """The position just past the line that holds `position`."""
    line_break = LINE_BREAK.search(data, position)
    return line_break.end() if line_break else len(data)


def normalise(data: bytes) -> bytes:
    """The same lines, each ended by one LF."""
    if CR in data:
        data = data.replace(b"\r\n", b"\n").replace(b"\r", b"\n")
    return data + b"\n" if data and data[-1] != LF else data


def lines_with_ends(data: bytes) -> pa.Array:
    """A binary column of the lines, each ended by LF. It shares the data if it can."""
    data = normalise(data)
    offsets = np.append(0, line_ends(data)).astype(np.int32)
    buffers = [None, pa.py_buffer(offsets), pa.py_buffer(data)]
    return pa.Array.from_buffers(pa.binary(), len(offsets) - 1, buffers)


def split_lines(data: bytes) -> pa.Array:
    """The lines as a binary column, without their line breaks."""
    if len(data) < _FEW_BYTES:
        return pa.array(data.splitlines(), pa.binary())
    return pc.binary_slice(lines_with_ends(data), 0, -1)


def count_lines(data: bytes) -> int:
    return int(np.count_nonzero(_is_end(data)))


def check_lengths(block: Block, ends: Offsets, limit: int, what: str) -> None:
    starts = starts_of(ends)
    for row in np.flatnonzero(ends - starts > limit):
        if len(block.data[starts[row] : ends[row]].rstrip(b"\r\n")) > limit:
            raise TooLongError(limit, block.offset + int(starts[row]), what)


def _is_end(data: bytes) -> Flags:
    codes = np.frombuffer(data, np.uint8)
    is_end: Flags = codes == LF
    if CR in data:
        is_end[:-1] |= (codes[:-1] == CR) & ~is_end[1:]
    is_end[-1:] = True
    return is_end
