"""Chooses between broadcasting one side of a join and shuffling both."""

from collections.abc import Mapping, Sequence
from typing import NamedTuple

from podreduce.inputs.parts import PartsSource
from podreduce.model.quantity import describe_bytes
from podreduce.shuffle.budget import weight_of_rows
from podreduce.stages import operations as ops
from podreduce.stages.graph import Feed, Node
from podreduce.stages.tables.joins import SIDES, broadcastable

_STORED = 2
"""The number of the input that holds the smaller side, after those of the left and the right."""
_NAMES = ("left", "right")
_MOST_SHRINKAGE = 2
"""How much smaller than its files a side may turn out, by leaving columns out."""


class JoinPlan(NamedTuple):
    mapped: list[int]
    """The inputs that get map tasks."""
    broadcast: int | None = None
    """The input that each of those reads whole."""
    stored_side: int = 0
    strategy: str = ""


def plan_side(
    node: Node, sizes: Sequence[int], stored: Mapping[int, PartsSource], limit: int
) -> JoinPlan:
    """For the step before a join: stores the side that is most likely to fit in `limit`."""
    assert node.side_of
    sides = broadcastable(node.side_of)
    if _smallest_that_fits(node, sides, stored, limit) is not None:
        return JoinPlan([])
    side = min(sides, key=sizes.__getitem__)
    feed = node.feeds[side]
    may_fit = _may_drop_rows(feed) or sizes[side] <= _MOST_SHRINKAGE * limit
    return JoinPlan([side] if may_fit and (feed.external or feed.chain.operations) else [])


def plan_join(node: Node, stored: Mapping[int, PartsSource], limit: int) -> JoinPlan:
    assert isinstance(node.step.reducer, ops.Join)
    feeds, stored_side = list(SIDES), 0
    if _STORED in stored and stored[_STORED].parts:
        stored_side = stored[_STORED].contents.written_from
        feeds[stored_side] = _STORED
    candidates = [feeds[side] for side in broadcastable(node.step.reducer)]
    if (whole := _smallest_that_fits(node, candidates, stored, limit)) is None:
        return JoinPlan(feeds, None, stored_side, "shuffles both sides")
    side, size = feeds.index(whole), describe_bytes(stored[whole].size)
    strategy = f"broadcasts the {_NAMES[side]} side ({size})"
    return JoinPlan([feeds[1 - side]], whole, stored_side, strategy)


def _smallest_that_fits(
    node: Node, feeds: Sequence[int], stored: Mapping[int, PartsSource], limit: int
) -> int | None:
    """Every task runs that input's chain, so it can't be Python, which may count or vary."""
    fitting = [
        feed
        for feed in feeds
        if feed in stored
        and all(
            isinstance(each, ops.Where | ops.Select) for each in node.feeds[feed].chain.operations
        )
        and stored[feed].size <= limit
        and weight_of_rows(stored[feed].contents.rows, stored[feed].size) <= limit
    ]
    return min(fitting, key=lambda feed: stored[feed].size, default=None)


def _may_drop_rows(feed: Feed) -> bool:
    return not all(isinstance(each, ops.Select | ops.Map) for each in feed.chain.operations)
