"""Commits a snapshot to an Iceberg table, through its catalog."""

from collections.abc import Hashable, Sequence
from typing import Any

import pyarrow as pa
from pyiceberg import exceptions, manifest, partitioning
from pyiceberg.conversions import to_bytes
from pyiceberg.io.pyarrow import (
    MetricModeTypes,
    UnsupportedPyArrowTypeException,
    compute_statistics_plan,
    pyarrow_to_schema,
)
from pyiceberg.schema import Schema
from pyiceberg.table import TableProperties, Transaction
from pyiceberg.table.metadata import TableMetadata
from pyiceberg.transforms import IdentityTransform, Transform, parse_transform
from pyiceberg.typedef import Record

from podreduce.formats.iceberg.catalogs import (
    FolderCatalog,
    catalog_of,
    named_errors,
    without_retries,
)
from podreduce.formats.iceberg.table import COMMIT_ID, IcebergSnapshot
from podreduce.formats.lake.columns import Column
from podreduce.formats.lake.committer import (
    Committer,
    Layout,
    LostRaceError,
    NewFile,
    PartitionField,
)
from podreduce.formats.lake.table import DataFile
from podreduce.formats.lake.writer import new_columns, stored_schema
from podreduce.storage.urls import parse

_RACES = (
    exceptions.CommitFailedException,
    exceptions.CommitStateUnknownException,
    exceptions.TableAlreadyExistsError,
)
_UNHONOURED = (TableProperties.WRITE_DATA_PATH, "write.location-provider.impl")


class IcebergCommitter(Committer[IcebergSnapshot]):
    data_folder = "data"

    def check(self, table: IcebergSnapshot) -> tuple[PartitionField, ...]:
        metadata, schema = table.table.metadata, table.table.schema()
        if metadata.format_version > 2:
            raise ValueError(f"podreduce can't write format version {metadata.format_version}")
        if parse(metadata.location) != parse(self._spec.path):
            raise ValueError(f"its location is {metadata.location}: set `output.path` to that")
        if settings := metadata.properties.keys() & _UNHONOURED:
            raise ValueError(f"podreduce doesn't support its property {min(settings)}")
        fields = []
        for field in metadata.spec().fields:
            if str(field.transform) == "void":  # What version 1 leaves of a dropped field.
                continue
            if str(field.transform) == "unknown":
                raise ValueError(f"podreduce doesn't know the transform of its field {field.name}")
            source = schema.find_column_name(field.source_id) or ""
            fields.append(PartitionField(field.name, source, str(field.transform)))
        files = table.files() if self._spec.overwrite and self._spec.partition_by else []
        if any(file.entry.spec_id != metadata.default_spec_id for file in files):
            raise ValueError(
                "some of its files have an earlier partition spec, so single partitions can't be "
                "replaced. Rewrite those files first"
            )
        return tuple(fields)

    def check_new(self, columns: Sequence[Column]) -> None:
        if name := self._spec.table:
            with named_errors(name):
                catalog = catalog_of(self._storage, self._spec.catalog)
                has_namespace = catalog.namespace_exists(catalog.namespace_from(name))
            if not has_namespace:
                raise ValueError(f"the catalog has no namespace {name.rpartition('.')[0]!r}")
        for column in columns:
            try:
                _schema_of([column])
            except (TypeError, ValueError, UnsupportedPyArrowTypeException):
                problem = f"Iceberg has no type for {column.name!r}, which is {column.type}"
                raise ValueError(f"{problem}. Declare another in `output.types`") from None

    def partition_of(self, table: IcebergSnapshot, file: NewFile) -> Hashable:
        metadata = table.table.metadata
        return metadata.default_spec_id, *_partition(metadata, file)

    def commit(
        self,
        table: IcebergSnapshot | None,
        layout: Layout,
        added: Sequence[NewFile],
        removed: Sequence[DataFile],
        commit_id: str,
    ) -> None:
        with named_errors(self._spec.table or self._spec.path):
            try:
                old_table = table and without_retries(table.table)
                with (
                    old_table.transaction() if old_table else self._creation(layout) as transaction
                ):
                    metadata = transaction.table_metadata
                    update = transaction.update_snapshot({COMMIT_ID: commit_id})
                    with update.overwrite() if removed else update.fast_append() as snapshot:
                        for old in removed:
                            snapshot.delete_data_file(old.entry)
                        for file in _data_files(metadata, added):
                            snapshot.append_data_file(file)
                return
            except _RACES:
                pass  # Raised below, where `named_errors` won't take it for a catalog's error.
        raise LostRaceError

    def after_commit(self) -> None:
        if not self._spec.catalog:
            FolderCatalog(self._storage).write_hint(str(parse(self._spec.path)))

    def _creation(self, layout: Layout) -> Transaction:
        schema, url = _schema_of(layout.columns), parse(self._spec.path)
        sources = (schema.find_field(field.column) for field in layout.partitioning)
        fields = (
            partitioning.PartitionField(source.field_id, number, IdentityTransform(), source.name)
            for number, source in enumerate(sources, partitioning.PARTITION_FIELD_ID_START)
        )
        return catalog_of(self._storage, self._spec.catalog).create_table_transaction(
            self._spec.table or str(url),
            schema,
            location=str(url) if url.scheme else f"file://{url}",
            partition_spec=partitioning.PartitionSpec(*fields),
        )


