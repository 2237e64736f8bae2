"""Merges sorted runs, a pool of blocks at a time.

Python is too slow to merge record by record. Instead, blocks are loaded in the order of their
first keys until the pool is full, and the pool is sorted. Whatever is not past the first key of
the next block to load is final. The rest, at most one block of each run, stays in the pool.
"""

import heapq
from bisect import bisect_right
from collections.abc import Iterator, Sequence
from contextlib import ExitStack
from functools import partial
from io import FileIO

import numpy as np
import pyarrow as pa

from podreduce.records.shape import KEY
from podreduce.shuffle.buffer import Buffer
from podreduce.shuffle.groups import Groups, gather
from podreduce.shuffle.runs import Cursor, Run
from podreduce.shuffle.scheme import KeyScheme, Position


def merge(runs: Sequence[Run], scheme: KeyScheme, intake: int) -> Iterator[Groups]:
    """Yields sorted stretches, loading blocks that weigh about `intake` for each.

    A stretch's last group may go on in the next one, which its `more` says.
    """
    with ExitStack() as files:
        cursors = [Cursor(run, files.enter_context(FileIO(run.path))) for run in runs]
        merger = _Merger(cursors, scheme)
        while merger.cursors:
            block = merger.cursors[0].block
            if block.rows == 1 and block.weight > intake:
                yield merger.pass_huge_record()
            else:
                merger.fill(max(intake, block.weight))
            yield from merger.settle()


class _Merger:
    def __init__(self, cursors: list[Cursor], scheme: KeyScheme) -> None:
        heapq.heapify(cursors)
        self.cursors = cursors
        self._scheme = scheme
        self._pool = Buffer()
        self._least_pooled: Position | None = None

    def fill(self, intake: int) -> None:
        while self.cursors and self.cursors[0].block.weight <= intake:
            intake -= self.cursors[0].block.weight
            self._pool.add(self._load())

    def pass_huge_record(self) -> Groups:
        """The next block is one record, and the least of all. It skips the pool's copying."""
        position = self.cursors[0].position
        batch = self._load()
        zero = np.zeros(1, np.intp)
        return Groups(batch, zero, zero, self._goes_on(position))

    def settle(self) -> Iterator[Groups]:
        """Sorts the pool, and lets go of the rows that no later block can come before."""
        if not self._pool:
            return
        batch = self._pool.drain()
        keys = batch.column(KEY)
        rows, starts = self._scheme.sort(keys)
        position_of = partial(self._scheme.position, keys)
        final = len(rows)
        if self.cursors:
            final = bisect_right(rows, self.cursors[0].position, key=position_of)
        self._least_pooled = position_of(rows[final]) if final < len(rows) else None
        self._pool.add(gather(batch, rows[final:]))
        if final:
            more = self._goes_on(position_of(rows[final - 1]))
            yield Groups(batch, rows[:final], starts[: starts.searchsorted(final)], more)

    def _load(self) -> pa.RecordBatch:
        cursor = heapq.heappop(self.cursors)
        batch = cursor.read()
        if cursor.advance():
            heapq.heappush(self.cursors, cursor)
        return batch

    def _goes_on(self, last: Position) -> bool:
        """Whether the group of the last key to leave has rows in the pool or on disk."""
        waiting = [self._least_pooled, self.cursors[0].position if self.cursors else None]
        return any(position and position[0] == last[0] for position in waiting)
