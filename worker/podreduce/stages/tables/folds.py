"""Folds a column to one value for each group. A fold's results can be folded again.

Nulls are skipped, as in SQL. Numbers that fit in 64 bits are folded by numpy, which is fastest,
wider sums by Arrow, and pickles by Python, all to the same results.
"""

import decimal
import operator
from collections.abc import Callable
from contextlib import suppress
from datetime import UTC, datetime
from functools import partial, reduce
from itertools import chain
from typing import Any, NamedTuple

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

from podreduce.model.slow_paths import SlowPath
from podreduce.records.arrays import (
    Rows,
    from_numpy,
    is_bytes,
    is_list,
    is_text,
    to_numpy,
    valid_rows,
)
from podreduce.records.keys.sorting import sort_keys
from podreduce.records.types.decimals import DECIMAL_DIGITS, from_unscaled, unscaled
from podreduce.records.types.lossless import from_python, to_python, tuple_column
from podreduce.records.types.times import nanosecond_of, with_nanosecond
from podreduce.records.types.values import is_missing, plain_value
from podreduce.stages.blame import UsageError, show

_EXACT = decimal.Context(prec=decimal.MAX_PREC, Emax=decimal.MAX_EMAX, Emin=decimal.MIN_EMIN)
_DIGITS_TO_ADD = 60
SKETCH_SIZE = 2**13
"""An estimate from so many hashes has a standard error of 1.1%."""


class Grouping(NamedTuple):
    numbers: Rows
    """Each row's group."""
    size: int
    """How many groups there are."""


Fold = Callable[[pa.Array, Grouping], pa.Array]


def _skipping_nulls(fold: Fold) -> Fold:
    """`fold` then sees no null and no empty group. A group of nothing but nulls gives null."""

    def skipping(column: pa.Array, grouping: Grouping) -> pa.Array:
        if column.null_count == len(column):
            return pa.nulls(grouping.size)
        if not column.null_count:
            return fold(column, grouping)
        numbers = grouping.numbers[valid_rows(column)]
        filled = np.bincount(numbers, minlength=grouping.size) > 0
        renumbered = np.cumsum(filled) - 1
        folded = fold(column.drop_null(), Grouping(renumbered[numbers], int(filled.sum())))
        return folded.take(pa.array(renumbered, mask=~filled))

    return skipping


@_skipping_nulls
def fold_sum(column: pa.Array, grouping: Grouping) -> pa.Array:
    column = column.cast(pa.int8()) if column.type == pa.bool_() else column
    kind = column.type
    if pa.types.is_floating(kind):
        return from_numpy(np.bincount(grouping.numbers, to_numpy(column), grouping.size))
    if (pa.types.is_integer(kind) or pa.types.is_duration(kind)) and _cannot_overflow(
        to_numpy(column)
    ):
        sums = from_numpy(_add_integers(to_numpy(column), grouping))
        return sums.view(kind) if pa.types.is_duration(kind) else sums
    if (integers := unscaled(column)) is not None and _cannot_overflow(integers):
        return from_unscaled(_add_integers(integers, grouping), kind.scale)
    if pa.types.is_integer(kind) or pa.types.is_decimal(kind):
        with suppress(pa.ArrowInvalid):  # Past 38 digits, only Python's numbers are exact.
            return _add_in_256_bits(column, grouping)
    with decimal.localcontext(_EXACT):
        return _fold_in_python(_add, column, grouping)


def _cannot_overflow(integers: NDArray[Any]) -> bool:
    return max(int(integers.max()), -int(integers.min())) * len(integers) < 2**63


def _add_integers(integers: NDArray[Any], grouping: Grouping) -> NDArray[np.int64]:
    sums = np.zeros(grouping.size, np.int64)
    np.add.at(sums, grouping.numbers, integers.astype(np.int64, copy=False))
    return sums


def _add_in_256_bits(column: pa.Array, grouping: Grouping) -> pa.Array:
    """Arrow's sums wrap around, so they get room for any number of rows."""
    places = getattr(column.type, "scale", 0)
    wide = column.cast(pa.decimal256(_DIGITS_TO_ADD, places))
    table = pa.table({"group": from_numpy(grouping.numbers), "value": wide})
    totals = table.group_by("group", use_threads=False).aggregate([("value", "sum")])
    sums = totals.sort_by("group")["value_sum"].combine_chunks()
    sums = sums.cast(pa.decimal128(DECIMAL_DIGITS, places))
    return sums if pa.types.is_decimal(column.type) else whole_numbers(sums)


def whole_numbers(decimals: pa.Array) -> pa.Array:
    """A column whose Python values are ints."""
    if not decimals.null_count and (integers := unscaled(decimals)) is not None:
        return from_numpy(integers)  # Several times faster than the cast.
    with suppress(pa.ArrowInvalid):
        return decimals.cast(pa.int64())
    return from_python([None if value is None else int(value) for value in to_python(decimals)])


def _add(values: list[Any]) -> Any:
    if not hasattr(values[0], "__neg__"):  # `+` would join lists and tuples.
        raise UsageError(f"can't add up values such as {show(values[0])}")
    return +reduce(operator.add, values)  # The sign turns a lone True into 1.


