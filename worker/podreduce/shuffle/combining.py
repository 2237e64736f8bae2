"""Runs a combiner on a map's buffered output, when counting shows that it pays."""

from collections.abc import Callable, Iterable, Iterator, Sequence

import numpy as np
import pyarrow as pa

from podreduce.model.errors import JobError, Reason
from podreduce.model.quantity import MIB
from podreduce.records.arrays import from_numpy
from podreduce.records.keys.definition import as_tuples, keys_to_python
from podreduce.records.keys.grouping import number_groups
from podreduce.records.keys.hashing import hash_keys
from podreduce.records.keys.sorting import sort_keys
from podreduce.records.shape import KEY
from podreduce.records.types.joining import concat_columns
from podreduce.shuffle.groups import Groups, in_batches
from podreduce.shuffle.scheme import KeyScheme

Combine = Callable[[pa.RecordBatch], Iterable[pa.RecordBatch]]
"""Turns unsorted rows into fewer. It may be skipped, or be run again on its own output."""

_ALWAYS_BELOW_ROWS = 10_000
_SAMPLE_ONE_IN = 64
_CHANCE = 8
"""Keeps a sample that is small by chance from deciding."""
_BATCH_WEIGHT = 8 * MIB


class Payoff:
    """Decides from counts alone, never from time, so that a map run twice gives the same bytes."""

    def __init__(self, worthwhile: float) -> None:
        """Combining pays if it leaves no more than this share of the rows."""
        self._worthwhile = worthwhile
        self._paid = False

    def is_likely(self, columns: Sequence[pa.Array]) -> bool:
        """Sampling by hash takes all copies of a key or none, so the distinct ones simply scale."""
        if self._paid or sum(map(len, columns)) < _ALWAYS_BELOW_ROWS:
            return True
        sample, rows = set[int](), 0
        for keys in columns:
            hashes, rows = hash_keys(keys), rows + len(keys)
            sample.update(hashes[hashes < np.uint64(2**64 // _SAMPLE_ONE_IN)].tolist())
            # If keys repeat enough within the first rows, there is no need to look at the rest.
            if _SAMPLE_ONE_IN * (len(sample) + _CHANCE) <= self._worthwhile * rows:
                return True
        return False

    def record(self, rows_before: int, rows_after: int) -> bool:
        """Says whether it paid."""
        self._paid = rows_after <= self._worthwhile * rows_before
        return self._paid


def by_group(
    stage: Callable[[Iterator[Groups]], Iterable[pa.RecordBatch]], scheme: KeyScheme
) -> Combine:
    """A combiner with a reducer's shape. Even in a secondary sort, it groups by the whole key."""

    def combine(batch: pa.RecordBatch) -> Iterator[pa.RecordBatch]:
        whole = Groups(batch, *sort_keys(batch.column(KEY)))
        keys_in, keys_out = as_tuples(whole.keys), []
        for combined in stage(in_batches([whole], _BATCH_WEIGHT)):
            if combined.num_rows:
                keys_out.append(as_tuples(combined.column(KEY)))
                yield combined
        if keys_out:
            _check_keys(keys_in, concat_columns(keys_out))

    return combine


def _check_keys(keys_in: pa.Array, keys_out: pa.Array) -> None:
    if keys_out.equals(keys_in):
        return
    groups, _ = number_groups(concat_columns([keys_in, keys_out]))
    new_rows = np.flatnonzero(~np.isin(groups[len(keys_in) :], groups[: len(keys_in)]))
    if len(new_rows):
        (key,) = keys_to_python(keys_out.take(from_numpy(new_rows[:1])))
        raise JobError(
            Reason.TASK_FAILED,
            f"the combiner yielded the key {key!r:.80}, which it was not given. A combiner may "
            "run any number of times, so it must leave keys as they are",
        )
