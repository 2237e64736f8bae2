"""Declared aggregates: rows become states, which are folded on both sides of the shuffle."""

from collections.abc import Iterator
from itertools import islice
from typing import Any

import numpy as np
import pyarrow as pa

from podreduce.model.errors import JobError, Reason
from podreduce.model.spec.inputs import InputSpec
from podreduce.records.arrays import is_text, offsets_of
from podreduce.records.batches import concat_batches
from podreduce.records.keys.definition import keys_to_python
from podreduce.records.keys.grouping import number_groups
from podreduce.records.shape import is_pairs, pairs
from podreduce.records.types.lossless import (
    from_python,
    is_pickled,
    is_tuple,
    to_python,
    tuple_column,
)
from podreduce.shuffle.groups import Groups
from podreduce.stages.blame import UsageError, blaming, invalid_job, show
from podreduce.stages.context import input_file
from podreduce.stages.declarations import Aggregate, Measure
from podreduce.stages.functions.large_group import pieces_of_group
from podreduce.stages.stage import Batches
from podreduce.stages.tables.folds import Grouping
from podreduce.stages.tables.measures import recipe_for

_CULPRIT = "the aggregate"


class Aggregator:
    def __init__(self, declared: Aggregate) -> None:
        self._by = declared.by
        self._fields = set(declared.fields)
        self._measures = declared.measures
        self._recipes = [recipe_for(measure) for measure in declared.measures]
        self._folds = [fold for recipe in self._recipes for fold in recipe.folds]
        self._names = ["key", *(f"state{number}" for number in range(len(self._folds)))]

    def start(self, batches: Batches, input_format: str | None, found: set[str]) -> Batches:
        """Rows as keys and states. `input_format` is None if they come from the job's code.

        Those of the aggregate's fields that some JSON object has are added to `found`.
        """
        sparse = input_format == "jsonl"
        for batch in batches:
            if sparse:
                found.update(self._fields.intersection(batch.schema.names))
            with blaming(_CULPRIT, lambda: f"in {input_file()}"):
                columns = [self._keys(batch, sparse)]
                for measure, recipe in zip(self._measures, self._recipes, strict=True):
                    column = _measured(batch, measure, sparse)
                    columns += recipe.start(
                        _without_empty_cells(column) if input_format == "csv" else column
                    )
            yield pa.record_batch(columns, self._names)

    def combine(self, states: pa.RecordBatch) -> list[pa.RecordBatch]:
        numbers, keys = number_groups(states["key"])
        return [self._fold(keys, states, Grouping(numbers, len(keys)))]

    def reduce(self, groups: Iterator[Groups]) -> Batches:
        for first in groups:
            yield self._finish(self._fold_pieces(pieces_of_group(first, groups)))

    def _keys(self, batch: pa.RecordBatch, sparse: bool) -> pa.Array:
        names = batch.schema.names
        if not self._by:
            if "key" not in names:
                raise UsageError(f"needs `by`, to say which of the columns {names} to group by")
            return batch["key"]
        if is_pairs(batch) and not {*self._by} <= {*names, *_field_names(batch["value"])}:
            return batch["key"]  # `by` only names the fields of the mapper's key.
        columns = [_column(batch, name, sparse) for name in self._by]
        return columns[0] if len(columns) == 1 else tuple_column(columns)

    def _fold_pieces(self, pieces: Iterator[Groups]) -> pa.RecordBatch:
        """Distinct values pile up, so they are folded again only when they may have doubled."""
        folded, waiting = self._fold_sorted(next(pieces)), []
        for piece in pieces:
            waiting.append(self._fold_sorted(piece))
            if not piece.more or sum(batch.nbytes for batch in waiting) >= folded.nbytes:
                (folded,), waiting = self.combine(concat_batches([folded, *waiting])), []
        return folded

    def _fold_sorted(self, groups: Groups) -> pa.RecordBatch:
        grouping = Grouping(groups.numbers, len(groups.starts))
        return self._fold(groups.keys, {n: groups.column(n) for n in self._names[1:]}, grouping)

    def _fold(self, keys: pa.Array, states: Any, grouping: Grouping) -> pa.RecordBatch:
        named_folds = zip(self._names[1:], self._folds, strict=True)
        with blaming(_CULPRIT):
            columns = [fold(states[name], grouping) for name, fold in named_folds]
        return pa.record_batch([keys, *columns], self._names)

    def _finish(self, folded: pa.RecordBatch) -> pa.RecordBatch:
        keys, *rest = folded.columns
        states = iter(rest)
        with blaming(_CULPRIT):
            columns = _key_fields(keys, self._by)
            columns += [r.finish(*islice(states, len(r.folds))) for r in self._recipes]
        names = [*(self._by or ["key"]), *(measure.name for measure in self._measures)]
        return (
            pairs(*columns)
            if names == ["key", "value"] and not self._by
            else pa.record_batch(columns, names)
        )


