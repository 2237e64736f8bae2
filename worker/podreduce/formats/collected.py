"""Writes the rows for `Dataset.collect` as Arrow streams, which hold every type as it is."""

from collections.abc import Iterable, Iterator

import pyarrow as pa

from podreduce.formats.input_file import InputFile
from podreduce.formats.writer import TableWriter
from podreduce.records.types.conversion import convert
from podreduce.records.types.lossless import holds_pickles
from podreduce.storage import Writer


class CollectedWriter(TableWriter):
    suffix = ".arrows"

    def storable(self, column: pa.Array, name: str, like: pa.DataType | None) -> pa.Array:
        is_final = like in (None, column.type) and not holds_pickles(column.type)
        return column if is_final else convert(column, None, name, like)

    def write(self, schema: pa.Schema, file: Writer, tables: Iterable[pa.Table]) -> None:
        with pa.ipc.new_stream(file, schema) as stream:
            for table in tables:
                stream.write_table(table)

    def schema_of(self, source: InputFile) -> pa.Schema:
        return pa.ipc.open_stream(source.info.url).schema

    def read(self, source: InputFile) -> Iterator[pa.RecordBatch]:
        yield from pa.ipc.open_stream(source.info.url)
