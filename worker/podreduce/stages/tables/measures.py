"""Each aggregate function as states that can be folded in any order, and a result made of them."""

from collections.abc import Callable
from decimal import Context, Decimal
from typing import Any, NamedTuple

import numpy as np
import pyarrow as pa

from podreduce.records.arrays import from_numpy, valid_rows
from podreduce.records.types.joining import concat_columns
from podreduce.records.types.lossless import from_python, is_pickled, to_python
from podreduce.records.types.values import is_missing
from podreduce.stages.declarations import Measure
from podreduce.stages.tables import folds
from podreduce.stages.tables.folds import Fold, Grouping
from podreduce.stages.tables.numbers import read_numbers

_MEAN_DIGITS = 28
"""Python's default, whatever the job's code has set. A longer sum keeps all of its digits."""


class Recipe(NamedTuple):
    start: Callable[[pa.Array], list[pa.Array]]
    """From the measured column to its states, row for row."""
    folds: tuple[Fold, ...]
    """One for each state."""
    finish: Callable[..., pa.Array]
    """From the folded states to the result."""


def recipe_for(measure: Measure) -> Recipe:
    match measure.function:
        case "count" if measure.counts_records:
            return Recipe(lambda column: [_ones(len(column))], (folds.fold_sum,), _itself)
        case "count":
            return Recipe(lambda column: [_presence(column)], (folds.fold_sum,), _itself)
        case "count_distinct":
            return Recipe(_start_distinct, (folds.fold_distinct,), _finish_distinct)
        case "mean":
            return Recipe(_start_mean, (folds.fold_sum,) * 3, _finish_mean)
        case "sum":
            return _of_numbers(folds.fold_sum)
    fold = folds.fold_min if measure.function == "min" else folds.fold_max
    if measure.reading == "number":
        return _of_numbers(fold)
    return Recipe(lambda column: [column], (fold,), _itself)


def _itself(column: pa.Array) -> pa.Array:
    return column


def _ones(count: int) -> pa.Array:
    return from_numpy(np.ones(count, np.int64))


def _with_real_nulls(column: pa.Array) -> pa.Array:
    if not is_pickled(column.type):
        return column
    missing = np.array(list(map(is_missing, to_python(column))), bool)
    return column.take(pa.array(np.arange(len(column)), mask=missing))


def _presence(column: pa.Array) -> pa.Array:
    return from_numpy(valid_rows(_with_real_nulls(column)).astype(np.int64))


def _of_numbers(fold: Fold) -> Recipe:
    return Recipe(
        lambda column: list(read_numbers(column)),
        (fold, fold),
        lambda whole, fractions: _fold_across(fold, whole, fractions),
    )


def _fold_across(fold: Fold, whole: pa.Array, fractions: pa.Array) -> pa.Array:
    if fractions.null_count == len(fractions):
        return whole
    if whole.null_count == len(whole):
        return fractions
    rows = Grouping(np.tile(np.arange(len(whole)), 2), len(whole))
    return fold(concat_columns([whole, fractions]), rows)


def _start_mean(column: pa.Array) -> list[pa.Array]:
    whole, fractions = read_numbers(column)
    present = valid_rows(_with_real_nulls(whole)) | valid_rows(fractions)
    return [whole, fractions, from_numpy(present.astype(np.int64))]


def _finish_mean(whole: pa.Array, fractions: pa.Array, counts: pa.Array) -> pa.Array:
    sums = to_python(_fold_across(folds.fold_sum, whole, fractions))
    rows = zip(sums, to_python(counts), strict=True)
    return from_python([_mean(total, count) if count else None for total, count in rows])


def _mean(total: Any, count: int) -> Any:
    if not isinstance(total, Decimal):
        return total / count
    return Context(prec=max(_MEAN_DIGITS, len(total.as_tuple().digits))).divide(total, count)


def _start_distinct(column: pa.Array) -> list[pa.Array]:
    return [folds.singletons(_with_real_nulls(column))]


def _finish_distinct(lists: pa.Array) -> pa.Array:
    return from_numpy(folds.items_and_lengths(lists)[1])
