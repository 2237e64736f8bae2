"""A finished job's output, read from this machine."""

import json
from collections.abc import Iterator
from functools import partial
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
PARQUET_ROWS_AT_ONCE = 4096


class Results:
    def __init__(self, path: str, spec: JobSpec | None = None) -> None:
        """With the job's `spec`, its storage settings are used, and its CSV header is known."""
        self._path = str(parse(path))
        self._storage = workers_storage(spec) if spec else Storage()
        output = spec and spec.output
        self._has_header = (
            output and output.format == "csv" and (not output.csv or output.csv.header)
        )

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
        """The parts in order and unpacked, with Parquet as JSON Lines."""
        header_seen = False
        for file in self._storage.find(self._path):
            if file.size:
                pieces = self._unpacked(file)
                yield from _after_first_line(pieces) if header_seen else pieces
                header_seen = bool(self._has_header)

    def _unpacked(self, file: FileInfo) -> Iterator[bytes]:
        from podreduce.formats.compression import codec_of, decompress
        from podreduce.formats.faults import MalformedError

        with self._storage.open(file) as reader:
            reads = iter(partial(reader.read, MIB), b"")
            try:
                if file.url.endswith(".parquet"):
                    yield from _json_lines(reader, relative_to(self._path, file.url))
                else:
                    codec = codec_of(file.url)
                    yield from decompress(codec, reads, MIB) if codec else reads
            except (MalformedError, ValueError) as error:
                raise AttemptError(f"{file.url} can't be read: {error}") from None


def _after_first_line(pieces: Iterator[bytes]) -> Iterator[bytes]:
    for piece in pieces:
        if b"\n" in piece:
            yield piece.partition(b"\n")[2]
            break
    yield from pieces


def _json_lines(parquet: Any, path: str) -> Iterator[bytes]:
    """Rows get back the columns that `partitionBy` made into the folders of `path`."""
    from pyarrow.parquet import ParquetFile

    from podreduce.formats.jsonl.writer import encode_json_table
    from podreduce.formats.selection import Selection
    from podreduce.records.types.lossless import holds_pickles

    rows = ParquetFile(parquet)
    if any(map(holds_pickles, rows.schema_arrow.types)):
        raise ValueError("it claims to hold pickled values, which data never may")
    with_folders = Selection(InputSpec(path="-"), path).apply
    for batch in map(with_folders, rows.iter_batches(PARQUET_ROWS_AT_ONCE)):
        yield bytes(encode_json_table(batch))
