"""Columns of decimals, as the integers that Arrow keeps them in."""

from collections.abc import Sequence
from decimal import Context, Decimal, DecimalException, Inexact, InvalidOperation

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

from podreduce.records.arrays import is_text, offsets_of, valid_rows

DECIMAL_DIGITS = 38
WIDE_DECIMAL_DIGITS = 76
_DIGITS_OF_A_FLOAT = 15


def from_decimals(values: Sequence[Decimal]) -> pa.Array | None:
    """None unless all have the same number of places, since Python tells 1.0 from 1.00."""
    places = values[0].as_tuple().exponent
    if not isinstance(places, int) or not -DECIMAL_DIGITS <= places <= 0:
        return None
    text = pa.array(list(map(str, values)), pa.string())
    if _may_trip_arrow(text) and not all(map(values[0].same_quantum, values)):
        return None
    try:
        column = text.cast(pa.decimal128(DECIMAL_DIGITS, -places))
    except pa.ArrowInvalid:
        return None
    return column if column.cast(pa.string()).equals(text) else None


def cast_to_decimals(column: pa.Array, kind: pa.DataType) -> pa.Array:
    """Text, integers or other decimals, exactly. Raises ArrowInvalid for one that doesn't fit."""
    if is_text(column.type) and _may_trip_arrow(column):
        cells = [cell and _written_out(cell, kind) for cell in column.to_pylist()]
        column = pa.array(cells, pa.string())
    # Within 128 bits, Arrow can miss that more places make a number overflow.
    return column.cast(pa.decimal256(WIDE_DECIMAL_DIGITS, kind.scale)).cast(kind)


def _may_trip_arrow(text: pa.Array) -> bool:
    """Its parser wraps around on too many digits, and a huge exponent crashes the process."""
    data = bytes(text.buffers()[2] or b"")
    is_long = np.diff(offsets_of(text)).max(initial=0) > DECIMAL_DIGITS
    return bool(is_long) or b"E" in data or b"e" in data


def _written_out(cell: str, kind: pa.DataType) -> str:
    if len(cell) <= DECIMAL_DIGITS and "e" not in cell.lower():
        return cell
    exactly = Context(prec=kind.precision, traps=[Inexact, InvalidOperation])
    try:
        return f"{Decimal(cell).quantize(Decimal(1).scaleb(-kind.scale), context=exactly):f}"
    except DecimalException:
        raise pa.ArrowInvalid(f"{cell!r:.80} is not a number that fits") from None


def to_decimals(column: pa.Array) -> list[Decimal]:
    return list(map(Decimal, column.cast(pa.string()).to_pylist()))


def unscaled(column: pa.Array) -> NDArray[np.int64] | None:
    """Each value without its point, if all fit in 64 bits. A null's place holds anything."""
    if not pa.types.is_decimal128(column.type) or not len(column):
        return None
    words = np.frombuffer(column.buffers()[1], np.int64, 2 * (column.offset + len(column)))
    low, high = words.reshape(-1, 2)[column.offset :].T
    return low if (high == low >> 63).all() else None


def from_unscaled(integers: NDArray[np.int64], places: int) -> pa.Array:
    words = pa.py_buffer(np.column_stack([integers, integers >> 63]))
    return pa.Array.from_buffers(
        pa.decimal128(DECIMAL_DIGITS, places), len(integers), [None, words]
    )


def nearest_floats(column: pa.Array) -> NDArray[np.float64] | None:
    """Each value as `float` gives it, or None if one has too many digits for a plain division."""
    integers = unscaled(column)
    if integers is None or not 0 <= column.type.scale <= _DIGITS_OF_A_FLOAT:
        return None
    floats = integers.astype(np.float64)
    if np.abs(floats).max() >= 10**_DIGITS_OF_A_FLOAT:
        return None
    floats /= 10**column.type.scale
    return floats


def as_floats(column: pa.Array) -> pa.Array:
    """The float that is nearest to each number. Arrow's own cast of a decimal can be one off."""
    if not pa.types.is_decimal(column.type):
        return column.cast(pa.float64(), safe=False)
    if (floats := nearest_floats(column)) is None:
        return column.cast(pa.string()).cast(pa.float64())
    return pa.array(floats, mask=~valid_rows(column) if column.null_count else None)
