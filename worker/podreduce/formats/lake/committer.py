"""What a table's format provides to be written: its rules, and one atomic commit."""

from abc import ABC, abstractmethod
from collections.abc import Hashable, Mapping, Sequence
from typing import ClassVar, Generic, NamedTuple, TypeVar

import pyarrow as pa

from podreduce.formats.lake.columns import Column
from podreduce.formats.lake.statistics import ColumnStatistics
from podreduce.formats.lake.table import DataFile, Table
from podreduce.model.spec.output import OutputSpec
from podreduce.storage import FileInfo, Storage

Snapshot = TypeVar("Snapshot", bound=Table)


class PartitionField(NamedTuple):
    name: str
    column: str
    transform: str = "identity"
    """As Iceberg spells it, such as `day` or `bucket[16]`."""


class Layout(NamedTuple):
    """How a table's new files must be written."""

    columns: tuple[Column, ...]
    partitioning: tuple[PartitionField, ...]


class NewFile(NamedTuple):
    path: str
    """Inside the table's folder."""
    info: FileInfo
    rows: int
    first_row: Mapping[str, pa.Scalar]
    """Its values in the columns that decide the file's partition."""
    statistics: Mapping[str, ColumnStatistics]


class LostRaceError(Exception):
    """Another commit came first, or it isn't known whether this one went through."""


class Committer(ABC, Generic[Snapshot]):
    """Its checks raise ValueError, which names what podreduce can't honour."""

    data_folder: ClassVar[str]

    def __init__(self, storage: Storage, spec: OutputSpec) -> None:
        self._storage, self._spec = storage, spec

    @abstractmethod
    def check(self, table: Snapshot) -> tuple[PartitionField, ...]:
        """Returns how the table is partitioned."""

    @abstractmethod
    def check_new(self, columns: Sequence[Column]) -> None:
        """For a table that doesn't exist yet. It is first called before any column is known."""

    @abstractmethod
    def partition_of(self, table: Snapshot, file: NewFile) -> Hashable:
        """As in `DataFile.partition`."""

    @abstractmethod
    def commit(
        self,
        table: Snapshot | None,
        layout: Layout,
        added: Sequence[NewFile],
        removed: Sequence[DataFile],
        commit_id: str,
    ) -> None:
        """Makes the version that follows `table`, or the first one. May raise LostRaceError."""

    def after_commit(self) -> None:
        """Runs after the commit, and again whenever a repeat finds the commit already made."""
