"""Takes structs, lists and maps apart, and puts them together from other types."""

from collections.abc import Callable, Iterator

import pyarrow as pa

from podreduce.records.arrays import items_of, with_items


def inner_fields(kind: pa.DataType) -> list[pa.Field]:
    """A map has one: the struct of a key and a value."""
    return [kind.field(number) for number in range(kind.num_fields)]


def with_inner_types(kind: pa.DataType, types: list[pa.DataType]) -> pa.DataType:
    fields = list(map(pa.Field.with_type, inner_fields(kind), types))
    if fields == inner_fields(kind):
        return kind
    if pa.types.is_struct(kind):
        return pa.struct(fields)
    if pa.types.is_map(kind):
        return pa.map_(types[0][0].with_nullable(False), types[0][1])
    if pa.types.is_large_list(kind):
        return pa.large_list(fields[0])
    return pa.list_(fields[0], getattr(kind, "list_size", -1))


def retyped(kind: pa.DataType, change: Callable[[pa.DataType], pa.DataType]) -> pa.DataType:
    """Applies `change` to the types inside, and then to the type itself."""
    return change(with_inner_types(kind, [retyped(f.type, change) for f in inner_fields(kind)]))


def types_in(kind: pa.DataType) -> Iterator[pa.DataType]:
    """The type itself, and every type inside it at any depth."""
    yield kind
    if pa.types.is_dictionary(kind):
        yield from types_in(kind.value_type)
    for field in inner_fields(kind):
        yield from types_in(field.type)


def map_leaves(column: pa.Array, change: Callable[[pa.Array], pa.Array]) -> pa.Array:
    """Applies `change` to each column of scalars inside this one, in the order of their fields."""
    kind = column.type
    if not kind.num_fields:
        return change(column)
    if pa.types.is_struct(kind):
        fields = [map_leaves(field, change) for field in column.flatten()]
        return pa.StructArray.from_arrays(fields, kind.names, mask=column.is_null())
    items, offsets = items_of(column)
    items = map_leaves(items, change)
    return with_items(with_inner_types(kind, [items.type]), items, offsets, column.is_null())
