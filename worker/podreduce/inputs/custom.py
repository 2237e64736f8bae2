"""The source that is the job's own class: a `podreduce.Source`, or a plain class of pairs."""

import pickle
import sys
from collections.abc import Callable, Generator, Iterable, Iterator, Mapping
from contextlib import suppress
from functools import cached_property
from itertools import islice
from typing import Any

import pyarrow as pa

from podreduce.formats.chunks import Chunk, ObjectChunk, RowChunk, numbered_chunk, resized
from podreduce.formats.faults import BadRecord, Reject
from podreduce.formats.pieces import Piece
from podreduce.formats.scan import ReadOptions, good_runs
from podreduce.inputs import user_source
from podreduce.inputs.packing import in_one_place
from podreduce.inputs.source import Source, SplitSize
from podreduce.inputs.splits import Split
from podreduce.model.errors import JobError, Reason
from podreduce.model.reports import MAX_TASKS
from podreduce.model.spec.inputs import InputSpec
from podreduce.records.shape import Shape, as_returned
from podreduce.records.types.conversion import convert
from podreduce.records.types.declared import arrow_types
from podreduce.records.types.lossless import from_python
from podreduce.records.types.widening import field_order
from podreduce.storage import FileInfo, HdfsBlock, Replica, Storage

RECORDS_PER_CHUNK = 1000
OBJECT_BYTES_PER_BYTE = 8
"""Python's objects take about this many times the room of the same records in a file."""


class ReaderSource(Source):
    def __init__(
        self,
        reader: Callable[[str], Any],
        given: InputSpec,
        index: int,
        storage: Storage,
        snapshot: Callable[[Any], Any],
    ) -> None:
        """`snapshot` copies a record, since the source may change it after yielding it."""
        self._snapshot = snapshot
        self._class, self._given, self._index, self._storage = reader, given, index, storage

    def shape(self) -> Shape | None:
        if not self._has_rows:
            return None
        schema = self._reader.schema()
        if schema is not None and not isinstance(schema, pa.Schema):
            schema = pa.schema(arrow_types(schema))
        return Shape(is_pairs=False, schema=schema)

    def splits(self, size: SplitSize) -> Iterable[Split]:
        for method in ("splits", "read"):
            if not callable(getattr(self._reader, method, None)):
                message = f"reader {type(self._reader).__name__} has no method `{method}`"
                raise JobError(Reason.INVALID_JOB, message)
        listed = list(islice(self._reader.splits(), MAX_TASKS + 1))
        files = [own for own in listed if isinstance(own, FileInfo)]
        blocks = dict(zip(files, self._storage.locate(files), strict=True))
        return [self._split(own, blocks) for own in listed]

    def read(self, split: Split, shape: Shape | None, options: ReadOptions) -> Generator[Chunk]:
        assert split.custom
        count, value = 0, pickle.loads(split.custom)
        name = value.url if isinstance(value, FileInfo) else self._given.path
        for run in self._gathered(value, options.chunk_bytes):
            chunks: Iterable[Chunk]
            if self._has_rows:
                chunks = _row_chunks(run, shape and shape.schema, name, count, options.reject)
            elif isinstance(run, list):
                keys, values = zip(*run, strict=True)
                chunks = [ObjectChunk(keys, values, range(count, count + len(run)))]
            else:
                chunks = [numbered_chunk(as_returned(run), count)]
            for chunk in chunks:
                chunk.file = name
                yield chunk
            count += len(run)

    @cached_property
    def _reader(self) -> Any:
        reader = self._class(self._given.path)
        if isinstance(reader, user_source.Source):
            reader._storage, reader._given = self._storage, self._given
        return reader

    @property
    def _has_rows(self) -> bool:
        return isinstance(self._reader, user_source.Source)

    def _split(self, listed: Any, blocks: Mapping[FileInfo, list[HdfsBlock]]) -> Split:
        own = listed if isinstance(listed, user_source.Split) else user_source.Split(listed)
        replicas = tuple(Replica(host, host, "") for host in own.hosts)
        if isinstance(listed, FileInfo):
            version = f"{listed.size} {listed.modified} {listed.version.hex()}"
            own = user_source.Split(listed, listed.size, version=version)
            replicas = in_one_place(Piece(listed, 0, listed.size), blocks[listed]).replicas
        custom = pickle.dumps(own.value)
        return Split(self._index, (), replicas, custom, stated_size=own.size, version=own.version)

    def _gathered(self, value: Any, chunk_bytes: int) -> Iterator[list[Any] | pa.RecordBatch]:
        records: list[Any] = []
        size, has_rows = 0, self._has_rows
        for item in self._reader.read(value):
            is_arrow = isinstance(item, pa.RecordBatch | pa.Table)
            is_full = (
                len(records) == RECORDS_PER_CHUNK or size > OBJECT_BYTES_PER_BYTE * chunk_bytes
            )
            if records and (is_arrow or is_full):
                yield records
                records, size = [], 0
            if is_arrow:
                for batch in pa.table(item).to_batches():
                    yield from resized([batch], chunk_bytes)
            elif has_rows and isinstance(item, dict):
                records.append(self._snapshot(dict(item)))
            elif not has_rows and isinstance(item, tuple) and len(item) == 2:
                with suppress(Exception):  # A mapper may be handed what can't be copied.
                    item = self._snapshot(tuple(item))
                records.append(item)
            else:
                wanted = "dicts" if has_rows else "(key, value) pairs"
                raise JobError(
                    Reason.INVALID_JOB,
                    f"{type(self._reader).__name__}.read must yield {wanted} or Arrow batches, "
                    f"not {item!r:.200}. A Source yields dicts, and other classes yield pairs",
                )
            size += 0 if is_arrow else _size_of(item)
        if records:
            yield records


def no_splits_error(given: InputSpec, output: str) -> JobError:
    return JobError(
        Reason.INPUT_NOT_FOUND,
        f"reader {given.reader} gave no splits for {given.path}, so the output at "
        f"{output} was left as it is. Check the input's path. If the input can really "
        "be empty, set `may_be_empty = True` on the reader's class",
    )


def _row_chunks(
    rows: list[dict[str, Any]] | pa.RecordBatch,
    schema: pa.Schema | None,
    name: str,
    first: int,
    reject: Reject,
) -> Iterator[Chunk]:
    """A row that doesn't fit the schema is a bad record."""

    def chunk_of(run: slice) -> Chunk:
        if isinstance(own := rows[run], list):
            names = field_order(own)
            columns = {name: from_python([row.get(name) for row in own]) for name in names}
        else:
            columns = dict(zip(own.schema.names, own.columns, strict=True))
        if schema is not None:
            if extra := columns.keys() - set(schema.names):
                raise ValueError(f"the source's schema has no column {extra.pop()!r}")
            nulls = pa.nulls(len(own))
            columns = {f.name: convert(columns.get(f.name, nulls), f.type, f.name) for f in schema}
        batch = pa.record_batch(columns or {"": pa.nulls(len(own))}).select(list(columns))
        return RowChunk(batch, lambda: range(first + run.start, first + run.stop))

    return good_runs(
        len(rows),
        chunk_of,
        lambda row, error: reject(BadRecord(name, first + row, b"", str(error))),
    )


def _size_of(value: Any, depth: int = 4) -> int:
    if not depth or not isinstance(value, tuple | list | dict):
        return sys.getsizeof(value)
    items = value.values() if isinstance(value, dict) else value
    return sum(_size_of(item, depth - 1) for item in items)
