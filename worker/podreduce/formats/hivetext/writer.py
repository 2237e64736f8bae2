"""Writes `format: hivetext`, and refuses a value that Hive would read back as another."""

import base64
from typing import Any

import pyarrow as pa
import pyarrow.compute as pc

from podreduce.formats.hivetext.separators import first_and_deeper, separators_of
from podreduce.formats.writer import LineWriter
from podreduce.model.spec.inputs import HiveTextSpec
from podreduce.model.spec.output import OutputSpec
from podreduce.records.arrays import is_bytes, items_of, with_items
from podreduce.records.types.conversion import convert
from podreduce.records.types.declared import arrow_types
from podreduce.records.types.lossless import from_python
from podreduce.records.types.rendering import contents, join, render

_JAVA_FLOATS = {"nan": "NaN", "inf": "Infinity"}
_LINE_BREAKS = {b"\n": b"n", b"\r": b"r"}


class HiveTextWriter(LineWriter):
    suffix = ""
    names_fields = False

    def __init__(self, spec: OutputSpec) -> None:
        super().__init__(spec)
        options = spec.hivetext or HiveTextSpec()
        self._null, self._escape = options.null_value.encode(), (options.escape or "").encode()
        self._separators = separators_of(options)

    def lines(self, batch: pa.RecordBatch) -> pa.Array:
        first, deeper = first_and_deeper(self._separators)
        fields = []
        for name, column in zip(batch.schema.names, batch.columns, strict=True):
            column = column if name in self.spec.types else convert(column, None, name)
            try:
                if name not in self.spec.types and "struct<" in str(column.type):
                    raise ValueError(
                        "a dict must be declared in `output.types`, as a struct or a map"
                    )
                if name not in self.spec.types and ", tz=" in str(column.type):
                    raise ValueError(
                        "Hive's `timestamp` reads a time with a zone as null. Declare the column "
                        "in `output.types`: as `timestamp` for UTC, or as `timestamptz` to keep "
                        "the offset"
                    )
                fields += [first, self._cells(column, deeper)]
            except ValueError as error:
                raise ValueError(f"in column {name!r}, {error}") from None
        return join([*fields[1:], b"\n"]) if fields else pa.repeat(b"\n", len(batch))

    def lines_of_rows(self, rows: list[dict[str, Any]]) -> pa.Array:
        kinds = arrow_types(self.spec.types)
        columns = {name: from_python([row[name] for row in rows]) for name in rows[0]}
        return self.lines(
            pa.record_batch({n: convert(c, kinds.get(n), n) for n, c in columns.items()})
        )

    def _cells(self, column: pa.Array, levels: list[bytes]) -> pa.Array:
        kind = column.type
        if not kind.num_fields:
            cells = self._escaped(_spelled(column), levels)
        elif pa.types.is_struct(kind):
            separator, deeper = first_and_deeper(levels)
            cells = join([self._cells(field, deeper) for field in column.flatten()], separator)
        else:
            (separator, deeper), (items, offsets) = first_and_deeper(levels), items_of(column)
            lists = with_items(pa.list_(pa.binary()), self._cells(items, deeper), offsets, None)
            cells = pc.binary_join(lists, separator)
            if pc.and_(pc.equal(cells, b""), pc.greater(pc.list_value_length(lists), 0)).true_count:
                raise ValueError("a list of one empty value would read back as an empty list")
        cells = pc.if_else(column.is_valid(), cells, None) if column.null_count else cells
        if (
            self._null
            and self._null[:1] in bytes(contents(cells))
            and pc.equal(cells, self._null).true_count
        ):
            raise ValueError(
                f"a value would be written as {self._null.decode()}, and read back as null. Set "
                "`hivetext.nullValue`, or for text `hivetext.escape`"
            )
        return cells.fill_null(self._null) if cells.null_count else cells

    def _escaped(self, cells: pa.Array, unused: list[bytes]) -> pa.Array:
        """Only the separators of the levels around the cell would split it."""
        text, used = bytes(contents(cells)), self._separators[: len(self._separators) - len(unused)]
        for special in filter(None, (self._escape, *used, *_LINE_BREAKS)):
            if special in text and not self._escape:
                raise ValueError(
                    f"a value holds {special.decode()!r}, which would split it. Set "
                    "`hivetext.escape` to '\\', and give the table the same ESCAPED BY"
                )
            if special in text:
                escaped = self._escape + _LINE_BREAKS.get(special, special)
                cells = pc.replace_substring(cells, special, escaped)
        return cells


def _spelled(column: pa.Array) -> pa.Array:
    kind = column.type
    if is_bytes(kind) or pa.types.is_fixed_size_binary(kind):
        return pa.array([own and base64.b64encode(own) for own in column.to_pylist()], pa.binary())
    if pa.types.is_boolean(kind):
        return pc.if_else(column, b"true", b"false")
    cells = render(column)
    if pa.types.is_floating(kind) and pc.is_finite(column).false_count:
        for ours, theirs in _JAVA_FLOATS.items():
            cells = pc.replace_substring(cells, ours, theirs)
    return cells
