"""What a format provides to be written. It is either a line for each record, or a table."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Iterable, Iterator, Mapping
from typing import Any

import pyarrow as pa

from podreduce.formats.input_file import InputFile
from podreduce.model.quantity import MIB
from podreduce.model.spec.output import OutputSpec
from podreduce.records.types.conversion import convert
from podreduce.records.types.rendering import contents
from podreduce.storage import Writer

LABEL = "\0label"
"""Ends the names in `folder_labels`, which a column of the rows may have too."""


class LineWriter(ABC):
    """Each record has its own fields, so parts never need to agree. Methods raise ValueError."""

    suffix: str
    names_fields: bool
    """Whether a line says what its fields are called. If not, a dict stays one field."""

    def __init__(self, spec: OutputSpec) -> None:
        self.spec = spec

    @abstractmethod
    def lines(self, batch: pa.RecordBatch) -> pa.Array:
        """A binary column, with the line ends."""

    @abstractmethod
    def lines_of_rows(self, rows: list[dict[str, Any]]) -> pa.Array:
        """The same, for records whose fields differ."""

    def encode(self, batch: pa.RecordBatch) -> Iterable[bytes | memoryview]:
        """The bytes of `lines`, in any number of pieces. A format may have a faster way."""
        return [contents(self.lines(batch))]


class TableWriter(ABC):
    """A file has one set of columns, which all parts must share. Methods raise ValueError."""

    suffix: str
    names_fields = True
    keeps_types = True
    """Whether a file stores its columns' types, and not only their names."""
    largest_table = 4 * MIB
    """How much is gathered before it is written."""
    record_copies = 12
    """How many times a huge record is in a task's memory while it is written, as measured."""
    footer_bytes = 0
    """What each column of each such table takes in memory, until the file is closed."""
    column_bytes = 0
    """What the buffers of each column take while a file is open, however few its rows."""
    folder_labels: Mapping[str, Callable[[pa.RecordBatch], pa.Array]] = {}
    """For files that keep their partition columns: how the rows' folders are computed."""

    def __init__(self, spec: OutputSpec) -> None:
        self.spec = spec
        self.is_fixed = bool(spec.columns) and {*spec.columns} <= {*spec.types, *spec.partition_by}
        """The spec declares every column and type, so all files have the same schema."""

    def storable(self, column: pa.Array, name: str, like: pa.DataType | None) -> pa.Array:
        """The column as a file holds it. `like` is the type to prefer, if its values fit."""
        return convert(column, None, name, like)

    @abstractmethod
    def write(self, schema: pa.Schema, file: Writer, tables: Iterable[pa.Table]) -> None: ...

    @abstractmethod
    def schema_of(self, source: InputFile) -> pa.Schema:
        """Of a file that `write` made."""

    @abstractmethod
    def read(self, source: InputFile) -> Iterator[pa.RecordBatch]:
        """What `write` was given."""
