"""How a step's keys are partitioned, grouped and sorted."""

from dataclasses import dataclass
from typing import Any

import pyarrow as pa

from podreduce.model.errors import JobError, Reason
from podreduce.records.arrays import Rows
from podreduce.records.keys.definition import (
    Comparable,
    comparable,
    comparable_at,
    has_fields,
    key_column,
    keys_to_python,
)
from podreduce.records.keys.sorting import Sorted, sort_keys
from podreduce.records.types.lossless import tuple_column
from podreduce.shuffle.partitioners import Partitioner, by_hash

Position = tuple[Comparable, ...]
"""Where one key belongs in the order: its group, and then its place in the group."""


@dataclass(frozen=True)
class KeyScheme:
    """Python's keys, in the order of `comparable`.

    Another order is a subclass whose `sort_columns` turns keys into columns that sort that way.
    """

    partitioner: Partitioner = by_hash
    group_fields: int | None = None
    """For a secondary sort: keys are tuples, partitioned and grouped by this many first items."""
    is_unordered: bool = False
    """The reducer needs equal keys together, but in no particular order."""

    def partition(self, keys: pa.Array, partitions: int) -> Rows:
        return self.partitioner(self.group_keys(keys), partitions)

    def sort_columns(self, keys: pa.Array) -> list[pa.Array]:
        """The column that groups the keys, and then any that order them within a group."""
        count = self.group_fields
        if count is None:
            return [keys]
        if has_fields(keys.type) and not keys.null_count:
            fields = keys.flatten()
            rest = [tuple_column(fields[count:])] if fields[count:] else []
            return [tuple_column(fields[:count]), *rest]
        tuples = list(map(_as_tuple, keys_to_python(keys)))
        prefixes = key_column([key[:count] for key in tuples])
        return [prefixes, key_column([key[count:] for key in tuples])]

    def group_keys(self, keys: pa.Array) -> pa.Array:
        return self.sort_columns(keys)[0]

    def sort(self, keys: pa.Array) -> Sorted:
        groups, *within_groups = self.sort_columns(keys)
        return sort_keys(groups, within_groups)

    def position(self, keys: pa.Array, row: int) -> Position:
        """Comparable with the position of a key in any other column."""
        group, *rest = (comparable_at(each, 0) for each in self.sort_columns(keys.slice(row, 1)))
        # An empty rest is left out, as it is when a whole column has none.
        return (group, *(part for part in rest if part != comparable(())))


def _as_tuple(key: Any) -> tuple[Any, ...]:
    if not isinstance(key, tuple | list):
        message = f"a secondary sort needs keys that are tuples, but got {key!r:.80}"
        raise JobError(Reason.TASK_FAILED, message)
    return tuple(key)
