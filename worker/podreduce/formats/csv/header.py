"""Reads the top of a CSV file: its delimiter, its columns, and where its rows start."""

import re
from collections.abc import Iterator
from dataclasses import replace
from itertools import chain, islice
from typing import NamedTuple

from podreduce.formats.csv.dialect import Dialect
from podreduce.formats.csv.rows import RowFinder
from podreduce.formats.faults import MalformedError, fail_job
from podreduce.formats.registry import TITLE_HINT
from podreduce.formats.scan import FileScan
from podreduce.formats.text.content import (
    Records,
    blocks_from,
    parse_or_reject,
    without_bom,
)
from podreduce.formats.text.lines import Block, end_of_line
from podreduce.model.spec.inputs import CsvInputSpec

USUAL_DELIMITERS = ",;\t|\x01"
TABLE_SIGNS = ";\t"
UNNAMED = "\0"
"""Starts the stand-in name of a column that has none, as a delimiter at the end of a line makes."""

_EXCEL_HINT = re.compile(rb"sep=([\t !#-~])[\r\n]")


class Header(NamedTuple):
    dialect: Dialect
    names: list[str]
    first_row: int
    """The offset at which the rows start."""
    is_spaced: bool
    """The file puts a space after each delimiter, to judge by its header."""


def read_header(scan: FileScan, options: CsvInputSpec) -> Header | None:
    """None if the file holds nothing but blank rows."""
    lines: Iterator[Block] = islice(_lines(scan), options.skip_rows, None)
    first = next(lines, None)
    if first is None:
        return None
    delimiter = options.delimiter
    if hint := _EXCEL_HINT.match(without_bom(first)):
        delimiter = delimiter or hint[1].decode()
    else:
        lines = chain([first], lines)
    delimiters = (delimiter or USUAL_DELIMITERS).encode()
    quote = '"' if options.quote is None else options.quote
    escape = "" if options.escape == quote else options.escape or ""
    dialect = Dialect(delimiters, quote.encode(), escape.encode())
    rows = RowFinder(dialect, scan.options.max_record_size).row_blocks(lines)
    row = next((row for row in rows if without_bom(row).strip(delimiters + b" \r\n")), None)
    if row is None:
        return None
    record = Records([row.offset], [without_bom(row)])
    strict = scan._replace(options=replace(scan.options, reject=fail_job))
    (text,) = parse_or_reject(strict, record, lambda run: run.data[0].decode())
    found = delimiter or _only_delimiter(dialect.masked(record.data[0]).decode(), quote)
    delimiter = found or _unless_a_title(lines)
    dialect = replace(dialect, delimiters=delimiter.encode())
    cells = dialect.cells(record.data[0])
    if not options.header:
        names = list(options.names) or [f"c{number}" for number in range(len(cells))]
        return Header(dialect, names, row.offset, is_spaced=False)
    is_spaced = f"{delimiter} " in text and {cell[:1] for cell in cells[1:]} == {" "}
    return Header(dialect, list(options.names) or _names(cells), row.end, is_spaced)


def _lines(scan: FileScan) -> Iterator[Block]:
    for block in blocks_from(scan, 0, 0):
        start = 0
        while start < len(block.data):
            end = end_of_line(block.data, start)
            yield Block(block.offset + start, block.data[start:end])
            start = end


def _only_delimiter(row: str, quote: str) -> str:
    cell = r"(?<![^{1}]){0}(?:[^{0}]|{0}{0})*+{0}".format(re.escape(quote), USUAL_DELIMITERS)
    unquoted = re.sub(cell, "", row) if quote else row
    found = [delimiter for delimiter in USUAL_DELIMITERS if delimiter in unquoted]
    if len(found) > 1:
        raise MalformedError(
            f"the delimiter is ambiguous, because its first row has both {found[0]!r} and "
            f"{found[1]!r}: set `csv.delimiter`. " + TITLE_HINT
        )
    return "".join(found)


def _unless_a_title(lines: Iterator[Block]) -> str:
    """A first row with no delimiter names one column, unless a table seems to follow it."""
    following = list(islice(filter(None, (line.data.strip(b"\r\n") for line in lines)), 2))
    for other in TABLE_SIGNS:
        counts = [line.count(other.encode()) * (line[:1] != b'"') for line in following]
        if len(counts) == 2 and counts[0] == counts[1] > 0:
            raise MalformedError(
                f"its first row has no delimiter, but the next rows have {other!r}. {TITLE_HINT}. "
                "If the file has one column, set `csv.delimiter` to a comma"
            )
    return ","


def _names(cells: list[str]) -> list[str]:
    # pandas and R leave the first column, their index, unnamed.
    names = [cells[0].strip()]
    names += [cell.strip() or f"{UNNAMED}{number}" for number, cell in enumerate(cells[1:])]
    if len(set(names)) < len(names):
        twice = next(name for name in names if names.count(name) > 1)
        raise MalformedError(
            f"{twice!r} appears twice in its header. {TITLE_HINT}. Or name the columns in "
            "`csv.names`"
        )
    return names
