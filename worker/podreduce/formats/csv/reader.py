"""Reads `format: csv`. This package finds whole rows, and Arrow parses them."""

import re
from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import replace

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.csv

from podreduce.formats.chunks import Chunk
from podreduce.formats.columns import InputColumns
from podreduce.formats.csv.header import UNNAMED, Header, read_header
from podreduce.formats.csv.rows import RowFinder, next_row_start
from podreduce.formats.faults import MalformedError
from podreduce.formats.registry import TITLE_HINT
from podreduce.formats.scan import FileScan, StoredSchema
from podreduce.formats.text.content import (
    BOM,
    Records,
    blocks_from,
    last_start,
    parse_or_reject,
    without_bom,
)
from podreduce.formats.text.lines import CR, LF, Block, count_lines, starts_of
from podreduce.model.slow_paths import SlowPath
from podreduce.model.spec.inputs import CsvInputSpec
from podreduce.records.arrays import is_bytes, is_text, offsets_of
from podreduce.records.types.conversion import convert
from podreduce.records.types.parsing import has_infinity

# Otherwise every call to the parser starts a thread to wait for Ctrl-C.
pa.enable_signal_handlers(False)


def read_csv_schema(scan: FileScan) -> StoredSchema | None:
    if (header := read_header(scan, scan.spec.csv or CsvInputSpec())) is None:
        return None
    return StoredSchema(pa.schema((n, pa.string()) for n in header.names if n[:1] != UNNAMED))


def read_csv(scan: FileScan) -> Iterator[Chunk]:
    options = scan.spec.csv or CsvInputSpec()
    header = read_header(scan, options)
    if header is None:
        return
    finder = RowFinder(header.dialect, scan.options.max_record_size, options.has_line_breaks)
    parser = _Parser(scan, options, header, finder)
    # A row may take one byte for each cell, and then be padded with many null columns.
    size = min(scan.options.chunk_bytes, parser.max_rows * len(header.names))
    scan = scan._replace(options=replace(scan.options, chunk_bytes=size))
    for block in _owned_rows(scan, finder, header.first_row):
        if options.quote is None and header.dialect.delimiters not in b",;":
            _refuse_merged_rows(block, finder, len(header.names))
        yield from filter(None, parser.chunks(block))


def _owned_rows(scan: FileScan, finder: RowFinder, first_row: int) -> Iterator[Block]:
    piece, last = scan.piece, last_start(scan)
    start = first_row
    if piece.start > 0 and piece.start >= first_row:
        start = next_row_start(scan, finder, piece.start, first_row)
    if last is not None and start > last:
        return
    for block in finder.row_blocks(blocks_from(scan, start, piece.end)):
        if last is not None and last < block.end:
            ends = finder.row_ends(block)
            yield block.before(int(ends[np.searchsorted(ends, last - block.offset, "right")]))
            return
        yield block


def _refuse_merged_rows(block: Block, finder: RowFinder, width: int) -> None:
    """Tab-separated files often have no quoting, and then two stray quotes would swallow rows."""
    if not finder.dialect.has_quotes(block.data):
        return
    ends = finder.row_ends(block)
    rows = Records.cut(block, ends) if len(ends) < count_lines(block.data) else Records([], [])
    for offset, row in zip(*rows, strict=True):
        widths = [line.count(finder.dialect.delimiters) + 1 for line in row.splitlines() if line]
        if len(widths) > 1 and widths[0] == widths[-1] == width:
            raise MalformedError(
                f"these {len(widths)} lines are one row if quotes enclose cells, and as many rows "
                "if quotes are text. Set `csv.quote` to '\"' for one row, or to '' for several",
                offset,
            )


