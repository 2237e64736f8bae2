"""Saves table operations what tasks, shuffles and stored results they can do without.

A task that runs as one query pays to start DuckDB and to read the whole sides of its joins, so
there are few such tasks.
"""

from collections.abc import Sequence
from contextlib import suppress
from dataclasses import replace

import pyarrow as pa

from podreduce.inputs.packing import (
    LARGEST_SPLIT,
    SHARE_OF_A_SLOT,
    Extent,
    default_split_size,
    pack_extents,
)
from podreduce.inputs.splits import Split
from podreduce.sql.engine import NotInSqlError
from podreduce.stages import operations as ops
from podreduce.stages.declarations import Aggregate, Declared
from podreduce.stages.graph import Graph, Node
from podreduce.stages.tables.broadcasts import Input
from podreduce.stages.tables.queries import LOADED_BYTES, Query
from podreduce.stages.tables.schemas import as_known, is_open
from podreduce.stages.tables.steps import StepSchemas
from podreduce.storage import Storage
from podreduce.storage.urls import parse
from podreduce.tasks.host import Worker
from podreduce.tasks.reading import plain_pieces

LARGEST_ROWS_SPLIT = 4 * LARGEST_SPLIT
"""A query's result waits in scratch space until the query has ended."""
_AGGREGATED_SPLITS = 4
"""How many times larger the splits are if the result is only an aggregate's states."""
_LARGEST_SPLIT = _AGGREGATED_SPLITS * LARGEST_ROWS_SPLIT
_SPLIT_PER_WHOLE_BYTE = 8
_DISTINCT_KEY_BYTES = 7
"""Keys that take more in a Parquet file have no small dictionary, so most of them are distinct.
Grouping them before the shuffle would only do the reducers' work twice."""
_MOST_SLOTS_PER_QUERY = 4
"""What a task does besides its query, or in place of one that fails, uses one core."""


def slots_per_query(
    worker: Worker, storage: Storage, graph: Graph, node: Node, given: Input
) -> int:
    """It is 0 if a query that aggregates the task's rows would not pay.

    On a job's only worker, slots can share one query, and so its joins' hash tables. That needs a
    round of one wave, so that the slots which lend their cores have no task.
    """
    streamed, slots, declared = given.streamed, worker.slots, node.step.reducer
    if not (streamed.splits and _has_small_result(graph, node, given)):
        return 1
    first = replace(streamed.splits[0], pieces=streamed.splits[0].pieces[:1])
    try:
        pieces = plain_pieces(worker.spec, graph, storage, streamed, [first], links=None)
    except NotInSqlError:
        if not (given.join and streamed.is_result and streamed.size <= LOADED_BYTES):
            return 1
    else:
        keys = declared.by if isinstance(declared, Aggregate) and not given.join else ()
        if sum(piece.sizes.get(key, 0) for piece in pieces for key in keys) > _DISTINCT_KEY_BYTES:
            return 0
    can_share = (
        worker.job_slots <= slots
        and slots * SHARE_OF_A_SLOT <= given.size
        and streamed.size <= slots * _LARGEST_SPLIT
        and _can_be_cut(worker, streamed.splits)
        and not worker.spec.max_bad_records
        and not parse(first.pieces[0].file.url).scheme  # One task would have to copy it all.
    )
    return max(n for n in range(1, _MOST_SLOTS_PER_QUERY + 1) if slots % n == 0) if can_share else 1


def _has_small_result(graph: Graph, node: Node, given: Input) -> bool:
    """Whether the task is one query, which leaves it little to do on its one core."""
    with suppress(NotInSqlError):
        Query(graph).giving_states(node, given)
        return True
    reducer = node.step.reducer
    is_top = isinstance(reducer, ops.Top) and not reducer.by and len(node.feeds) == 1
    return is_top and given.join is not None


def task_splits(worker: Worker, node: Node, given: Input, slots: int) -> Sequence[Split]:
    """`slots` is how many each task has."""
    splits, size, mapper = given.streamed.splits, given.streamed.size, node.mapper_of(given.feed)
    only_scans = isinstance(node.step.reducer, Aggregate) and not given.is_result
    only_scans &= _runs_no_code(mapper)
    is_worthwhile = (
        given.join or slots > 1 or (slots and only_scans and len(splits) > worker.job_slots)
    )
    if not (is_worthwhile and _can_be_cut(worker, splits)):
        return [replace(split, input=given.feed) for split in splits]
    growth = _AGGREGATED_SPLITS if isinstance(node.step.reducer, Aggregate) else 1
    wanted = max(growth * LARGEST_SPLIT, _SPLIT_PER_WHOLE_BYTE * (given.size - size))
    largest = size if slots > 1 else min(wanted, growth * LARGEST_ROWS_SPLIT)
    shared = max(slots, 1)
    even = default_split_size(size, worker.slots // shared, worker.job_slots // shared, largest)
    if _runs_no_code(mapper) and _runs_no_code(node.after):
        # Another pod isn't worth starting for a split that is smaller than the whole sides.
        even = max(even, min(given.size - size, size // (worker.slots // shared), largest))
    extents = [Extent(piece, split.replicas) for split in splits for piece in split.pieces]
    return list(pack_extents(given.feed, extents, even, exact=False))


def can_reduce_in_map(node: Node, given: Input, reducers: int, slots: int) -> bool:
    """For a round with one split: a small result of an earlier step, or one shared query."""
    is_sql = node.is_table and _runs_no_code(node.after)
    if not (is_sql and reducers) or isinstance(node.step.reducer, ops.Join | ops.Reduce):
        return False
    return (given.is_result and reducers == 1) or (slots > 1 and node.step.reducers in (None, 1))


def folding_reader(graph: Graph, node: Node, schemas: Sequence[pa.Schema]) -> str:
    """The step whose partial aggregate this one's reducers can do, so that they store less."""
    readers = [reader for reader, _ in graph.readers_of(node.name)]
    if not node.is_table or len(readers) != 1:
        return ""
    (reader,), declared = readers, readers[0].step.reducer
    chain = reader.feeds[0].mapper
    only_aggregates = isinstance(declared, Aggregate) and len(reader.feeds) == 1
    is_sql = isinstance(chain, ops.Chain) and chain.is_sql
    is_typed = not is_open(as_known(StepSchemas(node, schemas).result))
    return reader.name if only_aggregates and is_sql and is_typed else ""


def _runs_no_code(stage: Declared | None) -> bool:
    return stage is None or (isinstance(stage, ops.Chain) and stage.is_sql)


def _can_be_cut(worker: Worker, splits: Sequence[Split]) -> bool:
    are_blocks = all(s.share == 1 and s.pieces and s.pieces[0].coarse for s in splits)
    return are_blocks and not worker.spec.split_size
