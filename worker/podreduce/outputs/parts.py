"""Writes one task's share of the job's output, as files in its staging folder."""

import math
import sys
from collections import ChainMap
from collections.abc import Callable, Iterable, Iterator, Mapping
from dataclasses import dataclass, field
from functools import partial
from itertools import chain, count, groupby, islice
from operator import attrgetter
from pathlib import Path
from typing import Any

import pyarrow as pa

from podreduce.formats.compression import compressing, suffix_of
from podreduce.formats.intermediate import from_frame, part_name
from podreduce.formats.writer import LineWriter, TableWriter
from podreduce.model.quantity import MIB, describe_bytes
from podreduce.model.spec.output import OutputSpec
from podreduce.outputs.bundles import write_bundle
from podreduce.outputs.columns import ColumnLayout, are_alike, merged_schema
from podreduce.outputs.fitting import fitted
from podreduce.outputs.partitions import Spill, spill_by_folder, with_folders, without_folders
from podreduce.records.batches import cut, gathered, in_regular_slices
from podreduce.records.shape import is_pairs
from podreduce.records.types.lossless import from_python
from podreduce.records.types.rendering import contents
from podreduce.records.types.widening import conformed, padded_row_bytes, roomy
from podreduce.storage import AttemptFolder, Writer

Batches = Iterator[pa.RecordBatch]

SMALL_PARTITION = 16 * MIB
"""A task with fewer uncompressed bytes for a partition shares a part with other tasks."""
FINISHED_LINES = "\0line"
"""The column of finished lines, beside those that name their folders."""
SLOT_SHARE = 16
"""A slot has this many times the memory of each buffer."""
_LEAST_ROWS = 1024


