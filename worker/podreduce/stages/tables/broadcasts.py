"""What a map task reads when it does joins itself: its split of one input, and all of others."""

from collections.abc import Iterator, Sequence
from typing import NamedTuple

import pyarrow as pa

from podreduce.inputs.splits import Split
from podreduce.records.shape import Shape


class Input(NamedTuple):
    """The rows that reach one of a step's feeds, before the feed's own chain."""

    step: str
    feed: int
    is_result: bool
    """Of an earlier step, and not a file or a table."""
    shape: Shape | None
    schema: pa.Schema
    splits: Sequence[Split] = ()
    join: "Broadcast | None" = None
    """In place of splits, if they are the result of a step that was skipped."""
    are_states: bool = False
    """The step that stored them has done the chain and the partial aggregate already."""

    @property
    def size(self) -> int:
        return sum(split.size for own in self.stored() for split in own.splits)

    @property
    def streamed(self) -> "Input":
        """The input whose splits are shared out among the tasks."""
        return self.join.sides[1 - self.join.whole].streamed if self.join else self

    def stored(self) -> Iterator["Input"]:
        """All of the files, tables and results that the rows are made of."""
        if not self.join:
            yield self
        for side in self.join.sides if self.join else ():
            yield from side.stored()

    def without_streamed_splits(self) -> "Input":
        if not self.join:
            return self._replace(splits=())
        sides = list(self.join.sides)
        sides[1 - self.join.whole] = sides[1 - self.join.whole].without_streamed_splits()
        return self._replace(join=self.join._replace(sides=sides))


class Broadcast(NamedTuple):
    """A join, of which every task reads one side whole."""

    step: str
    sides: Sequence[Input]
    whole: int
    schemas: Sequence[pa.Schema]
    """Of the step's inputs."""
