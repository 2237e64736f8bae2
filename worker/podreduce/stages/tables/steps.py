"""A step of table operations: its schemas, and what its map and reduce tasks run.

Each input goes through its own chain. Then come the union or the join, the reducer, and `after`.
"""

from collections.abc import Iterable, Iterator, Sequence
from functools import cached_property

import pyarrow as pa

from podreduce.formats.chunks import Chunk
from podreduce.formats.registry import format_named
from podreduce.model.errors import JobError, Reason
from podreduce.records.batches import decoded
from podreduce.records.keys.grouping import holds_strings
from podreduce.records.shape import Shape
from podreduce.records.stored_types import UNTYPED, in_schema
from podreduce.records.types.conversion import convert
from podreduce.records.types.declared import arrow_types
from podreduce.shuffle.groups import Groups
from podreduce.stages import operations as ops
from podreduce.stages.declarations import Aggregate
from podreduce.stages.functions.row_chunks import as_batches, as_chunks
from podreduce.stages.functions.rows import reduce_rows
from podreduce.stages.graph import Feed, Node
from podreduce.stages.stage import Batches, TaskContext
from podreduce.stages.tables.aggregates import Aggregator
from podreduce.stages.tables.chains import Chunks, as_row_chunks, columns_of, run_chain, with_rows
from podreduce.stages.tables.filtering import read_columns
from podreduce.stages.tables.joins import SIDES, Joiner
from podreduce.stages.tables.mapping import StateMaker
from podreduce.stages.tables.ordering import KeyedRows, Ordered
from podreduce.stages.tables.schemas import (
    CELLS,
    NO_ROWS,
    UNKNOWN,
    columns_read,
    is_open,
    opened,
    schema_after,
    united,
)


def source_schema(feed: Feed, shape: Shape | None) -> pa.Schema:
    """Of the rows of a file or table."""
    assert feed.external
    source, form = feed.external, format_named(feed.external.format)
    if feed.reader and shape and shape.schema:
        return shape.schema
    if feed.reader or form.is_pairs:
        return UNKNOWN
    if not form.has_columns:
        return pa.schema([("line", pa.string())])
    declared = arrow_types(source.types)
    if form.has_objects:
        names = [name for name in read_columns(source) or declared if name in declared]
        fields = [(name, declared[name]) for name in names]
        return (
            pa.schema(fields)
            if source.columns and tuple(names) == read_columns(source)
            else opened(fields)
        )
    if not (shape and shape.schema):
        return NO_ROWS
    return pa.schema(
        pa.field(
            f.name, f.type, metadata=CELLS if form.is_untyped and f.name not in declared else None
        )
        for f in shape.schema
    )


class StepSchemas:
    """They follow from the schemas of the step's inputs. Raises JobError for any mistake."""

    def __init__(self, node: Node, inputs: Sequence[pa.Schema]) -> None:
        try:
            self._derive(node, inputs)
        except JobError as error:
            raise JobError(error.reason, f"in step {node.name}, {error}") from None

    def _derive(self, node: Node, inputs: Sequence[pa.Schema]) -> None:
        reducer = node.side_of or node.step.reducer
        self.inputs = inputs
        self.mapped = [schema_after(f.chain, s) for f, s in zip(node.feeds, inputs, strict=True)]
        if isinstance(reducer, ops.Join):
            self.taken = [self._side(side, reducer) for side in SIDES]
        else:
            pairs = zip(self.mapped, inputs, strict=True)
            with_rows = [own for own, given in pairs if not given.equals(NO_ROWS, True)]
            self.taken = [united(with_rows or self.mapped)]
        assert reducer is None or isinstance(reducer, ops.TableReducer | Aggregate)
        self.reduced = schema_after(reducer, *self.taken) if reducer else self.taken[0]
        self.result = schema_after(node.after, self.reduced) if node.after else self.reduced

    def _side(self, side: int, join: ops.Join) -> pa.Schema:
        """With no rows to tell its columns, it has only its keys."""
        schema = self.mapped[side]
        if not (is_open(schema) and self.inputs[side].equals(NO_ROWS, True)):
            return schema
        keys = dict.fromkeys(pair[side] for pair in join.on if pair[side] not in schema.names)
        return pa.schema([*schema, *((name, pa.null()) for name in keys)])


