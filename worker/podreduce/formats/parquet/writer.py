"""Writes `format: parquet`."""

from collections.abc import Iterable, Iterator

import pyarrow as pa
import pyarrow.parquet as pq

from podreduce.formats.parquet.reader import group_batches, open_parquet
from podreduce.formats.sources import Source
from podreduce.formats.writer import TableWriter
from podreduce.model.quantity import MIB
from podreduce.model.spec.output import OutputSpec
from podreduce.records.types.conversion import convert
from podreduce.storage import Writer


class ParquetWriter(TableWriter):
    suffix = ".parquet"
    largest_table = 64 * MIB

    def __init__(self, spec: OutputSpec) -> None:
        self.is_fixed = bool(spec.columns) and {*spec.columns} <= {*spec.types, *spec.partition_by}
        self._compression = spec.compression or "snappy"

    def storable(self, column: pa.Array, name: str, like: pa.DataType | None) -> pa.Array:
        return convert(column, None, name, like)

    def write(self, schema: pa.Schema, file: Writer, tables: Iterable[pa.Table]) -> None:
        try:
            writer = pq.ParquetWriter(file, schema, compression=self._compression)
        except pa.ArrowNotImplementedError as error:
            raise ValueError(f"{error} Declare the column in `output.types`, as `string`") from None
        with writer:
            for table in tables:
                writer.write_table(table)

    def schema_of(self, source: Source) -> pa.Schema:
        return open_parquet(source).schema_arrow

    def read(self, source: Source) -> Iterator[pa.RecordBatch]:
        file = open_parquet(source)
        for group in range(file.num_row_groups):
            yield from group_batches(file, group, file.schema_arrow.names, MIB)
