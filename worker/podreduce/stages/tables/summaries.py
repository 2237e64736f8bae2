"""The map side of an aggregate over typed rows: DuckDB turns many rows into each group's states.

It gives the same states as folding row by row would, so it is used only where it is faster.
"""

from collections.abc import Sequence
from contextlib import suppress

import pyarrow as pa

from podreduce.records.arrays import is_text
from podreduce.records.shape import VALUE
from podreduce.records.types.decimals import DECIMAL_DIGITS
from podreduce.sql.engine import QueryError, are_distinct_in_sql, quoted, shared_engine
from podreduce.sql.evaluation import QUICK_DIGITS, for_arithmetic, given_as, type_of
from podreduce.stages.declarations import Aggregate, Measure
from podreduce.stages.tables.folds import whole_numbers

_IN_SQL = ("count", "sum", "mean", "min", "max", "any_value")


def gains_from_engine(declared: Aggregate, schema: pa.Schema) -> bool:
    """For one key and plain numbers, numpy's folds are several times faster."""
    measured = [field.type for field in schema if field.name not in declared.by]
    is_complex = len(declared.by) > 1 or any(map(pa.types.is_decimal, schema.types))
    is_complex |= any(is_text(kind) or pa.types.is_dictionary(kind) for kind in measured)
    are_typed = all(map(_is_known, schema.types)) and are_distinct_in_sql(schema.names)
    are_in_sql = all(measure.function in _IN_SQL for measure in declared.measures)
    return are_typed and are_in_sql and (declared.has_expression or is_complex)


def summarised(declared: Aggregate, by: Sequence[str], rows: pa.Table) -> list[pa.Array] | None:
    """The key's columns and then the states. None if DuckDB can't give them exactly."""
    outputs: list[tuple[str, pa.DataType | None]] = [
        (quoted(name), rows.schema.field(name).type) for name in by
    ]
    for measure in declared.measures:
        argument = _argument(measure)
        kind = (
            pa.int64()
            if measure.counts_records or measure.expression
            else rows[measure.column or VALUE].type
        )
        kind = type_of(measure.expression, rows.schema) if measure.expression else kind
        if not (states := _states(measure, argument, kind)):
            return None
        outputs += states
    select, groups = ", ".join(sql for sql, _ in outputs), ", ".join(map(quoted, by)) or "()"
    digits = QUICK_DIGITS if declared.has_expression else DECIMAL_DIGITS
    with suppress(QueryError, pa.ArrowInvalid):  # As when a sum needs over 128 bits.
        result = shared_engine().query(
            f"select {select} from rows group by {groups}",
            rows=given_as(rows, for_arithmetic(rows.schema, digits)),
        )
        result.validate(full=True)  # A decimal sum can pass 38 digits before it overflows.
        return [
            _as(column, kind) for column, (_, kind) in zip(result.columns, outputs, strict=True)
        ]
    return None


def _argument(measure: Measure) -> str:
    if measure.expression:
        return f"({measure.expression}\n)"
    return "1" if measure.counts_records else quoted(measure.column or "value")


def _states(
    measure: Measure, argument: str, kind: pa.DataType
) -> list[tuple[str, pa.DataType | None]]:
    """The SQL and the type of each state that `measures.recipe_for` defines."""
    count, no_fractions = (f"count({argument})", pa.int64()), ("null", pa.null())
    is_float = pa.types.is_floating(kind)
    is_number = is_float or pa.types.is_integer(kind) or pa.types.is_decimal(kind)
    if measure.function == "count":
        return [count]
    if kind == pa.bool_() and measure.function in ("sum", "mean"):
        return _states(measure, f"{argument}::int", pa.int64())
    if not _is_known(kind) or (measure.reading == "number" and not is_number):
        return []
    if measure.function in ("sum", "mean"):
        total = (f"sum({argument})", pa.int64() if pa.types.is_integer(kind) else None)
        states = [total, no_fractions, count][: 3 if measure.function == "mean" else 2]
        return states if is_number else []
    extreme = f"{measure.function}({argument})"
    if (
        is_float and measure.function != "any_value"
    ):  # NaN wins only in a group that has nothing else.
        extreme = f"coalesce({extreme} filter (not isnan({argument})), {extreme})"
    return [(extreme, kind), no_fractions][: 2 if measure.reading == "number" else 1]


def _as(column: pa.Array, kind: pa.DataType | None) -> pa.Array:
    if kind is None:
        return column
    if pa.types.is_null(kind):
        return pa.nulls(len(column))
    if kind == pa.int64() and pa.types.is_decimal(column.type):
        return whole_numbers(column)
    return column.cast(kind.value_type if pa.types.is_dictionary(kind) else kind)


def _is_known(kind: pa.DataType) -> bool:
    """Whether DuckDB keeps, compares and groups values of the type just as keys are."""
    if pa.types.is_dictionary(kind):
        return is_text(kind.value_type)
    is_time = kind == pa.date32() or (pa.types.is_timestamp(kind) and kind.unit == "us")
    is_exact = pa.types.is_integer(kind) or pa.types.is_decimal(kind) or kind == pa.bool_()
    return bool(is_time or is_exact or is_text(kind) or kind in (pa.float32(), pa.float64()))