class TableStep:
    def __init__(self, task: TaskContext) -> None:
        self._task, self._node, self._reducer = task, task.node, task.node.step.reducer
        self.schemas = StepSchemas(task.node, task.schemas)

    @cached_property
    def joiner(self) -> Joiner:
        assert isinstance(self._reducer, ops.Join)
        return Joiner(self._reducer, self.schemas.taken, self._task)

    @property
    def groups_by_hash(self) -> bool:
        """Whether the keys' order doesn't matter, and would be slow to find."""
        reducer, schema = self._reducer, self.schemas.taken[0]
        if isinstance(reducer, ops.Distinct):
            names = reducer.columns or schema.names
        else:
            is_plain = isinstance(reducer, Aggregate) and not Aggregator(reducer).group_fields
            names = reducer.by if isinstance(reducer, Aggregate) and is_plain else ()
        return any(holds_strings(field.type) for field in schema if field.name in names)

    def map(self, chunks: Chunks) -> Batches:
        """The result if the step has no reducer, and otherwise what is shuffled."""
        assert self._task.split
        reducer, feed, taken = self._reducer, self._task.split.input, self.schemas.taken[0]
        if self._node.side_of:
            return self._rows(feed, chunks)
        if isinstance(reducer, ops.Join):
            return self.joiner.keyed(self._side_of(feed), self._rows(feed, chunks))
        if isinstance(reducer, Aggregate):
            cells = [field.name for field in taken if field.metadata == CELLS]
            rows = self._rows(feed, chunks, columns_read(reducer))
            states = StateMaker(reducer, self._task, cells).from_batches(rows)
            return Aggregator(reducer).for_shuffle(states)
        if isinstance(reducer, Ordered):
            return KeyedRows(reducer, taken).keyed(self._task, self._rows(feed, chunks))
        chunks = self._mapped(feed, chunks)
        if len(self._node.feeds) > 1 and not is_open(taken):
            chunks = (with_rows(c, self._united(feed, c, taken.names)) for c in chunks)
        return self._finished(chunks)

    def folded(self, chunks: Chunks) -> Batches:
        """An aggregate's map side, for states that are stored before they are shuffled."""
        assert isinstance(self._reducer, Aggregate)
        combine = Aggregator(self._reducer).combine
        return (own for states in filter(len, self.map(chunks)) for own in combine(states))

    def broadcast(self, whole: int, sides: Sequence[tuple[int, Chunks]]) -> Chunks:
        """Each side is one of the step's feeds and its chunks: for `whole`, all of them."""
        rows = [self._rows(feed, chunks) for feed, chunks in sides]
        return self._as_chunks(self.joiner.broadcast(whole, rows[whole], rows[1 - whole]))

    def after(self, chain: ops.Chain | None, chunks: Chunks) -> Chunks:
        return run_chain(chain, self._task, self.schemas.reduced, chunks) if chain else chunks

    def as_result(self, chunks: Chunks) -> Batches:
        return map(decoded, as_batches(chunks, self._node.output))

    def join(self, shuffled: Iterable[pa.RecordBatch]) -> Batches:
        return self._finished(self._as_chunks(self.joiner.shuffled(shuffled)))

    def reduce(self, groups: Iterator[Groups]) -> Batches:
        reducer = self._reducer
        if isinstance(reducer, Aggregate):
            return self.aggregated(Aggregator(reducer).reduce(self._task, groups))
        assert isinstance(reducer, Ordered)
        keyed = KeyedRows(reducer, self.schemas.taken[0])
        if not isinstance(reducer, ops.Reduce):
            return self._finished(self._as_chunks(keyed.rows(groups)))
        values, by, types = keyed.as_values(groups), reducer.by, reducer.types
        return self._finished(reduce_rows(reducer.function, self._task, values, by=by, types=types))

    def aggregated(self, results: Batches) -> Batches:
        """The step's result, from the aggregate's."""
        return self._finished(self._as_chunks(self._typed_results(results)))

    def _typed_results(self, results: Batches) -> Batches:
        declared, schema, is_empty = self._reducer, self.schemas.reduced, True
        assert isinstance(declared, Aggregate)
        for batch in results:
            is_empty = False
            yield self._in_types(batch, schema)
        if is_empty and not declared.by:
            yield self._in_types(Aggregator(declared).of_no_rows(), schema)

    def _in_types(self, batch: pa.RecordBatch, schema: pa.Schema) -> pa.RecordBatch:
        """A sum that outgrows its type can still be written, but not be computed with."""
        for index, field in enumerate(schema):
            try:
                if field.type != UNTYPED:
                    column = convert(batch.column(index), None, field.name)
                    batch = batch.set_column(
                        index, field.name, convert(column, field.type, field.name)
                    )
            except ValueError:
                if self._node.after or not self._node.output:
                    raise JobError(
                        Reason.TASK_FAILED,
                        f"the aggregate's {field.name!r} doesn't fit in {field.type}. Cast its "
                        "argument to a wider type, as in sum(x::decimal(38, 0)) or sum(x::double)",
                    ) from None
        return batch

    def _side_of(self, feed: int) -> int:
        return feed if feed in SIDES else self._task.stored_side

    def _mapped(self, feed: int, chunks: Chunks, wanted: Sequence[str] | None = None) -> Chunks:
        own = self._node.feeds[feed]
        if not own.chain.starts_in_python:
            chunks = as_row_chunks(own, chunks)
        return run_chain(own.chain, self._task, self.schemas.inputs[feed], chunks, wanted)

    def _rows(self, feed: int, chunks: Chunks, wanted: Sequence[str] | None = None) -> Batches:
        """The input's rows as the reducer takes them."""
        is_side = len(self.schemas.taken) > 1
        for chunk in self._mapped(feed, chunks, wanted):
            if is_side:
                yield columns_of(chunk, self.schemas.mapped[feed], self.schemas.mapped[feed].names)
            else:
                yield self._united(
                    feed, chunk, self.schemas.taken[0].names if wanted is None else wanted
                )

    def _united(self, feed: int, chunk: Chunk, names: Sequence[str]) -> pa.RecordBatch:
        own, taken = self.schemas.mapped[feed], self.schemas.taken[0]
        rows = columns_of(chunk, own, [name for name in names if name in own.names])
        return rows if own == taken else in_schema(rows, pa.schema(map(taken.field, names)))

    def _as_chunks(self, batches: Batches) -> Chunks:
        return as_chunks(batches, f"the rows of {self._node.name}")

    def _finished(self, chunks: Chunks) -> Batches:
        return self.as_result(self.after(self._node.after, chunks))
