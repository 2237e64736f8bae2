"""Finds a table's current metadata: in a catalog, in a file that is named, or in its folder."""

import re
from collections.abc import Iterator
from contextlib import contextmanager
from copy import copy
from typing import Any

from pyiceberg import exceptions
from pyiceberg.catalog import Catalog, load_catalog
from pyiceberg.catalog.noop import NoopCatalog
from pyiceberg.partitioning import PartitionSpec
from pyiceberg.schema import Schema
from pyiceberg.serializers import FromInputFile
from pyiceberg.table import CommitTableResponse, Table, TableProperties, Transaction
from pyiceberg.table.metadata import new_table_metadata
from pyiceberg.table.sorting import UNSORTED_SORT_ORDER
from pyiceberg.table.update import update_table_metadata

from podreduce.formats.faults import bad_input
from podreduce.formats.iceberg.file_io import StorageIO, io_properties
from podreduce.formats.lake.table import NoTableError, TableAddress
from podreduce.model.errors import AttemptError, JobError, Reason, StorageError
from podreduce.model.spec.tables import CatalogSpec
from podreduce.storage import Storage
from podreduce.storage.urls import join, parse

_METADATA = ".metadata.json"
_NUMBERED = re.compile(r"v(\d+)(\.gz)?\.metadata\.json")
_OF_A_CATALOG = re.compile(r"\d+-[0-9a-f-]{36}")
_DENIALS = (exceptions.UnauthorizedError, exceptions.ForbiddenError, exceptions.OAuthError)
_PASSWORD = re.compile(r"(?<=://)[^/\s]*@")


def catalog_of(storage: Storage, spec: CatalogSpec | None) -> Catalog:
    if spec is None:
        return FolderCatalog(storage)
    settings = spec.model_dump(exclude_none=True)
    return load_catalog(**settings, **io_properties(storage))


def load_table(storage: Storage, address: TableAddress) -> Table:
    try:
        table = catalog_of(storage, address.catalog).load_table(address.path)
    except (exceptions.NoSuchTableError, exceptions.NoSuchNamespaceError):
        raise NoTableError(f"the catalog has no table {address.path}") from None
    table.io = StorageIO(io_properties(storage))  # A REST catalog may have chosen another.
    return table


def without_retries(table: Table) -> Table:
    """A copy whose commits pyiceberg doesn't retry, since it wouldn't look for the commit id."""
    settings = table.properties | {TableProperties.COMMIT_NUM_RETRIES: "0"}
    copied = copy(table)
    copied.metadata = table.metadata.model_copy(update={"properties": settings})
    return copied


@contextmanager
def named_errors(table: str) -> Iterator[None]:
    """Each kind of catalog raises the errors of its own client library."""
    try:
        yield
    except (AttemptError, NoTableError):
        raise
    except Exception as error:
        problem = _PASSWORD.sub("", f"{type(error).__name__}: {error!s:.1000}")
        if isinstance(error, _DENIALS):
            raise JobError(
                Reason.ACCESS_DENIED, f"the catalog refuses {table}: {problem}"
            ) from None
        if isinstance(error, FileNotFoundError):
            raise JobError(Reason.INPUT_NOT_FOUND, f"{table} lacks a file: {problem}") from None
        if isinstance(error, ValueError | exceptions.ValidationError | NotImplementedError):
            raise bad_input(table, f"this Iceberg table can't be used: {problem}") from None
        raise StorageError(f"Iceberg table {table} can't be used: {problem}") from None


class FolderCatalog(NoopCatalog):
    """As Iceberg's Hadoop catalog: a commit creates `metadata/vN.metadata.json`, unless it exists.

    A table's identifier is its folder, or one metadata file.
    """

    def __init__(self, storage: Storage) -> None:
        super().__init__("folder")
        self._storage, self._io = storage, StorageIO(io_properties(storage))

    def load_table(self, identifier: Any) -> Table:
        file = location = str(parse(identifier if isinstance(identifier, str) else identifier[0]))
        if not location.endswith(_METADATA):
            file = self._latest(location)
        metadata = FromInputFile.table_metadata(self._io.new_input(file))
        return Table((location,), metadata, file, self._io, self)

    def create_table_transaction(  # type: ignore[override]
        self, identifier: str, schema: Schema, location: str, partition_spec: PartitionSpec
    ) -> Transaction:
        self._created = new_table_metadata(schema, partition_spec, UNSORTED_SORT_ORDER, location)
        table = Table((identifier,), self._created, "", self._io, self)
        return without_retries(table).transaction()

    def commit_table(self, table: Table, requirements: Any, updates: Any) -> CommitTableResponse:
        (folder,) = table.name()
        try:
            current = self.load_table(folder)
        except NoTableError:
            current = Table(table.name(), self._created, "", table.io, self)
        for requirement in requirements:
            requirement.validate(current.metadata)
        file = current.metadata_location
        metadata = update_table_metadata(current.metadata, updates, metadata_location=file)
        number = _number_of(file) + 1
        filesystem = self._storage.filesystem(folder)
        file = join(folder, f"metadata/v{number}{_METADATA}")
        filesystem.make_folders(join(folder, "metadata"))
        try:
            filesystem.put_if_absent(file, metadata.model_dump_json().encode())
        except FileExistsError:
            raise exceptions.CommitFailedException(f"{file} exists") from None
        return CommitTableResponse(metadata=metadata, metadata_location=file)

    def write_hint(self, folder: str) -> None:
        """Some readers trust it, so a slow writer mustn't leave it behind a faster one's commit."""
        written = 0
        while (number := _number_of(self._latest(folder))) != written:
            hint, written = join(folder, "metadata/version-hint.text"), number
            self._storage.filesystem(folder).write_whole(hint, b"%d" % number)

    def _latest(self, folder: str) -> str:
        listing = self._storage.filesystem(folder).children(join(folder, "metadata"))
        files = [file.url for file in listing if _METADATA in file.name and file.name[0] != "."]
        if any(_OF_A_CATALOG.match(file.rpartition("/")[2]) for file in files):
            raise JobError(
                Reason.INVALID_JOB,
                f"{folder} is an Iceberg table whose current version is recorded only in its "
                f"catalog. Set `catalog` and name the table, or read one of its {_METADATA} files",
            )
        if not any(map(_number_of, files)):
            raise NoTableError(f"there is no Iceberg metadata in {folder}")
        return max(files, key=_number_of)


def _number_of(file: str) -> int:
    match = _NUMBERED.fullmatch(file.rpartition("/")[2])
    return int(match[1]) if match else 0
