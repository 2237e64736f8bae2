"""Reads `format: csv`. This package finds whole rows, and Arrow parses them."""

import re
from collections.abc import Iterator, Sequence

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.csv

from podreduce.formats.chunks import Chunk, RowChunk
from podreduce.formats.csv.header import TITLE_HINT, UNNAMED, Header, read_header
from podreduce.formats.csv.rows import Grammar, next_row_start
from podreduce.formats.faults import MalformedError
from podreduce.formats.selection import Selection
from podreduce.formats.sources import Reading
from podreduce.formats.text.content import BOM, Records, blocks_from, last_start, sift, without_bom
from podreduce.formats.text.lines import CR, LF, Block, starts_of
from podreduce.model.spec.inputs import CsvInputSpec
from podreduce.records.arrays import is_bytes, is_text, offsets_of
from podreduce.records.types.conversion import convert

# Otherwise every call to the parser starts a thread to wait for Ctrl-C.
pa.enable_signal_handlers(False)


def read_csv(reading: Reading) -> Iterator[Chunk]:
    options = reading.spec.csv or CsvInputSpec()
    header = read_header(reading, options)
    if header is None:
        return
    grammar = Grammar(header.delimiter.encode(), reading.limit, options.multiline)
    parser = _Parser(reading, options, header, grammar)
    for block in _owned_rows(reading, grammar, header.first_row):
        yield from filter(None, parser.chunks(block))


def _owned_rows(reading: Reading, grammar: Grammar, first_row: int) -> Iterator[Block]:
    piece, last = reading.piece, last_start(reading)
    start = first_row
    if piece.start > 0 and piece.start >= first_row:
        start = next_row_start(reading, grammar, piece.start, first_row)
    if last is not None and start > last:
        return
    for block in grammar.row_blocks(blocks_from(reading, start, piece.end)):
        if last is not None and last < block.end:
            ends = grammar.row_ends(block)
            yield block.before(int(ends[np.searchsorted(ends, last - block.offset, "right")]))
            return
        yield block


class _Parser:
    def __init__(
        self, reading: Reading, options: CsvInputSpec, header: Header, grammar: Grammar
    ) -> None:
        self._reading, self._options = reading, options
        self._header, self._grammar = header, grammar
        self._selection = Selection(reading.spec, reading.url)
        self._parsing = pa.csv.ParseOptions(delimiter=header.delimiter, newlines_in_values=True)
        types = self._column_types()
        # Arrow's parser can wrap a decimal around, or crash on it, so they are read as text.
        self._decimals = {name: kind for name, kind in types.items() if pa.types.is_decimal(kind)}
        types |= dict.fromkeys(self._decimals, pa.string())
        self._converting = pa.csv.ConvertOptions(
            column_types=types, include_columns=list(types), null_values=["", *options.null_values]
        )

    def _column_types(self) -> dict[str, pa.DataType]:
        """A column with no name gets the null type, so that it has to be empty."""
        try:
            names = self._selection.stored_names(self._header.names) or self._header.names[:1]
        except MalformedError as error:
            raise MalformedError(f"{error}. {TITLE_HINT}") from None
        types = self._selection.types
        return {
            name: types.get(name, pa.null() if name.startswith(UNNAMED) else pa.string())
            for name in names
        }

    def chunks(self, block: Block) -> Iterator[Chunk]:
        try:
            batch = self._parse(without_bom(block))
        except ValueError:
            batch = None
        if batch is not None and not all(map(_has_gaps, batch.columns)):
            yield RowChunk(self._selection.apply(batch), lambda: self._positions(block))
            return
        rows = Records.cut(block, self._grammar.row_ends(block))
        rows.data[0] = without_bom(Block(block.offset, rows.data[0]))
        rows = rows.where([not self._is_blank(row) for row in rows.data])
        yield from sift(self._reading, rows, self._parse_rows)

    def _parse(self, data: bytes) -> pa.RecordBatch:
        if data.startswith(BOM):  # Here it is a cell's text, which Arrow would drop.
            data = b"\n" + data
        reading = pa.csv.ReadOptions(
            column_names=self._header.names, use_threads=False, block_size=len(data) + 1
        )
        self._converting.check_utf8 = not data.isascii()  # Arrow would check cell by cell.
        table = pa.csv.read_csv(pa.BufferReader(data), reading, self._parsing, self._converting)
        named = (name for name in table.column_names if not name.startswith(UNNAMED))
        columns = {name: self._tidied(table[name].combine_chunks()) for name in named}
        for name, kind in self._decimals.items():
            cells = pc.ascii_trim(columns[name], " \t")
            columns[name] = convert(pc.if_else(pc.equal(cells, ""), None, cells), kind, name)
        return pa.record_batch(columns)

    def _parse_rows(self, rows: Records) -> Chunk:
        data = b"".join(rows.data)
        try:
            return RowChunk(self._selection.apply(self._parse(data)), lambda: rows.offsets)
        except pa.ArrowInvalid as error:
            if "invalid UTF8" in str(error):
                data.decode()
            raise ValueError(self._explain(str(error))) from None

    def _tidied(self, column: pa.Array) -> pa.Array:
        if not is_text(column.type):
            return column
        if self._header.is_spaced:
            if pc.any(pc.starts_with(column, ' "')).as_py():
                raise ValueError("a space stands before a cell's opening quote: remove it")
            column = pc.ascii_ltrim(column, " ")
        if nulls := self._options.null_values:
            column = pc.if_else(pc.is_in(column, pa.array(nulls)), None, column)
        return column

    def _positions(self, block: Block) -> Sequence[int]:
        starts = starts_of(self._grammar.row_ends(block))
        first_bytes = np.frombuffer(block.data, np.uint8)[starts]
        offsets: list[int] = (
            starts[(first_bytes != LF) & (first_bytes != CR)] + block.offset
        ).tolist()
        return offsets

    def _is_blank(self, row: bytes) -> bool:
        row = row.rstrip(b"\r\n")
        if not row or (len(self._header.names) > 1 and not row.strip(b" ")):
            return True
        return not self._options.keep_blank_rows and not row.strip(self._grammar.delimiters)

    def _explain(self, error: str) -> str:
        """Arrow's message, in the terms of the job's spec."""
        names = self._header.names
        if match := re.search(r"Expected \d+ columns, got (\d+)", error):
            hint = (
                "If it is the end of a cell with line breaks, leave `csv.multiline` true"
                if not self._options.multiline
                else f"{TITLE_HINT}. If the delimiter is wrong, set `csv.delimiter`"
            )
            return (
                f"the row has {match[1]} cells between {self._header.delimiter!r}, not "
                f"{len(names)} as in the header {names[:8]}. {hint}. "
                "`maxBadRecords` lets such rows be set aside"
            )
        if match := re.match(r"In CSV column #(\d+): (?:Row #\d+: )?(.*)", error, re.DOTALL):
            number = int(match[1])
            if names[number].startswith(UNNAMED):
                return (
                    f"column {number + 1} has no name in the header. {TITLE_HINT}. "
                    "Or name the columns in `csv.names`"
                )
            return (
                f"column {names[number]!r}: {match[2][:300]}. List the cell in `csv.nullValues`, "
                "or leave the column out of `types` and parse it in the mapper"
            )
        return error[:500]


def _has_gaps(column: pa.Array) -> bool:
    """Whether a cell is empty, as it would be in a blank row."""
    if column.null_count:
        return True
    is_string = is_text(column.type) or is_bytes(column.type)
    return is_string and not np.diff(offsets_of(column)).all()
