"""Batches that can be read several times: in memory while they are few, and then on disk."""

import tempfile
from collections.abc import Iterator
from io import FileIO
from pathlib import Path
from typing import Self

import pyarrow as pa

from podreduce.shuffle.budget import weight
from podreduce.shuffle.frames import read_frame, write_frame
from podreduce.shuffle.scratch import writing_to


class Spool:
    def __init__(self, scratch: Path, limit: int) -> None:
        """It holds batches up to the weight `limit`."""
        self._scratch, self._limit = scratch, limit
        self._held: list[pa.RecordBatch] = []
        self._file: FileIO | None = None
        self._frames: list[tuple[int, int]] = []
        self.rows = 0
        self.weight = 0
        self.spilled = 0

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self._held.clear()
        if self._file:
            self._file.close()

    def add(self, batch: pa.RecordBatch, may_spill: bool = True) -> None:
        self._held.append(batch)
        self.rows += len(batch)
        self.weight += weight(batch)
        if self.weight <= self._limit or not may_spill:
            return
        with writing_to(self._scratch):
            self._file = self._file or tempfile.TemporaryFile(dir=self._scratch, buffering=0)  # noqa: SIM115
            for held in self._held:
                self._frames.append((self.spilled, size := write_frame(self._file, held)[0]))
                self.spilled += size
        self._held.clear()

    def __iter__(self) -> Iterator[pa.RecordBatch]:
        if self._file:
            yield from (read_frame(self._file, start, size) for start, size in self._frames)
        yield from self._held
