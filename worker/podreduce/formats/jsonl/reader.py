"""Reads `format: jsonl`: each line is an object, exactly as `json.loads` gives it."""

import json
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from functools import partial
from itertools import repeat
from typing import Any

import pyarrow as pa
from pydantic_core import from_json

from podreduce.formats.chunks import Chunk
from podreduce.formats.faults import bad_input
from podreduce.formats.selection import Selection
from podreduce.formats.sources import Reading
from podreduce.formats.text.content import BOM, Records, owned_lines, refuse_other_kinds, sift
from podreduce.formats.text.lines import line_ends
from podreduce.records.types.conversion import plain_column
from podreduce.records.types.lossless import from_python, to_python
from podreduce.records.types.order import merged_order

Row = dict[str, Any]


@dataclass
class _JsonChunk(Chunk):
    rows: list[Row]
    source: Records
    selection: Selection

    def __len__(self) -> int:
        return len(self.rows)

    def batch(self) -> pa.RecordBatch:
        try:
            return self._table(lambda name: _column(self.rows, name, self.selection))
        except ValueError as error:
            raise bad_input(self.file, str(error), self.source.offsets[0]) from None

    def exact_batch(self) -> pa.RecordBatch:
        def column(name: str) -> pa.Array:
            if name in self.selection.types:
                return _column(self.rows, name, self.selection)
            return from_python(_cells(self.rows, name))

        return self._table(column)

    def _table(self, column: Callable[[str], pa.Array]) -> pa.RecordBatch:
        names = merged_order(self.rows)
        columns = list(map(column, names))
        return pa.record_batch(columns or [pa.nulls(len(self))], names or [""]).select(names)

    def positions(self) -> Sequence[int]:
        return self.source.offsets

    def values(self) -> Sequence[Row]:
        return self.rows

    def record(self, index: int) -> Row:
        return _select([_loads(self.source.data[index])], self.selection)[0]

    def lines(self) -> bytes:
        return b"".join(line.rstrip(b"\r\n") + b"\n" for line in self.source.data)


def read_jsonl(reading: Reading) -> Iterator[Chunk]:
    parse = partial(_parse, Selection(reading.spec, reading.url))
    for block in owned_lines(reading):
        lines = Records.cut(block, line_ends(block.data))
        if block.offset == 0:
            refuse_other_kinds(block.data)
            lines.data[0] = lines.data[0].removeprefix(BOM)
        yield from sift(reading, lines.where(list(map(bytes.strip, lines.data))), parse)


def _parse(selection: Selection, lines: Records) -> Chunk:
    try:
        rows = list(map(from_json, lines.data))
    except ValueError:  # The faster parser is also the stricter, as about lone surrogates.
        rows = list(map(_loads, lines.data))
    if set(map(type, rows)) != {dict}:
        raise ValueError(
            "the line is not a JSON object. Read a file that is one JSON document with "
            "`format: wholefile`, and other lines with `format: text`"
        )
    return _JsonChunk(_select(rows, selection), lines, selection)


def _loads(line: bytes) -> Any:
    try:
        return json.loads(line.decode())
    except (json.JSONDecodeError, RecursionError) as error:
        raise ValueError(
            f"the line is not JSON ({error}). JSON Lines has one object on each line: read a "
            "file that is one JSON document with `format: wholefile`"
        ) from None


def _select(rows: list[Row], selection: Selection) -> list[Row]:
    """A chosen or typed field that a row lacks is None."""
    for name in selection.folders:
        (value,) = to_python(selection.folder_column(name, 1))
        for row in rows:
            row.setdefault(name, value)
    for name in selection.types:
        for row, value in zip(rows, to_python(_column(rows, name, selection)), strict=True):
            row[name] = value
    if names := selection.chosen:
        return [dict(zip(names, map(row.get, names), strict=True)) for row in rows]
    return rows


def _column(rows: list[Row], name: str, selection: Selection) -> pa.Array:
    return plain_column(_cells(rows, name), selection.types.get(name), name)


def _cells(rows: list[Row], name: str) -> list[Any]:
    return list(map(dict.get, rows, repeat(name)))
