"""Finds where the rows of a CSV file end, exactly, from any offset.

A quote opens a cell only as its first character, and is text anywhere else outside a cell. Inside,
two quotes stand for one, and a single one closes the cell: a delimiter or line break must follow.
"""

import re
from collections import deque
from collections.abc import Iterable, Iterator
from dataclasses import dataclass

import numpy as np

from podreduce.formats.csv.dialect import Dialect
from podreduce.formats.faults import MalformedError
from podreduce.formats.scan import FileScan
from podreduce.formats.text.content import BOM, blocks_from
from podreduce.formats.text.lines import Block, Offsets, check_lengths, end_of_line, line_ends
from podreduce.model.quantity import KIB, describe_bytes

QUOTE_HINT = "If quotes are ordinary text in this file, set `csv.quote` to ''"
PROBE_BYTES = 16 * KIB


@dataclass(frozen=True)
class RowFinder:
    dialect: Dialect
    limit: int
    multiline: bool = True

    def row_ends(self, block: Block, inside: bool = False) -> Offsets:
        """The positions just past each row that ends in the block, which may start in a cell."""
        ends = line_ends(block.data)
        if not self.dialect.has_quotes(block.data):
            return ends[:0] if inside else ends
        runs, inside_before = self._quote_states(block, inside)
        is_quoted = inside_before[np.searchsorted(runs, ends)]
        if not self.multiline and is_quoted.any():
            raise MalformedError(
                "a quoted cell holds a line break or is never closed, but `csv.multiline` is false",
                block.offset + int(ends[is_quoted.argmax()]) - 1,
            )
        return ends[~is_quoted]

    def row_blocks(self, lines: Iterable[Block]) -> Iterator[Block]:
        """Regroups blocks of whole lines, the first of which starts a row, into whole rows."""
        held: list[Block] = []
        for block in lines:
            if not held and not self.dialect.has_quotes(block.data):
                yield block
                continue
            ends = self.row_ends(block, inside=bool(held))
            cut = int(ends[-1]) if len(ends) else 0
            if cut:
                yield self._joined([*held, block.before(cut)])
                held = []
            if cut < len(block.data):
                held.append(block.after(cut))
                if block.end - held[0].offset > self.limit + 2:
                    raise MalformedError(
                        f"a row is longer than maxRecordSize ({describe_bytes(self.limit)}), "
                        f"or one of its quotes is never closed. {QUOTE_HINT}",
                        held[0].offset,
                    )
        if held:
            raise MalformedError(
                f"a quote in this row is never closed. {QUOTE_HINT}", held[0].offset
            )

    def _joined(self, blocks: list[Block]) -> Block:
        block = Block.joined(blocks)
        if len(block.data) > self.limit:
            check_lengths(block, self.row_ends(block), self.limit, "a row")
        return block

    def _quote_states(self, block: Block, inside: bool) -> tuple[Offsets, Offsets]:
        """Where each run of quotes starts, and whether a cell is open before each and at the end.

        A run of even length changes nothing. An odd one at the start of a cell flips the state.
        Any other odd one leaves it closed, whatever it was. So the state is the parity of the
        flips since the last such reset, which needs no loop.
        """
        data, quote = self.dialect.masked(block.data), ord(self.dialect.quote)
        if block.offset == 0 and data.startswith(BOM):
            data = b"\n" * len(BOM) + data[len(BOM) :]
        codes = np.frombuffer(data + b"\n", np.uint8)  # Serves as both index -1 and the end.
        is_edge = np.zeros(256, np.bool_)
        is_edge[list(self.dialect.delimiters + b"\r\n")] = True

        quotes = np.flatnonzero(codes == quote)
        starts, ends = quotes[codes[quotes - 1] != quote], quotes[codes[quotes + 1] != quote] + 1
        is_odd = ((ends - starts) & 1).astype(np.bool_)
        starts_cell = is_edge[codes[starts - 1]]
        flips = np.cumsum(is_odd & starts_cell) + inside
        flips -= np.maximum.accumulate(flips * (is_odd & ~starts_cell))
        states = np.concatenate(([inside], (flips & 1).astype(np.bool_)))

        closes = np.where(states[:-1], is_odd, starts_cell & ~is_odd)
        if (is_wrong := closes & ~is_edge[codes[ends]]).any():
            raise MalformedError(
                'text follows the quote that closes a cell. If the file writes \\" for a quote, as '
                f"Spark does, set `csv.escape` to a backslash. {QUOTE_HINT}. If the delimiter was "
                "detected wrongly, set `csv.delimiter`",
                block.offset + int(ends[is_wrong.argmax()]),
            )
        return starts, states


def next_row_start(scan: FileScan, finder: RowFinder, position: int, first_row: int) -> int:
    """The start of the first row after `position`. `first_row` is one that is known before it."""
    line_start = _next_line_start(scan, position)
    if not finder.multiline or not _may_be_in_cell(scan, finder, line_start):
        return line_start
    known = _earlier_row_start(scan, finder, position, first_row)
    for block in finder.row_blocks(blocks_from(scan, known, position)):
        if block.end > position:
            ends = finder.row_ends(block) + block.offset
            return int(ends[np.searchsorted(ends, position, "right")])
    return scan.file.size


def _next_line_start(scan: FileScan, position: int) -> int:
    block = next(blocks_from(scan, position, position), Block(position, b""))
    return block.offset + end_of_line(block.data, 0)


_quoteless: deque[tuple[object, range]] = deque(maxlen=1)
"""The last range found to have no odd run of quotes, so that small splits don't scan it again."""


def _may_be_in_cell(scan: FileScan, finder: RowFinder, line_start: int) -> bool:
    """False means that no quoted cell is open here, or that the previous task will fail.

    An open cell is closed by the next odd run of quotes, which has to come within the limit on a
    row's length, and has to be followed by a delimiter or a line break.
    """
    file, quote = (scan.piece.file, finder.dialect), finder.dialect.quote
    start = end = line_start
    for known_file, known in _quoteless:
        if known_file == file and line_start in known:
            start, end = known.start, known.stop
    if end - line_start > finder.limit:
        return False
    following = None
    for block in blocks_from(scan, end, end):
        if quote in block.data:
            unpaired = finder.dialect.masked(block.data).replace(2 * quote, b"")
            _, found, rest = unpaired.partition(quote)
            if found:
                following = rest[:1]
                break
        end = block.end
        if end - line_start > finder.limit:
            break
    _quoteless.append((file, range(start, end)))
    return following is not None and following in finder.dialect.delimiters + b"\r\n"


def _earlier_row_start(scan: FileScan, finder: RowFinder, position: int, first_row: int) -> int:
    """Searches backwards, at doubling distances, for an offset that surely starts a row.

    An odd run of quotes with text after it closes no cell, so none is open before it. If no other
    odd run stands before it on its line, that line starts a row.
    """
    dialect = finder.dialect
    parts = {b"quote": re.escape(dialect.quote), b"edges": re.escape(dialect.delimiters)}
    paired = rb"(?:[^%(quote)s\r\n]|%(quote)s{2})*+" % parts
    proof = re.compile(rb"[\r\n](?=" + paired + rb"%(quote)s[^%(quote)s\r\n%(edges)s])" % parts)
    distance = PROBE_BYTES
    while (start := position - distance) > first_row:
        if match := proof.search(dialect.masked(scan.file.read(start, PROBE_BYTES))):
            return start + match.end()
        distance *= 2
    return first_row
