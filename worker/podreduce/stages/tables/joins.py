"""Joins two tables of any size and skew in bounded memory.

DuckDB matches the keys of one block of each side, and Arrow takes the rows. A side that is larger
than a block is split by hash, and what is still too large, as one hot key is, goes block by block.
"""

from collections.abc import Iterable, Iterator, Sequence
from functools import cached_property
from itertools import chain, islice, pairwise

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

from podreduce.model.errors import JobError, Reason
from podreduce.model.quantity import MIB
from podreduce.records.arrays import Rows, from_numpy, to_numpy, valid_rows
from podreduce.records.batches import concat_batches, cut_points, decoded, row_sizes
from podreduce.records.keys.grouping import one_row_of_each
from podreduce.records.keys.hashing import hash_keys
from podreduce.records.shape import KEY
from podreduce.records.types.decimals import as_floats
from podreduce.records.types.lossless import tuple_column
from podreduce.records.types.widening import MixedTypesError, padded_row_bytes, widened_to
from podreduce.shuffle.buckets import Buckets
from podreduce.shuffle.budget import weight
from podreduce.shuffle.spool import Spool
from podreduce.sql.engine import QueryError, shared_engine
from podreduce.sql.evaluation import no_rows
from podreduce.stages import operations as ops
from podreduce.stages.stage import Batches, TaskContext
from podreduce.stages.tables.schemas import key_types, names_from_right

LEFT, RIGHT = SIDES = (0, 1)
_KEEPS_UNMATCHED = {"left": (LEFT,), "anti": (LEFT,), "right": (RIGHT,), "full": SIDES}
_RESULT_BYTES = 4 * MIB
_LEAST_BLOCK = 32 * MIB


def broadcastable(declared: ops.Join) -> list[int]:
    """The sides of which no task has to know whether a row matched in another."""
    whole = (LEFT,) if declared.how == "semi" else _KEEPS_UNMATCHED.get(declared.how, ())
    return [side for side in (RIGHT, LEFT) if side not in whole]


def block_weight(shuffle_memory: int) -> int:
    return shuffle_memory // 3


class _Block:
    """Some rows of one side, and which of them have found a match."""

    def __init__(self, rows: pa.RecordBatch, keys: list[pa.Array]) -> None:
        self.rows, self.matched = rows, np.zeros(len(rows), bool)
        names = [f"key{number}" for number in range(len(keys))]
        self.keys = pa.record_batch([from_numpy(np.arange(len(rows))), *keys], ["row", *names])

    @cached_property
    def sizes(self) -> Rows:
        return row_sizes(self.rows)


