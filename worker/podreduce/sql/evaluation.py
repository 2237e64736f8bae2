"""Computes expressions on Arrow columns. A result's type follows from the columns' types alone.

DuckDB sees only the columns that an expression names, so all others keep their types exactly.
"""

from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import suppress
from functools import lru_cache
from itertools import groupby, product
from typing import Generic, NamedTuple, TypeVar

import pyarrow as pa

from podreduce.model.errors import JobError, Reason
from podreduce.records.batches import concat_batches, decoded_type
from podreduce.records.types.decimals import DECIMAL_DIGITS
from podreduce.records.types.lossless import holds_pickles
from podreduce.records.types.nested import inner_fields, retyped
from podreduce.sql.engine import QueryError, Table, are_distinct_in_sql, shared_engine
from podreduce.sql.expressions import OrderTerm, bare_column, columns_in

QUICK_DIGITS = 18
"""DuckDB computes such decimals in 64 bits, and fails if one overflows."""
_MOST_PARTS = 256
_STAND_INS = (pa.null(), pa.int64(), pa.string(), pa.timestamp("us"), pa.list_(pa.null()))
"""For a column that has no type because all of its values are null."""


Held = TypeVar("Held")


class Part(NamedTuple, Generic[Held]):
    held: Held
    columns: pa.RecordBatch
    """What is computed on."""
    size: int
    """Of all that it holds."""


class Binding(NamedTuple):
    quick: pa.Schema
    roomy: pa.Schema
    """What the columns are given to DuckDB as: first, and then if that overflows."""
    result: pa.DataType


def type_of(expression: str, schema: pa.Schema) -> pa.DataType:
    if name := bare_column(expression):
        return decoded_type(schema.field(name).type)
    return binding_of(expression, schema).result


def binding_of(expression: str, schema: pa.Schema) -> Binding:
    return _bind(expression, _read_by(expression, schema))


def in_bulk(
    compute: Callable[[pa.Table], list[pa.Array]], parts: Iterable[Part[Held]], limit: int
) -> Iterator[tuple[Held, list[pa.Array]]]:
    """Computes on about `limit` bytes of parts at once, as a query takes a millisecond to start."""
    for _, alike in groupby(parts, lambda part: part.columns.schema):
        for first in alike:
            run, size = [first], first.size
            while size < limit and len(run) < _MOST_PARTS and (more := next(alike, None)):
                run.append(more)
                size += more.size
            results, start = compute(pa.Table.from_batches([part.columns for part in run])), 0
            for held, columns, _ in run:
                yield held, [result.slice(start, len(columns)) for result in results]
                start += len(columns)


def evaluate(expression: str, rows: Table) -> pa.Array:
    if name := bare_column(expression):
        chunks = rows[name].chunks if isinstance(rows, pa.Table) else [rows[name]]
        return concat_batches([pa.record_batch({name: chunk}) for chunk in chunks])[0]
    binding = binding_of(expression, rows.schema)
    query, engine = f"select ({expression}\n) from rows", shared_engine()
    try:
        try:
            column = engine.query(query, rows=given_as(rows, binding.quick))[0]
        except (QueryError, pa.ArrowInvalid):
            if binding.quick == binding.roomy:
                raise
            column = engine.query(query, rows=given_as(rows, binding.roomy))[0]
            if getattr(column.type, "scale", 0) != getattr(binding.result, "scale", 0):
                raise  # DuckDB would have made room by rounding.
        return as_type(column, binding.result)
    except (QueryError, pa.ArrowInvalid) as error:
        raise JobError(Reason.TASK_FAILED, f"can't compute {expression!r}: {error}") from None


def sort_key(terms: Sequence[OrderTerm], rows: Table) -> pa.Array:
    """Bytes that sort as the rows should."""
    names = [f"c{number}" for number in range(len(terms))]
    texts = [term.expression for term in terms]
    own = [rows[name] if (name := bare_column(text)) else evaluate(text, rows) for text in texts]
    columns = pa.table(own, names)
    arguments = (f"{name}, '{term.direction}'" for name, term in zip(names, terms, strict=True))
    query = f"select create_sort_key({', '.join(arguments)}) from rows"
    kinds = pa.schema(f.with_type(_known_to_sql(decoded_type(f.type))) for f in columns.schema)
    try:
        return shared_engine().query(query, rows=given_as(columns, kinds))[0]
    except (QueryError, pa.ArrowInvalid) as error:
        raise JobError(Reason.TASK_FAILED, f"can't order by {texts}: {error}") from None


