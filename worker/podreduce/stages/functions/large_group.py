"""A key whose records come in several pieces: joined into a batch, or kept on disk as a list."""

import tempfile
from bisect import bisect_right
from collections.abc import Callable, Iterable, Iterator, Sequence
from itertools import chain
from pathlib import Path
from typing import Any, NoReturn, Self

import pyarrow as pa

from podreduce.formats.intermediate import from_frame, to_frame
from podreduce.formats.scan import INTERPRETER_BYTES, LEAST_FREE_MEMORY
from podreduce.model.errors import JobError, Reason
from podreduce.model.quantity import MIB, describe_bytes
from podreduce.records.batches import concat_batches, cut
from podreduce.records.types.lossless import to_python
from podreduce.shuffle.frames import read_frame, write_frame
from podreduce.shuffle.groups import Groups
from podreduce.shuffle.scratch import writing_to
from podreduce.stages.blame import UsageError, show
from podreduce.stages.stage import TaskContext

_PAGE_BYTES = MIB // 2
_LARGEST_BATCH = 2**31 - 1
"""Arrow's text columns have 32-bit offsets."""


def pieces_of_group(piece: Groups, rest: Iterator[Groups]) -> Iterator[Groups]:
    while piece.more:
        yield piece
        piece = next(rest)
    yield piece


def whole_group(first: Groups, rest: Iterator[Groups], task: TaskContext) -> pa.RecordBatch:
    """One batch of the pieces. Most of a large key's wait on disk, so it is in memory only once."""
    held, size = [], 0
    room = min(max(task.memory - INTERPRETER_BYTES, LEAST_FREE_MEMORY), _LARGEST_BATCH)
    for piece in pieces_of_group(first, rest):
        size += piece.batch.nbytes
        if not first.more or size <= room // 8:
            held.append(piece.batch)
        elif size <= room:
            held.append(_mapped_from_disk(piece.batch, task.scratch))
        else:
            held.clear()  # The rest is only measured.
    if held:
        return concat_batches(held)
    problem = "a batch can hold only 2 GiB"
    if size <= _LARGEST_BATCH:
        needed = describe_bytes(size + INTERPRETER_BYTES)
        problem = f"as one batch they need `workers.slotMemory` of {needed}"
    raise JobError(
        Reason.TASK_FAILED,
        f"the rows of the key {show(to_python(first.keys)[0])} take {describe_bytes(size)}, and "
        f"{problem}. A per-record reducer or an aggregate takes keys of any size",
    )


def _mapped_from_disk(batch: pa.RecordBatch, scratch: Path) -> pa.RecordBatch:
    with writing_to(scratch), tempfile.NamedTemporaryFile(dir=scratch) as file:
        file.write(to_frame(batch))
        file.flush()
        with pa.memory_map(file.name) as mapped:
            return from_frame(mapped.read_buffer())


class LargeGroup(Sequence[Any]):
    def __init__(self, pieces: Iterable[pa.Array], scratch: Path, pulse: Callable[[], None]):
        self._file = tempfile.TemporaryFile(dir=scratch, buffering=0)  # noqa: SIM115 (see __exit__)
        self._pulse = pulse
        self._offsets = [0]
        self._first_rows = [0]
        self._last_read: tuple[int, list[Any]] = (-1, [])
        for piece in pieces:
            with writing_to(scratch):
                self._append(piece)
            del piece  # It may be huge, and so may the next.

    def _append(self, values: pa.Array) -> None:
        for page in cut(pa.record_batch([values], ["value"]), _PAGE_BYTES):
            size, _ = write_frame(self._file, page)
            self._offsets.append(self._offsets[-1] + size)
            self._first_rows.append(self._first_rows[-1] + len(page))

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self._file.close()

    def __len__(self) -> int:
        return self._first_rows[-1]

    def __iter__(self) -> Iterator[Any]:
        return chain.from_iterable(map(self._read, range(len(self._offsets) - 1)))

    def __getitem__(self, index: Any) -> Any:
        rows = range(len(self))[index]
        if isinstance(rows, range):
            return [self[row] for row in rows]
        page = bisect_right(self._first_rows, rows) - 1
        return self._read(page)[rows - self._first_rows[page]]

    def __reduce__(self) -> tuple[Any, ...]:
        """A reducer that yields its values gets a list, as it would for any other key."""
        return list, (), None, iter(self)

    def __getattr__(self, name: str) -> NoReturn:
        if name.startswith("_") or not hasattr(list, name):
            raise AttributeError(f"a reducer's values have no attribute {name!r}")
        raise UsageError(
            f"called values.{name}(), but this key's {len(self):,} values are kept on disk and "
            "can't be changed. Use a secondary sort, or copy them with list(values)"
        )

    def _read(self, number: int) -> list[Any]:
        if self._last_read[0] != number:
            if self._file.closed:
                raise UsageError("used a large key's values after its call had returned")
            self._pulse()
            start, end = self._offsets[number : number + 2]
            self._last_read = -1, []
            page = read_frame(self._file, start, end - start)
            self._last_read = number, to_python(page.column(0))
        return self._last_read[1]
