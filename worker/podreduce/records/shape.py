"""Whether records are pairs of a key and a value, or the rows of a table.

Whoever makes a batch declares which, and the batch carries that mark through the shuffle and from
step to step. A table whose columns happen to be named `key` and `value` is still a table.
"""

from collections.abc import Mapping
from typing import NamedTuple

import pyarrow as pa

KEY = "key"
VALUE = "value"
_PAIRS_MARK = {b"podreduce.shape": b"pairs"}
ROWS_MARK = {b"podreduce.shape": b"rows"}
"""Only a batch that passes through `as_returned` needs it. Elsewhere, no mark means rows."""


class Shape(NamedTuple):
    """What a source or a step declares about its records, before any is read."""

    is_pairs: bool
    schema: pa.Schema | None = None
    """The columns, where they are known. One whose type is not known has the null type."""
    input_types: Mapping[str, pa.DataType] = {}
    """For records that went through Python, which has one `int` and one `float`: the types of
    the columns that they were made from. A column of the same name keeps its type if it can."""
    declared: tuple[str, ...] = ()
    """With no schema, the columns that the rows are known to have, among any others."""

    @property
    def types(self) -> dict[str, pa.DataType]:
        """All that is known of the columns' types."""
        return {**self.input_types, **{field.name: field.type for field in self.schema or ()}}


ROWS = Shape(is_pairs=False)


def pairs(keys: pa.Array, values: pa.Array) -> pa.RecordBatch:
    return pa.RecordBatch.from_arrays([keys, values], [KEY, VALUE], metadata=_PAIRS_MARK)


def is_pairs(batch: pa.RecordBatch) -> bool:
    return bool(batch.schema.metadata == _PAIRS_MARK)


def as_rows(batch: pa.RecordBatch) -> pa.RecordBatch:
    return batch.replace_schema_metadata()


def as_returned(batch: pa.RecordBatch) -> pa.RecordBatch:
    """Arrow data from the job's own code is pairs if it has exactly the columns key and value."""
    schema = batch.schema
    if sorted(names := schema.names) == [KEY, VALUE] and schema.metadata != ROWS_MARK:
        return pairs(*(batch.columns if names[0] == KEY else reversed(batch.columns)))
    return as_rows(batch)


def keyed_rows_as_pairs(batch: pa.RecordBatch) -> pa.RecordBatch:
    """For per-record code. The value is the column `value` alone, or a dict of the others."""
    rest = batch.drop_columns(KEY)
    if rest.schema.names in ([], [VALUE]):
        return pairs(batch[KEY], rest.column(0) if rest.num_columns else pa.nulls(len(batch)))
    return pairs(batch[KEY], rest.to_struct_array())
