"""Reads a piece of a table's data file: under today's columns, and without its deleted rows."""

import zlib
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import replace
from functools import lru_cache, partial
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from pyroaring import BitMap64

from podreduce.formats.chunks import Chunk
from podreduce.formats.columns import InputColumns
from podreduce.formats.faults import BadRecord, MalformedError, bad_input, fail_job, named_faults
from podreduce.formats.input_file import InputFile
from podreduce.formats.lake.columns import (
    Column,
    find_stored,
    from_stored,
    id_of,
    repeated,
)
from podreduce.formats.lake.table import Deletes, DeletionVector, EqualityDeletes, PositionDeletes
from podreduce.formats.pruning import Bounds, Statistics, exactly
from podreduce.formats.registry import format_named, load
from podreduce.formats.scan import (
    FileScan,
    PlainPiece,
    ReadOptions,
    StoredSchema,
    good_runs,
    whole_scan,
)
from podreduce.model.quantity import describe_bytes
from podreduce.model.slow_paths import SlowPath
from podreduce.records.arrays import from_numpy, to_numpy
from podreduce.sql.engine import NotInSqlError
from podreduce.storage import FileInfo, Storage
from podreduce.storage.urls import parse

_VECTOR_MAGIC = bytes.fromhex("d1d33964")
_POSITION_COLUMNS = (
    Column("file_path", pa.string(), "file_path", ("file_path",), is_found_by_id=False),
    Column("pos", pa.int64(), "pos", ("pos",), is_found_by_id=False),
)
_BYTES_PER_KEY = 200
"""What a deleted key takes in a Python set, beside its own bytes."""


class FileDetail(NamedTuple):
    """What a map task needs of the table's log."""

    columns: tuple[Column, ...]
    format: str
    constants: Mapping[str, Any] = {}
    deletes: tuple[Deletes, ...] = ()


