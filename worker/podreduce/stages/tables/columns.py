"""Finds the keys and the measured columns of an aggregate in rows, or in a mapper's pairs."""

from typing import Any, NamedTuple

import numpy as np
import pyarrow as pa

from podreduce.model.errors import JobError, Reason
from podreduce.records.arrays import Flags, valid_rows
from podreduce.records.shape import KEY, VALUE, is_pairs
from podreduce.records.types.lossless import from_python, is_pickled, is_tuple, to_python
from podreduce.sql.expressions import columns_in
from podreduce.stages.blame import UsageError, show
from podreduce.stages.declarations import Aggregate

BY_KEY, BY_FIELDS = 1, 2
"""What `by` can mean after a mapper: names for its key's fields, or fields of its dict values."""


class Meanings(NamedTuple):
    seen: set[int]
    undecided: Flags
    """The records whose value is None, which suit either meaning."""


def columns_read(declared: Aggregate) -> tuple[str, ...]:
    names = list(declared.by)
    for measure in declared.measures:
        if measure.expression:
            names += columns_in(measure.expression)
        elif not measure.counts_records:
            names.append(measure.column or VALUE)
        names += columns_in(measure.order) if measure.order else ()
    return tuple(dict.fromkeys(names))


def meanings_of_by(by: tuple[str, ...], values: pa.Array) -> Meanings:
    """Each record is judged alone, so the step's verdict doesn't depend on how it was split."""
    wanted, kind = set(by) - {KEY, VALUE}, values.type
    if is_pickled(kind) or pa.types.is_map(kind):
        objects = to_python(values)
        holds = {isinstance(v, dict) and wanted <= v.keys() for v in objects if v is not None}
        undecided = np.array([value is None for value in objects], bool)
    else:
        undecided = ~valid_rows(values)
        holds = set() if undecided.all() else {pa.types.is_struct(kind) and wanted <= {*kind.names}}
    return Meanings({BY_FIELDS if each else BY_KEY for each in holds}, undecided)


def settled_meaning(by: tuple[str, ...], seen: set[int]) -> int:
    if len(seen) > 1:
        raise JobError(
            Reason.TASK_FAILED,
            f"the aggregate groups by {list(by)}, which some of the mapper's values have as "
            "fields and others lack. Give them to every dict, as None where there is no value",
        )
    return min(seen, default=BY_KEY)


def column_of(batch: pa.RecordBatch, name: str) -> pa.Array:
    """A column of the batch, or a field of its values: a dict's by name, a tuple's by number."""
    names = batch.schema.names
    if name in names:
        column = batch[name]
        return column.dictionary_decode() if pa.types.is_dictionary(column.type) else column
    if not is_pairs(batch):
        raise UsageError(f"needs a column {name!r}, but there are only {show(names)}")
    values = batch[VALUE]
    field = f"#{name}" if is_tuple(values.type) else name
    if pa.types.is_struct(values.type) and field in values.type.names:
        return values.flatten()[values.type.names.index(field)]
    return from_python([_field(value, name) for value in to_python(values)])


def _field(value: Any, name: str) -> Any:
    if isinstance(value, dict) and name in value:
        return value[name]
    if isinstance(value, tuple | list) and name.isdecimal() and int(name) < len(value):
        return value[int(name)]
    if name in getattr(value, "_fields", ()):
        return getattr(value, name)
    if value is not None:
        raise UsageError(f"needs a field {name!r}, which the value {show(value)} doesn't have")
    return None
