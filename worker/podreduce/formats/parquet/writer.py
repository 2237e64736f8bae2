"""Writes `format: parquet`."""

from collections.abc import Iterable, Iterator

import pyarrow as pa
import pyarrow.parquet as pq

from podreduce.formats.input_file import InputFile
from podreduce.formats.parquet.row_groups import open_parquet
from podreduce.formats.registry import FORMATS
from podreduce.formats.typed_rows import read_whole_file
from podreduce.formats.writer import TableWriter
from podreduce.model.quantity import MIB
from podreduce.storage import Writer

_DICTIONARY = MIB // 4
"""A column with more distinct bytes is stored plain: a dictionary is slow and saves little."""


class ParquetWriter(TableWriter):
    suffix = ".parquet"
    largest_table = 64 * MIB
    footer_bytes = 512

    def write(self, schema: pa.Schema, file: Writer, tables: Iterable[pa.Table]) -> None:
        codec = self.spec.compression or "snappy"
        try:
            writer = pq.ParquetWriter(
                file, schema, compression=codec, dictionary_pagesize_limit=_DICTIONARY
            )
        except pa.ArrowNotImplementedError as error:
            raise ValueError(f"{error} Declare the column in `output.types`, as `string`") from None
        with writer:
            for table in tables:
                writer.write_table(table)

    def schema_of(self, source: InputFile) -> pa.Schema:
        return open_parquet(source.stream).schema_arrow

    def read(self, source: InputFile) -> Iterator[pa.RecordBatch]:
        return read_whole_file(FORMATS["parquet"], source)
