"""Hadoop's KeyFieldBasedComparator, as columns whose plain order is the comparator's."""

from collections.abc import Sequence

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from podreduce.model.key_ranges import KeyRange
from podreduce.records.arrays import Flags, from_numpy, offsets_of
from podreduce.records.types.lossless import tuple_column
from podreduce.records.types.rendering import join
from podreduce.stages.commands.key_fields import KeyFields
from podreduce.stages.commands.spans import Marks, Spans

_AFTER_ALL_REVERSED = b"\xff\xff\xff"
_BEYOND_ALL_SIZES = 2**32


def sortable(ranges: Sequence[KeyRange], separator: bytes, keys: pa.Array) -> pa.Array:
    """A tuple for each key. A missing range comes first, or last in reverse."""
    fields = KeyFields(keys, separator)
    columns: list[pa.Array] = []
    for wanted in ranges:
        spans, present = fields.select(wanted)
        if wanted.numeric:
            columns += _numbers(spans, present, wanted.reverse)
        elif wanted.reverse:
            reverse = _reversed(spans.to_column())
            columns.append(pc.if_else(from_numpy(present), reverse, _AFTER_ALL_REVERSED))
        else:
            columns.append(spans.to_column(present))
    return tuple_column(columns)


def _reversed(column: pa.Array) -> pa.Array:
    """Strings that sort in reverse: every bit is inverted.

    Each first gets a terminator below all other bytes, so that `ab` then sorts before `a`.
    """
    marked = join([pc.replace_substring(column, b"\0", b"\0\1"), b"\0\0"])
    spans = Spans.of(marked)
    return spans._replace(codes=~spans.codes).to_column()


def _numbers(spans: Spans, present: Flags, reverse: bool) -> list[pa.Array]:
    """Decimals of any length, exactly: by sign and length before the point, then by digits.

    Whatever follows the number is passed over, so text that isn't one counts as zero.
    """
    codes, starts, ends = spans
    non_digits = Marks((codes < ord("0")) | (codes > ord("9")))
    negative = spans.start_with(b"-")
    point = non_digits.first(starts + negative, ends)
    whole = pc.ascii_ltrim(_text(Spans(codes, starts + negative, point)), "0")
    after_point = point + Spans(codes, point, ends).start_with(b".")
    decimals = Spans(codes, after_point, non_digits.first(after_point, ends))
    digits = pc.binary_join_element_wise(whole, pc.ascii_rtrim(_text(decimals), "0"), "")
    digits = digits.view(pa.binary())

    is_zero = np.diff(offsets_of(digits)) == 0
    falls = (negative != reverse) & ~is_zero
    sizes = np.diff(offsets_of(whole)).astype(np.int64) + ~is_zero
    sizes[falls] *= -1
    sizes[~present] = _BEYOND_ALL_SIZES if reverse else -_BEYOND_ALL_SIZES
    if falls.any():
        digits = pc.if_else(from_numpy(falls), _reversed(digits), digits)
    return [from_numpy(sizes), digits]


def _text(digits: Spans) -> pa.Array:
    return digits.to_column().view(pa.string())
