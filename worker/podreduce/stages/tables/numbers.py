"""Reads numbers that came as text, such as the cells of a CSV file."""

import pyarrow as pa
import pyarrow.compute as pc

from podreduce.records.arrays import is_text
from podreduce.records.types.lossless import from_python, is_pickled, to_python
from podreduce.stages.blame import UsageError, show


def read_numbers(column: pa.Array) -> tuple[pa.Array, pa.Array]:
    """Two columns, of which each row is null in at least one. An empty cell is null in both.

    Whole numbers are kept apart from fractions, so that they stay exact whichever other cells
    share their batch.
    """
    nothing = pa.nulls(len(column))
    if is_pickled(column.type):
        cells = to_python(column)
        return from_python([_number(c) if type(c) is str else c for c in cells]), nothing
    if not is_text(column.type):
        return column, nothing
    if pc.all(pc.ascii_is_decimal(column)).as_py():
        return _parse(column, pa.int64()), nothing
    text = pc.ascii_trim_whitespace(column)
    whole = pc.ascii_is_decimal(pc.ascii_ltrim(text, "+-"))
    whole_or_empty = pc.or_(whole, pc.equal(text, ""))
    return (
        _parse(pc.if_else(whole, text, None), pa.int64()),
        _parse(pc.if_else(whole_or_empty, None, text), pa.float64()),
    )


def _parse(text: pa.Array, kind: pa.DataType) -> pa.Array:
    try:
        return text.cast(kind)
    except pa.ArrowInvalid:  # Python reads huge integers too, and finds the cell to blame.
        return from_python([cell and _number(cell) for cell in to_python(text)])


def _number(cell: str) -> int | float | None:
    text = cell.strip()
    try:
        if not text.isascii() or "_" in text:
            raise ValueError
        return int(text) if text.lstrip("+-").isdecimal() else float(text) if text else None
    except ValueError:
        raise UsageError(
            f"needs numbers, but met {show(cell)}. If a CSV cell like it means that there is no "
            "value, list it in the input's csv.nullValues"
        ) from None
