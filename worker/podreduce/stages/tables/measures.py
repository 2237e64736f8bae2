"""Each aggregate function as states that can be folded in any order, and a result made of them."""

from collections.abc import Callable
from datetime import timedelta
from decimal import Context, Decimal
from functools import partial
from typing import Any, NamedTuple

import numpy as np
import pyarrow as pa

from podreduce.records.arrays import from_numpy, is_text, to_numpy, valid_rows
from podreduce.records.keys.hashing import hash_keys
from podreduce.records.stored_types import UNTYPED
from podreduce.records.types.decimals import DECIMAL_DIGITS, as_floats
from podreduce.records.types.joining import concat_columns
from podreduce.records.types.lossless import from_python, is_pickled, to_python, tuple_column
from podreduce.records.types.values import is_missing
from podreduce.stages.blame import UsageError, invalid_job
from podreduce.stages.declarations import Measure
from podreduce.stages.tables import folds, ranks
from podreduce.stages.tables.folds import Fold, Grouping
from podreduce.stages.tables.numbers import read_numbers

_MEAN_DIGITS = 28
"""Python's default, whatever the job's code has set. A longer sum keeps all of its digits."""
_FLOAT_RESULTS = ("mean", "median", "quantile", "stddev")


class Recipe(NamedTuple):
    start: Callable[..., list[pa.Array]]
    """From the measured column, and the one that orders it, to its states, row for row."""
    folds: tuple[Fold, ...]
    """One for each state."""
    finish: Callable[..., pa.Array]
    """From the folded states to the result."""
    needs_order: bool = False
    """Its one state is the value itself, and `finish` is one of those in `ranks`."""


def recipe_for(measure: Measure, of_table: bool = False) -> Recipe:
    sums = (folds.fold_sum,)
    if measure.counts_records:
        return Recipe(lambda column: [from_numpy(np.ones(len(column), np.int8))], sums, _itself)
    if measure.function in ("min", "max"):
        fold = folds.fold_min if measure.function == "min" else folds.fold_max
        return _of_numbers(fold) if measure.reading == "number" else _of_values(fold)
    quantile = partial(ranks.quantile, measure.fraction)
    quantiles = Recipe(lambda column: [_floats(column)], sums, quantile, True)
    return {
        "count": Recipe(lambda column: [_presence(column)], sums, _itself),
        "sum": _of_numbers(folds.fold_sum),
        "mean": Recipe(_start_mean, sums * 3, partial(_finish_mean, of_table)),
        "stddev": Recipe(_start_spread, (folds.fold_spread,), _finish_spread),
        "any_value": _of_values(folds.fold_any),
        "arg_min": Recipe(_start_ordered, (folds.fold_arg_min,), _finish_ordered),
        "arg_max": Recipe(_start_ordered, (folds.fold_arg_max,), _finish_ordered),
        "list": Recipe(_start_list, (folds.fold_lists,), _itself),
        "approx_count_distinct": Recipe(_start_sketch, (folds.fold_least_hashes,), _finish_sketch),
        "count_distinct": Recipe(_start_values, sums, ranks.count_distinct, True),
        "median": quantiles,
        "quantile": quantiles,
    }[measure.function]


def result_type(measure: Measure, kind: pa.DataType) -> pa.DataType:
    """In a table's aggregate, for a measured column of that type."""
    function = measure.function
    if "count" in function:
        return pa.int64()
    if function == "list":
        return pa.list_(kind)
    if function not in ("sum", *_FLOAT_RESULTS) and measure.reading != "number":
        return kind
    if pa.types.is_duration(kind) and function in ("sum", "mean"):
        return kind
    is_whole = pa.types.is_integer(kind) or kind in (pa.bool_(), pa.null())
    if not (is_whole or is_text(kind) or pa.types.is_floating(kind) or pa.types.is_decimal(kind)):
        measured = measure.expression or measure.column
        raise invalid_job(f"{function} needs numbers, but {measured!r} is of type {kind}")
    if function in _FLOAT_RESULTS:
        return pa.float64()
    if is_text(kind):
        return UNTYPED  # Whole numbers stay exact, unless there are fractions among them.
    if function != "sum":
        return kind
    if pa.types.is_decimal(kind):
        return pa.decimal128(DECIMAL_DIGITS, kind.scale)
    return pa.int64() if is_whole else pa.float64()