def for_arithmetic(
    schema: pa.Schema, digits: int = QUICK_DIGITS, bits: int = 64, null: pa.DataType | None = None
) -> pa.Schema:
    """DuckDB computes in its operands' own width, so narrow integers are given `bits`."""

    def changed(kind: pa.DataType) -> pa.DataType:
        if pa.types.is_integer(kind) and kind.bit_width < bits:
            return pa.int64()
        if pa.types.is_decimal(kind) and 0 <= kind.scale <= digits:
            own = min(kind.precision, digits) if digits == QUICK_DIGITS else digits
            return pa.decimal128(own, kind.scale)
        return null if null is not None and kind == pa.null() else _known_to_sql(kind)

    return pa.schema((field.name, changed(decoded_type(field.type))) for field in schema)


def given_as(rows: Table, schema: pa.Schema) -> Table:
    """Dictionaries stay, since DuckDB computes once for each entry. Raises ArrowInvalid."""
    if not schema:
        return pa.record_batch([pa.nulls(len(rows))], ["nothing"])
    columns = [
        column if decoded_type(column.type) == kind else column.cast(kind)
        for column, kind in zip(rows.select(schema.names).columns, schema.types, strict=True)
    ]
    return type(rows).from_arrays(columns, schema.names)


def _read_by(expression: str, schema: pa.Schema) -> pa.Schema:
    return pa.schema((n, decoded_type(schema.field(n).type)) for n in columns_in(expression))


@lru_cache(maxsize=1024)
def _bind(expression: str, schema: pa.Schema) -> Binding:
    """Some functions take no 64-bit integer, as when days are added, and some no untyped null."""
    problems = [f"the values of {f.name!r} differ in type" for f in schema if holds_pickles(f.type)]
    if not all(map(_has_distinct_fields, schema.types)):
        problems.append("a struct's fields differ only in case")
    stand_ins = _STAND_INS if pa.null() in schema.types else [None]
    for null, bits in () if problems else product(stand_ins, (64, 0)):
        quick = for_arithmetic(schema, QUICK_DIGITS, bits, null)
        roomy = for_arithmetic(schema, DECIMAL_DIGITS, bits, null)
        try:
            kind = _bound_type(expression, quick)
            if pa.types.is_decimal(kind) and _bound_type(expression, roomy) != kind:
                kind = pa.decimal128(DECIMAL_DIGITS, kind.scale)
            return Binding(quick, roomy, retyped(kind, _with_usual_names))
        except QueryError as error:
            problems.append(str(error).replace("WHERE clause", "it"))
    if pa.string() in schema.types and "VARCHAR" in problems[0]:
        problems[0] = (
            problems[0].rstrip(".")
            + ". A CSV column is text unless the input's `types` declares it"
        )
    raise JobError(Reason.INVALID_JOB, f"can't compute {expression!r}: {problems[0]}")


def _bound_type(expression: str, schema: pa.Schema) -> pa.DataType:
    # DuckDB allows an aggregate among the columns, but not in a condition.
    query = f"select ({expression}\n) from rows where true or ({expression}\n) is null"
    return shared_engine().query(query, rows=given_as(no_rows(schema), schema))[0].type


def no_rows(schema: pa.Schema) -> pa.RecordBatch:
    return pa.record_batch([pa.nulls(0, kind) for kind in schema.types], schema.names)


def as_type(column: pa.Array, kind: pa.DataType) -> pa.Array:
    if pa.types.is_decimal128(kind) and kind.precision == DECIMAL_DIGITS:
        with suppress(pa.ArrowInvalid):
            return column.view(kind)
    return column if column.type == kind else column.cast(kind)


def _known_to_sql(kind: pa.DataType) -> pa.DataType:
    """Arrow's products of decimals are often wider than DuckDB's widest, unlike their values."""
    if pa.types.is_decimal256(kind):
        return pa.decimal128(DECIMAL_DIGITS, min(kind.scale, DECIMAL_DIGITS))
    return pa.float32() if kind == pa.float16() else kind


def _with_usual_names(kind: pa.DataType) -> pa.DataType:
    return pa.list_(kind.value_type) if pa.types.is_list(kind) else kind


def _has_distinct_fields(kind: pa.DataType) -> bool:
    fields = inner_fields(kind)
    are_distinct = are_distinct_in_sql([field.name for field in fields])
    return are_distinct and all(_has_distinct_fields(field.type) for field in fields)
