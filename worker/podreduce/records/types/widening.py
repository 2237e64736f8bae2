"""Finds the one type that holds the values of several, whichever order they come in."""

from collections.abc import Collection, Iterable, Sequence
from itertools import chain

import pyarrow as pa

from podreduce.model.spec.inputs import MAX_COLUMNS
from podreduce.records.arrays import is_any_list, is_bytes, is_text, items_of, with_items
from podreduce.records.types.decimals import DECIMAL_DIGITS, WIDE_DECIMAL_DIGITS, cast_to_decimals
from podreduce.records.types.nested import inner_fields, retyped, types_in, with_inner_types
from podreduce.records.types.order import merged_order

EMPTY_DICT = pa.map_(pa.string(), pa.null())
"""The type of `{}`, which widens to any struct or map. Parquet has no struct without fields."""
_FAMILIES = (
    *(pa.types.is_integer, pa.types.is_floating, pa.types.is_decimal),
    *(pa.types.is_date, pa.types.is_time, pa.types.is_duration, is_text),
    lambda kind: is_bytes(kind) or pa.types.is_fixed_size_binary(kind),
    lambda kind: pa.types.is_timestamp(kind) and kind.tz is None,
    lambda kind: pa.types.is_timestamp(kind) and kind.tz is not None,
)


class MixedTypesError(ValueError):
    """No one type holds a column's values. `args[0]` is the message without the remedy."""

    def __str__(self) -> str:
        return f"{self.args[0]}. Declare the column in `types`, for example as `string`"


def are_one_family(kinds: Collection[pa.DataType]) -> bool:
    """Whether the values of all of these types are of one Python class, as int8 and int64 are."""
    return any(all(map(belongs, kinds)) for belongs in _FAMILIES)


def widest(schemas: Iterable[pa.Schema]) -> pa.Schema:
    """Raises ValueError, as a rule MixedTypesError."""
    distinct = list({schema.remove_metadata() for schema in schemas})
    return distinct[0] if len(distinct) == 1 else pa.schema(_widest_fields(distinct))


def field_order(orders: Iterable[Iterable[str]], column: str = "") -> list[str]:
    """The names of a table's columns, or of the fields in one. Each costs memory in every row."""
    names = merged_order(orders)
    if len(names) > MAX_COLUMNS:
        owner = f"the dicts in column {column!r}" if column else "the records"
        raise ValueError(
            f"{owner} have over {MAX_COLUMNS:,} different fields, such as {names[-1]!r}. Keep "
            "such fields in one column, and declare it in `types` as a map<K,V>"
        )
    return names


def _widest_fields(owners: Sequence[pa.Schema | pa.StructType], column: str = "") -> list[pa.Field]:
    names = field_order((owner.names for owner in owners), column)
    kinds: dict[str, set[pa.DataType]] = {name: set() for name in names}
    for field in chain.from_iterable(owners):
        kinds[field.name].add(field.type)
    return [pa.field(name, widest_type(own, column or name)) for name, own in kinds.items()]


def widest_type(kinds: set[pa.DataType], column: str) -> pa.DataType:
    kinds = {kind for kind in kinds if kind != pa.null()}
    if len(kinds) < 2:
        return next(iter(kinds), pa.null())
    with_fields = [kind for kind in kinds if kind != EMPTY_DICT]
    if all(map(pa.types.is_struct, with_fields)):
        return pa.struct(_widest_fields(with_fields, column))
    if all(map(pa.types.is_map, with_fields)):
        keys = widest_type({kind.key_type for kind in with_fields}, column)
        return pa.map_(keys, widest_type({kind.item_type for kind in with_fields}, column))
    if all(map(is_any_list, kinds)):
        make_list = pa.list_ if all(map(pa.types.is_list, kinds)) else pa.large_list
        return make_list(widest_type({kind.value_type for kind in kinds}, column))
    return _widest_scalar(kinds, column)


def _widest_scalar(kinds: set[pa.DataType], column: str) -> pa.DataType:
    decimals = set(filter(pa.types.is_decimal, kinds))
    is_past_int64 = pa.uint64() in kinds and any(map(pa.types.is_signed_integer, kinds))
    if (decimals or is_past_int64) and all(map(pa.types.is_integer, kinds - decimals)):
        # Arrow's choice may be too narrow for a whole number, or too wide for other readers.
        places = max((kind.scale for kind in decimals), default=0)
        if any(map(pa.types.is_decimal256, decimals)):
            return pa.decimal256(WIDE_DECIMAL_DIGITS, places)
        return pa.decimal128(DECIMAL_DIGITS, places)
    mixed = MixedTypesError(
        f"the types in column {column!r} differ: {' and '.join(sorted(map(str, kinds)))}"
    )
    if decimals:  # Arrow would round them to floats.
        raise mixed
    if all(pa.types.is_timestamp(kind) and kind.tz for kind in kinds):
        zone = zones.pop() if len(zones := {kind.tz for kind in kinds}) == 1 else "UTC"
        kinds = {pa.timestamp(kind.unit, zone) for kind in kinds}
    schemas = [pa.schema([(column, kind)]) for kind in kinds]
    try:
        return pa.unify_schemas(schemas, promote_options="permissive").field(0).type
    except pa.ArrowException:
        raise mixed from None


