"""Writes `format: text`: a line of `key<TAB>value` for each record."""

from collections.abc import Iterable
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.csv

from podreduce.formats.fields import field_column, line_column
from podreduce.formats.text.lines import CR, LF, LINE_BREAK
from podreduce.formats.writer import LineWriter
from podreduce.model.quantity import MIB
from podreduce.records.arrays import is_text
from podreduce.records.dicts import column_of
from podreduce.records.shape import KEY, VALUE, is_pairs
from podreduce.records.types.lossless import from_python, is_tuple
from podreduce.records.types.order import merged_order
from podreduce.records.types.rendering import contents, render

_ADVICE = "Use `format: jsonl`, `csv` or `parquet`, or set `output.allowLineBreaks`"
_PLAIN_SEPARATORS = (b"\t", b",", b";", b"|", b" ")


class TextWriter(LineWriter):
    suffix = ""
    names_fields = False

    @property
    def _separator(self) -> bytes:
        return (self.spec.separator or "\t").encode()

    def lines(self, batch: pa.RecordBatch) -> pa.Array:
        if not batch.num_columns:
            return pa.repeat(b"\n", len(batch))
        lines = line_column(self._checked(batch), self._separator)
        codes = np.frombuffer(contents(lines), np.uint8)
        if self.spec.allow_line_breaks or (
            np.count_nonzero(codes == LF) == len(batch) and CR not in codes
        ):
            return lines
        broken = next(line[:-1] for line in lines.to_pylist() if CR in line or LF in line[:-1])
        raise ValueError(
            f"the record {broken.decode(errors='replace')[:200]!r} holds a line break, so as text "
            f"it would read back as several. {_ADVICE}"
        )

    def lines_of_rows(self, rows: list[dict[str, Any]]) -> pa.Array:
        self._checked(pa.record_batch({name: column_of(rows, name) for name in merged_order(rows)}))
        return self.lines(pa.record_batch([from_python([(*r.values(),) for r in rows])], [""]))

    def encode(self, batch: pa.RecordBatch) -> Iterable[memoryview]:
        if len(batch) == 1 and batch.nbytes > MIB and (pieces := self._huge_line(batch)):
            self._checked(batch)
            return pieces
        return [_plain_lines(batch, self._separator) or contents(self.lines(batch))]

    def _checked(self, rows: pa.RecordBatch) -> pa.RecordBatch:
        """A key or a value may hold several fields, as in Hadoop. A table's column may not."""
        if self.spec.allow_line_breaks or rows.schema.names == [KEY, VALUE] or not rows.columns[1:]:
            return rows
        texts = [field_column(column, self._separator) for column in rows.columns]
        for name, column, text in zip(rows.schema.names, rows.columns, texts, strict=True):
            # A tuple is meant to be several fields, so only its items count.
            items = field_column(column, b"\n") if pa.types.is_struct(column.type) else text
            if pc.match_substring(items, self._separator).true_count:
                raise ValueError(
                    f"column {name!r} holds the separator {self._separator.decode()!r}, so as text "
                    f"it would read back as several columns. {_ADVICE}"
                )
        return pa.record_batch(texts, rows.schema.names)

    def _huge_line(self, record: pa.RecordBatch) -> list[memoryview]:
        """The line in pieces, without a copy. Empty if it has nested values or line breaks."""
        sides = [side for side in record.columns if not (is_pairs(record) and side.null_count)]
        fields = [field for side in sides for field in _flattened(side)]
        if any(field.type.num_fields for field in fields):
            return []
        texts = [contents(render(field)) for field in fields]
        if any(map(LINE_BREAK.search, texts)):
            return []
        pieces = [piece for text in texts for piece in (memoryview(self._separator), text)]
        return [*pieces[1:], memoryview(b"\n")]


def _plain_lines(batch: pa.RecordBatch, separator: bytes) -> memoryview | None:
    """Arrow's CSV writer is twice as fast as joining, for fields that it would not quote."""
    fields = [field for column in batch.columns for field in _flattened(column)]
    is_plain = all(
        (is_text(field.type) or pa.types.is_integer(field.type)) and not field.null_count
        for field in fields
    )
    if not is_plain or len(fields) < 2 or separator not in _PLAIN_SEPARATORS:
        return None
    options = pa.csv.WriteOptions(
        include_header=False, batch_size=8192, delimiter=separator.decode(), quoting_style="none"
    )
    text = pa.BufferOutputStream()
    try:
        pa.csv.write_csv(pa.record_batch(fields, [""] * len(fields)), text, options)
    except pa.ArrowInvalid:
        return None
    return memoryview(text.getvalue())


def _flattened(column: pa.Array) -> list[pa.Array]:
    return column.flatten() if is_tuple(column.type) else [column]
