"""Writes one task's share of the job's output."""

from collections.abc import Callable, Iterable, Iterator
from functools import partial
from itertools import chain, count, groupby
from operator import attrgetter
from pathlib import Path
from typing import Any

import pyarrow as pa

from podreduce.formats.compression import compressing, suffix_of
from podreduce.formats.faults import bad_output
from podreduce.formats.intermediate import Written, part_name
from podreduce.formats.registry import table_format
from podreduce.formats.tables import TableFormat, gather
from podreduce.formats.text.writer import encode_text
from podreduce.model.quantity import MIB
from podreduce.model.spec.output import OutputSpec
from podreduce.outputs.columns import Placeholders, tabulate
from podreduce.outputs.own_fields import LINE, as_lines
from podreduce.outputs.partitions import by_folder
from podreduce.records.batches import cut, decoded
from podreduce.records.types.rendering import contents
from podreduce.records.types.widening import as_table, widest
from podreduce.storage import AttemptFolder, Writer

BATCH_BYTES = 1 * MIB
"""What is rendered at once: little enough to stay in the processor's cache."""

Write = Callable[[Writer, Iterable[Any]], None]


def write_part(
    spec: OutputSpec,
    folder: AttemptFolder,
    index: int,
    batches: Iterable[pa.RecordBatch],
    *,
    scratch: Path,
    memory: int,
    pulse: Callable[[], object] = lambda: None,
    is_table: bool = False,
) -> Written:
    """Writes the batches, using about `memory` bytes. It calls `pulse` as it goes.

    With `is_table`, they are rows even if their columns are named `key` and `value`.
    """
    records = _Records(batches)
    writer = _PartWriter(spec, folder, memory // 4, pulse)
    rows: Iterator[pa.RecordBatch] = iter(records)
    if spec.format in ("csv", "parquet"):
        rows = (tabulate(spec, batch, is_table) for batch in rows)
    elif spec.format == "jsonl" or is_table or spec.columns or spec.partition_by or spec.types:
        rows = (as_lines(spec, batch, is_table) for batch in rows)
    try:
        if spec.partition_by:
            for partition, own in by_folder(rows, spec.partition_by, scratch, memory // 4):
                writer.write(f"{partition}/{part_name(index)}", own)
        else:
            writer.write(part_name(index), rows)
    except ValueError as error:
        if error is records.error:
            raise
        raise bad_output(error) from None
    return Written(records.count, writer.size)


def _file_names(path: str, suffix: str) -> Iterator[str]:
    """They sort in the order in which they are written."""
    return (f"{path}_{number:04}{suffix}" if number else path + suffix for number in count())


class _Records:
    """Counts the records, and tells an error of the job's code from one of the writer's."""

    def __init__(self, batches: Iterable[pa.RecordBatch]) -> None:
        self._batches = batches
        self.count = 0
        self.error: ValueError | None = None

    def __iter__(self) -> Iterator[pa.RecordBatch]:
        try:
            for batch in filter(len, self._batches):
                self.count += len(batch)
                yield from cut(decoded(batch), BATCH_BYTES)
        except ValueError as error:
            self.error = error
            raise


class _PartWriter:
    def __init__(
        self, spec: OutputSpec, folder: AttemptFolder, memory: int, pulse: Callable[[], object]
    ) -> None:
        self._spec, self._folder, self._memory, self._pulse = spec, folder, memory, pulse
        self._table_format = table_format(spec)
        self.size = 0

    def write(self, path: str, batches: Iterator[pa.RecordBatch]) -> None:
        if self._table_format:
            self._write_tables(self._table_format, path, batches)
        else:
            self._write_lines(path, batches)

    def _write_lines(self, path: str, batches: Iterator[pa.RecordBatch]) -> None:
        spec = self._spec
        suffix = (".jsonl" if spec.format == "jsonl" else "") + suffix_of(spec.compression)

        def write(file: Writer, own: Iterable[pa.RecordBatch]) -> None:
            with compressing(spec.compression, file) as stream:
                for batch in own:
                    stream.write(self._encode(batch))
                    self._pulse()

        names = _file_names(path, suffix)
        if not self._write_files(names, batches, write) and not spec.skip_empty_parts:
            self._write_file(next(names), iter(()), write)

    def _encode(self, batch: pa.RecordBatch) -> memoryview:
        if self._spec.format == "jsonl":
            return contents(batch[LINE])
        return encode_text(self._spec, batch)

    def _write_tables(
        self, form: TableFormat, path: str, batches: Iterator[pa.RecordBatch]
    ) -> None:
        """A wider schema starts another file. `finish_parts` widens the earlier ones to match."""
        names = _file_names(path, form.suffix)
        for schema, tables in groupby(self._ever_wider(form, batches), attrgetter("schema")):
            self._write_files(names, tables, partial(form.write, schema))

    def _write_files(self, names: Iterator[str], items: Iterator[Any], write: Write) -> int:
        """Returns how many it took. None is opened before its first bytes, lest it time out."""
        files = 0
        for first in items:
            self._write_file(next(names), chain([first], items), write)
            files += 1
        return files

    def _write_file(self, name: str, items: Iterator[Any], write: Write) -> None:
        """Leaves the rest of the items if the file gets full."""

        def until_full() -> Iterator[Any]:
            for item in items:
                yield item
                if file.tell() >= self._folder.full_part:
                    return

        with self._folder.create(name) as file:
            write(file, until_full())
        self.size += file.tell()

    def _ever_wider(
        self, form: TableFormat, batches: Iterator[pa.RecordBatch]
    ) -> Iterator[pa.Table]:
        placeholders = Placeholders()
        stored = (
            pa.record_batch({name: form.storable(batch[name], name) for name in batch.schema.names})
            for batch in map(placeholders.note, batches)
        )
        schemas: set[pa.Schema] = set()
        for held in gather(stored, min(form.largest_table, self._memory)):
            schemas |= {batch.schema for batch in held}
            schema = widest(map(placeholders.without, schemas))
            schemas = {schema}
            yield as_table(held, schema)
            self._pulse()
