"""Reads `format: jsonl`: each line is an object, exactly as `json.loads` gives it."""

import json
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from decimal import Decimal
from itertools import chain, repeat
from typing import Any

import pyarrow as pa
from pydantic_core import from_json

from podreduce.formats.chunks import Chunk
from podreduce.formats.columns import InputColumns
from podreduce.formats.faults import MalformedError, bad_input
from podreduce.formats.scan import INTERPRETER_BYTES, FileScan, ReadOptions
from podreduce.formats.text.content import BOM, Records, owned_lines, parse_or_reject
from podreduce.formats.text.lines import Block, end_of_line, line_ends
from podreduce.model.quantity import MIB, describe_bytes
from podreduce.model.slow_paths import SlowPath
from podreduce.records.arrays import is_text
from podreduce.records.dicts import Row, column_of, convert_field, dense_runs
from podreduce.records.stored_types import batch_of
from podreduce.records.types.conversion import convert
from podreduce.records.types.lossless import to_python
from podreduce.records.types.order import merged_order

MAX_DEPTH = 200
"""The fast parser's own limit. Much deeper values would overflow Python's stack later on."""
MAX_ROWS = 4096
_OBJECT_BYTES = {b"{": 120, b"[": 64, b":": 70, b",": 40}
"""About what each of these marks in a line stands for, once it is parsed."""


def read_jsonl(scan: FileScan) -> Iterator[Chunk]:
    parser = _Parser(scan)
    by_line = scan.options.for_records or scan.options.for_command or scan.options.is_sample
    for block in owned_lines(scan) if by_line else _owned_windows(scan):
        lines = Records.cut(block, line_ends(block.data))
        if block.offset == 0:
            lines.data[0] = lines.data[0].removeprefix(BOM) or b"\n"
        if any(map(bytes.isspace, lines.data)):
            lines = lines.where([not line.isspace() for line in lines.data])
        for row in range(len(lines.data)) if len(block.data) > 2 * MIB else ():
            _refuse_if_too_large(lines.data[row], lines.offsets[row], scan.options)
        del block  # It may be a huge line.
        for chunk in parse_or_reject(scan, lines, parser.chunk):
            runs = [slice(None)] if scan.options.for_records else dense_runs(chunk.rows, MAX_ROWS)
            for run in runs:
                yield _JsonChunk(chunk.rows[run], chunk.source.part(run), parser)
            del chunk  # It may be huge, and so may the next.
        del lines


def _owned_windows(scan: FileScan) -> Iterator[Block]:
    """Blocks that are cut at fixed offsets in the file, each owned whole by one piece.

    A batch's columns and types follow from its rows, so those must not change with the splits.
    """
    size, piece = scan.options.chunk_bytes, scan.piece
    if piece.splittable:  # Otherwise its ends were chosen on purpose, as by `linesPerSplit`.
        start, end = (min(at + -at % size, piece.file.size) for at in (piece.start, piece.end))
        if start == end:
            return
        piece = piece._replace(start=start, end=end)
    held: list[Block] = []

    def taken() -> Block:
        window, held[:] = Block.joined(held), []
        return window

    for block in owned_lines(scan._replace(piece=piece)):
        while block.data:
            last = -block.offset % size if block.offset else size  # Where the last line may start.
            cut = end_of_line(block.data, last)
            held.append(block.before(cut))
            block = block.after(cut)
            if cut > last:
                yield taken()
    if held:
        yield taken()


def _refuse_if_too_large(line: bytes, offset: int, options: ReadOptions) -> None:
    """Small values take up to 30 times their text as Python objects, which are then copied."""
    copies = 2 if options.for_records else 4
    if 32 * copies * len(line) < options.free_memory:
        return
    needed = copies * sum(
        text.count(mark) * size
        for text in _outside_strings(line)
        for mark, size in _OBJECT_BYTES.items()
    )
    if needed > options.free_memory:
        raise MalformedError(
            f"the line has too many values for a slot of {describe_bytes(options.memory)}. "
            f"It needs `workers.slotMemory` of {describe_bytes(needed + INTERPRETER_BYTES)}",
            offset,
        )


def _outside_strings(line: bytes) -> Iterator[bytes]:
    line, is_inside = line.replace(b"\\\\", b"").replace(b'\\"', b""), 0
    for start in range(0, len(line), MIB):
        parts = line[start : start + MIB].split(b'"')
        yield b"".join(parts[is_inside::2])
        is_inside = (is_inside + len(parts) - 1) % 2


