"""Gives all of a table's parts the same columns and types, before they are published.

A task that saw only nulls, or only whole numbers, can't know what the others saw, and pandas,
DuckDB and Spark each take the schema of one file for that of all.
"""

from collections.abc import Iterator, Mapping
from concurrent.futures import ThreadPoolExecutor

import pyarrow as pa

from podreduce.formats.input_file import InputFile
from podreduce.formats.writer import TableWriter
from podreduce.model.quantity import MIB
from podreduce.outputs.columns import merged_schema
from podreduce.outputs.parts import widened_tables
from podreduce.records.shape import KEY, VALUE
from podreduce.records.types.widening import may_need_room, roomy, with_nulls_typed
from podreduce.storage import AttemptFolder, FileInfo, Storage

_TABLE_BYTES = 16 * MIB
MEMORY_PER_THREAD = 8 * _TABLE_BYTES


def reconcile(
    writer: TableWriter,
    storage: Storage,
    parts: Mapping[str, FileInfo],
    folder: AttemptFolder,
    threads: int,
    known_types: Mapping[str, pa.DataType],
) -> None:
    """Writes to `folder`, under the same paths, a replacement for each part that needs one."""

    def batches_of(path: str) -> Iterator[pa.RecordBatch]:
        with InputFile(storage, parts[path]) as source:
            for batch in writer.read(source):
                storage.context.pulse()
                yield batch

    def schema_of(path: str) -> pa.Schema:
        with InputFile(storage, parts[path]) as source:
            return writer.schema_of(source)

    def with_null_type(path: str, schema: pa.Schema) -> pa.Schema:
        """A CSV file doesn't say that its `key` or `value` was None throughout."""
        for name in () if writer.keeps_types else set(doubtful).intersection(schema.names):
            if all(batch[name].null_count == len(batch) for batch in batches_of(path)):
                schema = schema.set(schema.get_field_index(name), pa.field(name, pa.null()))
        return schema

    def rewrite(path: str) -> None:
        with folder.create(path) as file:
            writer.write(common, file, widened_tables(batches_of(path), common, _TABLE_BYTES))

    paths = sorted(parts)
    schemas = storage.filesystem(parts[paths[0]].url).each(schema_of, paths)
    doubtful = [name for name in (KEY, VALUE) if not all(name in s.names for s in schemas)]
    common = merged_schema(set(map(with_null_type, paths, schemas)))
    for path, schema in zip(paths, schemas, strict=True):
        if may_need_room(schema, common):
            common = roomy(common, batches_of(path))
    common = without_null_types(common, known_types if writer.keeps_types else {})
    narrower = [path for path, schema in zip(paths, schemas, strict=True) if schema != common]
    with ThreadPoolExecutor(threads) as pool:  # Arrow decodes and encodes outside the GIL.
        list(pool.map(rewrite, narrower))


def without_null_types(schema: pa.Schema, known_types: Mapping[str, pa.DataType]) -> pa.Schema:
    """Nulls alone get their declared or input's type, or else text, which all readers take."""
    return pa.schema(
        field.with_type(with_nulls_typed(field.type, known_types.get(field.name, pa.null())))
        for field in schema
    )
