"""Finds the one schema that holds the rows of several, and converts rows to it."""

from collections.abc import Iterable, Sequence
from itertools import chain

import pyarrow as pa

from podreduce.records.arrays import from_numpy, is_list, to_numpy
from podreduce.records.decimals import DECIMAL_DIGITS, WIDE_DECIMAL_DIGITS, cast_to_decimals
from podreduce.records.types.order import merged_order

NO_FIELDS = "__podreduce_no_fields__"
"""Parquet has no empty struct, so one gets this field until another record shows its real ones."""


class MixedTypesError(ValueError):
    def __str__(self) -> str:
        return f"{self.args[0]}. Declare the column in `output.types`, as `string` if need be"


def widest(schemas: Iterable[pa.Schema]) -> pa.Schema:
    """The same in whichever order they come. Raises MixedTypesError."""
    distinct = list(set(schemas))
    return distinct[0] if len(distinct) == 1 else pa.schema(_widest_fields(distinct))


def _widest_fields(owners: Sequence[pa.Schema | pa.StructType], column: str = "") -> list[pa.Field]:
    names = merged_order(owner.names for owner in owners)
    kinds: dict[str, set[pa.DataType]] = {name: set() for name in names}
    for field in chain.from_iterable(owners):
        kinds[field.name].add(field.type)
    return [pa.field(name, _widest_type(own, column or name)) for name, own in kinds.items()]


def _widest_type(kinds: set[pa.DataType], column: str) -> pa.DataType:
    kinds = kinds - {pa.null()}
    if len(kinds) < 2:
        return next(iter(kinds), pa.null())
    if all(map(pa.types.is_struct, kinds)):
        return pa.struct(_widest_fields([k for k in kinds if k.names != [NO_FIELDS]], column))
    if all(map(is_list, kinds)):
        make_list = pa.list_ if all(map(pa.types.is_list, kinds)) else pa.large_list
        return make_list(_widest_type({kind.value_type for kind in kinds}, column))
    return _promoted(kinds, column)


def _promoted(kinds: set[pa.DataType], column: str) -> pa.DataType:
    decimals = set(filter(pa.types.is_decimal, kinds))
    if decimals and all(map(pa.types.is_integer, kinds - decimals)):
        # Arrow's choice may be too narrow for a whole number, or too wide for other readers.
        places = max(kind.scale for kind in decimals)
        if any(map(pa.types.is_decimal256, decimals)):
            return pa.decimal256(WIDE_DECIMAL_DIGITS, places)
        return pa.decimal128(DECIMAL_DIGITS, places)
    if decimals and any(map(pa.types.is_floating, kinds)):
        raise MixedTypesError(f"column {column!r} has both decimals and floats")
    schemas = [pa.schema([(column, kind)]) for kind in kinds]
    try:
        return pa.unify_schemas(schemas, promote_options="permissive").field(0).type
    except pa.ArrowException as error:
        raise MixedTypesError(f"the records' types differ ({error})") from None


def recast(column: pa.Array, kind: pa.DataType) -> pa.Array:
    """Arrow's own cast gives a column of nulls inside a list the wrong length."""
    if column.type == kind:
        return column
    if pa.types.is_null(column.type):
        return pa.nulls(len(column), kind)
    if pa.types.is_struct(column.type) and pa.types.is_struct(kind):
        present = dict(zip(column.type.names, column.flatten(), strict=True))
        fields = [recast(present.get(f.name, pa.nulls(len(column))), f.type) for f in kind]
        return pa.StructArray.from_arrays(fields, fields=list(kind), mask=column.is_null())
    if is_list(column.type) and is_list(kind):
        offsets = to_numpy(column.offsets)
        items = recast(column.values[offsets[0] : offsets[-1]], kind.value_type)
        lists = pa.ListArray if pa.types.is_list(kind) else pa.LargeListArray
        return lists.from_arrays(
            from_numpy(offsets - offsets[0]), items, kind, mask=column.is_null()
        )
    return cast_to_decimals(column, kind) if pa.types.is_decimal(kind) else column.cast(kind)


def as_table(batches: Sequence[pa.RecordBatch], schema: pa.Schema) -> pa.Table:
    return pa.Table.from_batches([conformed(batch, schema) for batch in batches], schema)


def conformed(batch: pa.RecordBatch, schema: pa.Schema) -> pa.RecordBatch:
    if batch.schema == schema:
        return batch
    present = dict(zip(batch.schema.names, batch.columns, strict=True))
    columns = []
    for field in schema:
        try:
            columns.append(recast(present.get(field.name, pa.nulls(len(batch))), field.type))
        except pa.ArrowException as error:
            raise MixedTypesError(
                f"column {field.name!r} can't be widened to {field.type} ({error})"
            ) from None
    return pa.record_batch(columns, schema=schema)
