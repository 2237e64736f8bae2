"""Which columns an input's rows get: the chosen ones, typed, with those that folders name."""

import re
from collections.abc import Sequence
from urllib.parse import unquote

import pyarrow as pa

from podreduce.formats.faults import MalformedError
from podreduce.model.spec.inputs import InputSpec
from podreduce.records.types.conversion import convert
from podreduce.records.types.declared import arrow_types

NULL_FOLDER = "__HIVE_DEFAULT_PARTITION__"
_COLUMN_FOLDER = re.compile(r"([^/=]+)=([^/]*)/")


class Selection:
    def __init__(self, spec: InputSpec, url: str) -> None:
        self.chosen = spec.columns
        self.types = arrow_types(spec.types)
        self.folders = {
            unquote(name): None if value == NULL_FOLDER else unquote(value)
            for name, value in _COLUMN_FOLDER.findall(url)
        }

    def stored_names(self, names: Sequence[str]) -> list[str]:
        """Those of a file's columns that have to be read. Fails if it lacks one."""
        for name in (*(self.chosen or ()), *self.types):
            if name not in names and name not in self.folders:
                raise MalformedError(
                    f"it has no column {name!r}, which the input names; it has {list(names)[:50]}"
                )
        wanted = [name for name in names if self.chosen is None or name in self.chosen]
        if len(set(wanted)) < len(wanted):
            raise MalformedError(f"two of its columns have the same name: {wanted[:50]}")
        return wanted

    def folder_column(self, name: str, length: int) -> pa.Array:
        value = pa.array([self.folders[name]], pa.string())
        return pa.repeat(self.typed(value, name)[0], length)

    def typed(self, column: pa.Array, name: str) -> pa.Array:
        try:
            return convert(column, self.types.get(name), name)
        except ValueError as error:
            raise MalformedError(str(error)) from None

    def apply(self, batch: pa.RecordBatch) -> pa.RecordBatch:
        """A file's own column wins over a folder of the same name."""
        stored = dict(zip(batch.schema.names, batch.columns, strict=True))
        names = list(self.chosen or stored | self.folders)
        columns = [
            self.typed(stored[name], name)
            if name in stored
            else self.folder_column(name, len(batch))
            for name in names
        ]
        return pa.record_batch(columns, names)
