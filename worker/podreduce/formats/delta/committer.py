"""Commits to a Delta table, by creating the next file of its log."""

import json
import logging
import math
import re
import time
from collections.abc import Hashable, Iterator, Mapping, Sequence
from datetime import datetime
from decimal import Decimal
from typing import Any
from urllib.parse import quote
from uuid import uuid4

import numpy as np
import pyarrow as pa
from deltalake import Schema

from podreduce.formats.delta.log import LOG, local_log
from podreduce.formats.delta.table import READER_FEATURES, DeltaSnapshot
from podreduce.formats.lake.columns import Column, flattened, schema_of
from podreduce.formats.lake.committer import (
    Committer,
    Layout,
    LostRaceError,
    NewFile,
    PartitionField,
)
from podreduce.formats.lake.table import DataFile
from podreduce.model.errors import AttemptError
from podreduce.storage.urls import join, parent_of, parse

log = logging.getLogger(__name__)

_FEATURES_BY_KEY = {
    "delta.constraints.": "checkConstraints",
    "delta.invariants": "invariants",
    "delta.generationExpression": "generatedColumns",
    "delta.identity.": "identityColumns",
    "CURRENT_DEFAULT": "allowColumnDefaults",
    "__CHAR_VARCHAR_TYPE_STRING": "char and varchar lengths",
}
"""A table may list these features without using them. A setting or a column's key shows use."""
_WRITER_FEATURES = {
    *READER_FEATURES,
    *_FEATURES_BY_KEY.values(),
    "appendOnly",
    "changeDataFeed",  # Its readers derive the changes from files that are added or removed whole.
    "domainMetadata",
    "materializePartitionColumns",
}
_COLUMNS_WITH_STATISTICS = 32
_STORABLE = re.compile("bool|int|float|double|string|binary|date|timestamp|decimal128")


class DeltaCommitter(Committer[DeltaSnapshot]):
    data_folder = ""

    def check(self, table: DeltaSnapshot) -> tuple[PartitionField, ...]:
        keys = [*table.settings, *_keys_in(json.loads(table.schema_json))]
        refused = {own for key, own in _FEATURES_BY_KEY.items() for k in keys if k.startswith(key)}
        refused |= set(table.protocol.writer_features or ()) - _WRITER_FEATURES
        if table.protocol.min_writer_version > 7:
            refused.add(f"writer version {table.protocol.min_writer_version}")
        if refused:
            raise ValueError(f"it uses unsupported Delta features: {', '.join(sorted(refused))}")
        if self._spec.overwrite and table.settings.get("delta.appendOnly", "").lower() == "true":
            raise ValueError("it is append-only (delta.appendOnly), so it can't be overwritten")
        return tuple(PartitionField(name, name) for name in table.partition_by)

    def check_new(self, columns: Sequence[Column]) -> None:
        for column in flattened(columns):
            if not (column.children or _STORABLE.match(str(column.type))):
                problem = f"Delta has no type for {column.name!r}, which is {column.type}"
                raise ValueError(f"{problem}. Declare another in `output.types`")
        for fields in (columns, *(column.children for column in flattened(columns))):
            if len({field.name.lower() for field in fields}) < len(fields):
                names = [field.name for field in fields[:50]]
                raise ValueError(f"Delta needs names that differ in more than their case: {names}")
        if columns and len(columns) == len(self._spec.partition_by):
            raise ValueError("Delta needs at least one column that is not in `partitionBy`")

    def partition_of(self, table: DeltaSnapshot, file: NewFile) -> Hashable:
        return tuple(map(_partition_values(file).get, table.partition_by))

    def commit(
        self,
        table: DeltaSnapshot | None,
        layout: Layout,
        added: Sequence[NewFile],
        removed: Sequence[DataFile],
        commit_id: str,
    ) -> None:
        now, names = int(time.time() * 1000), {c.name: c.stored_name for c in layout.columns}

        def change(path: str, size: int, values: Mapping[str, Any]) -> dict[str, Any]:
            texts = {names[name]: _partition_text(value) for name, value in values.items()}
            return {"path": path, "size": size, "partitionValues": texts, "dataChange": True}

        mode = "Overwrite" if self._spec.overwrite else "Append"
        about = {"operation": "WRITE", "operationParameters": {"mode": mode}}
        actions = [{"commitInfo": about | {"timestamp": now, "engineInfo": "podreduce"}}]
        actions += [] if table else _creation(layout, now)
        actions.append({"txn": {"appId": commit_id, "version": 0, "lastUpdated": now}})
        for old in removed:
            remove = change(old.entry["path"], old.entry["size_bytes"], old.constants)
            remove |= {"deletionTimestamp": now, "extendedFileMetadata": True}
            vector = {"deletionVector": old.entry["deletion_vector"]} if old.deletes else {}
            actions.append({"remove": remove | vector})
        for new in added:
            add = change(quote(new.path, safe="/="), new.info.size, _partition_values(new))
            actions.append({"add": add | {"modificationTime": now, "stats": _stats(new, layout)}})

        root, version = str(parse(self._spec.path)), table.version + 1 if table else 0
        filesystem, content = self._storage.filesystem(root), "\n".join(map(json.dumps, actions))
        filesystem.make_folders(join(root, LOG))
        try:
            filesystem.put_if_absent(
                join(root, f"{LOG}/{version:020}.json"), f"{content}\n".encode()
            )
        except FileExistsError:
            raise LostRaceError from None
        if table and version % int(table.settings.get("delta.checkpointInterval", 10)) == 0:
            try:
                self._write_checkpoint(root, version)
            except (AttemptError, OSError) as error:
                log.warning("Version %d is committed, but has no checkpoint: %s", version, error)

    def _write_checkpoint(self, root: str, version: int) -> None:
        filesystem = self._storage.filesystem(root)
        with local_log(self._storage, root, version) as (table, copy):
            before = set(copy.rglob("*"))
            table.create_checkpoint()
            # Sidecars go first, then the checkpoint that names them, then `_last_checkpoint`.
            for file in sorted({*copy.rglob("*")} - before, key=lambda f: (f.parent == copy, f)):
                url = join(root, str(file.relative_to(copy.parent)))
                filesystem.make_folders(parent_of(url))
                filesystem.write_whole(url, file.read_bytes())


