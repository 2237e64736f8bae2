"""Splits a partition by hash into buckets, which are small enough to be grouped one at a time."""

from collections.abc import Callable, Iterable, Iterator
from pathlib import Path

import numpy as np
import pyarrow as pa

from podreduce.model.quantity import MIB
from podreduce.model.slow_paths import SlowPath
from podreduce.records.arrays import Rows, to_numpy
from podreduce.records.batches import concat_batches, gathered
from podreduce.shuffle.budget import weight
from podreduce.shuffle.buffer import pieces
from podreduce.shuffle.groups import in_order_of
from podreduce.shuffle.spool import Spool

_CACHED_BYTES = 2 * MIB
_CACHED_WEIGHT = 8 * MIB
"""Strings are gathered several times faster from a bucket that fits in the processor's cache."""


class Buckets:
    def __init__(self, scratch: Path, memory: int) -> None:
        """Rows go to disk only if they weigh more than `memory`."""
        count = 64 if memory >= _CACHED_WEIGHT else 8
        self.spools = [Spool(scratch, 0) for _ in range(count)]
        self._memory = memory
        self._held: list[tuple[pa.RecordBatch, Rows]] = []
        self._weight = 0

    @property
    def spilled(self) -> int:
        return sum(spool.spilled for spool in self.spools)

    def add_all(
        self, batches: Iterable[pa.RecordBatch], hashes: str, pulse: Callable[[], object]
    ) -> None:
        """`hashes` names the column that decides."""
        count = len(self.spools)
        for batch in map(concat_batches, gathered(batches, min(_CACHED_BYTES, self._memory // 8))):
            numbers = to_numpy(batch[hashes]).astype(np.intp) & (count - 1)
            batch, sizes = in_order_of(numbers, count, batch)
            self._held.append((batch, np.append(0, sizes.cumsum())))
            self._weight += weight(batch)
            if self._weight > self._memory:
                for number in range(count):
                    self._move(number, number + 1, may_spill=True)
                SlowPath.SORTED_ON_DISK.add(sum(len(batch) for batch, _ in self._held))
                self._held, self._weight = [], 0
                pulse()

    def each(self, joins_tiny: bool = False) -> Iterator[Spool]:
        """`joins_tiny` gives neighbours as one, for as long as they fit in the cache."""
        count, width = len(self.spools), 1
        if joins_tiny and not self.spilled:
            width = max(1, count * _CACHED_WEIGHT // (self._weight + 1))
        for first in range(0, count, width):
            with self.spools[first] as spool:
                self._move(first, min(first + width, count), may_spill=False)
                yield spool

    def _move(self, first: int, end: int, may_spill: bool) -> None:
        slices = (batch[edges[first] : edges[end]] for batch, edges in self._held)
        if rows := list(filter(len, slices)):
            for piece, _ in pieces(concat_batches(rows), self._memory // 8):
                self.spools[first].add(piece, may_spill)
