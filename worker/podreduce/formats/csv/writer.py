"""Writes `format: csv`, by RFC 4180 with LF. Null is an empty cell, and empty text is `""`."""

import codecs
import csv
import io
import re
import sys
from collections.abc import Iterable, Iterator
from functools import partial, reduce

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.csv
from numpy.typing import NDArray

from podreduce.formats.compression import codec_of, compressing, decompress, suffix_of
from podreduce.formats.csv.dialect import Dialect
from podreduce.formats.csv.header import TABLE_SIGNS, USUAL_DELIMITERS
from podreduce.formats.csv.rows import RowFinder
from podreduce.formats.input_file import InputFile, as_file
from podreduce.formats.text.lines import Block, line_blocks
from podreduce.formats.writer import TableWriter
from podreduce.model.quantity import MIB
from podreduce.model.spec.output import CsvOutputSpec, OutputSpec
from podreduce.records.arrays import from_numpy, is_text, offsets_of
from podreduce.records.types.rendering import contents, join, render, render_value
from podreduce.records.types.values import plain_value
from podreduce.storage import Writer

_FORMULA_STARTS = b"=+-@\t\r"
_FORMULA = r"(?s)^[\t\r]*(=(\w|[^=].*\w)|[=+\-@].*([A-Za-z][\w.]*\(|\|.*!))"
"""Text after `=`, or a call of a function or program. Not `-5`, `+44 20`, `@ann` or `==`."""
_NEGATIVE_NUMBER = r"^-[0-9.]+(e[+-]?[0-9]+)?$"


class CsvWriter(TableWriter):
    keeps_types = False
    record_copies = 9

    def __init__(self, spec: OutputSpec) -> None:
        self.suffix = ".csv" + suffix_of(spec.compression)
        self.is_fixed = bool(spec.columns)
        self._compression = spec.compression
        self._options = spec.csv or CsvOutputSpec()

    def storable(self, column: pa.Array, name: str, like: pa.DataType | None = None) -> pa.Array:
        if pa.types.is_null(column.type):
            return column
        cells = _cells(column, name)
        if self._options.for_spreadsheets:
            return _defused(cells)
        if self._options.for_spreadsheets is None and not pa.types.is_primitive(column.type):
            _refuse_formulas(cells, name)
        return cells

    def write(self, schema: pa.Schema, file: Writer, tables: Iterable[pa.Table]) -> None:
        with compressing(self._compression, file) as stream:
            if self._options.for_spreadsheets:
                stream.write(codecs.BOM_UTF8)
            if self._options.header:
                names = [self.storable(pa.array([name]), name) for name in schema.names]
                stream.write(self._rows(names, also_quoted=USUAL_DELIMITERS))
            for table in tables:
                for batch in table.to_batches():
                    stream.write(self._rows(batch.columns, TABLE_SIGNS * (len(schema) == 1)))

    def schema_of(self, source: InputFile) -> pa.Schema:
        text = io.TextIOWrapper(as_file(_unpacked(source, 0)), "utf-8-sig", "replace", newline="")
        names = next(csv.reader(text, delimiter=self._options.delimiter))
        return pa.schema([(name, pa.binary()) for name in names])

    def read(self, source: InputFile) -> Iterator[pa.RecordBatch]:
        """Arrow's own streaming reader fails on a row that is larger than its blocks."""
        schema = self.schema_of(source)
        lines = line_blocks(_unpacked(source, source.size), sys.maxsize)
        for block in RowFinder(Dialect(self._options.delimiter.encode()), sys.maxsize).row_blocks(
            lines
        ):
            for batch in self._parse(block, schema).to_batches():
                # The quotes that keep a row of nulls from being blank are no text.
                first, *rest = batch.columns
                is_blank = reduce(pc.and_, map(pc.is_null, rest), pc.equal(first, b""))
                yield batch.set_column(0, schema.field(0), pc.if_else(is_blank, None, first))

    def _parse(self, block: Block, schema: pa.Schema) -> pa.Table:
        has_header = block.offset == 0
        data = block.data if has_header else b"\n" + block.data  # Or a cell could lose its BOM.
        table = pa.csv.read_csv(
            pa.BufferReader(data),
            pa.csv.ReadOptions(
                column_names=schema.names, use_threads=False, block_size=len(data) + 1
            ),
            pa.csv.ParseOptions(delimiter=self._options.delimiter, newlines_in_values=True),
            pa.csv.ConvertOptions(
                column_types=schema,
                null_values=[""],
                strings_can_be_null=True,
                quoted_strings_can_be_null=False,
            ),
        )
        return table.slice(1) if has_header else table

    def _rows(self, columns: list[pa.Array], also_quoted: str = "") -> memoryview:
        delimiter = self._options.delimiter.encode()
        cells = [
            _quoted(column.cast(pa.binary()), delimiter + also_quoted.encode())
            for column in columns
        ]
        if all(column.null_count for column in cells):  # Readers skip a row with nothing in it.
            is_blank = pc.equal(join(cells), b"")
            cells[0] = pc.if_else(is_blank, b'""', cells[0])
        parts = [part for column in cells for part in (delimiter, column)]
        return contents(join([*parts[1:], b"\n"]))


