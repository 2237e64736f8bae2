"""A source: anything that a step's map tasks can read."""

import math
from abc import ABC, abstractmethod
from collections.abc import Generator, Iterable, Iterator, Sequence
from itertools import chain, islice
from pathlib import Path
from typing import NamedTuple

import pyarrow as pa

from podreduce.formats.chunks import Chunk
from podreduce.formats.pieces import Piece
from podreduce.formats.scan import PlainPiece, ReadOptions
from podreduce.inputs.packing import LARGEST_SPLIT, default_split_size, refuse_too_many
from podreduce.inputs.splits import Split
from podreduce.model.quantity import KIB
from podreduce.model.reports import MAX_TASKS
from podreduce.records.shape import Shape
from podreduce.sql.engine import NotInSqlError

SHARE_OF_A_SLOW_SLOT = 128 * KIB
"""A model or a service takes longer over this many bytes than a pod takes to start."""
HADOOP_SLACK = 1.1
"""Hadoop lets a file's last split be this much larger than the others."""


class SplitSize(NamedTuple):
    size: int
    is_exact: bool
    """The job set it, so it is not rounded to make the splits even."""
    whole_up_to: float = 0
    """Text files of up to this size are not cut."""


class Source(ABC):
    """The plan task asks for the shape and the splits, and each map task reads one split."""

    def shape(self) -> Shape | None:
        """None where the job's code makes the records, so that only each chunk can declare it."""
        return None

    def weight(self) -> int:
        """About how many bytes there are to read, or 0 if the source sizes its own splits."""
        return 0

    @abstractmethod
    def splits(self, size: SplitSize) -> Iterable[Split]: ...

    @abstractmethod
    def read(self, split: Split, shape: Shape | None, options: ReadOptions) -> Generator[Chunk]:
        """The split's records in order, in chunks that are not empty."""

    def plain_pieces(
        self, pieces: Sequence[Piece], schema: pa.Schema, links: Iterator[Path | None]
    ) -> list[PlainPiece]:
        """For DuckDB to read itself, at the next of those paths. Raises NotInSqlError."""
        raise NotInSqlError


def plan_splits(
    sources: Sequence[Source],
    split_size: int | None,
    *,
    slots: int,
    job_slots: int,
    whole_up_to: int | None = None,
    is_slow: bool = False,
) -> list[Split]:
    """The splits of a round, in the sources' order.

    `slots` are those of this worker, and `job_slots` all that the job may get. With `whole_up_to`,
    files of that size stay whole, and so do any that Hadoop would not cut, which aims at two splits
    of at most a block each. A command that skips a header line relies on that.
    """
    total = sum(source.weight() for source in sources)
    size = SplitSize(split_size or default_split_size(total, slots, job_slots), bool(split_size))
    if is_slow and not split_size:
        busy = max(1, min(job_slots, total // SHARE_OF_A_SLOW_SLOT))
        size = size._replace(size=min(size.size, math.ceil(total / busy) or 1))
    if whole_up_to is not None and not split_size:
        largest = HADOOP_SLACK * max(whole_up_to, min(total / 2, LARGEST_SPLIT))
        size = size._replace(whole_up_to=largest)
    listed = chain.from_iterable(source.splits(size) for source in sources)
    splits = list(islice(listed, MAX_TASKS + 1))
    refuse_too_many(len(splits))
    return splits