@dataclass(kw_only=True)
class PartFiles:
    """Its methods raise ValueError for a record that can't be written."""

    spec: OutputSpec
    writer: LineWriter | TableWriter
    folder: AttemptFolder
    scratch: Path
    memory: int
    """For each of the buffers, of which there are at most three."""
    pulse: Callable[[], object]
    is_one_of_many: bool
    """Other tasks write to the same folders, so small partitions are bundled and merged later."""
    size: int = field(default=0, init=False)
    _widest: pa.Schema | None = field(default=None, init=False)

    @property
    def step(self) -> int:
        """The most bytes that are written between two checks of a file's size."""
        return self.spec.file_size // 8 if self.spec.file_size else sys.maxsize

    def write(
        self,
        task: int,
        batches: Batches,
        types: Mapping[str, pa.DataType],
        stored: pa.Schema | None,
    ) -> None:
        """Values get the input's `types` where they fit. All must fit `stored`, if it is given."""
        writer, names = self.writer, _file_names(part_name(task), self._suffix)
        if isinstance(writer, LineWriter):
            encode = partial(self._encode_lines, writer)
            lines = map(partial(self._as_lines, writer, ColumnLayout(self.spec, writer)), batches)
            if self.spec.partition_by:
                self._write_partitions(task, lines)
            elif not self._write_files(names, lines, encode) and not (
                self.spec.skip_empty_parts or self.spec.append
            ):
                self._write_file(next(names), iter(()), encode)
            return
        layout = ColumnLayout(self.spec, writer, types)
        fixed = dict(zip(stored.names, stored.types, strict=True)) if stored else {}
        likes = ChainMap(fixed, layout.input_types)
        tables = map(layout.table, in_regular_slices(batches))
        storable = map(partial(self._storable, writer, likes, stored), in_regular_slices(tables))
        widened = self._ever_wider(storable, self._table_bytes(writer))
        if self.spec.partition_by:
            self._write_partitions(
                task, (b for table in widened for b in table.to_batches()), stored
            )
        else:
            self._write_tables(writer, names, widened)

    def write_folder(
        self, folder: str, task: int, batches: Batches, schema: pa.Schema | None
    ) -> None:
        """Writes rows that were sorted into one partition."""
        writer, names = self.writer, _file_names(f"{folder}/{part_name(task)}", self._suffix)
        if self.spec.file_size:
            batches = (rows for batch in batches for rows in cut(batch, self.step))
        if isinstance(writer, LineWriter):
            self._write_files(names, batches, partial(self._encode_lines, writer))
        else:
            self._write_tables(
                writer, names, widened_tables(batches, schema, self._table_bytes(writer) // 2)
            )

    def _write_partitions(
        self, task: int, tables: Batches, schema: pa.Schema | None = None
    ) -> None:
        names, small = self._folder_columns, []
        with Spill[str](self.scratch) as spill:
            spill_by_folder(spill, tables, names, self.memory)
            if self._widest and not schema:
                schema = pa.schema(field for field in self._widest if field.name not in names)
            for folder, size in sorted(spill.sizes.items()):
                if self.is_one_of_many and size < min(
                    SMALL_PARTITION, self.spec.file_size or math.inf
                ):
                    small.append(folder)
                else:
                    self.write_folder(folder, task, map(from_frame, spill.frames(folder)), schema)
            if small:
                write_bundle(self.folder, task, spill, small, schema)

    @property
    def _folder_columns(self) -> tuple[str, ...]:
        labels = self.writer.folder_labels if isinstance(self.writer, TableWriter) else ()
        return tuple(labels) or self.spec.partition_by

    @property
    def _suffix(self) -> str:
        is_lines = isinstance(self.writer, LineWriter)
        return self.writer.suffix + (suffix_of(self.spec.compression) if is_lines else "")

    def _as_lines(
        self, writer: LineWriter, layout: ColumnLayout, batch: pa.RecordBatch
    ) -> pa.RecordBatch:
        spec, names = self.spec, self.spec.partition_by
        is_laid_out = writer.names_fields or spec.columns or spec.types or names
        if is_laid_out and is_pairs(batch) and not are_alike(batch):
            rows = layout.rows(batch)
            folders = {name: from_python([row.pop(name, None) for row in rows]) for name in names}
            table = pa.record_batch({**folders, FINISHED_LINES: writer.lines_of_rows(rows)})
            return with_folders(table, names, table.select([FINISHED_LINES]))
        table = layout.table(batch) if is_laid_out else batch
        if not names:
            return table
        lines = writer.lines(without_folders(table, names))
        return with_folders(table, names, pa.record_batch({FINISHED_LINES: lines}))

    def _encode_lines(self, writer: LineWriter, file: Writer, batches: Batches) -> None:
        with compressing(self.spec.compression, file) as stream:
            for batch in batches:
                is_done = batch.schema.names == [FINISHED_LINES]
                for piece in [contents(batch[FINISHED_LINES])] if is_done else writer.encode(batch):
                    stream.write(piece)
                del batch  # It may be huge, and so may the next.

    def _storable(
        self,
        writer: TableWriter,
        types: Mapping[str, pa.DataType],
        stored: pa.Schema | None,
        table: pa.RecordBatch,
    ) -> pa.RecordBatch:
        names, columns = self._folder_columns, {}
        for name, column in zip(table.schema.names, table.columns, strict=True):
            if name not in names:
                like = None if name in self.spec.types else types.get(name)
                columns[name] = writer.storable(column, name, like)
        rest = pa.record_batch(columns)
        rest = fitted(rest, stored) if stored and columns else rest
        if writer.folder_labels:
            table = pa.record_batch({name: of(rest) for name, of in writer.folder_labels.items()})
        return with_folders(table, names, rest) if names else rest

    def _table_bytes(self, writer: TableWriter) -> int:
        return min(writer.largest_table, self.memory, self.step)

    def _ever_wider(self, batches: Batches, size: int) -> Iterator[pa.Table]:
        for held in gathered(batches, size):
            schemas = {batch.schema for batch in held} | ({self._widest} if self._widest else set())
            self._widest = roomy(merged_schema(schemas), held)
            yield from widened_tables(held, self._widest, size)
            self.pulse()

    def _write_tables(
        self, writer: TableWriter, names: Iterator[str], tables: Iterator[pa.Table]
    ) -> None:
        """A wider schema starts another file. The earlier ones are widened later to match."""
        for schema, alike in groupby(tables, attrgetter("schema")):
            columns = padded_row_bytes(schema) // 8
            if (needed := 2 * columns * writer.column_bytes) > self.memory * SLOT_SHARE:
                raise ValueError(
                    f"{columns:,} columns don't fit in this slot. As {self.spec.format}, they need "
                    f"`workers.slotMemory` of {describe_bytes(needed)}"
                )
            # A file's footer is held in memory, and describes each column of each table.
            footer_per_table = writer.footer_bytes * columns
            most = max(1, self.memory // max(footer_per_table, 1))
            self._write_files(names, alike, partial(writer.write, schema), most)

    def _write_files(
        self,
        names: Iterator[str],
        items: Iterator[Any],
        write: Callable[..., None],
        most: int = sys.maxsize,
    ) -> int:
        """Returns the number of files. Each opens only once it has data, or it might time out."""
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
                self.pulse()
                if file.tell() >= min(self.folder.full_part, self.spec.file_size or math.inf):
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
    """The names sort in the order in which they are generated."""
    yield path + suffix
    yield from (f"{path}_{number:04}{suffix}" for number in range(1, 10_000))
    yield from (f"{path}_9999_{number:08}{suffix}" for number in count())
