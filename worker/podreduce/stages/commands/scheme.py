"""Keys that are bytes, partitioned and sorted as Hadoop does."""

from dataclasses import dataclass
from functools import partial

import pyarrow as pa

from podreduce.model.key_ranges import KeyRange, parse_key_ranges
from podreduce.model.spec.streaming import StreamingSpec
from podreduce.records.arrays import Rows
from podreduce.records.types.rendering import render
from podreduce.shuffle.partitioners import Partitioner
from podreduce.shuffle.scheme import KeyScheme
from podreduce.stages.commands.ordering import sortable
from podreduce.stages.commands.partitioning import by_key_fields, by_whole_key


@dataclass(frozen=True)
class HadoopScheme(KeyScheme):
    """Keys that tie in the order are one group, in which each row keeps its own key."""

    order: tuple[KeyRange, ...] = ()
    separator: bytes = b"\t"
    follows_order: bool = False
    """The partitioner is that of a total order, which goes by what is sorted."""

    def partition(self, keys: pa.Array, partitions: int) -> Rows:
        return self.partitioner(self.group_keys(keys) if self.follows_order else keys, partitions)

    def sort_columns(self, keys: pa.Array) -> list[pa.Array]:
        return [sortable(self.order, self.separator, render(keys)) if self.order else keys]


def hadoop_scheme(
    options: StreamingSpec, total_order: Partitioner | None = None, *, breaks_ties: bool = False
) -> HadoopScheme:
    """With `breaks_ties`, each group holds a single key."""
    separator = options.key_separator.encode()
    partitioner: Partitioner = total_order or by_whole_key
    if options.partition_by is not None:
        partitioner = partial(by_key_fields, parse_key_ranges(options.partition_by), separator)
    order = parse_key_ranges(options.sort_by or "")
    if order and breaks_ties:
        order.append(KeyRange())
    return HadoopScheme(
        partitioner, order=tuple(order), separator=separator, follows_order=bool(total_order)
    )