def _itself(column: pa.Array) -> pa.Array:
    return column


def _with_real_nulls(column: pa.Array) -> pa.Array:
    if not is_pickled(column.type):
        return column
    missing = np.array(list(map(is_missing, to_python(column))), bool)
    return column.take(pa.array(np.arange(len(column)), mask=missing))


def _presence(column: pa.Array) -> pa.Array:
    return from_numpy(valid_rows(_with_real_nulls(column)).view(np.int8))


def _start_values(column: pa.Array) -> list[pa.Array]:
    return [_with_real_nulls(column)]


def _of_values(fold: Fold) -> Recipe:
    return Recipe(_start_values, (fold,), _itself)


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
    return [whole, fractions, from_numpy(present.view(np.int8))]


def _finish_mean(
    as_float: bool, whole: pa.Array, fractions: pa.Array, counts: pa.Array
) -> pa.Array:
    sums = _fold_across(folds.fold_sum, whole, fractions)
    if pa.types.is_floating(sums.type) or (as_float and not _holds_durations(sums)):
        means = to_numpy(_floats(sums)) / to_numpy(counts).clip(1)
        return pa.array(means, mask=to_numpy(counts) == 0)
    rows = zip(to_python(sums), to_python(counts), strict=True)
    return from_python([_mean(total, count) if count else None for total, count in rows])


def _holds_durations(sums: pa.Array) -> bool:
    first = to_python(sums.drop_null()[:1])
    return any(isinstance(value, timedelta) for value in first)


def _mean(total: Any, count: int) -> Any:
    if not isinstance(total, Decimal):
        return total / count
    return Context(prec=max(_MEAN_DIGITS, len(total.as_tuple().digits))).divide(total, count)


def _floats(column: pa.Array) -> pa.Array:
    whole, fractions = read_numbers(column)
    try:
        if is_pickled(whole.type):
            whole = pa.array(None if is_missing(v) else float(v) for v in to_python(whole))
        return as_floats(_fold_across(folds.fold_any, as_floats(whole), fractions))
    except (TypeError, pa.ArrowNotImplementedError) as error:
        raise UsageError(f"needs numbers ({error})") from None


def _start_spread(column: pa.Array) -> list[pa.Array]:
    values, zeros = _floats(column), np.zeros(len(column))
    return [tuple_column([from_numpy(zeros + 1), values, from_numpy(zeros)], values.is_null())]


def _finish_spread(states: pa.Array) -> pa.Array:
    """Of a sample, as in SQL, so one value has none."""
    if states.null_count == len(states):
        return pa.nulls(len(states), pa.float64())
    counts, _, squares = (to_numpy(field.fill_null(0)) for field in states.flatten())
    return pa.array(np.sqrt(squares / (counts - 1).clip(1)), mask=counts < 2)


def _start_ordered(column: pa.Array, order: pa.Array) -> list[pa.Array]:
    is_whole = valid_rows(_with_real_nulls(column)) & valid_rows(_with_real_nulls(order))
    return [tuple_column([order, column], from_numpy(~is_whole))]


def _finish_ordered(states: pa.Array) -> pa.Array:
    return states if states.type == pa.null() else states.flatten()[1]


def _start_list(column: pa.Array) -> list[pa.Array]:
    return [folds.as_lists(column, np.ones(len(column), np.int64))]


def _start_sketch(column: pa.Array) -> list[pa.Array]:
    column = _with_real_nulls(column)
    hashes = (hash_keys(column.drop_null()) >> np.uint64(1)).view(np.int64)
    return [folds.as_lists(from_numpy(hashes), valid_rows(column))]


def _finish_sketch(lists: pa.Array) -> pa.Array:
    """The more distinct values there are, the smaller is the greatest of the least hashes."""
    hashes, counts = folds.items_and_lengths(lists)
    is_full = counts == folds.SKETCH_SIZE
    greatest = to_numpy(hashes.cast(pa.int64()))[counts.cumsum()[is_full] - 1]
    counts[is_full] = np.round((folds.SKETCH_SIZE - 1) * 2.0**63 / greatest)
    return from_numpy(counts)
