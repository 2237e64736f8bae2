"""Reads an input through the job's own reader class."""

import pickle
from collections.abc import Callable, Iterable, Iterator, Mapping
from itertools import islice
from typing import Any, Protocol

import pyarrow as pa

from podreduce.formats.chunks import Chunk, ObjectChunk, numbered_chunk
from podreduce.inputs.packing import refuse_too_many
from podreduce.inputs.splits import Split
from podreduce.model.errors import JobError, Reason
from podreduce.model.reports import MAX_TASKS
from podreduce.model.spec.job import JobSpec
from podreduce.records.batches import cut
from podreduce.records.shape import as_returned

RECORDS_PER_CHUNK = 1000


class Reader(Protocol):
    def splits(self) -> Iterable[Any]:
        """Lists the splits, as any values that can be pickled. It is called once for a job."""

    def read(self, split: Any) -> Iterable[tuple[Any, Any] | pa.RecordBatch | pa.Table]:
        """Gives one split's records: the same ones each time, since a task may run again."""


ReaderClass = Callable[[str], Reader]
"""It is called with the input's `path`."""


def list_custom_splits(reader: Reader, input_index: int) -> list[Split]:
    for method in ("splits", "read"):
        if not callable(getattr(reader, method, None)):
            raise JobError(
                Reason.INVALID_JOB, f"reader {type(reader).__name__} has no method `{method}`"
            )
    listed = list(islice(reader.splits(), MAX_TASKS + 1))
    refuse_too_many(len(listed))
    return [Split(input_index, custom=pickle.dumps(split)) for split in listed]


def silent_readers(readers: Mapping[int, ReaderClass], splits: Iterable[Split]) -> list[int]:
    """The inputs whose readers gave no splits, and don't declare that they may be empty."""
    with_splits = {split.input for split in splits}
    return [
        index
        for index, reader in readers.items()
        if index not in with_splits and not getattr(reader, "may_be_empty", False)
    ]


def no_splits_error(spec: JobSpec, index: int) -> JobError:
    given = spec.inputs[index]
    return JobError(
        Reason.INPUT_NOT_FOUND,
        f"reader {given.reader} gave no splits for inputs[{index}], so the output at "
        f"{spec.output.path} was left as it is. Check the input's path. If the input can really "
        "be empty, set `may_be_empty = True` on the reader's class",
    )


def read_custom(reader: Reader, listed: bytes, chunk_bytes: int) -> Iterator[Chunk]:
    count = 0
    for item in _gathered(reader, pickle.loads(listed), chunk_bytes):
        if isinstance(item, list):
            keys, values = zip(*item, strict=True)
            yield ObjectChunk(keys, values, range(count, count + len(item)))
        else:
            yield numbered_chunk(as_returned(item), count)
        count += len(item)


def _gathered(
    reader: Reader, split: Any, chunk_bytes: int
) -> Iterator[list[tuple[Any, Any]] | pa.RecordBatch]:
    records: list[tuple[Any, Any]] = []
    for item in reader.read(split):
        is_arrow = isinstance(item, pa.RecordBatch | pa.Table)
        if records and (is_arrow or len(records) == RECORDS_PER_CHUNK):
            yield records
            records = []
        if is_arrow:
            for batch in pa.table(item).to_batches():
                yield from cut(batch, chunk_bytes)
        elif isinstance(item, tuple) and len(item) == 2:
            records.append(item)
        else:
            raise JobError(
                Reason.INVALID_JOB,
                f"{type(reader).__name__}.read must yield (key, value) pairs or Arrow batches, "
                f"not {item!r:.200}",
            )
    if records:
        yield records
