"""Finds the key that a reducer spends most of its time on. It looks at batches, not at records."""

import time
from collections.abc import Iterable, Iterator

import numpy as np
import pyarrow as pa

from podreduce.model.status import HotKey
from podreduce.records.arrays import to_numpy
from podreduce.records.keys.definition import keys_to_python
from podreduce.records.shape import KEY
from podreduce.records.types.lossless import to_python, tuple_column
from podreduce.shuffle.groups import Groups, gather
from podreduce.shuffle.scheme import KeyScheme
from podreduce.stages.blame import show
from podreduce.stages.operations import Join
from podreduce.tasks.host import Pulse

NOTICEABLE_SECONDS = 0.25
NOTICEABLE_RECORDS = 1000
"""A key with fewer is slow because of the job's code, not because of its size."""


class HotKeyFinder:
    def __init__(self, scheme: KeyScheme, pulse: Pulse) -> None:
        self._scheme, self._pulse = scheme, pulse
        self.hottest: HotKey | None = None

    def watching(self, groups: Iterator[Groups], records: int) -> Iterator[Groups]:
        """`records` is their total. A key that has most of them is shown beside the attempt."""
        key, count, seconds = "", 0, 0.0
        for some in groups:
            sizes = np.diff(some.starts, append=some.size)
            largest, size, more = int(sizes.argmax()), some.size, some.more
            if not count and (more or sizes[largest] >= NOTICEABLE_RECORDS):
                key = self._describe(some, largest)
            count += int(sizes[largest])
            if key and 2 * count > records:
                self._pulse(status=f"key {key} has most of this task's records")
            started_at = time.monotonic()
            yield some
            seconds += (time.monotonic() - started_at) * sizes[largest] / size
            if not more:
                is_most = 2 * count > records and count >= NOTICEABLE_RECORDS
                slowest = self.hottest.seconds if self.hottest else NOTICEABLE_SECONDS
                if key and (seconds > slowest or (is_most and not self.hottest)):
                    self.hottest = HotKey(key=key, records=count, seconds=round(seconds, 3))
                key, count, seconds = "", 0, 0.0

    def _describe(self, groups: Groups, number: int) -> str:
        own = gather(groups.source["key"], groups.rows[groups.starts[number : number + 1]])
        [key] = keys_to_python(self._scheme.group_keys(own))
        return show(key.decode(errors="replace") if isinstance(key, bytes) else key)[:120]


class JoinKeyFinder:
    """A join doesn't sort. But a key with most of a batch's rows has its median hash."""

    def __init__(self, join: Join) -> None:
        self._join, self._hash, self._count = join, 0, 0

    def watching(self, shuffled: Iterable[pa.RecordBatch]) -> Iterator[pa.RecordBatch]:
        for batch in shuffled:
            hashes = to_numpy(batch[KEY])
            sample = np.sort(hashes[:: len(hashes) // 32 + 1])
            rows = np.flatnonzero(hashes == sample[len(sample) // 2])
            if hashes[rows[0]] != self._hash and len(rows) > self._count:
                self._hash, self._count, self._row = hashes[rows[0]], 0, gather(batch, rows[:1])
            self._count += int(np.count_nonzero(hashes == self._hash))
            yield batch
        self._fetched_at = time.monotonic()

    def hottest(self, records: int) -> HotKey | None:
        if self._count < max(NOTICEABLE_RECORDS, records / 2):
            return None
        side = self._row.schema.names[1][0]
        key = [self._row[f"{side}.{names[int(side)]}"] for names in self._join.on]
        seconds = (time.monotonic() - self._fetched_at) * self._count / records
        [value] = to_python(tuple_column(key) if key[1:] else key[0])
        return HotKey(key=show(value)[:120], records=self._count, seconds=round(seconds, 3))
