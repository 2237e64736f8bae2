"""One schema for all of a step's stored rows, whichever batches and tasks they were in.

Only the columns that later steps compute with are widened to one type. Any other keeps its
values exactly as they were.
"""

from collections.abc import Collection, Container, Sequence
from contextlib import suppress

import pyarrow as pa

from podreduce.model.errors import JobError, Reason
from podreduce.records.batches import decoded_type
from podreduce.records.types.conversion import convert
from podreduce.records.types.lossless import PICKLED, holds_pickles
from podreduce.records.types.widening import field_order, widened_to, widest_type

UNTYPED = PICKLED
"""In a schema: each batch has the column in whichever type holds its own values."""


def own_schema(batch: pa.RecordBatch, typed: Container[str]) -> pa.Schema:
    def kind_of(field: pa.Field) -> pa.DataType:
        if field.name in typed and holds_pickles(field.type):
            with suppress(ValueError):
                return convert(batch[field.name], None, field.name).type
        return field.type

    return pa.schema((field.name, kind_of(field)) for field in batch.schema)


def merged_schema(schemas: Collection[pa.Schema], typed: Container[str]) -> pa.Schema:
    try:
        names = field_order(schema.names for schema in schemas)
    except ValueError as error:
        raise JobError(Reason.BAD_INPUT, str(error)) from None
    kinds: dict[str, set[pa.DataType]] = {name: set() for name in names}
    for field in (field for schema in schemas for field in schema if field.type != pa.null()):
        kinds[field.name].add(field.type)

    def merged(name: str, own: set[pa.DataType]) -> pa.DataType:
        if (name in typed or len(own) < 2) and not any(map(holds_pickles, own)):
            with suppress(ValueError):
                return widest_type(own, name)
        return UNTYPED

    return pa.schema((name, merged(name, own)) for name, own in kinds.items())


def in_schema(batch: pa.RecordBatch, schema: pa.Schema) -> pa.RecordBatch:
    """A column that the batch lacks is null. It fails if widening would change a value."""
    if batch.schema.equals(schema) and not batch.schema.metadata:
        return batch
    own, columns = dict(zip(batch.schema.names, batch.columns, strict=True)), []
    for name, kind in zip(schema.names, schema.types, strict=True):
        column = own[name] if name in own else pa.nulls(len(batch))
        if kind != UNTYPED and decoded_type(column.type) != kind:
            try:
                column = widened_to(convert(column, None, name), kind, name)
            except ValueError as error:
                raise JobError(Reason.BAD_INPUT, str(error)) from None
        columns.append(column)
    return batch_of(columns, schema.names, len(batch))


def batch_of(columns: list[pa.Array], names: Sequence[str], length: int) -> pa.RecordBatch:
    """Even with no columns, it has that many rows."""
    return (
        pa.record_batch(columns, names)
        if columns
        else pa.record_batch({"": pa.nulls(length)}).select([])
    )