def _fold_extreme(
    kernel: np.ufunc, choose: Callable[..., Any], column: pa.Array, grouping: Grouping
) -> pa.Array:
    """NaN wins only in a group that has nothing else."""
    kind = column.type
    checks = (pa.types.is_integer, pa.types.is_floating, pa.types.is_temporal)
    if is_text(kind) or is_bytes(kind) or pa.types.is_decimal(kind) or kind == pa.bool_():
        return column.take(_extreme_rows(choose is min, column, grouping))
    if pa.types.is_interval(kind) or not any(check(kind) for check in checks):
        return _fold_in_python(
            lambda values: choose((v for v in values if v == v), key=_order, default=values[0]),
            column,
            grouping,
        )
    values = to_numpy(column)
    extremes = np.empty(grouping.size, values.dtype)
    extremes[grouping.numbers] = values
    kernel.at(extremes, grouping.numbers, values)
    return from_numpy(extremes).view(kind)


def _extreme_rows(wants_least: bool, column: pa.Array, grouping: Grouping) -> pa.Array:
    rows, starts = sort_keys(from_numpy(grouping.numbers), [column])
    return from_numpy(rows[starts if wants_least else np.append(starts[1:], len(rows)) - 1])


def _order(value: Any) -> Any:
    """Python compares times of one zone by their clocks, which go back in autumn."""
    is_aware = isinstance(value, datetime) and value.tzinfo and 1 < value.year < 9999
    return with_nanosecond(value.astimezone(UTC), nanosecond_of(value)) if is_aware else value


fold_min = _skipping_nulls(partial(_fold_extreme, np.fmin, min))
fold_max = _skipping_nulls(partial(_fold_extreme, np.fmax, max))


def _fold_in_python(
    fold: Callable[[list[Any]], Any], column: pa.Array, grouping: Grouping
) -> pa.Array:
    SlowPath.FOLDED_IN_PYTHON.add(len(column))
    groups: list[list[Any]] = [[] for _ in range(grouping.size)]
    for number, value in zip(grouping.numbers.tolist(), to_python(column), strict=True):
        if not is_missing(value):  # A pickled None is not a null to Arrow.
            # numpy's own integers would wrap.
            groups[number].append(plain_value(value) if isinstance(value, np.generic) else value)
    try:
        return from_python([fold(values) if values else None for values in groups])
    except TypeError as error:
        raise UsageError(
            f"has values of incompatible types ({error}). Give them one type"
        ) from None


@_skipping_nulls
def fold_any(column: pa.Array, grouping: Grouping) -> pa.Array:
    rows = np.empty(grouping.size, np.intp)
    rows[grouping.numbers] = np.arange(len(column))
    return column.take(from_numpy(rows))


def _fold_by_first_field(wants_least: bool, column: pa.Array, grouping: Grouping) -> pa.Array:
    return column.take(_extreme_rows(wants_least, column.flatten()[0], grouping))


fold_arg_min = _skipping_nulls(partial(_fold_by_first_field, True))
fold_arg_max = _skipping_nulls(partial(_fold_by_first_field, False))


@_skipping_nulls
def fold_spread(column: pa.Array, grouping: Grouping) -> pa.Array:
    """Of tuples of a count, a mean and the squares of the distances from it, which lose fewer
    digits than plain sums of squares."""
    counts, means, squares = map(to_numpy, column.flatten())
    add = partial(np.bincount, grouping.numbers, minlength=grouping.size)
    with np.errstate(all="ignore"):
        count = add(counts)
        mean = add(counts * means) / count
        square = add(squares + counts * (means - mean[grouping.numbers]) ** 2)
    return tuple_column(list(map(from_numpy, (count, mean, square))))


def fold_lists(lists: pa.Array, grouping: Grouping) -> pa.Array:
    rows = sort_keys(from_numpy(grouping.numbers)).rows
    items, lengths = items_and_lengths(lists.take(from_numpy(rows)))
    return as_lists(items, np.bincount(grouping.numbers[rows], lengths, grouping.size).astype(int))


def fold_least_hashes(lists: pa.Array, grouping: Grouping) -> pa.Array:
    """Keeps each group's `SKETCH_SIZE` least, in order and without repeats."""
    hashes, lengths = items_and_lengths(lists)
    owners = np.repeat(grouping.numbers, lengths)
    rows, starts = sort_keys(tuple_column([from_numpy(owners), hashes]))
    rows = rows[starts]
    counts = np.bincount(owners[rows], minlength=grouping.size)
    ranks = np.arange(len(rows)) - np.repeat(counts.cumsum() - counts, counts)
    return as_lists(hashes.take(from_numpy(rows[ranks < SKETCH_SIZE])), counts.clip(0, SKETCH_SIZE))


def items_and_lengths(lists: pa.Array) -> tuple[pa.Array, Rows]:
    if lists.type == pa.null():
        return pa.nulls(0), np.zeros(len(lists), np.intp)
    if is_list(lists.type):
        return lists.flatten(), np.diff(to_numpy(lists.offsets))
    values = [each or [] for each in to_python(lists)]
    return from_python(list(chain.from_iterable(values))), np.array(list(map(len, values)), np.intp)


def as_lists(items: pa.Array, lengths: NDArray[Any]) -> pa.Array:
    offsets = np.concatenate([[0], np.cumsum(lengths, dtype=np.int64)])
    return pa.LargeListArray.from_arrays(from_numpy(offsets), items)
