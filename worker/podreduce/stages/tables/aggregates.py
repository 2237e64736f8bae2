"""Folds a declared aggregate's states, on both sides of the shuffle, and makes its result."""

from collections.abc import Iterator, Sequence
from itertools import islice

import numpy as np
import pyarrow as pa

from podreduce.model.errors import JobError, Reason
from podreduce.records.arrays import Rows, from_numpy, to_numpy
from podreduce.records.batches import concat_batches
from podreduce.records.keys.definition import keys_to_python
from podreduce.records.keys.grouping import number_groups
from podreduce.records.shape import KEY, VALUE, pairs
from podreduce.records.types.lossless import from_python, is_tuple
from podreduce.shuffle.groups import Groups
from podreduce.stages.blame import UsageError, blaming, show
from podreduce.stages.declarations import Aggregate
from podreduce.stages.functions.large_group import pieces_of_group
from podreduce.stages.stage import Batches, Findings
from podreduce.stages.tables.columns import columns_read, settled_meaning
from podreduce.stages.tables.folds import Grouping
from podreduce.stages.tables.measures import recipe_for

CULPRIT = "the aggregate"
_ONLY_IF = "only_if"
"""The column that marks states which count under just one meaning of `by`. It is 0 or null for all
others, and absent from a batch that has none."""


def state_batch(keys: pa.Array, states: Sequence[pa.Array], only_if: int = 0) -> pa.RecordBatch:
    batch = pa.record_batch([keys, *states], [KEY, *map("state{}".format, range(len(states)))])
    return batch.append_column(_ONLY_IF, pa.repeat(only_if, len(keys))) if only_if else batch


class Aggregator:
    def __init__(self, declared: Aggregate) -> None:
        self._declared = declared
        self._recipes = list(map(recipe_for, declared.measures))
        self._folds = [fold for recipe in self._recipes for fold in recipe.folds]

    def combine(self, states: pa.RecordBatch) -> Batches:
        for only_if, rows in _by_condition(states):
            numbers, keys = number_groups(rows[KEY])
            own = [rows[f"state{number}"] for number in range(len(self._folds))]
            yield state_batch(keys, self._folded(own, numbers, len(keys)), only_if)

    def reduce(self, findings: Findings, groups: Iterator[Groups]) -> Batches:
        meaning = settled_meaning(self._declared.by, findings.meanings_of_by)
        for first in groups:
            self._check_fields_found(findings)
            held: list[pa.RecordBatch] = []
            for piece in pieces_of_group(first, groups):
                held += filter(len, [self._fold_sorted(piece, meaning)])
                # Distinct values pile up, so they are folded again only when they may have doubled.
                if held[1:] and (
                    not piece.more or sum(b.nbytes for b in held) > 2 * held[0].nbytes
                ):
                    held = list(self.combine(concat_batches(held)))
            yield from map(self._finish, held)

    def _fold_sorted(self, groups: Groups, meaning: int) -> pa.RecordBatch:
        keys, numbers = groups.keys, groups.numbers
        states = [groups.column(f"state{number}") for number in range(len(self._folds))]
        if _ONLY_IF in groups.source.schema.names:
            counts = np.isin(_conditions(groups.column(_ONLY_IF)), (0, meaning))
            kept, numbers = np.unique(numbers[counts], return_inverse=True)
            keys, states = keys.take(kept), [state.filter(from_numpy(counts)) for state in states]
        return state_batch(keys, self._folded(states, numbers, len(keys)))

    def _folded(self, states: list[pa.Array], numbers: Rows, count: int) -> list[pa.Array]:
        if not count:
            return states
        with blaming(CULPRIT):
            grouping = Grouping(numbers, count)
            return [fold(state, grouping) for fold, state in zip(self._folds, states, strict=True)]

    def _finish(self, folded: pa.RecordBatch) -> pa.RecordBatch:
        declared, states = self._declared, iter(folded.columns[1:])
        with blaming(CULPRIT):
            columns = _key_fields(folded[KEY], declared.by)
            columns += [r.finish(*islice(states, len(r.folds))) for r in self._recipes]
        if declared.gives_pairs:
            return pairs(*columns)
        return pa.record_batch(
            columns, [*(declared.by or [KEY]), *(m.name for m in declared.measures)]
        )

    def _check_fields_found(self, findings: Findings) -> None:
        """Any JSON object may lack a field, but one that all of them lack is probably misspelt."""
        for name in columns_read(self._declared):
            if name not in findings.fields:
                raise JobError(
                    Reason.BAD_INPUT,
                    f"the aggregate needs a field {name!r}, which no record of the input has. "
                    "If that can be so, declare the field in the input's `types`",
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
