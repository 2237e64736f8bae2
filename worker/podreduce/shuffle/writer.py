"""A map attempt's output: combined, partitioned and spilled into one indexed file.

Nothing is sorted here. Sorting a batch costs no more than merging sorted ones, so each record is
sorted once, by its reducer, and a spill is simply appended to the file.
"""

from collections import defaultdict
from collections.abc import Callable
from io import FileIO
from pathlib import Path
from typing import NamedTuple, Self

import numpy as np
import pyarrow as pa
from xxhash import xxh3_64

from podreduce.model.quantity import KIB, MIB
from podreduce.model.reports import DIGEST_MODULUS
from podreduce.model.slow_paths import SlowPath
from podreduce.records.batches import concat_batches, decoded, gathered
from podreduce.records.shape import KEY
from podreduce.records.types.lossless import PICKLED
from podreduce.records.types.nested import types_in
from podreduce.shuffle.budget import weight
from podreduce.shuffle.buffer import Buffer, pieces
from podreduce.shuffle.combining import Combine, Payoff
from podreduce.shuffle.frames import write_frame, write_fully
from podreduce.shuffle.groups import in_order_of
from podreduce.shuffle.index import pack_index
from podreduce.shuffle.scheme import KeyScheme
from podreduce.shuffle.scratch import writing_to

_CACHED_WEIGHT = 8 * MIB
"""A buffer this small is partitioned within the processor's cache."""
_WEIGHT_PER_PARTITION = 512 * KIB
"""With many partitions the buffer grows, so that frames stay worth their overhead. It stops at a
third of the memory, which a reducer takes anyway, so a slot's peak doesn't follow the input."""
_COMBINED_WEIGHT = 256 * MIB
_PAUSE_AFTER_A_LOSS = 4
"""When combining a buffer doesn't pay, this many times its weight is written without trying."""


class MapOutput(NamedTuple):
    records: int
    bytes: int
    spilled: int
    """Bytes that were written before the map ended."""
    digest: int


class MapOutputWriter:
    """Unless `finish` is called, leaving the `with` block removes the file."""

    def __init__(
        self,
        path: Path,
        scheme: KeyScheme,
        partitions: int,
        memory: int,
        combine: Combine | None = None,
        pulse: Callable[[], None] = lambda: None,
        on_written: Callable[[pa.RecordBatch], None] = lambda batch: None,
        worthwhile: float = 0.5,
    ) -> None:
        """`combine` runs only while it leaves at most the `worthwhile` share of the rows."""
        self._path = path
        self._scheme = scheme
        self._partitions = partitions
        self._combine = combine
        self._pulse = pulse
        self._on_written = on_written
        useful = max(_CACHED_WEIGHT, min(partitions * _WEIGHT_PER_PARTITION, memory // 3))
        self._plain_limit = min(memory, useful)
        self._combined_limit = min(memory, max(useful, _COMBINED_WEIGHT))
        self._pause = 0
        self._frame_limit = min(memory // 4, _CACHED_WEIGHT)
        self._buffer = Buffer()
        self._payoff = Payoff(worthwhile)
        self._frames: defaultdict[int, list[int]] = defaultdict(list)
        self._digest = xxh3_64()
        self._records = 0
        self._size = 0
        with writing_to(path.parent):
            self._file = FileIO(path, "w")

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        if not self._file.closed:
            self._file.close()
            self._path.unlink()

    def add(self, batch: pa.RecordBatch) -> None:
        for piece, piece_weight in pieces(decoded(batch), self._limit // 2):
            if piece_weight > self._limit:
                self._write(piece)  # One huge record, which joining to others would copy.
                continue
            if self._buffer.would_pickle(piece):
                self._spill(keep_below=0)
            self._buffer.add(piece, piece_weight)
            if self._buffer.weight >= self._limit:
                self._spill(keep_below=self._limit // 2)

    def finish(self, tag: Callable[[], str] = str) -> MapOutput:
        """Completes the file. Every reducer gets to see the tag, which is made last."""
        spilled = self._size
        self._spill(keep_below=0)
        digest = self._digest.intdigest() % DIGEST_MODULUS
        index = pack_index(self._size, self._frames, self._partitions, digest, tag())
        with writing_to(self._path.parent):
            write_fully(self._file, index)
            self._file.close()
        return MapOutput(self._records, self._size, spilled, digest)

    @property
    def _limit(self) -> int:
        return self._combined_limit if self._combine and self._pause <= 0 else self._plain_limit

    def _spill(self, keep_below: int) -> None:
        """Writes the buffer out, unless combining makes it so small that it can take more."""
        if self._pause > 0:
            self._pause -= self._buffer.weight
        elif self._combine and self._buffer:
            pause = _PAUSE_AFTER_A_LOSS * self._buffer.weight
            if not self._combine_buffer(self._combine):
                self._pause = pause
            elif self._buffer.weight < keep_below:
                return
        # A combiner's buffer is too large to be partitioned within the processor's cache.
        for run in gathered(self._buffer.take_all(), self._plain_limit):
            self._write(concat_batches(run))

    def _combine_buffer(self, combine: Combine) -> bool:
        """Says whether it paid."""
        if not self._payoff.is_likely(self._buffer.keys):
            return False
        batch, rows_after = self._buffer.drain(), 0
        for combined in combine(batch):
            self._buffer.add(decoded(combined))
            rows_after += combined.num_rows
            self._pulse()
        return self._payoff.record(batch.num_rows, rows_after)

    def _write(self, batch: pa.RecordBatch) -> None:
        counts = np.array([batch.num_rows])
        if self._partitions > 1:
            partition_of = self._scheme.partition(batch.column(KEY), self._partitions)
            batch, counts = in_order_of(partition_of, self._partitions, batch)
        is_small = weight(batch) <= self._frame_limit
        start = 0
        with writing_to(self._path.parent):
            for partition in np.flatnonzero(counts).tolist():
                rows = batch.slice(start, counts[partition])
                for piece, _ in [(rows, 0)] if is_small else pieces(rows, self._frame_limit):
                    self._append(partition, piece)
                start += rows.num_rows
        self._records += batch.num_rows
        if any(PICKLED in types_in(kind) for kind in batch.schema.types):
            SlowPath.PICKLED_RECORDS.add(batch.num_rows)
        self._on_written(batch)
        self._pulse()

    def _append(self, partition: int, batch: pa.RecordBatch) -> None:
        size, checksum = write_frame(self._file, batch, seed=partition)
        self._frames[partition] += self._size, size
        self._size += size
        self._digest.update(checksum.to_bytes(8))
