"""The ways to choose each key's reducer."""

from collections.abc import Callable
from numbers import Integral
from typing import Any

import numpy as np
import pyarrow as pa

from podreduce.model.errors import JobError, Reason
from podreduce.records.arrays import Rows, from_numpy
from podreduce.records.keys.definition import as_tuples, keys_to_python
from podreduce.records.keys.grouping import number_groups
from podreduce.records.keys.hashing import hash_keys
from podreduce.records.keys.sorting import leading_words, sort_keys
from podreduce.records.types.joining import concat_columns

Partitioner = Callable[[pa.Array, int], Rows]
"""Given keys and the number of partitions, gives each key's partition."""

_FEW_BOUNDARIES = 32
"""Comparing each key with all of them beats a binary search."""


def by_hash(keys: pa.Array, partitions: int) -> Rows:
    """Scales the top half of the hash to the range, which is cheaper than a remainder."""
    hashes = hash_keys(keys)
    hashes >>= np.uint64(32)
    hashes *= np.uint64(partitions)
    hashes >>= np.uint64(32)
    return hashes.view(np.intp)


def by_function(function: Callable[[Any, int], Any]) -> Partitioner:
    """Asks the job's own function, once for each distinct key in a batch."""

    def ask(key: Any, partitions: int) -> Any:
        answer = function(key, partitions)
        if not isinstance(answer, int | Integral) or not 0 <= int(answer) < partitions:
            raise JobError(
                Reason.TASK_FAILED,
                f"the partitioner returned {answer!r:.80} for key {key!r:.80}, "
                f"but must return an int from 0 to {partitions - 1}",
            )
        return answer

    def partitioner(keys: pa.Array, partitions: int) -> Rows:
        numbers, distinct = number_groups(keys)
        answers = [ask(key, partitions) for key in keys_to_python(distinct)]
        return np.array(answers, np.intp)[numbers]

    return partitioner


def by_range(boundaries: pa.Array) -> Partitioner:
    """Each of the rising boundaries is the least key of the next partition."""

    def partitioner(keys: pa.Array, _partitions: int) -> Rows:
        if not len(boundaries):
            return np.zeros(len(keys), np.intp)
        count, both = len(boundaries), concat_columns([as_tuples(boundaries), as_tuples(keys)])
        cuts, words = np.split(leading_words(both), [count])
        partition_of: Rows
        if count < _FEW_BOUNDARIES:
            partition_of = (words > cuts[:, None]).sum(axis=0, dtype=np.uint8).astype(np.intp)
        else:
            partition_of = cuts.searchsorted(words)
        # Keys whose word is a boundary's are sorted in among the boundaries, to count those before.
        if len(tied := np.flatnonzero(cuts.take(partition_of, mode="clip") == words)):
            if len(tied) < len(keys):
                both = both.take(from_numpy(np.append(np.arange(count), tied + count)))
            rows = sort_keys(both).rows
            is_key = rows >= count
            partition_of[tied[rows[is_key] - count]] = np.cumsum(~is_key)[is_key]
        return partition_of

    return partitioner


def choose_boundaries(sample: pa.Array, partitions: int) -> pa.Array:
    """Keys that cut the sample into parts as even as its repeated keys allow."""
    rows, starts = sort_keys(sample)
    if len(starts) <= partitions:
        return sample.take(from_numpy(rows[starts[1:]]))
    sizes = np.diff(starts, append=len(rows))
    loads = np.append(0, np.minimum(sizes, _even_share(sizes, partitions)).cumsum())
    cuts = [0]
    for parts_left in range(partitions, 1, -1):
        target = loads[cuts[-1]] + (loads[-1] - loads[cuts[-1]]) / parts_left
        after = int(loads.searchsorted(target))
        nearest = after - int(target - loads[after - 1] <= loads[after] - target)
        cuts.append(min(max(nearest, cuts[-1] + 1), len(starts) - parts_left + 1))
    return sample.take(from_numpy(rows[starts[cuts[1:]]]))


def _even_share(sizes: Rows, partitions: int) -> float:
    """The size of a part, once each key that is hotter than that has one to itself."""
    hottest_first = np.sort(sizes)[::-1][: partitions - 1]
    rest = sizes.sum() - np.append(0, hottest_first.cumsum())
    return float((rest / np.arange(partitions, 0, -1)).min())