def combine_values(declared: Aggregate, batch: pa.RecordBatch) -> list[pa.RecordBatch]:
    """A sum, min or max as the combiner of the job's own reducer: pairs in, and pairs out."""
    fold = recipe_for(declared.measures[0]).folds[0]
    numbers, keys = number_groups(batch["key"])
    with blaming("the combiner"):
        return [pairs(keys, fold(batch["value"], Grouping(numbers, len(keys))))]


def check_csv_columns(declared: Aggregate, source: InputSpec) -> None:
    """For an input with no mapper. As text, 9 is more than 10, which is seldom what is meant."""
    for measure in declared.measures if source.format == "csv" else ():
        name = measure.column or "value"
        typed = measure.reading or name in (source.types or {})
        if measure.function in ("min", "max") and not typed:
            raise invalid_job(
                f"CSV cells are text, so say how {name} is compared: {measure.function}"
                f"(number({name})) or {measure.function}(text({name})), or give it a type"
            )


def narrowed(source: InputSpec, declared: Aggregate) -> InputSpec:
    """For an input with no mapper: the same, with only the columns that the aggregate uses."""
    if source.format not in ("csv", "parquet") or source.columns or not declared.by:
        return source
    return source.model_copy(update={"columns": declared.fields})


def check_fields_found(declared: Aggregate, found: set[str]) -> None:
    """Any JSON object may lack a field, but one that all of them lack is probably misspelt."""
    if missing := [name for name in declared.fields if name not in found]:
        raise JobError(
            Reason.BAD_INPUT,
            f"the aggregate needs a field {missing[0]!r}, which no record of the input has. "
            "If that can be so, declare the field in the input's `types`",
        )


def _without_empty_cells(column: pa.Array) -> pa.Array:
    if not is_text(column.type) or (lengths := np.diff(offsets_of(column))).all():
        return column
    return column.take(pa.array(np.arange(len(column)), mask=lengths == 0))


def _measured(batch: pa.RecordBatch, measure: Measure, sparse: bool) -> pa.Array:
    if measure.counts_records:
        return pa.nulls(len(batch))
    return _column(batch, measure.column or "value", sparse)


def _column(batch: pa.RecordBatch, name: str, sparse: bool) -> pa.Array:
    """A column of the batch, or a field of its values: a dict's by name, a tuple's by number."""
    names = batch.schema.names
    if name in names:
        column = batch[name]
        return column.dictionary_decode() if pa.types.is_dictionary(column.type) else column
    if sparse:
        return pa.nulls(len(batch))
    if not is_pairs(batch):
        raise UsageError(f"needs a column {name!r}, but there are only {show(names)}")
    values = batch["value"]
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


def _field_names(values: pa.Array) -> list[str]:
    has_fields = is_pickled(values.type) or pa.types.is_struct(values.type)
    first = to_python(values.slice(0, 1))[0] if has_fields else None
    return list(first) if isinstance(first, dict) else []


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
