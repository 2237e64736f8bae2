"""The columns that each operation reads, and those that it gives. Mistakes raise JobError.

A schema is open if the rows may have more columns than it names, as JSON objects and the results
of Python do. A column of the type UNTYPED holds Python values of any types.
"""

from collections.abc import Iterable, Sequence
from functools import reduce

import pyarrow as pa

from podreduce.model.spelling import did_you_mean
from podreduce.records.arrays import is_bytes, is_text
from podreduce.records.batches import decoded_type
from podreduce.records.stored_types import UNTYPED
from podreduce.records.types.declared import arrow_types
from podreduce.records.types.lossless import holds_pickles
from podreduce.records.types.widening import widest_type
from podreduce.sql.evaluation import type_of
from podreduce.sql.expressions import bare_column, columns_in, order_terms
from podreduce.stages import operations as ops
from podreduce.stages.blame import invalid_job
from podreduce.stages.declarations import Aggregate, Measure
from podreduce.stages.tables.measures import result_type

Operation = ops.RowOperation | ops.Chain | ops.TableReducer | Aggregate

_OPEN = {b"podreduce.columns": b"open"}
UNKNOWN = pa.schema([], _OPEN)
NO_ROWS = pa.schema([], {**_OPEN, b"podreduce.rows": b"none"})
"""Of an input that has no rows, from which to tell its columns."""
CELLS = {b"podreduce.column": b"cells"}
"""Marks a CSV column with no declared type: its text may be numbers, and is null if it is empty."""


def is_open(schema: pa.Schema) -> bool:
    return bool(_OPEN.items() <= (schema.metadata or {}).items())


def opened(fields: Iterable[pa.Field | tuple[str, pa.DataType]]) -> pa.Schema:
    return pa.schema(fields, _OPEN)


def as_known(schema: pa.Schema) -> pa.Schema:
    """What can be said of a result before it has been stored, and its values' types merged."""
    typed = [field for field in schema if not holds_pickles(field.type)]
    return schema if len(typed) == len(schema) else opened(typed)


def columns_read(declared: Operation) -> tuple[str, ...] | None:
    """None if it needs whole rows."""
    takes_rows = ops.Map | ops.FlatMap | ops.Filter | ops.MapBatches | ops.Reduce | ops.Chain
    if isinstance(declared, takes_rows) or declared == ops.Distinct():
        return None
    kept = declared.names if isinstance(declared, ops.Select) else ()
    return None if ops.ALL_COLUMNS in kept else tuple(dict.fromkeys(kept + typed_columns(declared)))


def typed_columns(declared: Operation) -> tuple[str, ...]:
    """Those that the operation computes with or compares, so that each needs one type."""
    names: Iterable[str] = ()
    match declared:
        case ops.Chain():
            names = (name for each in declared.operations for name in typed_columns(each))
        case ops.Join():
            names = (name for pair in declared.on for name in pair)
        case ops.Distinct():
            names = declared.columns
        case ops.Top() | ops.Reduce() | Aggregate():
            names = (declared.by,) if isinstance(declared.by, str) else declared.by
    read = (name for text in _expressions(declared) for name in columns_in(text))
    measures = declared.measures if isinstance(declared, Aggregate) else ()
    return tuple(dict.fromkeys([*names, *(m.column for m in measures if m.column), *read]))


def _expressions(declared: Operation) -> list[str]:
    match declared:
        case ops.Where():
            return [declared.condition]
        case ops.Select():
            return [text for _, text in declared.computed]
        case ops.Sort() | ops.Top() | ops.Reduce() if declared.order_by is not None:
            return [term.expression for term in order_terms(declared.order_by)]
        case Aggregate():
            return [text for m in declared.measures for text in (m.expression, m.order) if text]
    return []


def schema_after(declared: Operation, *inputs: pa.Schema) -> pa.Schema:
    if isinstance(declared, ops.Join):
        return _joined(declared, *inputs)
    schema = united(inputs)
    if isinstance(declared, ops.Chain):
        return reduce(lambda own, each: schema_after(each, own), declared.operations, schema)
    kinds: dict[str, pa.DataType] = {}
    if is_known := _has_types(schema, typed_columns(declared)):
        kinds = {text: type_of(text, schema) for text in _expressions(declared)}
    match declared:
        case ops.Map() | ops.FlatMap() | ops.MapBatches() | ops.Reduce():
            return opened(arrow_types(declared.types).items())
        case ops.Select():
            return _selected(declared, schema, kinds) if is_known else UNKNOWN
        case Aggregate():
            return _aggregated(declared, schema, kinds) if is_known else UNKNOWN
        case ops.Where() if is_known and kinds[declared.condition] not in (pa.bool_(), pa.null()):
            kind = kinds[declared.condition]
            raise invalid_job(
                f"the condition {declared.condition!r} gives {kind}, not true or false"
            )
    return schema


def united(schemas: Sequence[pa.Schema]) -> pa.Schema:
    """The columns of a union, in the order in which they first appear."""
    if len(schemas) == 1:
        return schemas[0]
    if any(map(is_open, schemas)):
        return UNKNOWN
    fields: dict[str, list[pa.Field]] = {}
    for field in (field for schema in schemas for field in schema):
        fields.setdefault(field.name, []).append(field)
    return pa.schema(own[0].with_type(_united_type(name, own)) for name, own in fields.items())


def _united_type(name: str, fields: list[pa.Field]) -> pa.DataType:
    kinds = {field.type for field in fields}
    if any(map(holds_pickles, kinds)):
        return UNTYPED
    try:
        return widest_type(kinds, name)
    except ValueError as error:
        raise invalid_job(f"in a union, {error.args[0]}. Cast one side with select") from None


