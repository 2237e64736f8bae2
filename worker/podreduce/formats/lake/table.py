"""One snapshot of a table whose log says which of its files count."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Hashable, Mapping, Sequence
from itertools import compress
from typing import Any, NamedTuple, TypeVar

from podreduce.formats.lake.columns import Column, schema_of
from podreduce.formats.pruning import Bounds, may_match
from podreduce.formats.registry import format_named, load
from podreduce.model.spec.tables import CatalogSpec
from podreduce.sql.expressions import columns_in
from podreduce.storage import Storage
from podreduce.storage.urls import parse

Item = TypeVar("Item")

TIME_UNITS = {"year": "Y", "month": "M", "day": "D", "hour": "h"}
"""numpy's units for Iceberg's transforms. Both count from 1970."""


class TableAddress(NamedTuple):
    path: str
    """A folder or a metadata file, or with a catalog the table's name."""
    catalog: CatalogSpec | None = None
    version: int | None = None


class DeletionVector(NamedTuple):
    """A bitmap of row numbers, which is in a file or else `inline`."""

    url: str = ""
    offset: int = 0
    size: int = 0
    """With the length before the bitmap, and the checksum after it."""
    inline: bytes = b""


class PositionDeletes(NamedTuple):
    url: str
    format: str
    data_file: str
    """As the delete file spells it."""


class EqualityDeletes(NamedTuple):
    url: str
    format: str
    columns: tuple[Column, ...]


Deletes = DeletionVector | PositionDeletes | EqualityDeletes


class DataFile(NamedTuple):
    url: str
    format: str
    constants: Mapping[str, Any]
    """The columns whose values the log gives, since the file need not hold them."""
    deletes: tuple[Deletes, ...]
    partition: Hashable
    entry: Any
    """The log's own record of the file, which a commit needs to remove it."""


class Table(ABC):
    """A subclass is made from a `Storage`, a `TableAddress` and maybe a commit id.

    That raises NoTableError, or a JobError that names a feature which podreduce can't read.
    """

    version: int | None
    """None for an Iceberg table that has no snapshot yet."""
    columns: tuple[Column, ...]
    has_commit: bool
    """Whether the commit with that id has been made."""

    @abstractmethod
    def files(self, where: str | None = None) -> list[DataFile]:
        """Leaves out files whose statistics prove that no row of theirs meets the condition."""

    def columns_in(self, where: str) -> list[Column]:
        """The condition's columns, except for nested ones, which have no statistics."""
        names = {name.lower() for name in columns_in(where)}
        return [own for own in self.columns if own.name.lower() in names and not own.children]

    def _pruned(
        self,
        items: Sequence[Item],
        where: str | None,
        bounds_of: Callable[[Item, Column], Bounds],
    ) -> Sequence[Item]:
        if not where:
            return items
        used = self.columns_in(where)
        bounds = [{column.name: bounds_of(item, column) for column in used} for item in items]
        return list(compress(items, may_match(where, schema_of(self.columns), bounds)))


def snapshot_of(storage: Storage, form: str | None, address: TableAddress) -> Table:
    """The snapshot is cached in the storage, so that all of a job's steps read the same one."""
    if address.catalog is None:
        address = address._replace(path=str(parse(address.path)))
    if (form, address) not in storage.snapshots:
        storage.snapshots[form, address] = load(format_named(form).table or "")(storage, address)
    table: Table = storage.snapshots[form, address]
    return table


class NoTableError(Exception):
    """Nothing is at that address. The message says what was looked for."""
