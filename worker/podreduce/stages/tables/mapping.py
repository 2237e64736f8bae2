"""The map side of a declared aggregate: records become keys and states, which can be folded."""

from collections.abc import Callable, Collection, Iterable, Iterator
from itertools import groupby
from typing import NamedTuple

import numpy as np
import pyarrow as pa

from podreduce.formats.chunks import Chunk
from podreduce.formats.registry import format_named
from podreduce.model.quantity import MIB
from podreduce.records.arrays import Flags, from_numpy, is_text, offsets_of
from podreduce.records.batches import gathered
from podreduce.records.shape import KEY, VALUE, is_pairs
from podreduce.sql.evaluation import evaluate
from podreduce.sql.expressions import bare_column, columns_in
from podreduce.stages.blame import UsageError, blaming
from podreduce.stages.context import input_file
from podreduce.stages.declarations import Aggregate, Measure
from podreduce.stages.stage import Batches, TaskContext
from podreduce.stages.tables.aggregates import CULPRIT, key_of, state_batch
from podreduce.stages.tables.columns import (
    BY_FIELDS,
    BY_KEY,
    column_of,
    columns_read,
    meanings_of_by,
    settled_meaning,
)
from podreduce.stages.tables.measures import recipe_for
from podreduce.stages.tables.numbers import NotANumberError
from podreduce.stages.tables.summaries import gains_from_engine, summarised

_SHORT_TEXT = 32
_WORTH_LOADING_ROWS = 50_000
_WORTH_LOADING_MEMORY = 384 * MIB


class _Input(NamedTuple):
    batch: pa.RecordBatch
    place: Callable[[int], str]


