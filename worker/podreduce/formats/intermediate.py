"""What one round leaves for the next: Arrow batches with their types, and an index of them.

A file is its frames, then a schema that sums them up, then `(offset, first row)` for each frame and
for the end, then the index's length. Each frame has its own schema. A piece owns the frames that
start in it.
"""

from collections.abc import Callable, Iterable, Iterator
from typing import NamedTuple

import numpy as np
import pyarrow as pa

from podreduce.formats.chunks import Chunk, numbered_chunk
from podreduce.formats.input_file import InputFile, as_file
from podreduce.formats.pieces import Piece
from podreduce.formats.scan import ReadOptions
from podreduce.model.quantity import MIB
from podreduce.records.batches import concat_batches, cut, decoded_slices, gathered
from podreduce.records.stored_types import in_schema
from podreduce.storage import AttemptFolder

FRAME_BYTES = 1 * MIB
_NUMBER = np.dtype("<i8")


class Written(NamedTuple):
    records: int
    size: int


def part_name(index: int) -> str:
    return f"part-{index:05}"


def to_frame(batch: pa.RecordBatch) -> pa.Buffer:
    frame = pa.BufferOutputStream()
    with pa.ipc.new_stream(frame, batch.schema) as writer:
        writer.write_batch(batch)
    return frame.getvalue()


def from_frame(frame: bytes) -> pa.RecordBatch:
    return pa.ipc.open_stream(frame).read_next_batch()


def write_intermediate(
    folder: AttemptFolder,
    index: int,
    batches: Iterable[pa.RecordBatch],
    summary: Callable[[], pa.Schema] = lambda: pa.schema([]),
) -> Written:
    marks = [(0, 0)]
    records = 0
    with folder.create(part_name(index)) as file:
        for batch in filter(len, batches):
            for rows in decoded_slices(batch, FRAME_BYTES):
                file.write(to_frame(rows))
                records += len(rows)
                marks.append((file.tell(), records))
        file.write(summary().serialize())
        file.write(np.append(marks, len(marks)).astype(_NUMBER).tobytes())
    return Written(records, file.tell())


def read_summary(source: InputFile) -> tuple[pa.Schema, int]:
    """The schema, and the number of rows."""
    offsets, first_rows, index_start = _read_index(source)
    schema = source.read(offsets[-1], index_start - offsets[-1])
    return pa.ipc.read_schema(pa.py_buffer(schema)), first_rows[-1]


def read_intermediate(
    source: InputFile, piece: Piece, options: ReadOptions, schema: pa.Schema | None = None
) -> Iterator[Chunk]:
    """With a schema, all rows get its columns. Raises ValueError if a value doesn't fit."""
    offsets, first_rows, _ = _read_index(source)
    first, last = np.searchsorted(offsets[:-1], [piece.start, piece.end]).tolist()
    frames = as_file(source.reads(offsets[first], offsets[last], FRAME_BYTES))
    sizes = np.diff(offsets[first : last + 1]).tolist()
    batches: Iterable[pa.RecordBatch] = map(from_frame, map(frames.read, sizes))
    if schema is not None:
        runs = gathered((in_schema(batch, schema) for batch in batches), options.chunk_bytes // 2)
        batches = map(concat_batches, runs)
    row = first_rows[first]
    for batch in batches:
        for rows in cut(batch, options.chunk_bytes):
            yield numbered_chunk(rows, row)
            row += len(rows)


def _read_index(source: InputFile) -> tuple[list[int], list[int], int]:
    index_end = source.size - _NUMBER.itemsize
    count = int.from_bytes(source.read(index_end, _NUMBER.itemsize), "little")
    index_size = 2 * count * _NUMBER.itemsize
    marks = np.frombuffer(source.read(index_end - index_size, index_size), _NUMBER)
    return marks[::2].tolist(), marks[1::2].tolist(), index_end - index_size
