"""What a format's reader is given: one piece of a file, and how to read it."""

from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import NamedTuple, TypeVar

import pyarrow as pa

from podreduce.formats.faults import Reject, fail_job
from podreduce.formats.input_file import InputFile
from podreduce.formats.pieces import Piece
from podreduce.model.quantity import GIB, MIB
from podreduce.model.slow_paths import SlowPath
from podreduce.model.spec.inputs import InputSpec

INTERPRETER_BYTES = 80 * MIB
LEAST_FREE_MEMORY = 32 * MIB
MANY_PARTS = 100
"""From this many on, small files or row groups count as a slow path."""

Decoded = TypeVar("Decoded")


@dataclass(frozen=True, kw_only=True)
class ReadOptions:
    max_record_size: int = 64 * MIB
    chunk_bytes: int = MIB
    memory: int = GIB
    """The slot's whole budget."""
    record_copies: int = 3
    """How many times a huge record is in memory at once, on its way through the task."""
    scratch: Path | None = None
    reject: Reject = fail_job
    """Takes each record that can't be decoded."""
    for_command: bool = False
    """Text is left unchecked, so only the chunks' `lines` and `positions` may be used."""
    for_records: bool = False
    """The chunks go to a per-record mapper, so they never become batches."""
    keeps_dictionaries: bool = False
    """Text columns may stay dictionary-encoded."""
    keeps_surrogates: bool = False
    """The output can hold half of a UTF-16 surrogate pair, as JSON can."""
    is_sample: bool = False
    """Only the first few records are wanted."""

    @property
    def free_memory(self) -> int:
        return max(self.memory - INTERPRETER_BYTES, LEAST_FREE_MEMORY)


class FileScan(NamedTuple):
    spec: InputSpec
    file: InputFile
    piece: Piece
    options: ReadOptions
    schema: pa.Schema | None = None
    """The columns that the plan resolved for the whole input."""
    partitions: Mapping[str, str | None] | None = None
    """Values for columns that the file lacks. By default, those of its `column=value` folders."""


def whole_scan(
    file: InputFile, options: ReadOptions | None = None, spec: InputSpec | None = None
) -> FileScan:
    piece = Piece(file.info, 0, file.size)
    return FileScan(spec or InputSpec(path=file.url), file, piece, options or ReadOptions())


class PlainPiece(NamedTuple):
    """Some rows of a Parquet file on this machine, which need nothing but decoding."""

    path: Path
    rows: range
    is_whole: bool
    names: Mapping[str, str]
    """The file's name for each column that is read from it."""
    sizes: Mapping[str, float]
    """Of those columns in the first row group, for each row: encoded, but not compressed."""
    constants: Mapping[str, pa.Scalar] = {}
    """The value of each of the others."""


class StoredSchema(NamedTuple):
    schema: pa.Schema
    is_empty: bool = False
    """The file has no rows, so its writer may have had to make its types up."""
    with_ids: pa.Schema = None
    """The file's own schema, whose fields carry the ids that Delta and Iceberg know them by."""


def good_runs(
    count: int, decode: Callable[[slice], Decoded], on_bad: Callable[[int, ValueError], None]
) -> Iterator[Decoded]:
    """Decodes `count` records, halving any run that raises ValueError until the bad one is left."""
    pending = [slice(0, count)] if count else []
    while pending:
        run = pending.pop()
        try:
            decoded = decode(run)
        except ValueError as error:
            SlowPath.BESIDE_ODD_ROWS.add(count if run == slice(0, count) else 0)
            if (middle := (run.start + run.stop) // 2) > run.start:
                pending += [slice(middle, run.stop), slice(run.start, middle)]
            else:
                on_bad(run.start, error)
        else:
            yield decoded
