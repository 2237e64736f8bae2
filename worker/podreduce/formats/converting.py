"""Writers of typed formats that lack some of Arrow's types, and store them as others."""

import base64
from abc import abstractmethod
from collections.abc import Iterable, Iterator
from contextlib import suppress
from uuid import UUID

import pyarrow as pa

from podreduce.formats.input_file import InputFile
from podreduce.formats.registry import format_named
from podreduce.formats.typed_rows import read_whole_file, whole_file_schema
from podreduce.formats.writer import TableWriter
from podreduce.model.spec.output import OutputSpec
from podreduce.records.arrays import items_of, with_items
from podreduce.records.types.conversion import convert
from podreduce.records.types.nested import retyped
from podreduce.storage import Writer

WRITTEN_SCHEMA = "podreduce.schema"
"""The types before conversion. With them, parts are reconciled just as Parquet's are."""
SUBSTITUTES = {
    pa.uint8(): pa.int16(),
    pa.uint16(): pa.int32(),
    pa.uint32(): pa.int64(),
    pa.uint64(): pa.decimal128(20, 0),
    pa.float16(): pa.float32(),
    pa.date64(): pa.date32(),
}


class ConvertingWriter(TableWriter):
    def __init__(self, spec: OutputSpec) -> None:
        super().__init__(spec)
        self._format = format_named(spec.format)

    @abstractmethod
    def stored_type(self, kind: pa.DataType) -> pa.DataType:
        """Called for the types inside a nested one first. Raises ValueError if there is none."""

    @abstractmethod
    def write_stored(
        self, schema: pa.Schema, written: str, file: Writer, batches: Iterable[pa.RecordBatch]
    ) -> None:
        """It keeps `written` in the file, under the name WRITTEN_SCHEMA."""

    @abstractmethod
    def written_schema(self, source: InputFile) -> bytes | None: ...

    def storable(self, column: pa.Array, name: str, like: pa.DataType | None) -> pa.Array:
        column = convert(column, None, name, like)
        if self.spec.append and like is not None and column.type != like:
            # The files beside it show only the stored type, such as string for a UUID.
            with suppress(ValueError):
                if self._stored_field(pa.field(name, column.type)).type == like:
                    return _recast(column, like)
        return column

    def write(self, schema: pa.Schema, file: Writer, tables: Iterable[pa.Table]) -> None:
        stored = pa.schema(map(self._stored_field, schema))
        written = base64.b64encode(schema.serialize()).decode()
        batches = (_recast_rows(own, stored) for table in tables for own in table.to_batches())
        self.write_stored(stored, written, file, batches)

    def schema_of(self, source: InputFile) -> pa.Schema:
        if written := self.written_schema(source):
            return pa.ipc.read_schema(pa.py_buffer(base64.b64decode(written)))
        return whole_file_schema(self._format, source)

    def read(self, source: InputFile) -> Iterator[pa.RecordBatch]:
        schema = self.schema_of(source)
        return (_recast_rows(batch, schema) for batch in read_whole_file(self._format, source))

    def _stored_field(self, field: pa.Field) -> pa.Field:
        def stored(kind: pa.DataType) -> pa.DataType:
            if pa.types.is_duration(kind) or pa.types.is_interval(kind):
                raise ValueError(f"{self._format.title} has no type for {kind}")
            if pa.types.is_fixed_size_list(kind):
                return pa.list_(kind.value_type)
            kind = pa.string() if kind in (pa.uuid(), pa.null()) else kind
            kind = getattr(kind, "storage_type", kind)
            return self.stored_type(SUBSTITUTES.get(kind, kind))

        try:
            return pa.field(field.name, retyped(field.type, stored))
        except ValueError as error:
            advice = "Declare it in `output.types`, for example as `string`"
            raise ValueError(f"in column {field.name!r}, {error}. {advice}") from None


def _recast_rows(batch: pa.RecordBatch, schema: pa.Schema) -> pa.RecordBatch:
    return pa.record_batch(list(map(_recast, batch.columns, schema.types)), schema=schema)


def _recast(column: pa.Array, kind: pa.DataType) -> pa.Array:
    """To a stored type, or back from one."""
    if column.type == kind:
        return column
    if column.null_count == len(column):
        return pa.nulls(len(column), kind)
    if pa.types.is_struct(kind):
        fields = [
            _recast(own, field.type) for own, field in zip(column.flatten(), kind, strict=True)
        ]
        return pa.StructArray.from_arrays(fields, fields=list(kind), mask=column.is_null())
    if kind.num_fields:
        items, offsets = items_of(column)
        lists = pa.list_(kind.field(0)) if pa.types.is_fixed_size_list(kind) else kind
        items = _recast(items, kind.field(0).type)
        column = with_items(lists, items, offsets, column.is_null())
    elif kind == pa.uuid():
        return pa.array([text and UUID(text).bytes for text in column.to_pylist()], kind)
    return convert(column, kind, "") if column.type == pa.uuid() else column.cast(kind)
