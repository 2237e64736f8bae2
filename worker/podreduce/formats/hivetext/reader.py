"""Reads `format: hivetext`. A row is split as a struct is, and so is each level inside it."""

import base64
import re
from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace
from functools import partial

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from podreduce.formats.chunks import Chunk
from podreduce.formats.columns import InputColumns
from podreduce.formats.hivetext.separators import first_and_deeper, separators_of
from podreduce.formats.scan import FileScan, StoredSchema
from podreduce.formats.text.content import Records, owned_lines, parse_or_reject, without_bom
from podreduce.formats.text.lines import Block, line_ends, split_lines, starts_of
from podreduce.model.spec.inputs import HiveTextSpec
from podreduce.records.arrays import is_bytes, is_text, items_of, offsets_of, with_items
from podreduce.records.types.conversion import convert
from podreduce.records.types.rendering import contents

_STAND_INS = bytes(range(0xF8, 0x100))
"""For escaped separators, while a row is split. UTF-8 never has these bytes."""


def read_hivetext_schema(scan: FileScan) -> StoredSchema:
    return StoredSchema(pa.schema((name, pa.string()) for name in scan.spec.names or ()))


def read_hivetext(scan: FileScan) -> Iterator[Chunk]:
    if scan.schema is None:
        return
    parser = _Parser(scan)
    size = min(scan.options.chunk_bytes, 2 * parser.columns.max_rows)
    for block in owned_lines(scan._replace(options=replace(scan.options, chunk_bytes=size))):
        try:
            chunk = parser.chunk(without_bom(block), partial(_offsets, block))
        except ValueError:
            chunk = None
        if chunk:
            yield chunk
            continue
        lines = Records.cut(block, line_ends(block.data))
        lines.data[0] = without_bom(Block(block.offset, lines.data[0]))
        blank = b"" if parser.is_one_column else b"\r\n"
        lines = lines.where([line.strip(blank) for line in lines.data])
        yield from parse_or_reject(scan, lines, parser.chunk_of_lines)


def _offsets(block: Block) -> Sequence[int]:
    offsets: list[int] = (starts_of(line_ends(block.data)) + block.offset).tolist()
    return offsets


class _Parser:
    """Its methods raise ValueError."""

    def __init__(self, scan: FileScan) -> None:
        spec, self.columns = scan.spec.hivetext or HiveTextSpec(), InputColumns(scan)
        self._names, self._wanted = scan.spec.names or (), set((scan.schema or pa.schema([])).names)
        self.is_one_column = len(self._names) == 1
        self._null, self._escape = spec.null_value.encode(), (spec.escape or "").encode()
        self._separators = separators_of(spec)
        self._escaped = re.compile(re.escape(self._escape) + b"(.)")
        self._hidden = bytes.maketrans(b"".join(self._separators), _STAND_INS)
        self._shown = bytes.maketrans(_STAND_INS + b"nr", b"".join(self._separators) + b"\n\r")

    def chunk_of_lines(self, lines: Records) -> Chunk:
        return self.chunk(b"".join(lines.data), lambda: lines.offsets)

    def chunk(self, data: bytes, locate: Callable[[], Sequence[int]]) -> Chunk:
        if not data.isascii():
            data.decode()
        if self._escape:
            data = self._escaped.sub(lambda at: self._escape + at[1].translate(self._hidden), data)
        lines, (first, deeper) = split_lines(data), first_and_deeper(self._separators)
        rows = pc.split_pattern(lines, first)
        if not self.is_one_column and pc.min(pc.list_value_length(rows)).as_py() == 1:
            raise ValueError(
                f"the row has no {first.decode()!r} between its fields. Set "
                "`hivetext.fieldDelimiter` to the table's, or check for line breaks in its text"
            )
        columns = {}
        for name, cells in zip(
            self._names, _fields(rows, len(self._names), "the row"), strict=True
        ):
            if name in self._wanted:
                kind = self.columns.declared.get(name, pa.string())
                columns[name] = self._values(cells(), kind, name, deeper)
        batch = pa.record_batch(columns or {"": lines})
        return self.columns.chunk(batch.select(list(columns)), locate)

    def _values(
        self, cells: pa.Array, kind: pa.DataType, name: str, levels: list[bytes]
    ) -> pa.Array:
        cells = _null_where(pc.equal(cells, self._null), cells)
        if not kind.num_fields:
            return self._scalars(cells, kind, name)
        separator, deeper = first_and_deeper(levels)
        if pa.types.is_struct(kind):
            split = _fields(pc.split_pattern(cells, separator), len(kind), f"column {name!r}")
            fields = [
                self._values(own(), f.type, name, deeper)
                for own, f in zip(split, kind, strict=True)
            ]
            return pa.StructArray.from_arrays(fields, fields=list(kind), mask=cells.is_null())
        items, offsets = items_of(
            pc.split_pattern(_null_where(pc.equal(cells, b""), cells), separator)
        )
        if not pa.types.is_map(kind):
            items = self._values(items, kind.value_type, name, deeper)
            return with_items(kind, items, offsets, cells.is_null())
        separator, deeper = first_and_deeper(deeper)
        keys, values = _fields(pc.split_pattern(items, separator, max_splits=1), 2, "")
        entries = [self._values(keys(), kind.key_type, name, deeper)]
        if entries[0].null_count:
            raise ValueError(f"a map in column {name!r} has a null key")
        entries.append(self._values(values(), kind.item_type, name, deeper))
        items = pa.StructArray.from_arrays(entries, ["key", "value"])
        return with_items(kind, items, offsets, cells.is_null())

    def _scalars(self, cells: pa.Array, kind: pa.DataType, name: str) -> pa.Array:
        if self._escape and self._escape in bytes(contents(cells)):
            cells = pa.array(list(map(self._unescaped, cells.to_pylist())), pa.binary())
        if is_bytes(kind):
            return pa.array([_from_base64(cell, name) for cell in cells.to_pylist()], kind)
        if not is_text(kind):
            cells = _null_where(pc.equal(cells, b""), cells)
        return convert(cells.view(pa.string()), kind, name)

    def _unescaped(self, cell: bytes | None) -> bytes | None:
        return cell and self._escaped.sub(lambda at: at[1].translate(self._shown), cell)


def _fields(rows: pa.Array, count: int, owner: str) -> list[Callable[[], pa.Array]]:
    """Missing ones are null, as when the table gained columns later. Extra ones must be empty."""
    cells, offsets = items_of(rows)
    starts, lengths = offsets[:-1], np.diff(offsets)
    if (is_long := lengths > count).any():
        ends = offsets_of(cells)
        if (ends[offsets[1:][is_long]] > ends[starts[is_long] + count]).any():
            raise ValueError(
                f"{owner} has {lengths.max()} fields, and {count} are declared. Declare the "
                "others too, or set `hivetext.escape` if the table is ESCAPED BY a character"
            )

    def field(number: int) -> pa.Array:
        return cells.take(pa.array(starts + number, mask=lengths <= number))

    return [partial(field, number) for number in range(count)]


def _null_where(flags: pa.Array, cells: pa.Array) -> pa.Array:
    return pc.if_else(flags, None, cells) if flags.true_count else cells


def _from_base64(cell: bytes | None, name: str) -> bytes | None:
    try:
        return cell and base64.b64decode(cell + b"=" * (-len(cell) % 4), validate=True)
    except ValueError:
        raise ValueError(f"column {name!r} is binary, so its cells must be base64") from None