def transformed(transform: str, values: pa.Array) -> pa.Array:
    """Each row's bucket, or its truncated value."""
    kind = _schema_of(new_columns([pa.field("value", values.type)])).fields[0].field_type
    parsed: Transform[Any, Any] = parse_transform(transform)
    encoded = getattr(values, "storage", values).dictionary_encode()  # A UUID is hashed as bytes.
    results = list(map(parsed.transform(kind), _stored_values(encoded.dictionary)))
    return pa.array(results).take(encoded.indices)


def _stored_values(values: pa.Array) -> list[Any]:
    """pyiceberg takes dates and times as numbers."""
    if pa.types.is_temporal(values.type):
        values = values.view(pa.int32() if values.type == pa.date32() else pa.int64())
    return list(values.to_pylist())


def _schema_of(columns: Sequence[Column]) -> Schema:
    return pyarrow_to_schema(stored_schema(columns))


def _partition(metadata: TableMetadata, file: NewFile) -> list[Any]:
    values: list[Any] = []
    for field in metadata.spec().fields:
        if str(field.transform) == "void":
            values.append(None)
        else:
            source = metadata.schema().find_field(field.source_id)
            (value,) = _stored_values(pa.repeat(file.first_row[source.name], 1))
            values.append(field.transform.transform(source.field_type)(value))
    return values


def _data_files(metadata: TableMetadata, added: Sequence[NewFile]) -> list[manifest.DataFile]:
    plan = compute_statistics_plan(metadata.schema(), metadata.properties)
    modes = {number: collector.mode.type for number, collector in plan.items()}
    fields: list[Any] = [own for own in metadata.schema().fields if own.field_id in modes]

    def described(file: NewFile) -> manifest.DataFile:
        nulls, lows, highs = {}, {}, {}
        for field in fields:
            own, number = file.statistics.get(field.name), field.field_id
            if own and modes[number] != MetricModeTypes.NONE:
                nulls[number] = own.nulls
                if own.low is not None and modes[number] != MetricModeTypes.COUNTS:
                    lows[number] = to_bytes(field.field_type, own.low)
                    highs[number] = to_bytes(field.field_type, own.high)
        return manifest.DataFile.from_args(
            content=manifest.DataFileContent.DATA,
            file_path=f"{metadata.location.rstrip('/')}/{file.path}",
            file_format=manifest.FileFormat.PARQUET,
            partition=Record(*_partition(metadata, file)),
            record_count=file.rows,
            file_size_in_bytes=file.info.size,
            value_counts=dict.fromkeys(nulls, file.rows),
            null_value_counts=nulls,
            lower_bounds=lows,
            upper_bounds=highs,
        )

    return list(map(described, added))