class DataFileReader:
    """Serves one task, whose files often share their delete files."""

    def __init__(self, storage: Storage, options: ReadOptions) -> None:
        self._storage, self._options = storage, options
        self._positions_in = lru_cache(16)(self._read_positions)

    def read(self, scan: FileScan, detail: FileDetail) -> Iterator[Chunk]:
        assert scan.schema is not None
        named = {column.name: column for column in detail.columns}
        wanted = [named[name] for name in scan.schema.names]
        numbers, keys = self._deleted_numbers(detail.deletes), self._deleted_keys(detail.deletes)
        needed = wanted + [column for columns in keys for column in columns]
        chunks = InputColumns(scan._replace(partitions={}))

        def chunk_of(rows: pa.RecordBatch, positions: Sequence[int], run: slice) -> Chunk:
            return chunks.chunk(rows[run], lambda: positions[run])

        def reject(positions: Sequence[int], index: int, error: ValueError) -> None:
            scan.options.reject(BadRecord(scan.file.url, positions[index], b"", str(error)))

        for positions, column_of in _read_columns(scan, detail, needed, chunks.max_rows):
            rows = pa.record_batch(list(map(column_of, wanted)), scan.schema.names)
            if numbers or keys:
                places = _as_numbers(positions)
                span = numbers & BitMap64(range(positions[0], positions[-1] + 1))
                keep = ~np.isin(places, np.array(span.to_array(), np.int64), kind="table")
                SlowPath.CHECKED_FOR_DELETES.add(len(rows) if keys else 0)
                for columns, deleted in keys.items():
                    own = _keys(list(map(column_of, columns)))
                    keep &= ~np.fromiter(map(deleted.__contains__, own), bool, len(rows))
                rows, positions = rows.filter(from_numpy(keep)), places[keep].data
            yield from good_runs(
                len(rows), partial(chunk_of, rows, positions), partial(reject, positions)
            )

    def _deleted_numbers(self, deletes: Sequence[Deletes]) -> BitMap64:
        numbers = BitMap64()
        for own in deletes:
            if isinstance(own, DeletionVector):
                numbers |= self._read_vector(own)
            elif isinstance(own, PositionDeletes):
                numbers |= self._positions_in(own.url, own.format).get(own.data_file, BitMap64())
        return numbers

    def _read_vector(self, vector: DeletionVector) -> BitMap64:
        """Delta and Iceberg store deletion vectors in the same format."""
        data, is_whole = vector.inline, True
        if vector.url:
            with InputFile(self._storage, listed(self._storage, vector.url)) as file:
                framed = file.read(vector.offset, vector.size)
            data = framed[4:-4]
            is_whole = zlib.crc32(data) == int.from_bytes(framed[-4:])
        if not (is_whole and data.startswith(_VECTOR_MAGIC)):
            raise MalformedError(f"its deletion vector {vector.url or 'in the log'} is damaged")
        return BitMap64.deserialize(data[len(_VECTOR_MAGIC) :])

    def _read_positions(self, url: str, form: str) -> dict[str, BitMap64]:
        by_file: dict[str, BitMap64] = {}
        for paths, numbers in self._read_whole(url, form, _POSITION_COLUMNS):
            for path in paths.unique():
                own = to_numpy(numbers.filter(pc.equal(paths, path)))
                by_file.setdefault(path.as_py(), BitMap64()).update(own.tolist())
        return by_file

    def _deleted_keys(self, deletes: Sequence[Deletes]) -> dict[tuple[Column, ...], set[Any]]:
        keys: dict[tuple[Column, ...], set[Any]] = {}
        room = self._options.free_memory // 2
        for own in (own for own in deletes if isinstance(own, EqualityDeletes)):
            deleted = keys.setdefault(own.columns, set())
            for columns in self._read_whole(*own):
                before = len(deleted)
                deleted.update(_keys(columns))
                width = _BYTES_PER_KEY + sum(column.nbytes // len(column) for column in columns)
                if (room := room - (len(deleted) - before) * width) < 0:
                    raise MalformedError(
                        "its equality deletes don't fit in a slot of "
                        f"{describe_bytes(self._options.memory)}. Compact the table, or raise "
                        "`workers.slotMemory`"
                    )
        return keys

    def _read_whole(
        self, url: str, form: str, columns: tuple[Column, ...]
    ) -> Iterator[list[pa.Array]]:
        info = listed(self._storage, url)
        # To skip a part of a delete file would bring deleted rows back.
        options = replace(self._options, reject=fail_job, is_sample=False, keeps_dictionaries=False)
        with named_faults(url), InputFile(self._storage, info) as file:
            scan = whole_scan(file, options)
            for _, column_of in _read_columns(scan, FileDetail(columns, form), columns, info.size):
                yield list(map(column_of, columns))


def listed(storage: Storage, url: str) -> FileInfo:
    if file := storage.filesystem(url).status(str(parse(url))):
        return file
    raise bad_input(url, "the table's log names this file, but it is gone, as after a vacuum")


def statistics_of(file: InputFile, detail: FileDetail, columns: Sequence[Column]) -> Statistics:
    """The bounds of each row group or stripe, under the table's column names."""
    scan = whole_scan(file)
    _, fields = _stored_fields(scan, detail, columns)
    known = {name: exactly(value) for name, value in detail.constants.items()}
    read = load(format_named(detail.format).statistics_reader or "")
    return [
        (span, known | {own.name: bounds.get(f.name, Bounds()) for own, f in fields.items()})
        for span, bounds in read(scan._replace(schema=pa.schema(fields.values())))
    ]


def plain_data_file(scan: FileScan, detail: FileDetail, link: Path | None) -> PlainPiece:
    """Raises NotInSqlError if the file has deleted rows, or `types` changes a column."""
    assert scan.schema is not None
    wanted = [column for column in detail.columns if column.name in scan.schema.names]
    reader = format_named(detail.format).plain_reader
    if detail.deletes or scan.spec.types or not reader:
        raise NotInSqlError
    fields = _stored_fields(scan, detail, wanted)[1]
    plain: PlainPiece = load(reader)(scan, link, {own.name: f.name for own, f in fields.items()})
    constants = {
        own.name: repeated(own, detail.constants.get(own.name, own.default), 1)[0]
        for own in wanted
        if own not in fields
    }
    return plain._replace(constants=constants)


def _stored_fields(
    scan: FileScan, detail: FileDetail, needed: Sequence[Column]
) -> tuple[pa.Schema, dict[Column, pa.Field]]:
    """The file's schema, and its field for each needed column that has to be read from it."""
    stored: StoredSchema = load(format_named(detail.format).schema_reader or "")(scan)
    if not any(map(id_of, stored.with_ids)) and not any(own.known_as for own in detail.columns):
        raise MalformedError("its columns have no field ids, and the table has no name mapping")
    found = zip(needed, find_stored(needed, stored.with_ids), strict=True)
    return stored.schema, {own: f for own, f in found if f and own.name not in detail.constants}


def _read_columns(
    scan: FileScan, detail: FileDetail, needed: Sequence[Column], most: int
) -> Iterator[tuple[Sequence[int], Callable[[Column], pa.Array]]]:
    """For each run of at most `most` rows: their numbers, and a way to get each needed column."""
    stored, fields = _stored_fields(scan, detail, needed)
    # Even if the log gives all of the values, one column has to be read to number the rows.
    chosen = {field.name for field in fields.values()}
    chosen = chosen or {min(stored, key=lambda field: field.type.num_fields).name}
    schema = pa.schema(field for field in stored if field.name in chosen)

    def column_of(batch: pa.RecordBatch, column: Column) -> pa.Array:
        if not (field := fields.get(column)):
            return repeated(column, detail.constants.get(column.name, column.default), len(batch))
        try:
            return from_stored(column, field.type, batch[field.name])
        except ValueError as error:
            raise MalformedError(f"it doesn't match the table's schema: {error}") from None

    read = load(format_named(detail.format).reader)
    options = replace(scan.options, for_records=False)
    for chunk in read(scan._replace(schema=schema, partitions={}, options=options)):
        for start in range(0, len(chunk), most):
            run = slice(start, start + most)
            yield chunk.positions()[run], partial(column_of, chunk.batch()[run])


def _as_numbers(rows: Sequence[int]) -> Any:
    return np.arange(rows.start, rows.stop) if isinstance(rows, range) else np.array(rows)


def _keys(columns: Sequence[pa.Array]) -> Iterator[tuple[Any, ...]]:
    return zip(*(column.to_pylist() for column in columns), strict=True)
