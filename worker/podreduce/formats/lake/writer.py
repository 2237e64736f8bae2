"""Writes a table's Parquet files: with its stored names and field ids, one partition in each."""

import json
from collections.abc import Iterable, Iterator
from functools import partial
from itertools import count

import numpy as np
import pyarrow as pa

from podreduce.formats.converting import SUBSTITUTES
from podreduce.formats.input_file import InputFile
from podreduce.formats.lake.columns import (
    FIELD_ID,
    Column,
    child_fields,
    flattened,
    nested_type,
    plain_type,
    schema_of,
)
from podreduce.formats.lake.committer import Layout, PartitionField
from podreduce.formats.lake.table import TIME_UNITS
from podreduce.formats.parquet.writer import ParquetWriter
from podreduce.formats.registry import load
from podreduce.formats.writer import LABEL
from podreduce.model.spec.output import OutputSpec
from podreduce.records.arrays import is_any_list, items_of, to_numpy, valid_rows
from podreduce.records.types.decimals import DECIMAL_DIGITS
from podreduce.records.types.widening import widened_to
from podreduce.storage import Writer

_NEAREST_TYPES = SUBSTITUTES | dict.fromkeys((pa.uint8(), pa.int8(), pa.int16()), pa.int32())
_NEAREST_TYPES |= {pa.large_string(): pa.string(), pa.large_binary(): pa.binary()}


class DataFileWriter(ParquetWriter):
    """A table that doesn't exist yet has no columns in its layout, and gets those of its files."""

    def __init__(self, spec: OutputSpec, layout: Layout) -> None:
        super().__init__(spec)
        self._columns, self.is_fixed = layout.columns, False
        self.folder_labels = {
            own.name + LABEL: partial(_labels, own) for own in layout.partitioning
        }

    def storable(self, column: pa.Array, name: str, like: pa.DataType | None) -> pa.Array:
        column = super().storable(column, name, like)
        if self._columns:
            return column
        return widened_to(column, new_columns([pa.field(name, column.type)])[0].type, name)

    def write(self, schema: pa.Schema, file: Writer, tables: Iterable[pa.Table]) -> None:
        columns = self._columns or new_columns(schema)
        stored = stored_schema(columns)

        def as_stored(batch: pa.RecordBatch) -> pa.RecordBatch:
            for values, column in zip(batch.columns, columns, strict=True):
                _refuse_nulls(values, column, column.name)
            typed = zip(batch.columns, stored.types, strict=True)
            arrays = [own if own.type == kind else own.view(kind) for own, kind in typed]
            return pa.record_batch(arrays, schema=stored)

        def stored_table(table: pa.Table) -> pa.Table:
            return pa.Table.from_batches(map(as_stored, table.to_batches()), stored)

        super().write(stored, file, map(stored_table, tables))

    def schema_of(self, source: InputFile) -> pa.Schema:
        return schema_of(self._columns) if self._columns else super().schema_of(source)


def stored_schema(columns: Iterable[Column]) -> pa.Schema:
    return pa.schema(_stored_field(own).with_nullable(not own.is_required) for own in columns)


def _stored_field(column: Column) -> pa.Field:
    kind = column.type
    if children := list(map(_stored_field, column.children)):
        if pa.types.is_map(kind):
            children[0] = children[0].with_nullable(False)
        kind = nested_type(_kind_of(kind), children)
    ids = None if column.id is None else {FIELD_ID: str(column.id)}
    return pa.field(column.stored_name, kind, metadata=ids)


def _kind_of(nested: pa.DataType) -> str:
    return "list" if is_any_list(nested) else "map" if pa.types.is_map(nested) else "struct"


def new_columns(fields: Iterable[pa.Field], ids: Iterator[int] | None = None) -> tuple[Column, ...]:
    """Columns with types that tables support, and the field ids that Iceberg would assign."""
    ids = ids or count(1)
    columns = []
    for field, number in list(zip(fields, ids, strict=False)):
        name, kind = field.name, _NEAREST_TYPES.get(field.type, field.type)
        if children := new_columns(child_fields(kind), ids):
            kind = plain_type(_kind_of(kind), children)
        elif pa.types.is_timestamp(kind):
            kind = pa.timestamp("us", kind.tz and "UTC")
        elif pa.types.is_time(kind):
            kind = pa.time64("us")
        elif pa.types.is_decimal(kind) and kind.precision <= DECIMAL_DIGITS:
            kind = pa.decimal128(kind.precision, kind.scale)
        columns.append(Column(name, kind, name, (name,), number, children=children))
    return tuple(columns)


def _refuse_nulls(values: pa.Array, column: Column, path: str) -> None:
    if column.is_required and values.null_count:
        raise ValueError(f"column {path!r} is NOT NULL in the table, but a record has no value")
    if any(own.is_required for own in flattened(column.children)):
        inner = values.drop_null()
        inner = inner if pa.types.is_struct(column.type) else items_of(inner)[0]
        parts = [inner] if is_any_list(column.type) else inner.flatten()
        for part, child in zip(parts, column.children, strict=True):
            _refuse_nulls(part, child, f"{path}.{child.name}")


def _labels(field: PartitionField, rows: pa.RecordBatch) -> pa.Array:
    """What names each row's folder. Rows of different partitions never get the same label."""
    values = rows[field.column] if field.column in rows.schema.names else pa.nulls(len(rows))
    if unit := TIME_UNITS.get(field.transform):
        stored = "D" if values.type == pa.date32() else values.type.unit
        periods = to_numpy(values).astype(f"M8[{stored}]").astype(f"M8[{unit}]")
        distinct, codes = np.unique(periods.view(np.int64), return_inverse=True)
        labels = pa.array(np.datetime_as_string(distinct.view(periods.dtype)).tolist())
        return labels.take(pa.array(codes, mask=~valid_rows(values)))
    if field.transform != "identity":
        values = load("iceberg.committer:transformed")(field.transform, values)
    if values.type != pa.string():
        return values
    encoded = values.dictionary_encode()  # Empty text would get the folder of null.
    texts = encoded.dictionary.to_pylist()
    quoted = [json.dumps(text) if text[:1] in ("", '"') else text for text in texts]
    return pa.array(quoted, pa.string()).take(encoded.indices)
