"""Writes one task's share of the job's output, as files in its staging folder."""

import sys
from collections.abc import Callable, Iterable, Iterator, Mapping
from dataclasses import dataclass, field
from functools import partial
from itertools import chain, count, groupby, islice
from operator import attrgetter
from pathlib import Path
from typing import Any

import pyarrow as pa

from podreduce.formats.compression import compressing, suffix_of
from podreduce.formats.intermediate import part_name
from podreduce.formats.writer import LineWriter, TableWriter
from podreduce.model.spec.output import OutputSpec
from podreduce.outputs.columns import ColumnLayout, are_alike, merged_schema
from podreduce.outputs.partitions import by_folder
from podreduce.records.batches import gathered, in_regular_slices
from podreduce.records.shape import is_pairs
from podreduce.records.types.lossless import from_python
from podreduce.records.types.rendering import contents
from podreduce.records.types.widening import conformed, padded_row_bytes, roomy
from podreduce.storage import AttemptFolder, Writer

Batches = Iterator[pa.RecordBatch]

_LINE = "\0line"
"""The column of finished lines, beside those that name their folders."""
_LEAST_ROWS = 1024


@dataclass(kw_only=True)
class PartFiles:
    """Its methods raise ValueError for a record that can't be written."""

    spec: OutputSpec
    folder: AttemptFolder
    number: int
    scratch: Path
    memory: int
    """For each of the buffers, of which there are at most two."""
    pulse: Callable[[], object]
    size: int = field(default=0, init=False)

    def write_lines(self, writer: LineWriter, batches: Batches) -> None:
        spec, layout = self.spec, ColumnLayout(self.spec, writer)
        is_laid_out = writer.names_fields or spec.columns or spec.types or spec.partition_by

        def as_lines(batch: pa.RecordBatch) -> pa.RecordBatch:
            if is_laid_out and is_pairs(batch) and not are_alike(batch):
                rows = layout.rows(batch)
                folders = {
                    n: from_python([r.pop(n, None) for r in rows]) for n in spec.partition_by
                }
                return pa.record_batch({**folders, _LINE: writer.lines_of_rows(rows)})
            table = layout.table(batch) if is_laid_out else batch
            if not spec.partition_by:
                return table
            folders = {
                name: table[name] for name in spec.partition_by if name in table.schema.names
            }
            rest = table.drop_columns(list(folders))
            return pa.record_batch({**folders, _LINE: writer.lines(rest)})

        def write(file: Writer, own: Iterable[pa.RecordBatch]) -> None:
            with compressing(spec.compression, file) as stream:
                for batch in own:
                    is_done = batch.schema.names == [_LINE]
                    for piece in [contents(batch[_LINE])] if is_done else writer.encode(batch):
                        stream.write(piece)
                    del batch  # It may be huge, and so may the next.
                    self.pulse()

        suffix = writer.suffix + suffix_of(spec.compression)
        for names, own in self._by_folder(map(as_lines, batches), suffix):
            if not self._write_files(names, own, write) and not spec.skip_empty_parts:
                self._write_file(next(names), iter(()), write)

    def write_tables(
        self, writer: TableWriter, batches: Batches, input_types: Mapping[str, pa.DataType]
    ) -> None:
        """A wider schema starts another file. The commit widens the earlier ones to match."""

        def storable(table: pa.RecordBatch) -> pa.RecordBatch:
            columns = dict(zip(table.schema.names, table.columns, strict=True))
            for name, column in columns.items():
                like = None if name in self.spec.types else input_types.get(name)
                columns[name] = writer.storable(column, name, like)
            return pa.record_batch(columns)

        tables = map(ColumnLayout(self.spec, writer).table, in_regular_slices(batches))
        size = min(writer.largest_table, self.memory)
        for names, own in self._by_folder(tables, writer.suffix):
            stored = self._ever_wider(map(storable, in_regular_slices(own)), size)
            for schema, alike in groupby(stored, attrgetter("schema")):
                # A file's footer is held in memory, and describes each column of each table.
                footer_per_table = writer.footer_bytes * padded_row_bytes(schema) // 8
                most = max(1, self.memory // max(footer_per_table, 1))
                self._write_files(names, alike, partial(writer.write, schema), most)

    def _by_folder(self, tables: Batches, suffix: str) -> Iterator[tuple[Iterator[str], Batches]]:
        """Each folder's rows, and names for its files that sort in the order of their use."""
        partition_by, part = self.spec.partition_by, part_name(self.number)
        folders: Iterable[tuple[str, Batches]] = [("", tables)]
        if partition_by:
            folders = by_folder(tables, partition_by, self.scratch, self.memory)
        for folder, own in folders:
            path = f"{folder}/{part}" if folder else part
            yield _file_names(path, suffix), own

    def _ever_wider(self, batches: Batches, size: int) -> Iterator[pa.Table]:
        schemas: set[pa.Schema] = set()
        for held in gathered(batches, size):
            schema = roomy(merged_schema(schemas | {batch.schema for batch in held}), held)
            schemas = {schema}
            yield from widened_tables(held, schema, size)
            self.pulse()

    def _write_files(
        self,
        names: Iterator[str],
        items: Iterator[Any],
        write: Callable[..., None],
        most: int = sys.maxsize,
    ) -> int:
        """Returns how many it took. None is opened before its first bytes, lest it time out."""
        files = 0
        while first := list(islice(items, 1)):
            self._write_file(
                next(names), chain(map(list.pop, [first]), islice(items, most - 1)), write
            )
            files += 1
        return files

    def _write_file(self, name: str, items: Iterator[Any], write: Callable[..., None]) -> None:
        """Leaves the rest of the items if the file gets full."""

        def until_full() -> Iterator[Any]:
            for item in items:
                yield item
                del item
                if file.tell() >= self.folder.full_part:
                    return

        with self.folder.create(name) as file:
            write(file, until_full())
        self.size += file.tell()


def widened_tables(
    batches: Iterable[pa.RecordBatch], schema: pa.Schema, size: int
) -> Iterator[pa.Table]:
    """The rows in tables of about `size` bytes, which the nulls of added columns count towards."""
    rows = max(_LEAST_ROWS, size // padded_row_bytes(schema))

    def widened() -> Batches:
        for batch in batches:
            for start in range(0, len(batch), rows):
                yield conformed(batch.slice(start, rows), schema)

    return (pa.Table.from_batches(held, schema) for held in gathered(widened(), 2 * size))


def _file_names(path: str, suffix: str) -> Iterator[str]:
    return (f"{path}_{number:04}{suffix}" if number else path + suffix for number in count())
