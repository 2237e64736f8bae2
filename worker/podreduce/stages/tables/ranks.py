"""The measures that need a group's values in order. They see a piece at a time, once."""

from collections.abc import Iterable
from typing import NamedTuple

import numpy as np
import pyarrow as pa

from podreduce.records.arrays import Rows, from_numpy, to_numpy
from podreduce.records.keys.sorting import sort_keys
from podreduce.records.types.joining import concat_columns
from podreduce.records.types.lossless import tuple_column


class Piece(NamedTuple):
    """Values that aren't null, sorted by group and then by value. Only one group has several."""

    numbers: Rows
    """Each value's group."""
    values: pa.Array
    counts: Rows
    """How many rows each stands for."""


def count_distinct(totals: pa.Array, pieces: Iterable[Piece]) -> pa.Array:
    distinct, last = np.zeros(len(totals), np.int64), None
    for numbers, values, _ in pieces:
        if last is not None:  # The piece may start with the value that the one before ended on.
            numbers, values = np.append(0, numbers), concat_columns([last, values])
            distinct[0] -= 1
        rows, starts = sort_keys(tuple_column([from_numpy(numbers), values]))
        distinct += np.bincount(numbers[rows[starts]], minlength=len(totals))
        last = values[-1:]
    return from_numpy(distinct)


def quantile(fraction: float, totals: pa.Array, pieces: Iterable[Piece]) -> pa.Array:
    """Between two values it interpolates, so the median of 1 and 2 is 1.5."""
    sizes = to_numpy(totals.cast(pa.int64()).fill_null(0))
    places = fraction * (sizes - 1).clip(0)
    wanted = np.stack([np.floor(places), np.ceil(places)]).astype(np.int64) + sizes.cumsum() - sizes
    found, seen = np.zeros(wanted.shape), 0
    for _, values, counts in pieces:
        ends = seen + counts.cumsum()
        are_here = (wanted >= seen) & (wanted < ends[-1])
        found[are_here] = to_numpy(values)[ends.searchsorted(wanted[are_here], "right")]
        seen = ends[-1]
    low, high = found
    with np.errstate(all="ignore"):
        between = low * (1 - places % 1) + high * (places % 1)
    return pa.array(np.where(low == high, low, between), mask=sizes == 0)
