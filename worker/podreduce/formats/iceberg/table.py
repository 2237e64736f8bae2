"""One snapshot of an Iceberg table.

pyiceberg decodes the metadata. Its own scan is not used, since that refuses equality deletes.
"""

from collections import defaultdict
from collections.abc import Sequence
from itertools import chain
from typing import Any

import numpy as np
import pyarrow as pa
from pyiceberg import manifest, types
from pyiceberg.avro.file import AvroFile
from pyiceberg.conversions import from_bytes
from pyiceberg.io.pyarrow import schema_to_pyarrow
from pyiceberg.manifest import DataFileContent, ManifestEntry, ManifestFile
from pyiceberg.table.name_mapping import MappedField

from podreduce.formats.faults import bad_input
from podreduce.formats.iceberg.catalogs import load_table, named_errors
from podreduce.formats.lake.columns import Column, plain_type
from podreduce.formats.lake.table import (
    TIME_UNITS,
    DataFile,
    Deletes,
    DeletionVector,
    EqualityDeletes,
    PositionDeletes,
    Table,
    TableAddress,
)
from podreduce.formats.pruning import Bounds, exactly
from podreduce.model.errors import JobError, Reason
from podreduce.storage import Storage

COMMIT_ID = "podreduce.commit-id"
_SMALLER = {pa.large_string(): pa.string(), pa.large_binary(): pa.binary()}
_UNMAPPED = MappedField(names=[])
_PATH_ID = 2147483546
_REFERENCED_FILE, _CONTENT_OFFSET, _CONTENT_SIZE = 17, 18, 19
"""Places in a version 3 `DataFile`, which has no properties for them."""