class Joiner:
    def __init__(self, declared: ops.Join, schemas: Sequence[pa.Schema], task: TaskContext) -> None:
        self._declared, self._schemas, self._task = declared, schemas, task
        self._keys = list(zip(*declared.on, strict=True))
        self._key_types = key_types(declared, *schemas)
        self._unmatched = _KEEPS_UNMATCHED.get(declared.how, ())
        self._gives_pairs = declared.how not in ("semi", "anti")
        self._limit = block_weight(task.shuffle_memory)
        self.spilled = 0

    def keyed(self, side: int, batches: Batches) -> Batches:
        """For the shuffle. The key is a hash, and the other columns' names tell the side."""
        for batch in map(decoded, batches):
            if side == RIGHT and not self._gives_pairs:  # One row of a key says as much as all.
                keys = self._key_columns(side, batch)
                batch = batch.take(from_numpy(one_row_of_each(tuple_column(keys))))
            keys = self._key_columns(side, batch)
            hashes = from_numpy(hash_keys(tuple_column(keys)).astype(np.int32))
            names = [f"{side}.{name}" for name in batch.schema.names]
            keyed = pa.record_batch([hashes, *batch.columns], [KEY, *names])
            if side not in self._unmatched and any(key.null_count for key in keys):
                keyed = keyed.filter(from_numpy(np.all(list(map(valid_rows, keys)), axis=0)))
            yield keyed

    def shuffled(self, batches: Iterable[pa.RecordBatch]) -> Batches:
        scratch = self._task.scratch
        # Batches that only wait take less than half their weight.
        with Spool(scratch, 2 * self._limit) as left, Spool(scratch, 2 * self._limit) as right:
            for batch in batches:
                (left, right)[int(batch.schema.names[1][0])].add(batch)
            is_small = min(left.weight, right.weight) <= self._limit
            sides = ([spool] if is_small else self._buckets(spool) for spool in (left, right))
            for pair in zip(*sides, strict=True):
                yield from self._block_by_block(int(pair[RIGHT].weight <= pair[LEFT].weight), pair)
            self.spilled += left.spilled + right.spilled

    def broadcast(self, side: int, whole: Batches, others: Batches) -> Batches:
        """`whole` is all of that side, and `others` some rows of the other."""
        runs = _runs(map(decoded, whole), self._limit)
        if len(first := list(islice(runs, 2))) > 1:  # It was planned for a query, which spills.
            whole = chain.from_iterable(chain(first, runs))
            yield from self.shuffled(chain(self.keyed(side, whole), self.keyed(1 - side, others)))
            return
        held = self._block(side, first.pop() if first else [])
        # Each block of the others has the held keys hashed anew, so it shouldn't be much smaller.
        limit = min(self._limit, max(_LEAST_BLOCK, 4 * weight(held.rows)))
        for run in _runs(map(decoded, others), limit):
            block = self._block(1 - side, run)
            yield from self._matched(side, held, block)
            yield from self._alone(1 - side, block)

    def _buckets(self, spool: Spool) -> Iterator[Spool]:
        buckets = Buckets(self._task.scratch, 2 * self._limit)
        with spool:
            buckets.add_all(spool, KEY, self._task.pulse)
        self.spilled += buckets.spilled
        return buckets.each()

    def _block_by_block(self, side: int, spools: Sequence[Spool]) -> Batches:
        """That side is read once, and the other once for each of its blocks."""
        rows_left, matched = spools[side].rows, dict[int, NDArray[np.uint8]]()
        for run in _runs(spools[side], self._limit) if rows_left else iter([[]]):
            rows_left -= sum(map(len, run))
            held = self._block(side, run)
            for number, others in enumerate(_runs(spools[1 - side], self._limit)):
                block = self._block(1 - side, others)
                if number in matched:
                    block.matched |= np.unpackbits(matched[number], count=len(block.rows)) > 0
                yield from self._matched(side, held, block)
                if rows_left:
                    matched[number] = np.packbits(block.matched)
                else:
                    yield from self._alone(1 - side, block)
                del block
            yield from self._alone(side, held)
            del held

    def _block(self, side: int, batches: list[pa.RecordBatch]) -> _Block:
        """Empties the list, whose memory is needed."""
        names = self._schemas[side].names
        rows = concat_batches(batches) if batches else no_rows(self._schemas[side])
        batches.clear()
        rows = pa.record_batch(rows.columns[-len(names) :], names)
        self._task.pulse()
        return _Block(rows, self._key_columns(side, rows))

    def _key_columns(self, side: int, rows: pa.RecordBatch) -> list[pa.Array]:
        try:
            return [
                as_floats(rows[name])
                if kind == pa.float64()
                else widened_to(rows[name], kind, name)
                for name, kind in zip(self._keys[side], self._key_types, strict=True)
            ]
        except MixedTypesError as error:
            raise JobError(Reason.BAD_INPUT, f"the join's key {error.args[0]}") from None

    def _matched(self, side: int, held: _Block, other: _Block) -> Batches:
        """Marks the rows that match, and gives their pairs where the join has any."""
        left, right = (held, other) if side == LEFT else (other, held)
        if not (len(left.rows) and len(right.rows)):
            return
        if not self._gives_pairs:
            for (rows,) in _matches("semi join", "probed.row", left, right):
                left.matched[rows] = True
            return
        is_swapped = len(left.rows) < len(right.rows)
        columns = "hashed.row, probed.row" if is_swapped else "probed.row, hashed.row"
        blocks = (right, left) if is_swapped else (left, right)
        for ours, theirs in _matches("join", columns, *blocks):
            if self._unmatched:
                left.matched[ours] = right.matched[theirs] = True
            for start, end in pairwise(
                cut_points(left.sizes[ours] + right.sizes[theirs], _RESULT_BYTES)
            ):
                pair = from_numpy(ours[start:end]), from_numpy(theirs[start:end])
                yield self._beside(left.rows.take(pair[LEFT]), right.rows.take(pair[RIGHT]), LEFT)
                self._task.pulse()

    def _alone(self, side: int, block: _Block) -> Batches:
        """The rows that are in the result without a partner's columns."""
        is_semi = self._declared.how == "semi" and side == LEFT
        if not (is_semi or side in self._unmatched):
            return
        if not len(wanted := np.flatnonzero(block.matched == is_semi)):
            return
        padding = padded_row_bytes(self._schemas[1 - side])
        for start, end in pairwise(cut_points(block.sizes[wanted] + padding, _RESULT_BYTES)):
            rows = block.rows.take(from_numpy(wanted[start:end]))
            nulls = no_rows(self._schemas[1 - side]).take(pa.nulls(len(rows), pa.int8()))
            pair = (rows, nulls) if side == LEFT else (nulls, rows)
            yield self._beside(*pair, side) if self._gives_pairs else rows

    def _beside(self, left: pa.RecordBatch, right: pa.RecordBatch, present: int) -> pa.RecordBatch:
        declared = self._declared
        columns = dict(zip(left.schema.names, left.columns, strict=True))
        if declared.how in ("right", "full"):
            keys = self._key_columns(present, (left, right)[present])
            for (ours, theirs), key in zip(declared.on, keys, strict=True):
                if ours == theirs:
                    columns[ours] = right[ours] if declared.how == "right" else key
        added = names_from_right(declared, left.schema.names, right.schema.names)
        return pa.record_batch(columns | {new: right[name] for name, new in added.items()})


def _matches(join: str, columns: str, probed: _Block, hashed: _Block) -> Iterator[list[Rows]]:
    keys = ", ".join(probed.keys.schema.names[1:])
    query = f"select {columns} from probed {join} hashed using ({keys})"
    try:
        for batch in filter(
            len, shared_engine().stream(query, probed=probed.keys, hashed=hashed.keys)
        ):
            yield list(map(to_numpy, batch.columns))
    except QueryError as error:
        raise JobError(Reason.TASK_FAILED, f"the join can't compare its keys: {error}") from None


def _runs(batches: Iterable[pa.RecordBatch], limit: int) -> Iterator[list[pa.RecordBatch]]:
    run: list[pa.RecordBatch] = []
    total = 0
    for batch in batches:
        if run and total + weight(batch) > limit:
            yield run
            run, total = [], 0
        run.append(batch)
        total += weight(batch)
    if run:
        yield run