class StateMaker:
    def __init__(self, declared: Aggregate, task: TaskContext, cells: Collection[str] = ()) -> None:
        """In the columns that are `cells`, empty text stands for no value."""
        self._declared = declared
        self._by = declared.by or (() if declared.of_table else (KEY,))
        self._read = tuple(dict.fromkeys([*self._by, *columns_read(declared)]))
        self._recipes = [recipe_for(measure, declared.of_table) for measure in declared.measures]
        self._task = task
        self._findings = task.findings
        self._summaries_pay = declared.has_expression or task.memory >= _WORTH_LOADING_MEMORY
        self._is_sparse, self._cells = False, cells

    def from_chunks(self, chunks: Iterator[Chunk]) -> Batches:
        """For a step with no mapper."""
        if source := self._task.source:
            form = format_named(source.format)
            self._is_sparse, self._cells = form.has_objects, self._read * form.is_untyped

        def place(chunk: Chunk) -> Callable[[int], str]:
            return lambda row: f"in {chunk.file} at offset {chunk.positions()[row]}"

        return self._states(_Input(chunk.exact_batch(), place(chunk)) for chunk in chunks)

    def from_batches(self, batches: Batches) -> Batches:
        return self._states(_Input(batch, lambda _: f"in {input_file()}") for batch in batches)

    def _states(self, inputs: Iterable[_Input]) -> Batches:
        for schema, run in groupby(map(self._narrowed, inputs), self._schema_to_summarise):
            if schema is None:
                for batch, place in run:
                    yield from self._row_by_row(batch, place)
                continue
            for held in gathered((each.batch for each in run), self._task.bulk_bytes):
                yield from self._summary(held)

    def _narrowed(self, given: _Input) -> _Input:
        """Any JSON object may lack a field, so it is the reducer that misses one."""
        batch, names = given.batch, given.batch.schema.names
        self._findings.fields.update(set(names) & {*self._read} if self._is_sparse else self._read)
        if self._is_sparse:
            columns = [
                batch[name] if name in names else pa.nulls(len(batch)) for name in self._read
            ]
            return _Input(pa.record_batch(columns, self._read), given.place)
        if is_pairs(batch) or not self._read or not {*self._read} <= {*names}:
            return given
        columns = [_decoded_if_long(batch[name]) for name in self._read]
        return _Input(pa.record_batch(columns, self._read), given.place)

    def _schema_to_summarise(self, given: _Input) -> pa.Schema | None:
        schema = given.batch.schema
        are_rows = not is_pairs(given.batch) and tuple(schema.names) == self._read
        cells = (name for name in self._measured if name in self._cells)
        if (
            self._summaries_pay
            and are_rows
            and not any(is_text(schema.field(n).type) for n in cells)
        ):
            return schema if gains_from_engine(self._declared, schema) else None
        return None

    def _summary(self, held: list[pa.RecordBatch]) -> Batches:
        rows, states = pa.Table.from_batches(held), None
        if self._summaries_pay and (
            self._declared.has_expression or len(rows) >= _WORTH_LOADING_ROWS
        ):
            states = summarised(self._declared, self._by, rows)
            self._summaries_pay = states is not None and 2 * len(states) <= len(rows)
        if states is None:
            for batch in held:
                yield from self._row_by_row(batch, lambda _: f"in {input_file()}")
        else:
            yield states

    def _row_by_row(self, batch: pa.RecordBatch, place: Callable[[int], str]) -> Batches:
        blamed_row = [0]
        with blaming(CULPRIT, lambda: place(blamed_row[0])):
            states: list[pa.Array] = []
            for measure, recipe in zip(self._declared.measures, self._recipes, strict=True):
                try:
                    order = [_computed(batch, measure.order)] if measure.order else []
                    states += recipe.start(self._column(batch, measure), *order)
                except NotANumberError as error:
                    blamed_row[0] = error.row
                    raise UsageError(
                        f"needs numbers in {measure.column or VALUE!r}, but {error}"
                    ) from None
            results = list(self._keyed(batch, states))
        yield from results

    def _keyed(self, batch: pa.RecordBatch, states: list[pa.Array]) -> Batches:
        if self._by == (KEY,) and KEY not in (names := batch.schema.names):
            raise UsageError(f"needs `by`, to say which of the columns {names} to group by")
        if not is_pairs(batch) or {*self._by} <= {KEY, VALUE}:
            yield state_batch(key_of([column_of(batch, n) for n in self._by], len(batch)), states)
            return
        seen, undecided = meanings_of_by(self._by, batch[VALUE])
        self._findings.meanings_of_by |= seen
        settled_meaning(self._by, self._findings.meanings_of_by)

        yield from self._keyed_as(min(seen, default=BY_KEY), batch, states, ~undecided)
        for meaning in (BY_KEY, BY_FIELDS):  # The reducer drops those of the wrong meaning.
            yield from self._keyed_as(meaning, batch, states, undecided, only_if=meaning)

    def _keyed_as(
        self,
        meaning: int,
        pairs: pa.RecordBatch,
        states: list[pa.Array],
        rows: Flags,
        only_if: int = 0,
    ) -> Batches:
        if not rows.any():
            return
        if not rows.all():
            chosen = from_numpy(rows)
            pairs, states = pairs.filter(chosen), [state.filter(chosen) for state in states]
        names = self._by if meaning == BY_FIELDS else [KEY]
        yield state_batch(key_of([column_of(pairs, n) for n in names], len(pairs)), states, only_if)

    def _column(self, batch: pa.RecordBatch, measure: Measure) -> pa.Array:
        if measure.counts_records:
            return pa.nulls(len(batch))
        if measure.expression:
            return _computed(batch, measure.expression)
        column = column_of(batch, measure.column or VALUE)
        if (measure.column or VALUE) in self._cells and is_text(column.type):
            is_empty = np.diff(offsets_of(column)) == 0
            return (
                column.take(pa.array(np.arange(len(column)), mask=is_empty))
                if is_empty.any()
                else column
            )
        return column

    @property
    def _measured(self) -> list[str]:
        return [measure.column for measure in self._declared.measures if measure.column]


def _decoded_if_long(column: pa.Array) -> pa.Array:
    """Rows are gathered by their size, and each group's states hold the text itself."""
    if not pa.types.is_dictionary(column.type):
        return column
    is_short = (
        is_text(column.type.value_type)
        and np.diff(offsets_of(column.dictionary)).max(initial=0) <= _SHORT_TEXT
    )
    return column if is_short else column.dictionary_decode()


def _computed(batch: pa.RecordBatch, expression: str) -> pa.Array:
    if name := bare_column(expression):
        return column_of(batch, name)
    if is_pairs(batch):
        raise UsageError("can use expressions only on a table's columns, not on pairs")
    for name in columns_in(expression):
        column_of(batch.slice(0, 0), name)  # It names a column that is missing.
    return evaluate(expression, batch)