class IcebergSnapshot(Table):
    def __init__(self, storage: Storage, address: TableAddress, commit_id: str = "") -> None:
        self._storage, self._name = storage, address.path
        with named_errors(self._name):
            self.table = table = load_table(storage, address)
            self._snapshot, schema = table.current_snapshot(), table.schema()
            if "encryption.key-id" in table.properties:
                raise bad_input(self._name, "podreduce can't use an encrypted Iceberg table")
            if address.version is not None:
                self._snapshot = table.snapshot_by_id(address.version)
                if not self._snapshot:
                    problem = f"{self._name} has no snapshot {address.version}"
                    raise JobError(Reason.INPUT_NOT_FOUND, problem)
                schema = table.scan(snapshot_id=address.version).projection()
            self.version = self._snapshot.snapshot_id if self._snapshot else None
            summaries = (own.summary for own in table.snapshots() if own.summary)
            self.has_commit = any(summary[COMMIT_ID] == commit_id for summary in summaries)
            self._mapping = list(table.name_mapping() or ())
            self._specs = table.specs()
            self._types = {field.field_id: field.field_type for field in schema.fields}
            self.columns = tuple(column_of(field, self._mapping) for field in schema.fields)

    def files(self, where: str | None = None) -> list[DataFile]:
        if not self._snapshot:
            return []
        with named_errors(self._name):
            manifests = self._snapshot.manifests(self.table.io)
            manifests = list(self._pruned(manifests, where, self._manifest_bounds))
            filesystem = self._storage.filesystem(self._snapshot.manifest_list)
            data, deletes = [], defaultdict(list)
            for entry in chain.from_iterable(filesystem.each(self._entries, manifests)):
                if entry.data_file.content == DataFileContent.DATA:
                    data.append(entry)
                else:
                    deletes[self._scope(entry.data_file)].append(entry)
            data.sort(key=lambda entry: (entry.sequence_number or 0, entry.data_file.file_path))
            kept = self._pruned(data, where, self._file_bounds)
            return [self._data_file(entry, deletes) for entry in kept]

    def _entries(self, listed: ManifestFile) -> list[ManifestEntry]:
        """As `fetch_manifest_entry`, which leaves out where a deletion vector lies."""
        with AvroFile[ManifestEntry](
            self.table.io.new_input(listed.manifest_path),
            manifest.MANIFEST_ENTRY_SCHEMAS[3],
            read_types={-1: ManifestEntry, 2: manifest.DataFile},
            read_enums={101: manifest.FileFormat, 134: DataFileContent},
        ) as reader:
            entries = [e for e in reader if e.status != manifest.ManifestEntryStatus.DELETED]
        if len(entries) < (listed.added_files_count or 0) + (listed.existing_files_count or 0):
            raise bad_input(listed.manifest_path, "this manifest is truncated")
        for entry in entries:
            entry.data_file.spec_id = listed.partition_spec_id
            if entry.sequence_number is None:
                entry.sequence_number = listed.sequence_number
        return entries

    def _scope(self, file: manifest.DataFile) -> Any:
        """What a delete file applies to: one data file, one partition, or with None all."""
        if file.content == DataFileContent.EQUALITY_DELETES:
            return None if self._specs[file.spec_id].is_unpartitioned() else _partition_of(file)
        low, high = ((own or {}).get(_PATH_ID) for own in (file.lower_bounds, file.upper_bounds))
        only = low.decode() if low and low == high else None
        return file[_REFERENCED_FILE] or only or _partition_of(file)

    def _data_file(self, entry: ManifestEntry, deletes: dict[Any, list[ManifestEntry]]) -> DataFile:
        file, age = entry.data_file, entry.sequence_number or 0
        scopes = (file.file_path, _partition_of(file), None)
        applying = tuple(
            self._deletes(own.data_file, file)
            for own in chain.from_iterable(deletes.get(scope, ()) for scope in scopes)
            # An equality delete spares the rows that were added in the same commit.
            if (own.sequence_number or 0)
            >= age + (own.data_file.content == DataFileContent.EQUALITY_DELETES)
        )
        identities = self._identities(file)
        constants = {c.name: identities[c.id] for c in self.columns if c.id in identities}
        form = self._format_of(file)
        return DataFile(file.file_path, form, constants, applying, _partition_of(file), file)

    def _deletes(self, file: manifest.DataFile, data: manifest.DataFile) -> Deletes:
        if file.file_format == manifest.FileFormat.PUFFIN:
            return DeletionVector(file.file_path, file[_CONTENT_OFFSET], file[_CONTENT_SIZE])
        if file.content == DataFileContent.POSITION_DELETES:
            return PositionDeletes(file.file_path, self._format_of(file), data.file_path)
        # A delete still applies after its column has been dropped.
        schemas = sorted(self.table.metadata.schemas, key=lambda schema: schema.schema_id)
        fields = {field.field_id: field for schema in schemas for field in schema.fields}
        if not fields.keys() >= {*(ids := file.equality_ids or ())}:
            raise bad_input(
                file.file_path, "podreduce can't apply equality deletes by nested fields"
            )
        current = {column.id: column for column in self.columns}
        columns = (
            current.get(n) or column_of(fields[n], self._mapping)._replace(name=f"\0{n}")
            for n in ids
        )
        return EqualityDeletes(file.file_path, self._format_of(file), tuple(columns))

    def _format_of(self, file: manifest.DataFile) -> str:
        if file.key_metadata or file.file_format == manifest.FileFormat.AVRO:
            kind = "encrypted" if file.key_metadata else "Avro"
            raise bad_input(
                file.file_path, f"podreduce can't read {kind} files in an Iceberg table"
            )
        return str(file.file_format.value).lower()

    def _identities(self, file: manifest.DataFile) -> dict[int | None, Any]:
        fields = enumerate(self._specs[file.spec_id].fields)
        return {f.source_id: file.partition[n] for n, f in fields if str(f.transform) == "identity"}

    def _file_bounds(self, entry: ManifestEntry, column: Column) -> Bounds:
        file = entry.data_file
        if column.id in (identities := self._identities(file)):
            return exactly(identities[column.id])
        low, high, nulls, nans = (
            (own or {}).get(column.id or 0)
            for own in (
                file.lower_bounds,
                file.upper_bounds,
                file.null_value_counts,
                file.nan_value_counts,
            )
        )
        low, high = self._decoded(column, low), self._decoded(column, high)
        return Bounds(low, high, nulls != 0, nulls != file.record_count, nans != 0)

    def _manifest_bounds(self, listed: ManifestFile, column: Column) -> Bounds:
        """A manifest gives the range of each partition field, which may bound its source column."""
        fields = self._specs[listed.partition_spec_id].fields
        for field, summary in zip(fields, listed.partitions or (), strict=False):
            ends, transform = (summary.lower_bound, summary.upper_bound), str(field.transform)
            if field.source_id != column.id or None in ends:
                continue
            if transform == "identity":
                low, high = (self._decoded(column, end) for end in ends)
                return Bounds(low, high, summary.contains_null)
            first, last = (int.from_bytes(end or b"", "little", signed=True) for end in ends)
            if transform in TIME_UNITS and first > 0:  # Old writers were one off before 1970.
                unit = "D" if column.type == pa.date32() else column.type.unit
                span = np.array([first, last + 1], f"M8[{TIME_UNITS[transform]}]")
                low, high = (span.astype(f"M8[{unit}]").view(np.int64) - (0, 1)).tolist()
                return Bounds(low, high, summary.contains_null)
        return Bounds()

    def _decoded(self, column: Column, bound: Any) -> Any:
        """Java orders UUIDs otherwise than SQL, and a time may once have been a date."""
        kind: Any = self._types[column.id or 0]
        is_date = len(bound or b"") == 4 and pa.types.is_timestamp(column.type)
        if bound is None or is_date or isinstance(kind, types.UUIDType):
            return None
        return from_bytes(kind, bound)


def column_of(field: types.NestedField, mapping: Sequence[MappedField] = ()) -> Column:
    """`mapping` gives the names in files that have no ids, as in a table that came from Hive."""
    mapped = next((own for own in mapping if own.field_id == field.field_id), _UNMAPPED)
    kind, inner = _inner_fields(field.field_type)
    children = tuple(column_of(own, mapped.fields) for own in inner)
    arrow = plain_type(kind, children) if kind else schema_to_pyarrow(field.field_type)
    return Column(
        field.name,
        _SMALLER.get(arrow, arrow),
        field.name,
        tuple(mapped.names),
        field.field_id,
        children=children,
        is_required=field.required,
        default=field.initial_default,
    )


def _inner_fields(kind: types.IcebergType) -> tuple[str, Sequence[types.NestedField]]:
    if isinstance(kind, types.StructType):
        return "struct", kind.fields
    if isinstance(kind, types.ListType):
        return "list", [kind.element_field]
    if isinstance(kind, types.MapType):
        return "map", [kind.key_field, kind.value_field]
    return "", []


def _partition_of(file: manifest.DataFile) -> tuple[Any, ...]:
    values = (file.partition[number] for number in range(len(file.partition)))
    return file.spec_id, *(value if value == value else "NaN" for value in values)
