"""Sort, top, distinct, shuffle and reduce: the operations that the shuffle's own sort does.

Each gives its rows a key, and takes them back from sorted groups.
"""

from collections.abc import Iterator

import numpy as np
import pyarrow as pa

from podreduce.model.quantity import MIB
from podreduce.records.arrays import Rows, from_numpy
from podreduce.records.batches import concat_batches, decoded, decoded_bytes, gathered
from podreduce.records.keys.definition import has_fields
from podreduce.records.keys.grouping import one_row_of_each
from podreduce.records.shape import KEY, pairs
from podreduce.records.stored_types import batch_of
from podreduce.records.types.lossless import tuple_column
from podreduce.shuffle.groups import Groups, gather
from podreduce.shuffle.partitioners import by_range
from podreduce.shuffle.scheme import KeyScheme
from podreduce.sql.engine import quoted
from podreduce.sql.evaluation import Part, in_bulk, sort_key
from podreduce.sql.expressions import OrderTerm, order_terms
from podreduce.stages import operations as ops
from podreduce.stages.stage import Batches, TaskContext
from podreduce.stages.tables.schemas import typed_columns
from podreduce.stages.tables.sort_fields import SortField

Ordered = ops.Sort | ops.Top | ops.Distinct | ops.Shuffle | ops.Reduce

_TOP_BYTES = 4 * MIB


def group_fields(declared: Ordered) -> int | None:
    return 1 if isinstance(declared, ops.Top | ops.Reduce) and declared.order_by else None


class KeyedRows:
    """The key is a tuple of the grouping columns, then or instead a tuple that gives the order.

    A column that is in the key isn't shuffled a second time.
    """

    def __init__(self, declared: Ordered, schema: pa.Schema) -> None:
        self._declared, self._names = declared, schema.names
        by = getattr(declared, "by", ())
        if isinstance(declared, ops.Distinct):
            by = declared.columns or schema.names
        self._by = list(dict.fromkeys([by] if isinstance(by, str) else by))
        self._in_key = [
            name for name in self._by if name in self._names and _is_key(schema.field(name).type)
        ]
        terms = order_terms(order_by) if (order_by := getattr(declared, "order_by", "")) else []
        self._order = [SortField(term, schema) for term in terms]
        held = {*self._in_key, *(field.holds for field in self._order)}
        self._others = [name for name in self._names if name not in held]
        self._typed = [
            name for name in self._names if name in (*self._by, *typed_columns(declared))
        ]

    def keyed(self, task: TaskContext, batches: Batches) -> Batches:
        declared = self._declared
        if isinstance(declared, ops.Shuffle):
            draw = np.random.default_rng([declared.seed % 2**64, task.attempt.task]).integers
            return (self._with_key(from_numpy(draw(2**63, size=len(b))), b) for b in batches)
        nested = [OrderTerm(quoted(n), "asc nulls last") for n in self._by if n not in self._in_key]

        def sort_keys(rows: pa.Table) -> list[pa.Array]:
            order = [column for field in self._order for column in field.columns(rows)]
            keys = [sort_key(nested, rows)] if nested else []
            return [*keys, tuple_column(order)] if order else keys

        parts = (Part(batch, batch.select(self._typed), decoded_bytes(batch)) for batch in batches)
        needs_sql = nested or not all(field.holds for field in self._order)
        computed = in_bulk(sort_keys, parts, task.bulk_bytes if needs_sql else 0)
        keyed = (self._with_key(self._key(batch, own), batch) for batch, own in computed)
        return _leading(declared, keyed) if isinstance(declared, ops.Top) else keyed

    def _key(self, batch: pa.RecordBatch, sort_keys: list[pa.Array]) -> pa.Array:
        if isinstance(self._declared, ops.Sort):
            return sort_keys[0]
        order = [sort_keys.pop()] if self._order else []
        fields = [*decoded(batch.select(self._in_key)).columns, *sort_keys]
        group = tuple_column(fields or [from_numpy(np.zeros(len(batch), np.int8))])
        return tuple_column([group, *order]) if order else group

    def _with_key(self, key: pa.Array, batch: pa.RecordBatch) -> pa.RecordBatch:
        others = batch.select(self._others).columns
        return pa.record_batch([key, *others], [KEY, *map(str, range(len(others)))])

    def rows(self, groups: Iterator[Groups]) -> Batches:
        declared = self._declared
        limit = 1 if isinstance(declared, ops.Distinct) else getattr(declared, "count", None)
        taken = 0
        for some in groups:
            rows = some.rows if limit is None else _first_rows(some, limit - taken)
            taken = taken + len(rows) if some.more else 0
            if len(rows):
                yield self._restored(gather(some.source, rows))

    def as_values(self, groups: Iterator[Groups]) -> Iterator[Groups]:
        """With each row as one value, for a function."""
        for some in groups:
            rows = self._restored(some.batch).to_struct_array()
            values = pairs(pa.nulls(len(rows)), rows)
            yield Groups(values, np.arange(len(rows)), some.starts, some.more)

    def _restored(self, keyed: pa.RecordBatch) -> pa.RecordBatch:
        columns = dict(zip(self._others, keyed.columns[1:], strict=True))
        if self._order:
            order = keyed[KEY] if isinstance(self._declared, ops.Sort) else keyed[KEY].field(1)
            for field, values in zip(self._order, order.flatten()[1::2], strict=True):
                columns |= {field.holds: field.restored(values)} if field.holds else {}
        if self._in_key:
            group = keyed[KEY].field(0) if self._order else keyed[KEY]
            columns |= dict(zip(self._in_key, group.flatten(), strict=False))
        return batch_of([columns[name] for name in self._names], self._names, len(keyed))


def one_of_each_key(batch: pa.RecordBatch) -> Batches:
    yield gather(batch, one_row_of_each(batch[KEY]))


def _leading(top: ops.Top, batches: Batches) -> Batches:
    """Drops what can't be among a group's first rows, for as long as that is most of them."""
    bound, seen = None, 0

    def candidates(batch: pa.RecordBatch) -> pa.RecordBatch:
        nonlocal seen
        seen += len(batch)
        if bound is not None:
            batch = batch.take(from_numpy(np.flatnonzero(bound(batch[KEY].field(1), 2) == 0)))
        return decoded(batch)

    for held in gathered(map(candidates, batches), _TOP_BYTES):
        batch = concat_batches(held)
        if len(batch):
            rows = _first_rows(
                Groups(batch, *KeyScheme(group_fields=1).sort(batch[KEY])), top.count
            )
            yield (batch := batch.take(from_numpy(rows)))
        if not top.by and len(batch) == top.count:
            bound = by_range(batch[KEY].field(1)[-1:])  # Only earlier rows are still wanted.
        if 2 * len(batch) > seen:
            break
        seen = 0
    yield from batches


def _first_rows(groups: Groups, count: int) -> Rows:
    if count == 1:
        return groups.rows[groups.starts]
    return groups.rows[np.arange(groups.size) - groups.starts[groups.numbers] < count]


def _is_key(kind: pa.DataType) -> bool:
    """Lists and maps would be compared as Python objects."""
    return all(_is_key(field.type) for field in kind) if has_fields(kind) else not kind.num_fields
