"""Gives all of a table's parts the same columns and types, before they are published.

A task that saw only nulls, or only whole numbers, can't know what the others saw, and pandas,
DuckDB and Spark each take the schema of one file for that of all.
"""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass

import pyarrow as pa

from podreduce.formats.input_file import InputFile
from podreduce.formats.intermediate import from_frame
from podreduce.formats.writer import TableWriter
from podreduce.model.quantity import MIB
from podreduce.model.slow_paths import SlowPath
from podreduce.outputs.bundles import is_bundle, read_frames, read_index
from podreduce.outputs.columns import merged_schema
from podreduce.outputs.fitting import fitted
from podreduce.outputs.parts import widened_tables
from podreduce.records.shape import KEY, VALUE
from podreduce.records.types.widening import may_need_room, roomy, with_nulls_typed
from podreduce.storage import AttemptFolder, FileInfo, Storage

_TABLE_BYTES = 16 * MIB


@dataclass(frozen=True)
class Reconciler:
    writer: TableWriter
    storage: Storage
    parts: Mapping[str, FileInfo]
    stored: pa.Schema | None
    """The schema of the files that the output has already."""

    def plan(self, known_types: Mapping[str, pa.DataType]) -> tuple[pa.Schema, dict[str, FileInfo]]:
        """The common schema of the parts and bundles, and the parts that must be rewritten."""
        paths, is_fixed = sorted(self.parts), self.writer.is_fixed and not self.stored
        if is_fixed:
            paths = list(filter(is_bundle, paths)) or paths[:1]
        each = self.storage.filesystem(self.parts[paths[0]].url).each
        schemas = dict(zip(paths, each(self._schema_of, paths), strict=True))
        known_types = known_types if self.writer.keeps_types else {}
        common = self.stored or without_null_types(self._widest(schemas), known_types)
        narrower = (p for p in paths if schemas[p] != common and not (is_fixed or is_bundle(p)))
        return common, {path: self.parts[path] for path in narrower}

    def widen(self, schema: pa.Schema, folder: AttemptFolder) -> None:
        """Writes a replacement for each part to `folder`, under the same path."""
        for path in self.parts:
            batches = (fitted(b, schema) if self.stored else b for b in self._batches_of(path))
            with folder.create(path) as file:
                tables = widened_tables(batches, schema, _TABLE_BYTES)
                self.writer.write(schema, file, map(_counted, tables))

    def _widest(self, schemas: Mapping[str, pa.Schema]) -> pa.Schema:
        doubtful = {n for n in (KEY, VALUE) if not all(n in s.names for s in schemas.values())}

        def with_null_type(path: str, schema: pa.Schema) -> pa.Schema:
            """A CSV file doesn't say that its `key` or `value` was None throughout."""
            for name in () if self.writer.keeps_types else doubtful.intersection(schema.names):
                columns = (b[name] for b in self._batches_of(path) if name in b.schema.names)
                if all(column.null_count == len(column) for column in columns):
                    schema = schema.set(schema.get_field_index(name), pa.field(name, pa.null()))
            return schema

        common = merged_schema(set(map(with_null_type, schemas, schemas.values())))
        for path, schema in schemas.items():
            if may_need_room(schema, common):
                common = roomy(common, self._batches_of(path))
        return common

    def _schema_of(self, path: str) -> pa.Schema:
        if is_bundle(path):
            return read_index(self.storage, self.parts[path]).schema
        with InputFile(self.storage, self.parts[path]) as source:
            return self.writer.schema_of(source)

    def _batches_of(self, path: str) -> Iterator[pa.RecordBatch]:
        file = self.parts[path]
        with InputFile(self.storage, file) as source:
            frames = (from_frame(frame) for _, frame in read_frames(self.storage, file))
            for batch in frames if is_bundle(path) else self.writer.read(source):
                self.storage.context.pulse()
                yield batch


def _counted(table: pa.Table) -> pa.Table:
    SlowPath.WIDENED.add(len(table))
    return table


def without_null_types(schema: pa.Schema, known_types: Mapping[str, pa.DataType]) -> pa.Schema:
    """An all-null column gets its declared or input type, or else string."""
    return pa.schema(
        field.with_type(with_nulls_typed(field.type, known_types.get(field.name, pa.null())))
        for field in schema
    )
