"""Folds a declared aggregate's states, on both sides of the shuffle, and makes its result."""

from collections.abc import Iterable, Iterator, Sequence
from itertools import accumulate, islice

import numpy as np
import pyarrow as pa

from podreduce.model.errors import JobError, Reason
from podreduce.model.quantity import MIB, describe_bytes
from podreduce.records.arrays import Rows, from_numpy, to_numpy, valid_rows
from podreduce.records.batches import concat_batches, row_sizes
from podreduce.records.keys.definition import keys_to_python
from podreduce.records.keys.grouping import number_groups
from podreduce.records.shape import KEY, VALUE, pairs
from podreduce.records.types.lossless import from_python, is_tuple, tuple_column
from podreduce.shuffle.groups import Groups, gather
from podreduce.shuffle.spool import Spool
from podreduce.stages.blame import UsageError, blaming, show
from podreduce.stages.declarations import Aggregate
from podreduce.stages.functions.large_group import pieces_of_group
from podreduce.stages.stage import Batches, Findings, TaskContext
from podreduce.stages.tables.columns import columns_read, settled_meaning
from podreduce.stages.tables.folds import Grouping
from podreduce.stages.tables.measures import recipe_for
from podreduce.stages.tables.ranks import Piece

CULPRIT = "the aggregate"
_ONLY_IF = "only_if"
"""The column that marks states which count under just one meaning of `by`. It is 0 or null for all
others, and absent from a batch that has none."""
_HELD_VALUES = 16 * MIB
_COPIES_OF_A_RESULT = 16


def state_batch(keys: pa.Array, states: Sequence[pa.Array], only_if: int = 0) -> pa.RecordBatch:
    batch = pa.record_batch([keys, *states], [KEY, *map("state{}".format, range(len(states)))])
    return batch.append_column(_ONLY_IF, pa.repeat(only_if, len(keys))) if only_if else batch


def key_of(columns: list[pa.Array], count: int) -> pa.Array:
    if not columns:
        return from_numpy(np.zeros(count, np.int8))
    return columns[0] if len(columns) == 1 else tuple_column(columns)