def _cells(column: pa.Array, name: str) -> pa.Array:
    try:
        cells = render(column, partial(render_value, plain=plain_value))
        if not is_text(column.type):
            cells.cast(pa.string())
    except pa.ArrowInvalid:
        raise ValueError(
            f"column {name!r} holds bytes that are not UTF-8 text. Encode them in a mapper, as "
            "base64 or hex, or write JSON Lines or Parquet"
        ) from None
    except ValueError as error:
        raise ValueError(f"in column {name!r}, {error}") from None
    return cells


def _quoted(cells: pa.Array, delimiters: bytes) -> pa.Array:
    text = contents(cells).tobytes()
    special = delimiters + b'"\r\n'
    if np.diff(offsets_of(cells)).all() and not any(code in text for code in special):
        return cells
    needs_quotes = pc.match_substring_regex(cells, f"^$|[{re.escape(special.decode())}]")
    return pc.if_else(
        needs_quotes, join([b'"', pc.replace_substring(cells, '"', '""'), b'"']), cells
    )


def _start_like_formulas(cells: pa.Array) -> NDArray[np.bool_]:
    offsets, codes = offsets_of(cells), np.frombuffer(contents(cells), np.uint8)
    found = np.diff(offsets) > 0
    found[found] = np.isin(codes[offsets[:-1][found] - offsets[0]], list(_FORMULA_STARTS))
    return found


def _refuse_formulas(cells: pa.Array, name: str) -> None:
    """No spelling is both harmless in a spreadsheet and exact elsewhere, so the job must choose."""
    suspects = cells.filter(from_numpy(_start_like_formulas(cells)))
    if len(suspects) and (
        formulas := suspects.filter(pc.match_substring_regex(suspects, _FORMULA))
    ):
        raise ValueError(
            f"column {name!r} holds {formulas[0].as_py().decode(errors='replace')[:200]!r}, which "
            "a spreadsheet would run as a formula. Set `output.csv.forSpreadsheets` to true for "
            "an apostrophe before such text, or to false if only programs read the output"
        )


def _defused(cells: pa.Array) -> pa.Array:
    is_number = pc.match_substring_regex(cells, _NEGATIVE_NUMBER)
    is_risky = pc.and_not(from_numpy(_start_like_formulas(cells)), is_number)
    return pc.if_else(is_risky, join([b"'", cells]), cells)


def _unpacked(source: InputFile, end: int) -> Iterable[bytes]:
    reads = source.reads(0, end, MIB)
    codec = codec_of(source.url)
    return decompress(codec, reads, MIB) if codec else reads
