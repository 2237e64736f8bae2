"""Reads the top of a CSV file: its delimiter, its columns, and where its rows start."""

import csv
import re
from collections.abc import Iterator
from itertools import chain, islice
from typing import NamedTuple

from podreduce.formats.csv.rows import Grammar
from podreduce.formats.faults import MalformedError, fail_job
from podreduce.formats.sources import Reading
from podreduce.formats.text.content import (
    Records,
    blocks_from,
    refuse_other_kinds,
    sift,
    without_bom,
)
from podreduce.formats.text.lines import Block, end_of_line
from podreduce.model.spec.inputs import CsvInputSpec

USUAL_DELIMITERS = ",;\t|"
TITLE_HINT = "If a title stands above the header, set `csv.skipRows` to its number of lines"
UNNAMED = "\0"
"""Starts the stand-in name of a column that has none, as a delimiter at the end of a line makes."""

_EXCEL_HINT = re.compile(rb"sep=([\t !#-~])[\r\n]")


class Header(NamedTuple):
    delimiter: str
    names: list[str]
    first_row: int
    """The offset at which the rows start."""
    is_spaced: bool
    """The file puts a space after each delimiter, to judge by its header."""


def read_header(reading: Reading, options: CsvInputSpec) -> Header | None:
    """None if the file holds nothing but blank rows."""
    lines: Iterator[Block] = islice(_lines(reading), options.skip_rows, None)
    first = next(lines, None)
    if first is None:
        return None
    delimiter = options.delimiter
    if hint := _EXCEL_HINT.match(without_bom(first)):
        delimiter = delimiter or hint[1].decode()
    else:
        lines = chain([first], lines)
    delimiters = (delimiter or USUAL_DELIMITERS).encode()
    rows = Grammar(delimiters, reading.limit).row_blocks(lines)
    row = next((row for row in rows if without_bom(row).strip(delimiters + b" \r\n")), None)
    if row is None:
        return None
    record = Records([row.offset], [without_bom(row)])
    (text,) = sift(reading._replace(reject=fail_job), record, lambda run: run.data[0].decode())
    delimiter = delimiter or _only_delimiter(text)
    csv.field_size_limit(max(csv.field_size_limit(), len(text)))
    cells = next(csv.reader([text], delimiter=delimiter))
    if not options.header:
        names = list(options.names) or [f"c{number}" for number in range(len(cells))]
        return Header(delimiter, names, row.offset, is_spaced=False)
    is_spaced = f"{delimiter} " in text and {cell[:1] for cell in cells[1:]} == {" "}
    return Header(delimiter, list(options.names) or _names(cells), row.end, is_spaced)


def _lines(reading: Reading) -> Iterator[Block]:
    for block in blocks_from(reading, 0, 0):
        if block.offset == 0:
            refuse_other_kinds(block.data)
        start = 0
        while start < len(block.data):
            end = end_of_line(block.data, start)
            yield Block(block.offset + start, block.data[start:end])
            start = end


def _only_delimiter(row: str) -> str:
    unquoted = re.sub(r'(?<![^,;\t|])"(?:[^"]|"")*+"', "", row)
    found = [delimiter for delimiter in USUAL_DELIMITERS if delimiter in unquoted]
    if len(found) > 1:
        raise MalformedError(
            f"its first row holds both {found[0]!r} and {found[1]!r}: set `csv.delimiter`. "
            + TITLE_HINT
        )
    return found[0] if found else ","


def _names(cells: list[str]) -> list[str]:
    # pandas and R leave the first column, their index, unnamed.
    names = [cells[0].strip()]
    names += [cell.strip() or f"{UNNAMED}{number}" for number, cell in enumerate(cells[1:])]
    if len(set(names)) < len(names):
        twice = next(name for name in names if names.count(name) > 1)
        raise MalformedError(
            f"{twice!r} names two columns in its header. {TITLE_HINT}. "
            "Or name the columns in `csv.names`"
        )
    return names
