"""The bounds of each stripe's columns."""

import math
import struct
from contextlib import suppress
from decimal import Decimal
from typing import Any

import pyarrow as pa

from podreduce.formats.calendars import FIRST_GREGORIAN_DAY
from podreduce.formats.orc.columns import Column, OrcColumns
from podreduce.formats.orc.footer import Footer, Message, signed
from podreduce.formats.pruning import Bounds, Statistics
from podreduce.formats.scan import FileScan
from podreduce.formats.typed_rows import named_damage

_DAY = 86_400_000
"""Writers disagree on the time zone of a timestamp's bounds, which are in milliseconds."""
_FIXED_STRINGS, _FIXED_DECIMALS = 1, 7
"""Java's writer got their bounds wrong before these versions (HIVE-8732, ORC-517)."""


def read_orc_statistics(scan: FileScan) -> Statistics:
    """Of the columns in the scan's schema, or with none of all that are not nested."""
    with named_damage("ORC"):
        columns, found = OrcColumns(scan), Statistics()
        for stripe in columns.footer.stripes:
            stored, bounds = columns.footer.statistics(stripe), {}
            for name, column in columns.chosen.items():
                own = Message(stored[column.numbers.start] if stored else b"")
                if not column.inner and (values := own.get(1)) is not None:
                    bounds[name] = Bounds(
                        has_nulls=values < len(stripe.rows), has_values=values > 0
                    )
                    with suppress(TypeError, ValueError, ArithmeticError):  # It has no bounds.
                        bounds[name] = _with_ends(bounds[name], own, column, columns.footer)
            found.append((stripe.span, bounds))
        return found


def _with_ends(bounds: Bounds, stored: Message, column: Column, footer: Footer) -> Bounds:
    kind, version = column.kind, footer.writer_version if footer.is_from_java else math.inf

    def ends(number: int, first: int = 1) -> list[Any]:
        return [stored.message(number).get(first), stored.message(number).get(first + 1)]

    low: Any = None
    high: Any = None
    if pa.types.is_integer(kind):
        low, high = map(signed, ends(2))
    elif pa.types.is_floating(kind):
        low, high, total = (struct.unpack("<d", stored.message(3).get(n))[0] for n in (1, 2, 3))
        if not math.isfinite(total):  # There may be a NaN.
            return bounds
        bounds = bounds._replace(has_nans=False)
    elif kind == pa.string() and not column.is_padded and version >= _FIXED_STRINGS:
        low, high = map(bytes.decode, ends(4))
    elif pa.types.is_decimal(kind) and version >= _FIXED_DECIMALS:
        low, high = map(Decimal, map(bytes.decode, ends(6)))
    elif kind == pa.date32() and signed(stored.message(7).get(1)) >= FIRST_GREGORIAN_DAY:
        low, high = map(signed, ends(7))
    elif pa.types.is_timestamp(kind):
        low, high = map(signed, ends(9, first=3))
        low, high, kind = low - _DAY, high + _DAY, pa.timestamp("ms", kind.tz)
    return bounds._replace(low=pa.scalar(low, kind), high=pa.scalar(high, kind))
