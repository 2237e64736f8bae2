"""Reads `format: hivetext`. A row is split as a struct is, and so is each level inside it."""

import base64
import re
from collections.abc import Callable, Iterator, Sequence
from contextlib import suppress
from dataclasses import replace
from functools import partial

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.csv

from podreduce.formats.chunks import Chunk
from podreduce.formats.columns import InputColumns
from podreduce.formats.hivetext.separators import first_and_deeper, separators_of
from podreduce.formats.scan import FileScan, StoredSchema
from podreduce.formats.text.content import BOM, Records, owned_lines, parse_or_reject, without_bom
from podreduce.formats.text.lines import Block, count_lines, line_ends, split_lines, starts_of
from podreduce.model.slow_paths import SlowPath
from podreduce.model.spec.inputs import HiveTextSpec
from podreduce.records.arrays import is_bytes, is_text, items_of, offsets_of, with_items
from podreduce.records.types.conversion import convert
from podreduce.records.types.rendering import contents

_PARSED_BY_ARROW = (pa.int8(), pa.int16(), pa.int32(), pa.int64(), pa.date32())
_STAND_INS = bytes(range(0xF8, 0x100))
"""For escaped separators, while a row is split. UTF-8 never has these bytes."""


def read_hivetext_schema(scan: FileScan) -> StoredSchema:
    return StoredSchema(pa.schema((name, pa.string()) for name in scan.spec.names or ()))


def read_hivetext(scan: FileScan) -> Iterator[Chunk]:
    if scan.schema is None:
        return
    parser = _Parser(scan)
    most = parser.columns.max_rows
    size = min(scan.options.chunk_bytes, most * len(scan.spec.names or ()))
    for block in owned_lines(scan._replace(options=replace(scan.options, chunk_bytes=size))):
        if chunk := parser.chunk_of_full_rows(block):
            yield chunk
            continue
        lines = Records.cut(block, line_ends(block.data))
        lines.data[0] = without_bom(Block(block.offset, lines.data[0]))
        lines = lines.where([line.strip(parser.blank) for line in lines.data])
        SlowPath.BESIDE_ODD_ROWS.add(len(lines.data))
        for start in range(0, len(lines.data), most):
            yield from parse_or_reject(scan, lines.part(slice(start, start + most)), parser.chunk)


def _offsets(block: Block) -> Sequence[int]:
    offsets: list[int] = (starts_of(line_ends(block.data)) + block.offset).tolist()
    return offsets