class Aggregator:
    """A measure that needs its values in order gets them from a secondary sort.

    The shuffle's key is then a tuple: the group's key, and a field for each such measure, of
    which a row fills at most one. That measure's state counts how often the value came.
    """

    def __init__(self, declared: Aggregate) -> None:
        self._declared = declared
        self._recipes = [recipe_for(measure, declared.of_table) for measure in declared.measures]
        self._folds = [fold for recipe in self._recipes for fold in recipe.folds]
        firsts = accumulate((len(recipe.folds) for recipe in self._recipes), initial=0)
        self._ordered = [n for n, r in zip(firsts, self._recipes, strict=False) if r.needs_order]

    @property
    def group_fields(self) -> int | None:
        return 1 if self._ordered else None

    def for_shuffle(self, batches: Batches) -> Batches:
        return (
            (own for b in batches for own in self._values_in_key(b)) if self._ordered else batches
        )

    def _values_in_key(self, batch: pa.RecordBatch) -> Batches:
        nulls, states = pa.nulls(len(batch)), self._states_of(batch)
        for own in self._ordered:
            key = tuple_column(
                [batch[KEY], *(states[n] if n == own else nulls for n in self._ordered)]
            )
            counts = pa.array(np.ones(len(batch), np.int8), mask=~valid_rows(states[own]))
            # The other measures' states travel with the first one's values.
            are_along = own == self._ordered[0]
            kept = [
                s if are_along and n not in self._ordered else nulls for n, s in enumerate(states)
            ]
            kept[own] = counts
            yield pa.record_batch([key, *kept, *batch.columns[1 + len(kept) :]], batch.schema.names)

    def combine(self, states: pa.RecordBatch) -> Batches:
        for only_if, rows in _by_condition(states):
            numbers, keys = number_groups(rows[KEY])
            yield state_batch(
                keys, self._folded(self._states_of(rows), numbers, len(keys)), only_if
            )

    def reduce(self, task: TaskContext, groups: Iterator[Groups]) -> Batches:
        meaning = settled_meaning(self._declared.by, task.findings.meanings_of_by)
        for first in groups:
            self._check_fields_found(task.findings)
            held: list[pa.RecordBatch] = []
            with Spool(task.scratch, _HELD_VALUES) as values:
                for piece in pieces_of_group(first, groups):
                    held += filter(len, [self._fold_sorted(piece, meaning, values)])
                    self._check_fits(held, task.memory)
                    # Lists pile up, so they are folded again only when they may have doubled.
                    if held[1:] and (
                        not piece.more or sum(b.nbytes for b in held) > 2 * held[0].nbytes
                    ):
                        held = list(self.combine(concat_batches(held)))
                yield from (self.finish(folded, values) for folded in held)

    def of_no_rows(self) -> pa.RecordBatch:
        measures = self._declared.measures
        return pa.record_batch({m.name: [0 if "count" in m.function else None] for m in measures})

    def _states_of(self, batch: pa.RecordBatch) -> list[pa.Array]:
        return [batch[f"state{number}"] for number in range(len(self._folds))]

    def _fold_sorted(self, groups: Groups, meaning: int, values: Spool) -> pa.RecordBatch:
        keys, numbers = groups.keys, groups.numbers
        states = [groups.column(f"state{number}") for number in range(len(self._folds))]
        if self._ordered:
            keys, values_in_key = keys.flatten()[0], groups.source[KEY].flatten()[1:]
            states += [gather(own, groups.rows) for own in values_in_key]
        if _ONLY_IF in groups.source.schema.names:
            counts = np.isin(_conditions(groups.column(_ONLY_IF)), (0, meaning))
            kept, numbers = np.unique(numbers[counts], return_inverse=True)
            keys, states = keys.take(kept), [state.filter(from_numpy(counts)) for state in states]
        states, ordered = states[: len(self._folds)], states[len(self._folds) :]
        if ordered:
            columns = [from_numpy(numbers), *ordered, *(states[n] for n in self._ordered)]
            values.add(pa.record_batch(columns, list(map(str, range(len(columns))))))
        return state_batch(keys, self._folded(states, numbers, len(keys)))

    def _folded(self, states: list[pa.Array], numbers: Rows, count: int) -> list[pa.Array]:
        if not count:
            return states
        with blaming(CULPRIT):
            grouping = Grouping(numbers, count)
            return [fold(state, grouping) for fold, state in zip(self._folds, states, strict=True)]

    def _pieces(self, values: Iterable[pa.RecordBatch], place: int) -> Iterator[Piece]:
        for batch in values:
            rows = batch.select([0, 1 + place, 1 + len(self._ordered) + place])
            numbers, own, counts = rows.filter(rows[2].is_valid()).columns
            if len(own):
                yield Piece(to_numpy(numbers), own, to_numpy(counts))

    def finish(
        self, folded: pa.RecordBatch, values: Iterable[pa.RecordBatch] = ()
    ) -> pa.RecordBatch:
        """`folded` has one row for each group."""
        declared, states = self._declared, iter(folded.columns[1:])
        names = list(declared.by or ([] if declared.of_table else [KEY]))
        pieces = (self._pieces(values, place) for place in range(len(self._ordered)))
        with blaming(CULPRIT):
            columns = _key_fields(folded[KEY], declared.by)[: len(names)]
            for recipe in self._recipes:
                more = [next(pieces)] if recipe.needs_order else []
                columns.append(recipe.finish(*islice(states, len(recipe.folds)), *more))
        if declared.gives_pairs:
            return pairs(*columns)
        return pa.record_batch(columns, [*names, *(m.name for m in declared.measures)])

    def _check_fits(self, folded: list[pa.RecordBatch], memory: int) -> None:
        """The batches are several groups, or the pieces of one."""
        limit = memory // _COPIES_OF_A_RESULT
        has_list = any(measure.function == "list" for measure in self._declared.measures)
        if not has_list or sum(batch.nbytes for batch in folded) <= limit:
            return
        if (sizes := np.sum(list(map(row_sizes, folded)), axis=0)).max() > limit:
            (key,) = keys_to_python(folded[0][KEY].slice(int(sizes.argmax()), 1))
            raise JobError(
                Reason.TASK_FAILED,
                f"the list for the key {show(key)} is one value of over {describe_bytes(limit)}, "
                f"and `workers.slotMemory` has to be {_COPIES_OF_A_RESULT} times its size. Use "
                "reduce instead, which handles groups of any size",
            )

    def _check_fields_found(self, findings: Findings) -> None:
        """Any JSON object may lack a field, but one that all of them lack is probably misspelt."""
        for name in columns_read(self._declared):
            if name not in findings.fields:
                raise JobError(
                    Reason.BAD_INPUT,
                    f"the aggregate needs a field {name!r}, which no record of the input has. If "
                    "that is expected, declare the field in the input's `types`",
                )


def combine_values(declared: Aggregate, batch: pa.RecordBatch) -> list[pa.RecordBatch]:
    """A sum, min or max as the combiner of the job's own reducer: pairs in, and pairs out."""
    fold = recipe_for(declared.measures[0]).folds[0]
    numbers, keys = number_groups(batch[KEY])
    with blaming("the combiner"):
        return [pairs(keys, fold(batch[VALUE], Grouping(numbers, len(keys))))]


def _conditions(column: pa.Array) -> Rows:
    return to_numpy(column.cast(pa.int64()).fill_null(0))


def _by_condition(states: pa.RecordBatch) -> Iterator[tuple[int, pa.RecordBatch]]:
    if _ONLY_IF not in states.schema.names:
        yield 0, states
        return
    conditions = _conditions(states[_ONLY_IF])
    for only_if in np.flatnonzero(np.bincount(conditions)).tolist():
        yield only_if, states.filter(from_numpy(conditions == only_if))


def _key_fields(keys: pa.Array, names: tuple[str, ...]) -> list[pa.Array]:
    if len(names) < 2:
        return [keys]
    if is_tuple(keys.type) and keys.type.num_fields == len(names) and not keys.null_count:
        return list(keys.flatten())
    rows = keys_to_python(keys)
    for key in rows:
        if not isinstance(key, tuple) or len(key) != len(names):
            raise UsageError(f"groups by {list(names)}, but the mapper gave the key {show(key)}")
    return [from_python(field) for field in zip(*rows, strict=True)]
