"""One version of a Delta table."""

import base64
import json
import re
from collections.abc import Mapping
from datetime import datetime, timedelta
from typing import Any
from urllib.parse import unquote
from uuid import UUID

import pyarrow as pa
import pyarrow.compute as pc
from deltalake.schema import PrimitiveType

from podreduce.formats.delta.log import local_log
from podreduce.formats.faults import bad_input
from podreduce.formats.lake.columns import Column, plain_type
from podreduce.formats.lake.statistics import LAST_CHARACTER, LONGEST_TEXT
from podreduce.formats.lake.table import DataFile, DeletionVector, Table, TableAddress
from podreduce.formats.pruning import Bounds, exactly
from podreduce.storage import Storage
from podreduce.storage.urls import join, parse

READER_FEATURES = {
    "columnMapping",
    "deletionVectors",
    "timestampNtz",
    "typeWidening",
    "typeWidening-preview",
    "v2Checkpoint",
    "vacuumProtocolCheck",
    "variantType",  # A column of that type is refused, but many tables have only the feature.
}
_ABSOLUTE = re.compile(r"/|[A-Za-z][A-Za-z0-9+.-]*:/")
Z85_TO_BASE85 = str.maketrans(
    "0123456789abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ.-:+=^!/*?&<>()[]{}@%$#",
    "0123456789ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz!#$%&()*+-;<=>?@^_`{|}~",
)


class DeltaSnapshot(Table):
    version: int

    def __init__(self, storage: Storage, address: TableAddress, commit_id: str = "") -> None:
        self.root = str(parse(address.path))
        with local_log(storage, self.root, address.version) as (table, _):
            self.version, self.protocol = table.version(), table.protocol()
            if unknown := set(self.protocol.reader_features or ()) - READER_FEATURES:
                raise bad_input(self.root, f"podreduce can't read the Delta feature {min(unknown)}")
            self.settings = table.metadata().configuration
            self.partition_by = table.metadata().partition_columns
            self.schema_json = table.schema().to_json()
            self.columns = tuple(map(self._column, json.loads(self.schema_json)["fields"]))
            self.has_commit = bool(commit_id) and table.transaction_version(commit_id) is not None
            self._adds = pa.table(table.get_add_actions())

    def files(self, where: str | None = None) -> list[DataFile]:
        adds, statistics = self._adds, {}
        is_widened = "delta.typeChanges" in self.schema_json

        def statistic(row: int, kind: str, column: Column) -> Any:
            """Only the columns that the condition uses are made into Python values."""
            if (key := (kind, column.name)) not in statistics:
                statistics[key] = _statistic(adds, kind, column)
            return statistics[key][row]

        def bounds_of(row: int, column: Column) -> Bounds:
            if column.name in self.partition_by:
                return exactly(statistic(row, "partition", column))
            low, high, nulls = (statistic(row, k, column) for k in ("min", "max", "null_count"))
            if pa.types.is_decimal(column.type) or (is_widened and column.type == pa.float64()):
                low = high = None  # Their bounds may have been rounded to a shorter float.
            return Bounds(low, _raised(high), has_nulls=nulls != 0)

        rows = pa.array(self._pruned(range(len(adds)), where, bounds_of), pa.int64())
        kept = adds.take(rows).sort_by("path")
        columns = [column for column in self.columns if column.name in self.partition_by]
        values = {column.name: _statistic(kept, "partition", column) for column in columns}
        names = {"path", "size_bytes", "deletion_vector"}.intersection(kept.schema.names)
        return [
            self._data_file(add, {name: own[row] for name, own in values.items()})
            for row, add in enumerate(kept.select(list(names)).to_pylist())
        ]

    def _data_file(self, add: Mapping[str, Any], constants: Mapping[str, Any]) -> DataFile:
        deletes = (self._vector(add["deletion_vector"]),) if add.get("deletion_vector") else ()
        partition = tuple(constants[name] for name in self.partition_by)
        return DataFile(self._url(add["path"]), "parquet", constants, deletes, partition, add)

    def _url(self, path: str) -> str:
        return unquote(path) if _ABSOLUTE.match(path) else join(self.root, unquote(path))

    def _vector(self, vector: Mapping[str, Any]) -> DeletionVector:
        text, size = vector["pathOrInlineDv"], vector["sizeInBytes"]
        if vector["storageType"] == "i":
            return DeletionVector(inline=_from_z85(text)[:size])
        if vector["storageType"] == "u":
            name = f"deletion_vector_{UUID(bytes=_from_z85(text[-20:]))}.bin"
            text = f"{text[:-20]}/{name}".lstrip("/")
        return DeletionVector(self._url(text), vector["offset"] or 0, size + 8)

    def _column(self, field: Mapping[str, Any]) -> Column:
        name, kind, children = field["name"], field["type"], tuple[Column, ...]()
        if isinstance(kind, dict):
            children = tuple(map(self._column, _inner_fields(kind)))
            arrow = plain_type(kind["type"], children)
        elif kind == "variant":
            raise bad_input(self.root, f"podreduce can't read the variant column {name!r}")
        else:
            arrow = pa.field(PrimitiveType(kind).to_arrow()).type
        mode = self.settings.get("delta.columnMapping.mode", "none").lower()
        mapping = field.get("metadata", {}) if mode != "none" else {}
        stored_name = mapping.get("delta.columnMapping.physicalName", name)
        return Column(
            name,
            arrow,
            stored_name,
            (stored_name,),
            mapping.get("delta.columnMapping.id"),
            is_found_by_id=mode == "id",
            children=children,
            is_required=not field["nullable"],
        )


def _inner_fields(kind: Mapping[str, Any]) -> list[Mapping[str, Any]]:
    if kind["type"] == "struct":
        return list(kind["fields"])
    if kind["type"] == "array":
        return [{"name": "element", "type": kind["elementType"], "nullable": kind["containsNull"]}]
    return [
        {"name": "key", "type": kind["keyType"], "nullable": False},
        {"name": "value", "type": kind["valueType"], "nullable": kind["valueContainsNull"]},
    ]


def _statistic(adds: pa.Table, kind: str, column: Column) -> list[Any]:
    """One value for each file. Statistics are kept only for a table's first columns."""
    name = column.name if kind == "partition" else column.stored_name
    if kind in adds.schema.names and name in adds[kind].type.names:
        return list(pc.struct_field(adds[kind], [name]).to_pylist())
    return [None] * len(adds)


def _raised(high: Any) -> Any:
    """A true upper bound. Writers cut text short, and round times down to milliseconds."""
    if isinstance(high, str):
        return high[: LONGEST_TEXT - 1] + LAST_CHARACTER * 2
    if isinstance(high, datetime):
        return high + timedelta(milliseconds=1) if high.year < 9999 else None
    return high


def _from_z85(text: str) -> bytes:
    return base64.b85decode(text.translate(Z85_TO_BASE85))
