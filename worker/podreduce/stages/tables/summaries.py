"""The map side of an aggregate over typed rows: DuckDB turns many rows into each group's states.

It gives the same states as folding row by row would, so it is used only where it is faster.
"""

from collections.abc import Callable, Sequence
from contextlib import suppress

import pyarrow as pa

from podreduce.records.arrays import is_text
from podreduce.records.shape import VALUE
from podreduce.records.types.decimals import DECIMAL_DIGITS, unscaled
from podreduce.sql.engine import (
    NotInSqlError,
    QueryError,
    are_distinct_in_sql,
    quoted,
    shared_engine,
)
from podreduce.sql.evaluation import QUICK_DIGITS, for_arithmetic, given_as, type_of
from podreduce.stages.declarations import Aggregate, Measure
from podreduce.stages.tables.aggregates import key_of, state_batch
from podreduce.stages.tables.folds import whole_numbers

_IN_SQL = ("count", "sum", "mean", "min", "max", "any_value")

Column = tuple[str, pa.DataType | None]
"""Its SQL, and its type if that isn't DuckDB's."""


def gains_from_engine(declared: Aggregate, schema: pa.Schema) -> bool:
    """For one key and plain numbers, numpy's folds are several times faster."""
    measured = [field.type for field in schema if field.name not in declared.by]
    is_complex = len(declared.by) > 1 or any(map(pa.types.is_decimal, schema.types))
    is_complex |= any(is_text(kind) or pa.types.is_dictionary(kind) for kind in measured)
    are_typed = all(map(_is_known, schema.types)) and are_distinct_in_sql(schema.names)
    are_in_sql = all(measure.function in _IN_SQL for measure in declared.measures)
    return are_typed and are_in_sql and (declared.has_expression or is_complex)


def summarised(declared: Aggregate, by: Sequence[str], rows: pa.Table) -> pa.RecordBatch | None:
    """Each group's states. None if DuckDB can't give them exactly."""
    digits = QUICK_DIGITS if declared.has_expression else DECIMAL_DIGITS
    with suppress(NotInSqlError, QueryError, pa.ArrowInvalid):  # As when a sum needs over 128 bits.
        columns = state_columns(declared, by, rows.schema, "({}\n)".format)
        select, groups = ", ".join(sql for sql, _ in columns), ", ".join(map(quoted, by)) or "()"
        result = shared_engine().query(
            f"select {select} from rows group by {groups}",
            rows=given_as(rows, for_arithmetic(rows.schema, digits)),
        )
        return as_states(columns, len(by), result)
    return None


def state_columns(
    declared: Aggregate, by: Sequence[str], schema: pa.Schema, sql_of: Callable[[str], str]
) -> list[Column]:
    """The key's and then the states'. `sql_of` writes an expression. Raises NotInSqlError."""
    columns: list[Column] = [(quoted(name), schema.field(name).type) for name in by]
    for measure in declared.measures:
        if measure.expression:
            argument, kind = sql_of(measure.expression), type_of(measure.expression, schema)
        elif measure.counts_records:
            argument, kind = "1", pa.int64()
        else:
            argument, kind = quoted(name := measure.column or VALUE), schema.field(name).type
        if measure.function not in _IN_SQL or not (states := _states(measure, argument, kind)):
            raise NotInSqlError
        columns += states
    return columns


def as_states(columns: Sequence[Column], keys: int, result: pa.RecordBatch) -> pa.RecordBatch:
    """Raises ArrowInvalid, since a decimal sum can pass 38 digits before it overflows."""
    for column in result.columns:
        column.validate(full=pa.types.is_decimal(column.type) and unscaled(column) is None)
    own = [_as(column, kind) for column, (_, kind) in zip(result.columns, columns, strict=True)]
    return state_batch(key_of(own[:keys], len(result)), own[keys:])


def _states(measure: Measure, argument: str, kind: pa.DataType) -> list[Column]:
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
