"""The map side of an aggregate over typed rows: DuckDB turns many rows into each group's states.

It gives the same states as folding row by row would, so it is used only where it is faster.
"""

from collections.abc import Sequence
from contextlib import suppress

import pyarrow as pa

from podreduce.records.arrays import is_text
from podreduce.records.types.decimals import DECIMAL_DIGITS
from podreduce.records.types.lossless import holds_pickles
from podreduce.stages.blame import UsageError
from podreduce.stages.declarations import Aggregate, Measure
from podreduce.stages.tables.engine import Engine, QueryError, quoted
from podreduce.stages.tables.folds import whole_numbers


def evaluated(engine: Engine, expression: str, rows: pa.Table | pa.RecordBatch) -> pa.Array:
    if untyped := [field.name for field in rows.schema if holds_pickles(field.type)]:
        raise UsageError(
            f"can't compute {expression!r}: the values of {untyped[0]!r} differ in type"
        )
    try:
        return engine.query(f"select ({expression}\n) from rows", rows=_in_128_bits(rows))[0]
    except (QueryError, pa.ArrowInvalid) as error:
        raise UsageError(f"can't compute {expression!r}: {error}") from None


def gains_from_engine(declared: Aggregate, schema: pa.Schema) -> bool:
    """For one key and plain numbers, numpy's folds are several times faster."""
    is_complex = len(declared.by) > 1 or any(map(pa.types.is_decimal, schema.types))
    are_typed = all(map(_is_known, schema.types))
    has_distinct = any(measure.function == "count_distinct" for measure in declared.measures)
    return are_typed and not has_distinct and (declared.has_expression or is_complex)


def summarised(
    engine: Engine, declared: Aggregate, by: Sequence[str], rows: pa.Table
) -> list[pa.Array] | None:
    """The key's columns and then the states. None if DuckDB can't give them exactly."""
    arguments = [
        f"({m.expression}\n)"
        if m.expression
        else "1"
        if m.counts_records
        else quoted(m.column or "value")
        for m in declared.measures
    ]
    with suppress(QueryError, pa.ArrowInvalid):  # As when a sum needs over 128 bits.
        narrow = _in_128_bits(rows)
        kinds = engine.query(f"select {', '.join(arguments)} from rows", rows=narrow.slice(0, 0))
        outputs = [(quoted(name), rows.schema.field(name).type) for name in by]
        for measure, argument, kind in zip(
            declared.measures, arguments, kinds.schema.types, strict=True
        ):
            own = rows.schema.field(measure.column).type if measure.column else kind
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


def _in_128_bits(rows: pa.Table | pa.RecordBatch) -> pa.Table | pa.RecordBatch:
    """Arrow's products of decimals are often wider than DuckDB's, though their values aren't."""
    for index, field in enumerate(rows.schema):
        if pa.types.is_decimal256(field.type):
            narrow = rows.column(index).cast(pa.decimal128(DECIMAL_DIGITS, field.type.scale))
            rows = rows.set_column(index, field.name, narrow)
    return rows
