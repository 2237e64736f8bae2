"""A sorted run on the scratch disk, in blocks whose first keys can be read ahead of them."""

import os
import pickle
from collections.abc import Iterable, Iterator
from io import FileIO
from itertools import pairwise
from pathlib import Path
from typing import NamedTuple

import pyarrow as pa
from xxhash import xxh3_64_intdigest

from podreduce.model.errors import AttemptError
from podreduce.records.batches import cut_points
from podreduce.records.shape import KEY
from podreduce.shuffle.budget import row_weights, weight
from podreduce.shuffle.frames import DamagedFrameError, read_frame, write_frame, write_fully
from podreduce.shuffle.groups import Groups, gather
from podreduce.shuffle.scheme import KeyScheme, Position
from podreduce.shuffle.scratch import writing_to


class RunBlock(NamedTuple):
    """A frame, which follows the pickled position of its first key."""

    start: int
    head_size: int
    head_checksum: int
    frame_size: int
    rows: int
    weight: int


class Run:
    def __init__(
        self, path: Path, stretches: Iterable[Groups], scheme: KeyScheme, block_weight: int
    ) -> None:
        """Writes the stretches, which follow each other in order."""
        self.path = path
        self.blocks: list[RunBlock] = []
        self.size = 0
        with writing_to(path.parent), FileIO(path, "w") as file:
            for stretch in stretches:
                source, rows = stretch.source, stretch.rows
                for start, end in pairwise(cut_points(row_weights(source), block_weight, rows)):
                    self._append(file, gather(source, rows[start:end]), scheme)
                del stretch, source, rows  # Their memory is needed for the next.

    def _append(self, file: FileIO, batch: pa.RecordBatch, scheme: KeyScheme) -> None:
        head = pickle.dumps(scheme.position(batch.column(KEY), 0), pickle.HIGHEST_PROTOCOL)
        write_fully(file, head)
        size, _ = write_frame(file, batch)
        checksum = xxh3_64_intdigest(head)
        self.blocks.append(
            RunBlock(self.size, len(head), checksum, size, len(batch), weight(batch))
        )
        self.size += len(head) + size


class Cursor:
    """Stands before a run's next block. Cursors compare by that block's first key."""

    def __init__(self, run: Run, file: FileIO) -> None:
        self._file = file
        self._blocks: Iterator[RunBlock] = iter(run.blocks)
        self.advance()

    def __lt__(self, other: "Cursor") -> bool:
        return self.position < other.position

    def advance(self) -> bool:
        """Moves on to the next block, if there is one."""
        block = next(self._blocks, None)
        if block is None:
            return False
        head = os.pread(self._file.fileno(), block.head_size, block.start)
        if xxh3_64_intdigest(head) != block.head_checksum:
            raise self._damaged("a checksum is wrong")
        self.block: RunBlock = block
        self.position: Position = pickle.loads(head)
        return True

    def read(self) -> pa.RecordBatch:
        start = self.block.start + self.block.head_size
        try:
            return read_frame(self._file, start, self.block.frame_size)
        except DamagedFrameError as error:
            raise self._damaged(error) from None

    def _damaged(self, cause: object) -> AttemptError:
        return AttemptError(f"the spill {self._file.name} is damaged: {cause}")
