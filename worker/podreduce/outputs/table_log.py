"""Commits a job's files to a Delta or Iceberg table exactly once, retrying on conflicts."""

import json
import random
import time
from collections.abc import Mapping, Sequence
from contextlib import suppress
from typing import Any, NamedTuple

import pyarrow as pa

from podreduce.formats.input_file import InputFile
from podreduce.formats.lake.columns import child_fields, id_of
from podreduce.formats.lake.committer import (
    Committer,
    Layout,
    LostRaceError,
    NewFile,
    PartitionField,
)
from podreduce.formats.lake.statistics import column_statistics
from podreduce.formats.lake.table import DataFile, NoTableError, Table, TableAddress, snapshot_of
from podreduce.formats.lake.writer import new_columns, stored_schema
from podreduce.formats.parquet.row_groups import open_parquet
from podreduce.formats.registry import format_named, load
from podreduce.model.errors import JobError, Reason, StorageError
from podreduce.model.spec.output import OutputSpec
from podreduce.storage import FileInfo, Storage
from podreduce.storage.staging.appends import is_under_way
from podreduce.storage.urls import parse

MAX_RACES = 20
LONGEST_PAUSE = 2.0
_PARTITION_KINDS = ("bool", "int", "string", "date", "timestamp", "decimal")


class Target(NamedTuple):
    """The table as the job found it. One that doesn't exist yet has no columns."""

    layout: Layout
    version: int | None
    data_folder: str


