"""Finds the key that a reducer spends most of its time on. It looks at batches, not at records."""

import time
from collections.abc import Iterator

import numpy as np

from podreduce.model.status import HotKey
from podreduce.records.keys.definition import keys_to_python
from podreduce.shuffle.groups import Groups, gather
from podreduce.shuffle.scheme import KeyScheme
from podreduce.stages.blame import show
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
