"""Chooses between broadcasting one side of a join and shuffling both."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from typing import NamedTuple

from podreduce.formats.registry import format_named
from podreduce.inputs.parts import PartsSource
from podreduce.model.quantity import MIB, describe_bytes
from podreduce.shuffle.budget import weight_of_rows
from podreduce.sql.engine import NotInSqlError
from podreduce.stages import operations as ops
from podreduce.stages.graph import Feed, Graph, Node
from podreduce.stages.tables.broadcasts import Broadcast, Input
from podreduce.stages.tables.joins import SIDES, broadcastable
from podreduce.stages.tables.queries import Query
from podreduce.tasks.host import Worker
from podreduce.tasks.query_plans import LARGEST_ROWS_SPLIT

_STORED = 2
"""The number of the input that holds the smaller side, after those of the left and the right."""
_NAMES = ("left", "right")
_MOST_SHRINKAGE = 2
"""How much smaller than its files a side may turn out, by leaving columns out."""
_MOST_REREADING = 4
"""How many times its inputs' size the tasks may read of whole sides, before a shuffle is faster."""
_MOST_SLOTS_OF_FILES = 4
"""A query hashes only the columns and rows that it needs, and spills what still doesn't fit."""
_QUICKLY_PARSED = 1 * MIB


class JoinPlan(NamedTuple):
    mapped: list[int]
    """The inputs that get map tasks."""
    broadcast: Broadcast | None = None
    stored_side: int = 0
    strategy: str = ""


@dataclass(frozen=True)
class JoinPlanner:
    worker: Worker
    graph: Graph
    node: Node
    """The join's step."""
    inputs: Mapping[int, Input]
    stored: Mapping[int, PartsSource]
    limit: int
    """The weight of the rows that a task can hold."""

    def plan_side(self) -> JoinPlan:
        """For the step before the join: stores the side that is most likely to fit."""
        if self._broadcast(SIDES):
            return JoinPlan([])
        side = min(self._broadcastable, key=lambda side: self.inputs[side].size)
        feed, given = self.node.feeds[side], self.inputs[side]
        has_work = feed.external or feed.chain.operations or given.join
        may_fit = given.join or _may_drop_rows(feed) or given.size <= _MOST_SHRINKAGE * self.limit
        return JoinPlan([side] if has_work and may_fit else [])

    def plan_join(self) -> JoinPlan:
        feeds, stored_side = list(SIDES), 0
        if _STORED in self.stored and self.stored[_STORED].parts:
            stored_side = self.stored[_STORED].contents.written_from
            feeds[stored_side] = _STORED
        if not (join := self._broadcast(feeds)):
            return JoinPlan(feeds, None, stored_side, "shuffles both sides")
        size = describe_bytes(join.sides[join.whole].size)
        strategy = f"broadcasts the {_NAMES[join.whole]} side ({size})"
        return JoinPlan([feeds[1 - join.whole]], join, stored_side, strategy)

    def can_run_in_its_reader(self, join: Broadcast) -> bool:
        """Whether the step needn't run, because the next one's queries can do the join."""
        readers = [each for each in self.graph.readers_of(self.node.name) if not each[0].side_of]
        if len(readers) != 1 or self.worker.spec.resumable:
            return False
        reader, feed = readers[0]
        chain = reader.feeds[feed].mapper
        return (
            isinstance(chain, ops.Chain)
            and chain.is_sql
            and not reader.step.total_order  # Its plan maps a sample of the stored rows.
            and self._is_sql(lambda query: query.chain(query.joined(join), self.node.after))
        )

    @property
    def _broadcastable(self) -> list[int]:
        assert isinstance(self.node.step.reducer, ops.Join)
        return broadcastable(self.node.step.reducer)

    def _broadcast(self, feeds: Sequence[int]) -> Broadcast | None:
        """`feeds` are those that hold the left side and the right."""
        sides = [self.inputs[feed] for feed in feeds]
        schemas = [given.schema for given in self.inputs.values()]
        for side in sorted(self._broadcastable, key=lambda side: sides[side].size):
            join = Broadcast(self.node.name, sides, side, schemas)
            if self._fits_in_memory(feeds[side]) or self._suits_a_query(join):
                return join
        return None

    def _fits_in_memory(self, feed: int) -> bool:
        """Every task runs that input's chain, so it can't be Python, which may count or vary."""
        stored = self.stored.get(feed)
        return bool(
            stored
            and self.node.feeds[feed].chain.is_sql
            and stored.size <= self.limit
            and weight_of_rows(stored.contents.rows, stored.size) <= self.limit
        )

    def _suits_a_query(self, join: Broadcast) -> bool:
        total = sum(side.size for side in join.sides)
        whole = total - (streamed := join.sides[1 - join.whole].streamed.size)
        tasks = max(self.worker.job_slots, streamed // LARGEST_ROWS_SPLIT)
        return (
            whole <= _MOST_SLOTS_OF_FILES * self.worker.slot_memory
            and whole * tasks <= max(_MOST_REREADING * total, self.limit)
            and all(map(self._is_quick_to_read, join.sides[join.whole].stored()))
            and self._is_sql(lambda query: query.joined(join))
        )

    def _is_quick_to_read(self, given: Input) -> bool:
        feed = self.graph.node(given.step).feeds[given.feed]
        if not feed.external or feed.reader:
            return not feed.reader
        form = format_named(feed.external.format)
        return bool(form.statistics_reader or form.table) or given.size <= _QUICKLY_PARSED

    def _is_sql(self, write: Callable[[Query], object]) -> bool:
        try:
            write(Query(self.graph))
        except NotInSqlError:
            return False
        return not self.worker.spec.max_bad_records


def _may_drop_rows(feed: Feed) -> bool:
    return not all(isinstance(each, ops.Select | ops.Map) for each in feed.chain.operations)
