"""Sorts a reducer's partition: in memory if it fits, or else in runs that are then merged."""

from collections.abc import Iterable, Iterator, Sequence
from itertools import count
from pathlib import Path

import pyarrow as pa

from podreduce.model.quantity import MIB
from podreduce.model.reports import Phase
from podreduce.model.slow_paths import SlowPath
from podreduce.records.arrays import from_numpy, is_list, to_numpy
from podreduce.records.batches import concat_batches
from podreduce.records.keys.grouping import sort_by_hash
from podreduce.records.keys.hashing import hash_keys
from podreduce.records.shape import KEY
from podreduce.records.types.lossless import is_pickled
from podreduce.records.types.nested import types_in
from podreduce.shuffle.buckets import Buckets
from podreduce.shuffle.budget import BYTES_TO_SORT_A_ROW
from podreduce.shuffle.buffer import Buffer, pieces
from podreduce.shuffle.groups import Groups, in_batches
from podreduce.shuffle.host import PhaseReporter
from podreduce.shuffle.merge import merge
from podreduce.shuffle.runs import Run
from podreduce.shuffle.scheme import KeyScheme

_MAX_FAN_IN = 64
_BATCH_WEIGHT = 4 * MIB
"""What a reducer gets at a time: small enough to stay in the processor's cache."""
_HASH = "\0hash"


class Sorter:
    def __init__(self, scheme: KeyScheme, scratch: Path, memory: int, pulse: PhaseReporter) -> None:
        self._scheme, self._scratch = scheme, scratch
        self._memory = memory
        self._pulse = pulse
        self._paths = (scratch / f"run-{number}" for number in count())
        # One block of each run takes a quarter of the memory.
        self._block_weight = min(memory // (4 * _MAX_FAN_IN), MIB)
        self._buffer = Buffer()
        self._runs: list[Run] = []
        self.spilled = 0
        """Bytes written to the scratch disk."""

    def add_all(self, batches: Iterable[pa.RecordBatch]) -> None:
        for batch in batches:
            self.add(batch)
            del batch  # It may be huge, and so may the next.

    def add(self, batch: pa.RecordBatch) -> None:
        for piece, weight in pieces(batch, self._memory // 2):
            if self._buffer.weight + weight > self._memory:
                self._spill()
            self._buffer.add(piece, weight)
            if self._buffer.weight > self._memory:
                self._spill()

    def groups(self, padding: int = 0) -> Iterator[Groups]:
        """Every record that was added, in order. The reducer will add `padding` bytes to each."""
        self._pulse(Phase.MERGE)
        share = self._memory // 8
        padded = share * BYTES_TO_SORT_A_ROW // max(padding, 1)
        return in_batches(self._stretches(), min(share, padded, _BATCH_WEIGHT))

    def _stretches(self) -> Iterator[Groups]:
        if not self._runs:
            if self._buffer:
                yield self._sort_buffer()
            return
        self._spill()
        fan_in = self._fan_in()
        while (excess := len(self._runs) - fan_in) > 0:
            self._runs.sort(key=lambda run: run.size)
            taken = min(fan_in, excess + 1)
            smallest, self._runs = self._runs[:taken], self._runs[taken:]
            self._write_run(self._merge(smallest))
        yield from self._merge(self._runs)

    def _fan_in(self) -> int:
        """How many runs to merge at once: fewer if their keys are huge, as each holds one."""
        largest_key = max(block.head_size for run in self._runs for block in run.blocks)
        return max(2, min(_MAX_FAN_IN, self._memory // 4 // largest_key))

    def _sort_buffer(self) -> Groups:
        batch = self._buffer.drain()
        if any(is_pickled(kind) or is_list(kind) for kind in types_in(batch.column(KEY).type)):
            SlowPath.SORTED_IN_PYTHON.add(len(batch))
        return Groups(batch, *self._scheme.sort(batch.column(KEY)))

    def _spill(self) -> None:
        if self._buffer:
            self._write_run([self._sort_buffer()])
            SlowPath.SORTED_ON_DISK.add(sum(block.rows for block in self._runs[-1].blocks))

    def _write_run(self, stretches: Iterable[Groups]) -> None:
        run = Run(next(self._paths), stretches, self._scheme, self._block_weight)
        self._runs.append(run)
        self.spilled += run.size
        self._pulse()

    def _merge(self, runs: Sequence[Run]) -> Iterator[Groups]:
        # A small pool sorts faster, but its leftovers are sorted again: keep those to an eighth.
        intake = min(self._memory // 3, 4 * max(len(runs), 4) * self._block_weight)
        for stretch in merge(runs, self._scheme, intake):
            self._pulse()
            yield stretch
            del stretch  # Its memory is needed for the next.
        for run in runs:
            run.path.unlink()


class HashSorter(Sorter):
    """Groups by hash. Only a bucket that is too large, as with a hot key, is sorted by key."""

    def add_all(self, batches: Iterable[pa.RecordBatch]) -> None:
        self._buckets = Buckets(self._scratch, self._memory)
        self._buckets.add_all(map(_with_hashes, batches), _HASH, self._pulse)
        self.spilled = self._buckets.spilled

    def _stretches(self) -> Iterator[Groups]:
        memory = self._memory // 3
        for bucket in self._buckets.each(joins_tiny=True):
            if bucket.weight > memory:
                sorter = Sorter(self._scheme, self._scratch, memory, self._pulse)
                sorter.add_all(batch.drop_columns(_HASH) for batch in bucket)
                yield from sorter._stretches()
                self.spilled += sorter.spilled
            elif bucket.rows:
                batch = concat_batches(list(bucket))
                order = sort_by_hash(batch[KEY], to_numpy(batch[_HASH]))
                yield Groups(batch.drop_columns(_HASH), *order)


def _with_hashes(batch: pa.RecordBatch) -> pa.RecordBatch:
    return batch.append_column(_HASH, from_numpy(hash_keys(batch[KEY])))
