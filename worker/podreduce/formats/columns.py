"""Conforms one file's rows to the input's schema, and adds its partition columns."""

import re
from collections.abc import Callable, Collection, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any, NoReturn
from urllib.parse import unquote

import pyarrow as pa

from podreduce.formats.chunks import RowChunk, python_rows
from podreduce.formats.faults import MalformedError
from podreduce.formats.scan import FileScan
from podreduce.model.errors import JobError, Reason
from podreduce.records.types.conversion import convert
from podreduce.records.types.declared import arrow_types
from podreduce.records.types.widening import widened_to

NULL_FOLDER = "__HIVE_DEFAULT_PARTITION__"
SEVERAL_TABLES = {b"podreduce.tables": b"several"}
"""Marks the schema of an input whose files each keep their own columns."""
CONFLICT = b"podreduce.conflict"
"""In a field's metadata: the error for a mapper that uses this column. See `ConflictingColumn`."""
_LARGEST_GROWTH = 16
_PARTITION_FOLDER = re.compile(r"([^/=]+)=([^/]*)/")


def partition_values(url: str) -> dict[str, str | None]:
    """The columns that folders such as `dt=2026-01-01/` stand for."""
    return {
        unquote(name): None if value == NULL_FOLDER else unquote(value)
        for name, value in _PARTITION_FOLDER.findall(url)
    }


class _Row(dict[str, Any]):
    """It has its own file's columns, and gives None for those that only other files have."""

    def __init__(self, row: dict[str, Any], absent: Collection[str]) -> None:
        super().__init__(row)
        self.absent = absent

    def __missing__(self, name: str) -> None:
        if name not in self.absent:
            raise KeyError(name)


class ConflictingColumn:
    """Stands for the values of a column that the input's files disagree on the type of.

    Any use of it fails the job, so only a mapper that has no need of the column gets through.
    """

    def __init__(self, field: pa.Field) -> None:
        self._message = field.metadata[CONFLICT].decode()

    def fail(self, *_: object) -> NoReturn:
        raise JobError(Reason.BAD_INPUT, self._message)

    __getattr__ = __reduce_ex__ = __repr__ = __format__ = __bool__ = __hash__ = fail
    __eq__ = __lt__ = __le__ = __gt__ = __ge__ = __len__ = __getitem__ = __index__ = fail
    __add__ = __radd__ = __sub__ = __rsub__ = __mul__ = __rmul__ = __truediv__ = __mod__ = fail
    __class__ = property(fail)  # `isinstance` reads it.


@dataclass
class _RecordChunk(RowChunk):
    """Its dicts are made at once, so that a row which Python can't hold is a bad record."""

    conflicts: Mapping[str, ConflictingColumn]
    absent: Collection[str]

    def __post_init__(self) -> None:
        self._unused = python_rows(self.rows)

    def batch(self) -> pa.RecordBatch:
        for conflict in self.conflicts.values():
            conflict.fail()
        return self.rows

    def values(self) -> Sequence[Any]:
        dicts, self._unused = self._unused or python_rows(self.rows), []
        if self.conflicts:
            dicts = [{**row, **self.conflicts} for row in dicts]
        return [_Row(row, self.absent) for row in dicts] if self.absent else dicts


class InputColumns:
    def __init__(self, scan: FileScan) -> None:
        self.declared = arrow_types(scan.spec.types)
        given = scan.partitions
        self.partitions = partition_values(scan.file.url) if given is None else dict(given)
        self._schema, self._chunk_bytes = scan.schema, scan.options.chunk_bytes
        self._for_records = scan.options.for_records
        self._conflicts = {
            field.name: ConflictingColumn(field)
            for field in self._schema or ()
            if CONFLICT in (field.metadata or ())
        }

    @cached_property
    def max_rows(self) -> int:
        """The most rows in a batch. Nulls are free in a file, but take full width once decoded."""
        row_bytes = sum(pa.nulls(1, field.type).nbytes for field in self._schema or ())
        return int(_LARGEST_GROWTH * self._chunk_bytes // (row_bytes + 1) + 1)

    def chunk(self, batch: pa.RecordBatch, locate: Callable[[], Sequence[int]]) -> RowChunk:
        """Raises ValueError for a value that doesn't fit."""
        assert self._schema is not None
        rows = self._conformed(batch, self._schema)
        conflicts = {n: own for n, own in self._conflicts.items() if n in batch.schema.names}
        is_whole = rows.num_columns == len(self._schema)
        if is_whole and not (conflicts or self._for_records):
            return RowChunk(rows, locate)
        absent = () if is_whole else {*self._schema.names} - {*rows.schema.names}
        return _RecordChunk(rows, locate, conflicts, absent)

    def partition_value(self, name: str, kind: pa.DataType) -> pa.Array:
        """A column of one row, which is null if no folder has that name."""
        try:
            return convert(pa.array([self.partitions.get(name)], pa.string()), kind, name)
        except ValueError as error:
            raise MalformedError(f"its partition folder has an invalid value: {error}") from None

    def _conformed(self, batch: pa.RecordBatch, schema: pa.Schema) -> pa.RecordBatch:
        """A file's column wins over a folder's."""
        if batch.schema.equals(schema):
            return batch.replace_schema_metadata()
        stored = dict(zip(batch.schema.names, batch.columns, strict=True))
        fields = list(schema)
        if schema.metadata == SEVERAL_TABLES:
            by_name = {field.name: field for field in fields}
            fields = [by_name[name] for name in stored | self.partitions]
        columns = [self._column(field, stored.get(field.name), len(batch)) for field in fields]
        return pa.record_batch(columns, [field.name for field in fields])

    def _column(self, field: pa.Field, stored: pa.Array | None, length: int) -> pa.Array:
        if field.name in self._conflicts:
            return pa.nulls(length)
        if stored is None:
            return pa.repeat(self.partition_value(field.name, field.type)[0], length)
        if pa.types.is_dictionary(stored.type):
            if stored.type.value_type == field.type:
                return stored
            stored = stored.dictionary_decode()
        change = convert if field.name in self.declared else widened_to
        return change(stored, field.type, field.name)
