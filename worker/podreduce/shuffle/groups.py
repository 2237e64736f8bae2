"""Sorted records as a reducer or a combiner takes them."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from functools import cached_property
from itertools import pairwise

import numpy as np
import pyarrow as pa

from podreduce.records.arrays import Rows, from_numpy, is_text
from podreduce.records.batches import cut_points
from podreduce.records.keys.grouping import numbers_of_runs
from podreduce.records.shape import KEY
from podreduce.shuffle.budget import row_weights, weight


@dataclass(eq=False)
class Groups:
    """Whole groups in order, or one piece of one group. Columns are gathered only if asked for."""

    source: pa.RecordBatch
    rows: Rows
    """Which rows of the source these are."""
    starts: Rows
    """Where each group begins, counted in these rows. The first is 0."""
    more: bool = False
    """The group goes on. Its last piece says False, and holds no other group either."""

    @property
    def size(self) -> int:
        return len(self.rows)

    @cached_property
    def keys(self) -> pa.Array:
        """The first key of each group."""
        return gather(self.source.column(KEY), self.rows[self.starts])

    @cached_property
    def batch(self) -> pa.RecordBatch:
        if not is_text(self.source.column(KEY).type) or 2 * len(self.starts) > self.size:
            return gather(self.source, self.rows)
        # A group's text keys are all the same, and repeating one spares a cache miss for each.
        keys = gather(self.keys, self.numbers)
        names = self.source.schema.names
        return pa.record_batch(
            [keys if n == KEY else self.column(n) for n in names], schema=self.source.schema
        )

    @property
    def numbers(self) -> Rows:
        """Each row's group."""
        return numbers_of_runs(self.starts, self.size)

    def column(self, name: str) -> pa.Array:
        return gather(self.source.column(name), self.rows)

    def hand_over(self, name: str) -> pa.Array:
        """The column, as the last use of these groups.

        The generators that passed them along still refer to them, which would keep a huge record
        in memory while the next is read.
        """
        column = self.column(name)
        del self.source
        vars(self).pop("keys", None)
        return column


def gather(source: pa.Array | pa.RecordBatch, rows: Rows) -> pa.Array | pa.RecordBatch:
    """The rows in the given order. A single one, which may be huge, is not copied."""
    if len(source) == len(rows) == 1:
        return source
    return source.take(from_numpy(rows))


def in_order_of(numbers: Rows, count: int, batch: pa.RecordBatch) -> tuple[pa.RecordBatch, Rows]:
    """The rows sorted by their numbers, which are below `count`, and how many have each."""
    # A stable sort of 8- or 16-bit numbers is a radix sort.
    rows = numbers.astype(np.min_scalar_type(count - 1)).argsort(kind="stable")
    return gather(batch, rows), np.bincount(numbers, minlength=count)


def in_batches(stretches: Iterable[Groups], limit: int) -> Iterator[Groups]:
    """Cuts sorted stretches of any size, whose last group may go on, to about `limit` in weight."""
    continued = False
    for stretch in stretches:
        yield from _cut(stretch, limit, continued)
        continued = stretch.more
        del stretch  # Its memory is needed for the next one.


def _cut(stretch: Groups, limit: int, continued: bool) -> Iterator[Groups]:
    is_whole = not (continued or stretch.more)
    if stretch.size == 1 or (is_whole and weight(stretch.source) <= limit):
        yield stretch
        return
    edges = np.append(stretch.starts, stretch.size)
    points = np.array(cut_points(row_weights(stretch.source), limit, stretch.rows))
    group_of = edges.searchsorted(points, "right") - 1
    # A cut moves back to its group's start. Only a group with several cuts is kept in pieces.
    repeats = np.flatnonzero(group_of[1:] == group_of[:-1])
    cuts = {*edges[group_of], *points[repeats], *points[repeats + 1]}
    cuts.update(edges[group_of[repeats] + 1])
    if continued:
        cuts.add(edges[1])
    if stretch.more:
        cuts.add(edges[-2])
    for start, end in pairwise(sorted(cuts)):
        first, last = edges.searchsorted([start + 1, end])
        more = edges[last] != end or (end == stretch.size and stretch.more)
        starts = np.append(0, edges[first:last] - start)
        yield Groups(stretch.source, stretch.rows[start:end], starts, bool(more))