def widened_to(column: pa.Array, kind: pa.DataType, name: str) -> pa.Array:
    """The same values, cast to a type from `widest_type`. Raises MixedTypesError."""
    if column.type == kind:
        return column
    if column.null_count == len(column):
        return pa.nulls(len(column), kind)
    if pa.types.is_struct(kind):
        own = {} if column.type == EMPTY_DICT else fields_of(column)
        nulls = pa.nulls(len(column))
        fields = [widened_to(own.get(field.name, nulls), field.type, name) for field in kind]
        return pa.StructArray.from_arrays(fields, fields=list(kind), mask=column.is_null())
    if kind.num_fields and not pa.types.is_fixed_size_list(kind):
        # Arrow's own cast gives a column of nulls inside a list the wrong length.
        items, offsets = items_of(column)
        items = widened_to(items, kind.field(0).type, name)
        return with_items(kind, items, offsets, column.is_null())
    try:
        return cast_to_decimals(column, kind) if pa.types.is_decimal(kind) else column.cast(kind)
    except pa.ArrowException as error:
        raise MixedTypesError(f"column {name!r} can't be widened to {kind} ({error})") from None


def roomy(schema: pa.Schema, batches: Iterable[pa.RecordBatch]) -> pa.Schema:
    """Widens decimal columns to 76 digits, if the batches' values overflow 38 at their scale."""
    for batch in batches:
        for index in _decimals_to_widen(batch.schema, schema):
            field = schema.field(index)
            try:
                widened_to(batch[field.name], field.type, field.name)
            except MixedTypesError:
                schema = schema.set(index, field.with_type(retyped(field.type, _wide_decimal)))
    return schema


def may_need_room(own: pa.Schema, schema: pa.Schema) -> bool:
    return bool(_decimals_to_widen(own, schema))


def _decimals_to_widen(own: pa.Schema, schema: pa.Schema) -> list[int]:
    if own == schema:
        return []
    kinds = {field.name: field.type for field in own}
    return [
        index
        for index, field in enumerate(schema)
        if kinds.get(field.name, pa.null()) not in (pa.null(), field.type)
        and retyped(field.type, _wide_decimal) != field.type
    ]


def _wide_decimal(kind: pa.DataType) -> pa.DataType:
    return pa.decimal256(WIDE_DECIMAL_DIGITS, kind.scale) if pa.types.is_decimal128(kind) else kind


def with_nulls_typed(kind: pa.DataType, like: pa.DataType) -> pa.DataType:
    """Replaces the null type, at any depth, with the matching type in `like`, or with string."""
    if kind == pa.null() or (kind == EMPTY_DICT and pa.types.is_map(like)):
        return pa.string() if like == pa.null() else with_nulls_typed(like, pa.null())
    inner = inner_fields(kind)
    hints = inner_fields(like)
    if pa.types.is_struct(kind):
        named = {field.name: field.type for field in hints}
        likes = [named.get(field.name, pa.null()) for field in inner]
    else:
        is_alike = len(hints) == 1 and not pa.types.is_struct(like)
        likes = [hints[0].type if is_alike else pa.null() for _ in inner]
    typed = map(with_nulls_typed, (field.type for field in inner), likes)
    return with_inner_types(kind, list(typed))


def padded_row_bytes(schema: pa.Schema) -> int:
    """About what a row takes under the schema, even if all of its fields are null."""
    return 8 * max(1, sum(not kind.num_fields for kind in types_in(pa.struct(schema))))


def fields_of(column: pa.Array) -> dict[str, pa.Array]:
    return dict(zip(column.type.names, column.flatten(), strict=True))


def conformed(batch: pa.RecordBatch, schema: pa.Schema) -> pa.RecordBatch:
    """The rows under a schema that `widest` gave. A column that the batch lacks is null."""
    if batch.schema == schema:
        return batch
    own, nulls = dict(zip(batch.schema.names, batch.columns, strict=True)), pa.nulls(len(batch))
    columns = [widened_to(own.get(field.name, nulls), field.type, field.name) for field in schema]
    return pa.record_batch(columns, schema=schema)
