"""The source that is the job's own reader class."""

import pickle
import sys
from collections.abc import Callable, Generator, Iterable, Iterator
from itertools import islice
from typing import Any, Protocol

import pyarrow as pa

from podreduce.formats.chunks import Chunk, ObjectChunk, numbered_chunk, resized
from podreduce.formats.scan import ReadOptions
from podreduce.inputs.source import Source, SplitSize
from podreduce.inputs.splits import Split
from podreduce.model.errors import JobError, Reason
from podreduce.model.reports import MAX_TASKS
from podreduce.model.spec.inputs import InputSpec
from podreduce.records.shape import Shape, as_returned

RECORDS_PER_CHUNK = 1000
OBJECT_BYTES_PER_BYTE = 8
"""Python's objects take about this many times the room of the same records in a file."""


class Reader(Protocol):
    def splits(self) -> Iterable[Any]:
        """Lists the splits, as any values that can be pickled. It is called once for a job."""

    def read(self, split: Any) -> Iterable[tuple[Any, Any] | pa.RecordBatch | pa.Table]:
        """Gives one split's records: the same ones each time, since a task may run again."""


ReaderClass = Callable[[str], Reader]
"""It is called with the input's `path`."""


class ReaderSource(Source):
    def __init__(self, reader: ReaderClass, path: str, index: int) -> None:
        self._class, self._path, self._index = reader, path, index

    def splits(self, size: SplitSize) -> Iterable[Split]:
        reader = self._class(self._path)
        for method in ("splits", "read"):
            if not callable(getattr(reader, method, None)):
                message = f"reader {type(reader).__name__} has no method `{method}`"
                raise JobError(Reason.INVALID_JOB, message)
        listed = islice(reader.splits(), MAX_TASKS + 1)
        return [Split(self._index, custom=pickle.dumps(split)) for split in listed]

    def read(self, split: Split, shape: Shape | None, options: ReadOptions) -> Generator[Chunk]:
        assert split.custom
        count, reader = 0, self._class(self._path)
        for item in _gathered(reader, pickle.loads(split.custom), options.chunk_bytes):
            if isinstance(item, list):
                keys, values = zip(*item, strict=True)
                chunk: Chunk = ObjectChunk(keys, values, range(count, count + len(item)))
            else:
                chunk = numbered_chunk(item, count)
            chunk.file = self._path
            yield chunk
            count += len(item)


def no_splits_error(given: InputSpec, output: str) -> JobError:
    return JobError(
        Reason.INPUT_NOT_FOUND,
        f"reader {given.reader} gave no splits for {given.path}, so the output at "
        f"{output} was left as it is. Check the input's path. If the input can really "
        "be empty, set `may_be_empty = True` on the reader's class",
    )


def _gathered(
    reader: Reader, split: Any, chunk_bytes: int
) -> Iterator[list[tuple[Any, Any]] | pa.RecordBatch]:
    records: list[tuple[Any, Any]] = []
    size = 0
    for item in reader.read(split):
        is_arrow = isinstance(item, pa.RecordBatch | pa.Table)
        is_full = len(records) == RECORDS_PER_CHUNK or size > OBJECT_BYTES_PER_BYTE * chunk_bytes
        if records and (is_arrow or is_full):
            yield records
            records, size = [], 0
        if is_arrow:
            for batch in pa.table(item).to_batches():
                yield from resized([as_returned(batch)], chunk_bytes)
        elif isinstance(item, tuple) and len(item) == 2:
            records.append(item)
            size += _size_of(item)
        else:
            raise JobError(
                Reason.INVALID_JOB,
                f"{type(reader).__name__}.read must yield (key, value) pairs or Arrow batches, "
                f"not {item!r:.200}",
            )
    if records:
        yield records


def _size_of(value: Any, depth: int = 4) -> int:
    if not depth or not isinstance(value, tuple | list | dict):
        return sys.getsizeof(value)
    items = value.values() if isinstance(value, dict) else value
    return sum(_size_of(item, depth - 1) for item in items)