def _keys_in(schema: Any) -> Iterator[str]:
    """Of the metadata of every field, at any depth."""
    if isinstance(schema, dict):
        yield from schema.get("metadata", ())
        for inner in (*schema.values(), *schema.get("fields", ())):
            yield from _keys_in(inner)


def _creation(layout: Layout, now: int) -> list[dict[str, Any]]:
    protocol: dict[str, Any] = {"minReaderVersion": 1, "minWriterVersion": 2}
    if any(column.type == pa.timestamp("us") for column in flattened(layout.columns)):
        protocol = {"minReaderVersion": 3, "minWriterVersion": 7}
        protocol |= dict.fromkeys(("readerFeatures", "writerFeatures"), ("timestampNtz",))
    metadata = {
        "id": str(uuid4()),
        "format": {"provider": "parquet", "options": {}},
        "schemaString": Schema.from_arrow(schema_of(layout.columns)).to_json(),
        "partitionColumns": [field.column for field in layout.partitioning],
        "configuration": {},
        "createdTime": now,
    }
    return [{"protocol": protocol}, {"metaData": metadata}]


def _partition_values(file: NewFile) -> dict[str, Any]:
    """Delta reads an empty partition value as null."""
    values = {name: value.as_py() for name, value in file.first_row.items()}
    return {name: None if value == "" else value for name, value in values.items()}


def _partition_text(value: Any) -> str | None:
    if isinstance(value, datetime):
        return value.isoformat("T" if value.tzinfo else " ", "microseconds").replace("+00:00", "Z")
    if isinstance(value, bool):
        return json.dumps(value)
    return None if value is None else format(value, "f" if isinstance(value, Decimal) else "")


def _stats(file: NewFile, layout: Layout) -> str:
    lows, highs, nulls = {}, {}, {}
    for column in layout.columns[:_COLUMNS_WITH_STATISTICS]:
        name, kind = column.stored_name, column.type
        if (own := file.statistics.get(name)) and column.name not in file.first_row:
            nulls[name] = own.nulls
            if (low := _bound(own.low, kind)) is not None:
                lows[name] = low
            # A float has no upper bound: the file may hold NaN, which Spark takes for the largest.
            high = None if pa.types.is_floating(kind) else _bound(own.high, kind, round_up=True)
            if high is not None:
                highs[name] = high
    stats = {"numRecords": file.rows, "minValues": lows, "maxValues": highs, "nullCount": nulls}
    return json.dumps(stats)


def _bound(value: Any, kind: pa.DataType, round_up: bool = False) -> Any:
    """The value as Delta's statistics spell it, or None if they can't hold it exactly."""
    if value is None or isinstance(value, bool | Decimal) or value in (math.inf, -math.inf):
        return None
    if pa.types.is_timestamp(kind):
        text = str(np.datetime64((value + 999 * round_up) // 1000, "ms")) + ("Z" if kind.tz else "")
    elif kind == pa.date32():
        text = str(np.datetime64(value, "D"))
    else:
        return value
    return text if text[4] == "-" and text > "0001" else None  # The years 1 to 9999.
