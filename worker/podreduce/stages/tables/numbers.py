"""Reads numbers that came as text, such as the cells of a CSV file."""

from contextlib import suppress

import pyarrow as pa
import pyarrow.compute as pc

from podreduce.records.arrays import is_text
from podreduce.records.types.lossless import from_python, is_pickled, to_python
from podreduce.stages.blame import show


class NotANumberError(ValueError):
    def __init__(self, cell: str, row: int) -> None:
        remedy = "If it means null, list it in the input's csv.nullValues"
        if any(map(str.isdigit, cell)):
            remedy = "Parse numbers with thousands separators or currency signs in a mapper"
        super().__init__(f"met {show(cell)}. {remedy}")
        self.row = row


def read_numbers(column: pa.Array) -> tuple[pa.Array, pa.Array]:
    """Two columns, of which each row is null in at least one. An empty cell is null in both.

    Whole numbers are kept apart from fractions, so that they stay exact whichever other cells
    share their batch.
    """
    nothing = pa.nulls(len(column))
    if is_text(column.type):
        with suppress(pa.ArrowInvalid):  # Python reads huge integers too, and finds a bad cell.
            if pc.all(pc.ascii_is_decimal(column)).as_py():
                return column.cast(pa.int64()), nothing
            text = pc.ascii_trim_whitespace(column)
            whole = pc.ascii_is_decimal(pc.ascii_ltrim(text, "+-"))
            whole_or_empty = pc.or_(whole, pc.equal(text, ""))
            return (
                pc.if_else(whole, text, None).cast(pa.int64()),
                pc.if_else(whole_or_empty, None, text).cast(pa.float64()),
            )
    elif not is_pickled(column.type):
        return column, nothing
    cells = enumerate(to_python(column))
    return from_python([_number(c, row) if type(c) is str else c for row, c in cells]), nothing


def _number(cell: str, row: int) -> int | float | None:
    text = cell.strip()
    with suppress(ValueError):
        if text.isascii() and "_" not in text:
            return int(text) if text.lstrip("+-").isdecimal() else float(text) if text else None
    raise NotANumberError(cell, row)
