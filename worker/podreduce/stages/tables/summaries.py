"""The map side of an aggregate over typed rows: DuckDB turns many rows into each group's states.

It gives the same states as folding row by row would, so it is used only where it is faster.
"""

from collections.abc import Sequence
from contextlib import suppress

import pyarrow as pa

from podreduce.records.arrays import is_text
from podreduce.records.types.decimals import DECIMAL_DIGITS
from podreduce.records.types.lossless import holds_pickles
from podreduce.records.types.nested import inner_fields
from podreduce.sql.engine import Engine, QueryError, are_distinct_in_sql, quoted
from podreduce.stages.blame import UsageError
from podreduce.stages.declarations import Aggregate, Measure
from podreduce.stages.tables.folds import whole_numbers


def evaluated(engine: Engine, expression: str, rows: pa.Table | pa.RecordBatch) -> pa.Array:
    if untyped := [field.name for field in rows.schema if holds_pickles(field.type)]:
        raise UsageError(
            f"can't compute {expression!r}: the values of {untyped[0]!r} differ in type"
        )
    # DuckDB allows an aggregate or an unnest among the columns, but not in a condition.
    query = f"select ({expression}\n) from rows where true or ({expression}\n) is null"
    if not all(map(_has_distinct_fields, rows.schema.types)):
        raise UsageError(f"can't compute {expression!r}: a struct's fields differ only in case")
    try:
        wide = _for_arithmetic(rows, DECIMAL_DIGITS)
        try:
            column = engine.query(query, rows=wide)[0]
        except QueryError:  # Some functions take no 64-bit integer, as when days are added.
            column = engine.query(query, rows=_for_arithmetic(rows, DECIMAL_DIGITS, bits=0))[0]
        return column.cast(_with_all_digits(column.type))
    except (QueryError, pa.ArrowInvalid) as error:
        raise UsageError(f"can't compute {expression!r}: {error}") from None


def gains_from_engine(declared: Aggregate, schema: pa.Schema) -> bool:
    """For one key and plain numbers, numpy's folds are several times faster."""
    is_complex = len(declared.by) > 1 or any(map(pa.types.is_decimal, schema.types))
    are_typed = all(map(_is_known, schema.types)) and are_distinct_in_sql(schema.names)
    has_distinct = any(measure.function == "count_distinct" for measure in declared.measures)
    return are_typed and not has_distinct and (declared.has_expression or is_complex)


def summarised(
    engine: Engine, declared: Aggregate, by: Sequence[str], rows: pa.Table
) -> list[pa.Array] | None:
    """The key's columns and then the states. None if DuckDB can't give them exactly."""
    arguments = list(map(_argument, declared.measures))
    with suppress(QueryError, pa.ArrowInvalid):  # As when a sum needs over 128 bits.
        narrow = _for_arithmetic(rows)
        kinds = engine.query(f"select {', '.join(arguments)} from rows", rows=narrow.slice(0, 0))
        outputs = [(quoted(name), rows.schema.field(name).type) for name in by]
        for measure, argument, kind in zip(
            declared.measures, arguments, kinds.schema.types, strict=True
        ):
            own = (
                rows.schema.field(measure.column).type if measure.column else _with_all_digits(kind)
            )
            if not (states := _states(measure, argument, own)):
                return None
            outputs += states
        select = ", ".join(sql for sql, _ in outputs)
        groups = ", ".join(map(quoted, by))
        result = engine.query(f"select {select} from rows group by {groups}", rows=narrow)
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
    if not _is_known(kind) or (measure.reading == "number" and not is_number):
        return []
    if measure.function in ("sum", "mean"):
        total = (f"sum({argument})", pa.int64() if pa.types.is_integer(kind) else None)
        states = [total, no_fractions, count][: 3 if measure.function == "mean" else 2]
        return states if is_number else []
    extreme = f"{measure.function}({argument})"
    if is_float:  # NaN wins only in a group that has nothing else.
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


def _has_distinct_fields(kind: pa.DataType) -> bool:
    fields = inner_fields(kind)
    are_distinct = are_distinct_in_sql([field.name for field in fields])
    return are_distinct and all(_has_distinct_fields(field.type) for field in fields)


def _with_all_digits(kind: pa.DataType) -> pa.DataType:
    return pa.decimal128(DECIMAL_DIGITS, kind.scale) if pa.types.is_decimal(kind) else kind


def _for_arithmetic(
    rows: pa.Table | pa.RecordBatch, digits: int = 0, bits: int = 64
) -> pa.Table | pa.RecordBatch:
    """DuckDB computes in its operands' own width, so they get at least `bits` or `digits`.

    Arrow's products of decimals are often wider than DuckDB's widest, though their values aren't.
    """
    for index, field in enumerate(rows.schema):
        kind = field.type
        if pa.types.is_integer(kind) and kind.bit_width < bits:
            kind = pa.int64()
        elif pa.types.is_decimal(kind) and not digits <= kind.precision <= DECIMAL_DIGITS:
            kind = _with_all_digits(kind)
        if kind != field.type:
            rows = rows.set_column(index, field.name, rows.column(index).cast(kind))
    return rows