class TableLog:
    """Its checks raise ValueError, which says why the table can't take the output."""

    def __init__(self, spec: OutputSpec, storage: Storage) -> None:
        self._spec, self._storage = spec, storage
        self._format = format_named(spec.format)
        self._committer: Committer[Any] = load(self._format.committer or "")(storage, spec)
        self._address = TableAddress(spec.table or str(parse(spec.path)), spec.catalog)

    def target(self) -> Target:
        """A job that also reads the table gets the snapshot that it reads."""
        with suppress(NoTableError):
            table = snapshot_of(self._storage, self._spec.format, self._address)
            return Target(self._layout_of(table), table.version, self._committer.data_folder)
        self._refuse_other_files()
        partitioning = tuple(PartitionField(name, name) for name in self._spec.partition_by)
        self._committer.check_new(())
        return Target(Layout((), partitioning), None, self._committer.data_folder)

    def note(self, target: Target) -> bytes:
        """Checks that the files can still be committed, and returns what `commit` needs."""
        schema, partitioning = stored_schema(target.layout.columns), target.layout.partitioning
        self._checked(self._load(), schema, partitioning)
        facts = json.dumps({"version": target.version, "partitioning": partitioning})
        return bytes(schema.with_metadata({"facts": facts}).serialize())

    def commit(self, commit_id: str, note: bytes, parts: Mapping[str, FileInfo]) -> None:
        schema = pa.ipc.read_schema(pa.py_buffer(note))
        facts = json.loads(schema.metadata[b"facts"])
        partitioning = tuple(PartitionField(*field) for field in facts["partitioning"])
        added = None
        for race in range(MAX_RACES):
            table = self._load(commit_id)
            if table and table.has_commit:
                return self._committer.after_commit()
            layout = self._checked(table, schema, partitioning)
            added = self._described(parts, layout) if added is None else added
            removed = self._replaced(table, facts["version"], added) if table else []
            with suppress(LostRaceError):
                self._committer.commit(table, layout, added, removed, commit_id)
                return self._committer.after_commit()
            self._storage.context.pulse()
            time.sleep(random.uniform(0, min(0.05 * 2**race, LONGEST_PAUSE)))
        raise StorageError(
            f"other writers of {self._address.path} kept committing first: try again"
        )

    def _refuse_other_files(self) -> None:
        """Another job's parts may be there already, if it is about to create the table."""
        folder = str(parse(self._spec.path))
        filesystem = self._storage.filesystem(folder)
        if (found := filesystem.status(folder)) and (
            not found.is_folder
            or (
                filesystem.walk(folder, lambda name: name[0] not in "._")
                and not is_under_way(filesystem, folder)
                and not self._load()
            )
        ):
            table = self._spec.table or f"a table of format {self._format.name}"
            raise JobError(Reason.OUTPUT_EXISTS, f"output {folder} holds files, but not {table}")

    def _load(self, commit_id: str = "", version: int | None = None) -> Table | None:
        with suppress(NoTableError):
            address = self._address._replace(version=version)
            table: Table = load(self._format.table or "")(self._storage, address, commit_id)
            return table
        return None

    def _layout_of(self, table: Table) -> Layout:
        spec = self._spec
        if not (spec.append or spec.overwrite):
            problem = f"table {self._address.path} already exists: set output.append or overwrite"
            raise JobError(Reason.OUTPUT_EXISTS, problem)
        layout = Layout(table.columns, self._committer.check(table))
        names = {field.name for field in layout.partitioning}
        columns = {field.column for field in layout.partitioning}
        if spec.partition_by and set(spec.partition_by) not in (names, columns):
            own = ", ".join(sorted(names)) or "nothing"
            raise ValueError(f"it is partitioned by {own}, not by {', '.join(spec.partition_by)}")
        _check_partition_types(layout)
        return layout

    def _checked(
        self, table: Table | None, written: pa.Schema, partitioning: tuple[PartitionField, ...]
    ) -> Layout:
        """Another writer may have created or altered the table since the files were written."""
        if table is None:
            layout = Layout(new_columns(written), partitioning)
            if list(map(_ids, written)) != list(map(_ids, stored_schema(layout.columns))):
                raise ValueError("it was dropped while the job ran")
            _check_partition_types(layout)
            self._committer.check_new(layout.columns)
            return layout
        layout = self._layout_of(table)
        fields = {field.name: field for field in stored_schema(layout.columns)}
        are_kept = all(_is_same(field, fields.pop(field.name, None)) for field in written)
        needs_more = not all(field.nullable for field in fields.values())
        if needs_more or not are_kept or layout.partitioning != partitioning:
            raise ValueError("its columns or partitions changed while the job ran. Run it again")
        return layout

    def _described(self, parts: Mapping[str, FileInfo], layout: Layout) -> list[NewFile]:
        sources = {field.column for field in layout.partitioning}
        names = {own.stored_name: own.name for own in layout.columns if own.name in sources}

        def describe(path: str) -> NewFile:
            with InputFile(self._storage, parts[path]) as file:
                parquet, first = open_parquet(file.stream), {}
                if names and parquet.metadata.num_rows:
                    paths = enumerate(parquet.reader.column_paths)
                    wanted = [number for number, own in paths if own[0] in names]
                    row = next(parquet.reader.iter_batches(1, [0], wanted, use_threads=False))
                    first = {name: row[stored][0] for stored, name in names.items()}
                rows = parquet.metadata.num_rows
                return NewFile(path, file.info, rows, first, column_statistics(parquet))

        files = self._storage.filesystem(self._spec.path).each(describe, sorted(parts))
        return [file for file in files if file.rows]

    def _replaced(
        self, table: Table, version: int | None, added: Sequence[NewFile]
    ) -> list[DataFile]:
        """All of the table's files, or with `partitionBy` those of the partitions written."""
        if not self._spec.overwrite:
            return []
        written = {self._committer.partition_of(table, file) for file in added}

        def files_of(snapshot: Table | None) -> list[DataFile]:
            files = snapshot.files() if snapshot else []
            return [own for own in files if not self._spec.partition_by or own.partition in written]

        files = files_of(table)
        if table.version != version:
            seen = []
            try:
                seen = files_of(None if version is None else self._load(version=version))
            except JobError as error:
                if error.reason is not Reason.INPUT_NOT_FOUND:  # That version has expired.
                    raise
            if {(own.url, own.deletes) for own in files} != {(o.url, o.deletes) for o in seen}:
                raise ValueError(
                    "another writer changed the rows that this job would replace while it ran, "
                    "and its change would be lost. Run the job again"
                )
        return files


def _check_partition_types(layout: Layout) -> None:
    kinds = {column.name: column.type for column in layout.columns}
    for field in layout.partitioning:
        if field.column not in kinds:
            raise ValueError(f"{field.column!r} is not one of the columns {list(kinds)[:50]}")
        is_bucket = field.transform.startswith("bucket")  # It is a number, whatever its source is.
        if not (is_bucket or str(kinds[field.column]).startswith(_PARTITION_KINDS)):
            raise ValueError(
                f"podreduce can't partition by {field.column!r}: {kinds[field.column]}"
            )


def _is_same(written: pa.Field, own: pa.Field | None) -> bool:
    if own is None or own.type != written.type or written.nullable > own.nullable:
        return False
    return id_of(own) is None or _ids(own) == _ids(written)


def _ids(field: pa.Field) -> list[Any]:
    return [id_of(field), *map(_ids, child_fields(field.type))]
