"""Gives one file's rows the columns of the whole input: chosen, typed, and with its folders'."""

import re
from urllib.parse import unquote

import pyarrow as pa

from podreduce.formats.faults import MalformedError
from podreduce.formats.scan import FileScan
from podreduce.records.types.conversion import convert
from podreduce.records.types.declared import arrow_types
from podreduce.records.types.widening import widened_to

NULL_FOLDER = "__HIVE_DEFAULT_PARTITION__"
SEVERAL_TABLES = {b"podreduce.tables": b"several"}
"""Marks the schema of an input whose files each keep their own columns."""
_PARTITION_FOLDER = re.compile(r"([^/=]+)=([^/]*)/")


def partition_values(url: str) -> dict[str, str | None]:
    """The columns that folders such as `dt=2026-01-01/` stand for."""
    return {
        unquote(name): None if value == NULL_FOLDER else unquote(value)
        for name, value in _PARTITION_FOLDER.findall(url)
    }


class InputColumns:
    def __init__(self, scan: FileScan) -> None:
        self.declared = arrow_types(scan.spec.types)
        self.partitions = partition_values(scan.file.url)
        self._schema = scan.schema

    def partition_value(self, name: str, kind: pa.DataType) -> pa.Array:
        """A column of one row, which is null if no folder has that name."""
        try:
            return convert(pa.array([self.partitions.get(name)], pa.string()), kind, name)
        except ValueError as error:
            raise MalformedError(f"the name of its folder is wrong: {error}") from None

    def conform(self, batch: pa.RecordBatch) -> pa.RecordBatch:
        """Raises ValueError for a value that doesn't fit. A file's column wins over a folder's."""
        assert self._schema is not None
        if batch.schema.equals(self._schema):
            return batch.replace_schema_metadata()
        stored = dict(zip(batch.schema.names, batch.columns, strict=True))
        fields = list(self._schema)
        if self._schema.metadata == SEVERAL_TABLES:
            by_name = {field.name: field for field in fields}
            fields = [by_name[name] for name in stored | self.partitions]
        columns = [self._column(field, stored.get(field.name), len(batch)) for field in fields]
        return pa.record_batch(columns, [field.name for field in fields])

    def _column(self, field: pa.Field, stored: pa.Array | None, length: int) -> pa.Array:
        if stored is None:
            return pa.repeat(self.partition_value(field.name, field.type)[0], length)
        if pa.types.is_dictionary(stored.type):
            if stored.type.value_type == field.type:
                return stored
            stored = stored.dictionary_decode()
        change = convert if field.name in self.declared else widened_to
        return change(stored, field.type, field.name)