class _Parser:
    """Its methods raise ValueError."""

    def __init__(self, scan: FileScan) -> None:
        spec, self.columns = scan.spec.hivetext or HiveTextSpec(), InputColumns(scan)
        self._names, wanted = scan.spec.names or (), set(scan.schema.names if scan.schema else ())
        kinds = {name: self.columns.declared.get(name, pa.string()) for name in self._names}
        self._kinds = {name: kind for name, kind in kinds.items() if name in wanted}
        self._null, self._escape = spec.null_value.encode(), (spec.escape or "").encode()
        self._separators = separators_of(spec)
        self.blank = b" \r\n".replace(self._separators[0], b"") if self._names[1:] else b""
        """The bytes of a line that is no row."""
        self._escaped = re.compile(re.escape(self._escape) + b"(.)")
        self._hidden = bytes.maketrans(b"".join(self._separators), _STAND_INS)
        self._shown = bytes.maketrans(_STAND_INS + b"nr", b"".join(self._separators) + b"\n\r")

    def chunk_of_full_rows(self, block: Block) -> Chunk | None:
        """Arrow's CSV parser is three times as fast, but takes no short, long or blank row."""
        data = block.data
        if not self._kinds or data.startswith(BOM):
            return None
        codes = np.frombuffer(data, np.uint8)  # Arrow would wrap a hexadecimal integer around.
        has_hex = ((codes[:-1] == ord("0")) & (codes[1:] | 0x20 == ord("x"))).any()
        parsed = () if has_hex else _PARSED_BY_ARROW
        kinds = {n: kind if kind in parsed else pa.binary() for n, kind in self._kinds.items()}
        options = (
            pa.csv.ReadOptions(
                column_names=self._names, use_threads=False, block_size=len(data) + 1
            ),
            pa.csv.ParseOptions(delimiter=self._separators[0].decode(), quote_char=False),
            pa.csv.ConvertOptions(
                column_types=kinds, include_columns=[*kinds], null_values=[self._null, b""]
            ),
        )
        with suppress(ValueError):
            table = pa.csv.read_csv(pa.BufferReader(self._with_stand_ins(data)), *options)
            if len(table) == count_lines(data):
                cells = dict(
                    zip(kinds, table.combine_chunks().to_batches()[0].columns, strict=True)
                )
                return self._chunk(cells, len(table), partial(_offsets, block))
        return None

    def chunk(self, lines: Records) -> Chunk:
        separator, data = self._separators[0], self._with_stand_ins(b"".join(lines.data))
        rows = pc.split_pattern(split_lines(data), separator)
        if len(self._names) > 1 and pc.min(pc.list_value_length(rows)).as_py() == 1:
            raise ValueError(
                f"the row has no {separator.decode()!r} between its fields. Set "
                "`hivetext.fieldDelimiter` to the table's, or check for line breaks in its text"
            )
        fields = zip(self._names, _fields(rows, len(self._names), "the row"), strict=True)
        return self._chunk(dict(fields), len(rows), lambda: lines.offsets)

    def _chunk(
        self, cells: dict[str, pa.Array], count: int, locate: Callable[[], Sequence[int]]
    ) -> Chunk:
        columns = {
            name: self._values(cells[name], kind, name, self._separators[1:])
            for name, kind in self._kinds.items()
        }
        batch = pa.record_batch(columns or {"": pa.nulls(count)}).select(list(columns))
        return self.columns.chunk(batch, locate)

    def _with_stand_ins(self, data: bytes) -> bytes:
        if not data.isascii():
            data.decode()
        if not self._escape:
            return data
        return self._escaped.sub(lambda at: self._escape + at[1].translate(self._hidden), data)

    def _values(
        self, cells: pa.Array, kind: pa.DataType, name: str, levels: list[bytes]
    ) -> pa.Array:
        if not is_bytes(cells.type):  # Arrow's parser has converted them.
            return cells
        cells = _null_where(cells, self._null)
        if not kind.num_fields:
            return self._scalars(cells, kind, name)
        separator, deeper = first_and_deeper(levels)
        if pa.types.is_struct(kind):
            split = _fields(pc.split_pattern(cells, separator), len(kind), f"column {name!r}")
            fields = [
                self._values(own, f.type, name, deeper) for own, f in zip(split, kind, strict=True)
            ]
            return pa.StructArray.from_arrays(fields, fields=list(kind), mask=cells.is_null())
        items, offsets = items_of(pc.split_pattern(_null_where(cells, b""), separator))
        if not pa.types.is_map(kind):
            items = self._values(items, kind.value_type, name, deeper)
            return with_items(kind, items, offsets, cells.is_null())
        separator, deeper = first_and_deeper(deeper)
        keys, values = _fields(pc.split_pattern(items, separator, max_splits=1), 2, "")
        entries = [self._values(keys, kind.key_type, name, deeper)]
        if entries[0].null_count:
            raise ValueError(f"a map in column {name!r} has a null key")
        entries.append(self._values(values, kind.item_type, name, deeper))
        items = pa.StructArray.from_arrays(entries, ["key", "value"])
        return with_items(kind, items, offsets, cells.is_null())

    def _scalars(self, cells: pa.Array, kind: pa.DataType, name: str) -> pa.Array:
        if self._escape and self._escape in bytes(contents(cells)):
            cells = pa.array(list(map(self._unescaped, cells.to_pylist())), pa.binary())
        if is_bytes(kind):
            return pa.array([_from_base64(cell, name) for cell in cells.to_pylist()], kind)
        if not is_text(kind):
            cells = _null_where(cells, b"")
        return convert(cells.view(pa.string()), kind, name)

    def _unescaped(self, cell: bytes | None) -> bytes | None:
        return cell and self._escaped.sub(lambda at: at[1].translate(self._shown), cell)


def _fields(rows: pa.Array, count: int, owner: str) -> list[pa.Array]:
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
    return [cells.take(pa.array(starts + n, mask=lengths <= n)) for n in range(count)]


def _null_where(cells: pa.Array, text: bytes) -> pa.Array:
    if len(text) not in np.diff(offsets_of(cells)):
        return cells
    return (
        pc.if_else(is_null, None, cells) if (is_null := pc.equal(cells, text)).true_count else cells
    )


def _from_base64(cell: bytes | None, name: str) -> bytes | None:
    try:
        return cell and base64.b64decode(cell + b"=" * (-len(cell) % 4), validate=True)
    except ValueError:
        raise ValueError(f"column {name!r} is binary, so its cells must be base64") from None