class _Parser:
    def __init__(
        self, scan: FileScan, options: CsvInputSpec, header: Header, finder: RowFinder
    ) -> None:
        self._scan, self._options, self._header, self._finder = scan, options, header, finder
        self._columns, self._dialect = InputColumns(scan), header.dialect
        self.max_rows = self._columns.max_rows
        chosen = scan.spec.columns or header.names
        self._names = [name for name in header.names if name in chosen] or header.names[:1]
        self._as_text, self._as_typed = self._convert_options(False), self._convert_options(True)
        self._arrow_converts = bool(self._columns.declared) and not header.is_spaced
        """Arrow parses typed cells faster, but misses a null value after a space, and refuses some
        valid spellings."""

    def _convert_options(self, is_typed: bool) -> pa.csv.ConvertOptions:
        """A column with no name gets the null type, so that it has to be empty."""
        types = {n: pa.null() if n.startswith(UNNAMED) else pa.string() for n in self._names}
        for name, kind in self._columns.declared.items():
            # Decimals are no primitive type. Arrow's parser can wrap one around, or crash on it.
            if name in types and (is_bytes(kind) or (is_typed and pa.types.is_primitive(kind))):
                types[name] = kind
        nulls = ["", *self._options.null_values]
        return pa.csv.ConvertOptions(
            column_types=types, include_columns=[*types], null_values=nulls
        )

    def chunks(self, block: Block) -> Iterator[Chunk]:
        try:
            batch = self._parse(without_bom(block))
        except ValueError:
            batch = None
        if batch is not None and not self._may_have_blank_rows(block, batch):
            yield self._columns.chunk(batch, lambda: self._positions(block))
            return
        SlowPath.BESIDE_ODD_ROWS.add(0 if batch is None else len(batch))
        rows = Records.cut(block, self._finder.row_ends(block))
        rows.data[0] = without_bom(Block(block.offset, rows.data[0]))
        rows = rows.where([not self._is_blank(row) for row in rows.data])
        yield from parse_or_reject(self._scan, rows, self._parse_rows)

    def _parse(self, rows: bytes, may_give_up: bool = False) -> pa.RecordBatch:
        """Giving up at Arrow's first refusal makes the search for a bad row much cheaper."""
        # Here a BOM is a cell's text, which Arrow would drop.
        data = self._dialect.for_arrow(b"\n" + rows if rows.startswith(BOM) else rows)
        table, tries_types = None, self._arrow_converts and not _may_hold_hex(data)
        if tries_types:
            with suppress(*() if may_give_up else [pa.ArrowInvalid]):
                table = self._read(data, self._as_typed)
        if was_refused := table is None or any(map(has_infinity, table.columns)):
            table = self._read(data, self._as_text)
        assert table is not None
        named = (name for name in table.column_names if not name.startswith(UNNAMED))
        cells = {name: self._cleaned(table[name].combine_chunks(), name) for name in named}
        self._arrow_converts &= not (tries_types and was_refused)
        return pa.record_batch(cells)

    def _read(self, data: bytes, converting: pa.csv.ConvertOptions) -> pa.Table:
        reading = pa.csv.ReadOptions(
            column_names=self._header.names, use_threads=False, block_size=len(data) + 1
        )
        converting.check_utf8 = not data.isascii()  # Arrow would check cell by cell.
        parsing = self._dialect.parse_options()
        return pa.csv.read_csv(pa.BufferReader(data), reading, parsing, converting)

    def _parse_rows(self, rows: Records) -> Chunk:
        data = b"".join(rows.data)
        try:
            batch = self._parse(data, may_give_up=len(rows.data) > 1)
            return self._columns.chunk(batch, lambda: rows.offsets)
        except pa.ArrowInvalid as error:
            if "invalid UTF8" in str(error):
                data.decode()
            raise ValueError(self._explain(str(error))) from None

    def _cleaned(self, cells: pa.Array, name: str) -> pa.Array:
        if not _is_string(cells.type):
            return cells
        dialect, kind = self._dialect, self._columns.declared.get(name, cells.type)
        if self._header.is_spaced:
            if dialect.quote and pc.any(pc.starts_with(cells, b" " + dialect.quote)).as_py():
                raise ValueError(
                    "a quoted cell has a space before its opening quote. Remove the space"
                )
            cells = pc.ascii_ltrim(cells.view(pa.string()), " ").view(cells.type)
        if nulls := self._options.null_values:
            cells = pc.if_else(pc.is_in(cells, pa.array(nulls)), None, cells)
        escape = b"" if dialect.quote else dialect.escape
        if escape and pc.any(pc.match_substring(cells, escape)).as_py():
            escaped = cells.cast(pa.binary()).to_pylist()
            cells = pa.array([cell and dialect.unescaped(cell) for cell in escaped], cells.type)
        return cells if _is_string(kind) else _typed(pc.ascii_trim(cells, " \t"), kind, name)

    def _positions(self, block: Block) -> Sequence[int]:
        starts = starts_of(self._finder.row_ends(block))
        first_bytes = np.frombuffer(block.data, np.uint8)[starts]
        starts = starts[(first_bytes != LF) & (first_bytes != CR)]
        offsets: list[int] = (starts + block.offset).tolist()
        return offsets

    def _may_have_blank_rows(self, block: Block, batch: pa.RecordBatch) -> bool:
        """The bytes are searched only if every column has an empty cell."""
        if not all(map(_has_gaps, batch.columns)):
            return False
        blank = "".join(f"\\x{code:02x}" for code in b" " + self._dialect.delimiters)
        text = pa.array([without_bom(block)], pa.large_binary())
        return bool(pc.match_substring_regex(text, f"(^|[\r\n])[{blank}]+([\r\n]|$)").true_count)

    def _is_blank(self, row: bytes) -> bool:
        row = row.rstrip(b"\r\n")
        if not row or (len(self._header.names) > 1 and not row.strip(b" ")):
            return True
        return not self._options.keep_blank_rows and not row.strip(self._dialect.delimiters)

    def _explain(self, error: str) -> str:
        """Arrow's message, in the terms of the job's spec."""
        names, delimiter = self._header.names, self._dialect.delimiters.decode()
        if match := re.search(r"Expected \d+ columns, got (\d+)", error):
            hint = (
                "If it is the end of a cell with line breaks, leave `csv.multiline` true"
                if not self._options.multiline
                else f"{TITLE_HINT}. Otherwise check `csv.delimiter`, `csv.quote` and `csv.escape`"
            )
            return (
                f"the row has {match[1]} cells between {delimiter!r}, not {len(names)} as in the "
                f"header {names[:8]}. {hint}. To skip such rows, set `maxBadRecords`"
            )
        if match := re.match(r"In CSV column #(\d+): .*conversion error to null", error):
            return (
                f"column {int(match[1]) + 1} has no name in the header. {TITLE_HINT}. "
                "Or name the columns in `csv.names`"
            )
        return error[:500]


def _typed(cells: pa.Array, kind: pa.DataType, name: str) -> pa.Array:
    """The advice is for the first cell, since only the error of a single row is ever shown."""
    try:
        return convert(pc.if_else(pc.equal(cells, ""), None, cells), kind, name)
    except ValueError as error:
        advice = "Leave the column out of `types`, and parse it in the mapper"
        if not re.search(r"\d", cells[0].as_py() or ""):
            advice = "If this value means null, list it in `csv.nullValues`"
        elif "zone offset" in str(error):
            advice = "Declare times with a time zone `timestamptz`, and those without `timestamp`"
        raise ValueError(f"{str(error).partition('. ')[0][:400]}. {advice}") from None


def _may_hold_hex(data: bytes) -> bool:
    """Arrow's parser would wrap such an integer around. One byte is far quicker to look for."""
    return any(prefix[1:] in data and prefix in data for prefix in (b"0x", b"0X"))


def _has_gaps(column: pa.Array) -> bool:
    """Whether a cell is empty, as it would be in a blank row."""
    has_nulls = column.null_count > 0
    return has_nulls or (_is_string(column.type) and not np.diff(offsets_of(column)).all())


def _is_string(kind: pa.DataType) -> bool:
    return is_text(kind) or is_bytes(kind)
