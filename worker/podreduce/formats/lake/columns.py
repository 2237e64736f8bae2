"""A table's columns, and how to find them in a file that was written under other names."""

from collections.abc import Iterable, Sequence
from typing import Any, NamedTuple

import pyarrow as pa

from podreduce.records.arrays import items_of, with_items
from podreduce.records.types.widening import widened_to

FIELD_ID = b"PARQUET:field_id"
_ORC_FIELD_ID = b"iceberg.id"


class Column(NamedTuple):
    """A column or a nested field. A list has one child, and a map has its key and its value."""

    name: str
    type: pa.DataType
    stored_name: str
    """The name that it has in new files."""
    known_as: tuple[str, ...]
    """The names to look for in a file that has no field ids."""
    id: int | None = None
    is_found_by_id: bool = True
    children: tuple["Column", ...] = ()
    is_required: bool = False
    default: Any = None
    """Its value in files that are older than the column."""


def schema_of(columns: Iterable[Column]) -> pa.Schema:
    return pa.schema((column.name, column.type) for column in columns)


def flattened(columns: Iterable[Column]) -> list[Column]:
    """With the fields inside them, at any depth."""
    return [own for column in columns for own in (column, *flattened(column.children))]


def nested_type(kind: str, fields: Sequence[pa.Field]) -> pa.DataType:
    if kind == "struct":
        return pa.struct(fields)
    return pa.map_(*fields) if kind == "map" else pa.list_(*fields)


def plain_type(kind: str, children: Sequence[Column]) -> pa.DataType:
    """The type that a job sees: with no ids, and with Arrow's usual names inside lists and maps."""
    is_struct = kind == "struct"
    return nested_type(kind, [pa.field(c.name, c.type) if is_struct else c.type for c in children])


def child_fields(kind: pa.DataType) -> list[pa.Field]:
    """In the order of `Column.children`."""
    if pa.types.is_map(kind):
        return [kind.key_field, kind.item_field]
    return [kind.field(number) for number in range(kind.num_fields)]


def id_of(field: pa.Field) -> int | None:
    metadata = field.metadata or {}
    number = metadata.get(FIELD_ID) or metadata.get(_ORC_FIELD_ID)
    return None if number is None else int(number)


def find_stored(columns: Sequence[Column], stored: Iterable[pa.Field]) -> list[pa.Field | None]:
    """The file's field for each column, or None if the column was added later."""
    by_name = {field.name: field for field in stored}
    by_id = {id_of(field): field for field in by_name.values() if id_of(field) is not None}
    by_name = {name.lower(): field for name, field in by_name.items()} | by_name

    def find(column: Column) -> pa.Field | None:
        if by_id and column.is_found_by_id:
            return by_id.get(column.id)
        names = (*column.known_as, *map(str.lower, column.known_as))
        return next((by_name[name] for name in names if name in by_name), None)

    return list(map(find, columns))


def repeated(column: Column, value: Any, length: int) -> pa.Array:
    if value is None:
        return pa.nulls(length, column.type)
    return pa.repeat(pa.scalar(value, column.type), length)


def from_stored(column: Column, stored: pa.DataType, values: pa.Array) -> pa.Array:
    """The values under the column's present names and types. `stored` has the file's ids."""
    if pa.types.is_dictionary(values.type):
        is_same = values.type.value_type == column.type
        return values if is_same else from_stored(column, stored, values.dictionary_decode())
    if not column.children:
        return widened_to(values, column.type, column.name)
    if pa.types.is_struct(column.type):
        found = find_stored(column.children, stored)
        fields = [
            from_stored(child, field.type, values.field(field.name))
            if field
            else repeated(child, child.default, len(values))
            for child, field in zip(column.children, found, strict=True)
        ]
        return pa.StructArray.from_arrays(fields, column.type.names, mask=values.is_null())
    items, offsets = items_of(values)
    parts = items.flatten() if pa.types.is_map(column.type) else [items]
    types = (field.type for field in child_fields(stored))
    parts = list(map(from_stored, column.children, types, parts))
    items = pa.StructArray.from_arrays(parts, ["key", "value"]) if parts[1:] else parts[0]
    return with_items(column.type, items, offsets, values.is_null())
