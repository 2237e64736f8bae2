"""Takes structs, lists and maps apart, and puts them together from other types."""

from collections.abc import Callable

import pyarrow as pa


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
        return pa.map_(*types[0])
    if pa.types.is_large_list(kind):
        return pa.large_list(fields[0])
    return pa.list_(fields[0], getattr(kind, "list_size", -1))


def retyped(kind: pa.DataType, change: Callable[[pa.DataType], pa.DataType]) -> pa.DataType:
    """Applies `change` to the types inside, and then to the type itself."""
    return change(with_inner_types(kind, [retyped(f.type, change) for f in inner_fields(kind)]))