def _has_columns(schema: pa.Schema, names: Iterable[str], owner: str = "") -> bool:
    """False if only the data can tell."""
    missing = [name for name in names if name not in schema.names]
    if missing and not is_open(schema):
        close = did_you_mean(missing[0], schema.names, str.casefold)
        hint = close and f" {close}"
        raise invalid_job(
            f"there is no column {missing[0]!r}{owner}.{hint} The columns are {schema.names[:50]}"
        )
    return not missing


def _has_types(schema: pa.Schema, names: Sequence[str], owner: str = "") -> bool:
    for name in names:
        if name in schema.names and holds_pickles(schema.field(name).type):
            raise invalid_job(
                f"the values of column {name!r}{owner} have mixed types. Declare it in the "
                "`types` of the input or the function that it comes from, for example as `string`"
            )
    return _has_columns(schema, names, owner)


def _selected(declared: ops.Select, schema: pa.Schema, kinds: dict[str, pa.DataType]) -> pa.Schema:
    named = [name for name in declared.names if name != ops.ALL_COLUMNS]
    given = [*named, *(name for name, _ in declared.computed)]
    if not declared.names and not given:
        raise invalid_job("select needs at least one column")
    if twice := next((name for name in given if given.count(name) > 1), None):
        raise invalid_job(f"select gives the column {twice!r} twice")
    if not _has_columns(schema, named) or (is_open(schema) and ops.ALL_COLUMNS in declared.names):
        return UNKNOWN
    fields = {name: schema.field(name) for name in kept_columns(declared, schema.names)}
    fields |= {name: pa.field(name, kinds[text]) for name, text in declared.computed}
    return pa.schema(fields.values())


def kept_columns(declared: ops.Select, names: Sequence[str]) -> list[str]:
    every = [name for name in names if name not in declared.dropped]
    return [own for n in declared.names for own in (every if n == ops.ALL_COLUMNS else [n])]


def _aggregated(declared: Aggregate, schema: pa.Schema, kinds: dict[str, pa.DataType]) -> pa.Schema:
    def measured(measure: Measure) -> pa.Field:
        order = bare_column(measure.order) if measure.order else None
        if order and schema.field(order).metadata == CELLS:
            raise invalid_job(f"CSV cells are text, so give {order} a type for {measure.function}")
        if measure.expression or not measure.column:
            return pa.field("", kinds.get(measure.expression or "", pa.null()))
        field, function = schema.field(measure.column), measure.function
        if field.metadata == CELLS and function in ("min", "max") and not measure.reading:
            raise invalid_job(
                f"CSV cells are text, so say how {field.name} is compared: {function}"
                f"(number({field.name})) or {function}(text({field.name})), or give it a type"
            )
        return field

    results = [(m.name, result_type(m, decoded_type(measured(m).type))) for m in declared.measures]
    return pa.schema([*map(schema.field, declared.by), *results])


def _joined(declared: ops.Join, left: pa.Schema, right: pa.Schema) -> pa.Schema:
    ours, theirs = zip(*declared.on, strict=True)
    known = _has_types(left, ours, " on the left"), _has_types(right, theirs, " on the right")
    kinds = key_types(declared, left, right) if all(known) else []
    if declared.how in ("semi", "anti"):
        return left
    if is_open(left) or is_open(right):
        return UNKNOWN
    fields = {field.name: field for field in left}
    for (name, other), kind in zip(declared.on, kinds, strict=True):
        if name == other and declared.how in ("right", "full"):
            fields[name] = right.field(name) if declared.how == "right" else pa.field(name, kind)
    added = names_from_right(declared, left.names, right.names)
    return pa.schema(
        [*fields.values(), *(right.field(n).with_name(new) for n, new in added.items())]
    )


def names_from_right(declared: ops.Join, left: list[str], right: list[str]) -> dict[str, str]:
    """The columns that a join adds to the left's, each with its name in the result."""
    suffix = declared.suffix or ""
    added = {n: n + suffix * (n in left) for n in right if (n, n) not in declared.on}
    names = [*left, *added.values()]
    if clashes := [name for name in added.values() if names.count(name) > 1]:
        raise invalid_job(
            f"both sides of the join have the columns {clashes}. Give the right side a "
            f"suffix{' other than ' + repr(suffix) if suffix else ''}, or leave them out with "
            "select"
        )
    return added


def key_types(declared: ops.Join, left: pa.Schema, right: pa.Schema) -> list[pa.DataType]:
    """For each pair of keys, the type in which they are compared."""
    kinds = []
    for ours, theirs in declared.on:
        one, other = decoded_type(left.field(ours).type), decoded_type(right.field(theirs).type)
        if (kind := _key_type(one, other)) is None:
            raise invalid_job(
                f"the join's key {ours!r} is of type {one} on the left, and {theirs!r} is of type "
                f"{other} on the right, so no two can be equal. Cast one of them with select, or "
                "declare it in its input's `types`"
            )
        kinds.append(kind)
    return kinds


def _key_type(*kinds: pa.DataType) -> pa.DataType | None:
    numbers = pa.types.is_integer, pa.types.is_decimal, pa.types.is_floating
    are_numbers = all(any(test(kind) for test in numbers) for kind in kinds)
    if are_numbers and any(map(pa.types.is_floating, kinds)):
        return pa.float64()
    if any(map(is_text, kinds)) and any(map(is_bytes, kinds)):
        return None
    try:
        return widest_type(set(kinds), "key")
    except ValueError:
        return None
