"""A finished job's output, read from this machine."""

import json
from collections.abc import Iterator
from typing import Any

from podreduce.model.errors import AttemptError
from podreduce.model.quantity import MIB
from podreduce.model.spec.inputs import InputSpec
from podreduce.model.spec.job import JobSpec
from podreduce.storage import FileInfo, Storage
from podreduce.storage.staging.layout import HISTORY
from podreduce.storage.urls import join, parse, relative_to
from podreduce_operator.local.files import workers_storage

MAX_HISTORY_BYTES = 16 * MIB


class Results:
    def __init__(self, path: str, spec: JobSpec | None = None) -> None:
        """With the job's `spec`, its storage settings are used, and its CSV header is known."""
        self._path = str(parse(path))
        self._storage = workers_storage(spec) if spec else Storage()
        self._output = spec.all_outputs[0] if spec else None

    def history(self) -> Any:
        """The path may be the output's folder, or the file itself."""
        filesystem = self._storage.filesystem(self._path)
        file = filesystem.status(self._path)
        if file and file.is_folder:
            file = filesystem.status(join(self._path, HISTORY))
        if file is None:
            raise AttemptError(f"there is no {HISTORY} at {self._path}")
        try:
            if file.size > MAX_HISTORY_BYTES:
                raise ValueError("it is too large")
            return json.loads(filesystem.read_bytes(file.url))
        except (ValueError, RecursionError) as error:
            raise AttemptError(f"{file.url} is not a job's history: {error}") from None

    def content(self) -> Iterator[bytes]:
        """The parts in order and unpacked, with Parquet, ORC, Avro and tables as JSON Lines."""
        from podreduce.formats.registry import format_named
        from podreduce.inputs.listing import list_files, table_format

        output, header_seen = self._output, False
        if form := table_format(self._storage.filesystem(self._path), self._path):
            path, catalog = (output.table, output.catalog) if output else (None, None)
            yield from table_content(
                self._storage, path=path or self._path, format=form, catalog=catalog
            )
            return
        has_header = bool(
            output
            and format_named(output.format).has_header
            and (not output.csv or output.csv.header)
        )
        for file in list_files(InputSpec(path=self._path), self._storage):
            if file.size:
                pieces = self._decoded(file)
                yield from _after_first_line(pieces) if header_seen else pieces
                header_seen = has_header

    def _decoded(self, file: FileInfo) -> Iterator[bytes]:
        from podreduce.formats.columns import partition_values
        from podreduce.formats.compression import codec_of, decompress
        from podreduce.formats.faults import named_faults
        from podreduce.formats.input_file import InputFile
        from podreduce.inputs.detection import file_format

        form = file_format(file, self._storage)
        with named_faults(file.url), InputFile(self._storage, file) as opened:
            if form and form.magic and form.has_schema:
                from podreduce.formats.jsonl.writer import encode_json_table
                from podreduce.formats.typed_rows import read_whole_file

                # Rows get back the columns that `partitionBy` made into folders.
                partitions = partition_values(relative_to(self._path, file.url))
                try:
                    yield from map(
                        bytes, map(encode_json_table, read_whole_file(form, opened, partitions))
                    )
                except ValueError as error:
                    raise AttemptError(f"{file.url} can't be shown: {error}") from None
            else:
                reads, codec = opened.reads(0, file.size, MIB), codec_of(file.url)
                yield from decompress(codec, reads, MIB) if codec else reads


def table_content(storage: Storage, **fields: Any) -> Iterator[bytes]:
    """A Delta or Iceberg table's rows as JSON Lines. `fields` are those of an input."""
    from podreduce.formats.jsonl.writer import encode_json_table
    from podreduce.formats.scan import ReadOptions
    from podreduce.inputs.source import plan_splits
    from podreduce.inputs.tables import TableSource

    given, options = InputSpec(**fields), ReadOptions()
    source = TableSource(given, 0, storage, options.max_record_size)
    shape = source.shape()
    for split in plan_splits([source], None, slots=1, job_slots=1):
        for chunk in source.read(split, shape, options):
            try:
                yield bytes(encode_json_table(chunk.batch()))
            except ValueError as error:
                raise AttemptError(f"{chunk.file} can't be shown: {error}") from None


def _after_first_line(pieces: Iterator[bytes]) -> Iterator[bytes]:
    for piece in pieces:
        if b"\n" in piece:
            yield piece.partition(b"\n")[2]
            break
    yield from pieces