class _Parser:
    def __init__(self, scan: FileScan) -> None:
        columns = InputColumns(scan)
        self.types, self._chosen = columns.declared, scan.spec.columns
        self._keeps_surrogates = scan.options.keeps_surrogates or scan.options.for_command
        self._partitions = {
            name: to_python(columns.partition_value(name, self.types.get(name, pa.string())))[0]
            for name in columns.partitions
        }

    def chunk(self, lines: Records) -> "_JsonChunk":
        rows: list[Row] = []
        remaining = iter(lines.data)
        while len(rows) < len(lines.data):
            try:
                rows.extend(map(from_json, remaining))
            except ValueError:  # The faster parser is also the stricter.
                rows.append(self._parse_carefully(lines.data[len(rows)]))
        if set(map(type, rows)) != {dict}:
            raise ValueError(
                "the line is not a JSON object. Read a file that is one JSON document with "
                "`format: wholefile`, and other lines with `format: text`"
            )
        for name, kind in self.types.items():
            _restore_digits(rows, lines.data, name, kind)
        return _JsonChunk(self._selected(rows), lines, self)

    def _parse_carefully(self, line: bytes) -> Any:
        row = _loads(line.decode())
        SlowPath.UNUSUAL_JSON.add(1)
        if isinstance(row, dict) and not self._keeps_surrogates:
            chosen = [row.get(name) for name in self._chosen] if self._chosen else row
            try:
                json.dumps(chosen, ensure_ascii=False).encode()
            except UnicodeEncodeError as error:
                raise ValueError(
                    f"a string holds {error.object[error.start]!a}, which is an unpaired "
                    "surrogate and so not valid Unicode. Only JSON Lines output can hold it. Set "
                    "`maxBadRecords`, or leave its field out of `columns`"
                ) from None
        return row

    def _selected(self, rows: list[Row]) -> list[Row]:
        """A chosen or typed field that a row lacks is None."""
        for name, value in self._partitions.items():
            for row in rows:
                row.setdefault(name, value)
        for name, kind in self.types.items():
            convert_field(rows, name, kind)
        if names := self._chosen:
            return [dict(zip(names, map(row.get, names), strict=True)) for row in rows]
        return rows


@dataclass
class _JsonChunk(Chunk):
    rows: list[Row]
    source: Records
    parser: _Parser

    def __len__(self) -> int:
        return len(self.rows)

    def batch(self) -> pa.RecordBatch:
        exact = self.exact_batch()
        try:
            columns = list(map(convert, exact.columns, repeat(None), exact.schema.names))
        except ValueError as error:
            raise bad_input(self.file, str(error), self.source.offsets[0]) from None
        return batch_of(columns, exact.schema.names, len(self))

    def exact_batch(self) -> pa.RecordBatch:
        columns = {name: column_of(self.rows, name) for name in merged_order(self.rows)}
        for name in columns.keys() & self.parser.types:
            columns[name] = convert(columns[name], self.parser.types[name], name)
        return batch_of(list(columns.values()), list(columns), len(self))

    def positions(self) -> Sequence[int]:
        return self.source.offsets

    def values(self) -> Sequence[Row]:
        return self.rows

    def record(self, index: int) -> Row:
        return self.parser.chunk(self.source.part(slice(index, index + 1))).rows[0]

    def lines(self) -> bytes:
        return b"".join(line.rstrip(b"\r\n") + b"\n" for line in self.source.data)


def _restore_digits(rows: list[Row], lines: list[bytes], name: str, kind: pa.DataType) -> None:
    """Parses a field again where a float may have lost digits that its declared type keeps."""
    cells = map(dict.get, rows, repeat(name))
    is_exact = "decimal" in str(kind) or (kind.num_fields and "int" in str(kind))
    if is_exact or (not pa.types.is_floating(kind) and float in map(type, cells)):
        parse = json.JSONDecoder(parse_float=str if is_text(kind) else Decimal).decode
        for row, line in zip(rows, lines, strict=True):
            if name in row and (is_exact or type(row[name]) is float):
                row[name] = parse(line.decode())[name]


def _loads(line: str) -> Any:
    too_deep = ValueError(f"the line's values are nested more than {MAX_DEPTH} deep")
    try:
        level = top = [json.loads(line)]
    except RecursionError:
        raise too_deep from None
    except json.JSONDecodeError as error:
        raise ValueError(
            f"the line is not JSON ({error}). JSON Lines has one object on each line: read a "
            "file that is one JSON document with `format: wholefile`"
        ) from None
    for _ in range(MAX_DEPTH + 1):
        inner = (v.values() if type(v) is dict else v for v in level if type(v) in (dict, list))
        if not (level := list(chain.from_iterable(inner))):
            return top[0]
    raise too_deep
