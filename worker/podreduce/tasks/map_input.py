"""Reads what a map task maps: its split, and whatever is joined to that in the task.

Where DuckDB can do all of the reading, filtering and joining, and the partial aggregate too, that
is one query. Otherwise, or if the query fails, the operations run one by one. That gives the same
rows, and it is what names the cause of an error.
"""

import logging
from collections import Counter
from collections.abc import Callable, Sequence
from contextlib import ExitStack, closing, suppress
from dataclasses import replace
from functools import partial
from itertools import count

import pyarrow as pa

from podreduce.formats.input_file import InputFile
from podreduce.inputs.splits import Split
from podreduce.model.quantity import KIB
from podreduce.model.reports import Phase
from podreduce.model.slow_paths import SlowPath
from podreduce.model.totals import Stat
from podreduce.records.batches import decoded
from podreduce.shuffle.spool import Spool
from podreduce.sql.engine import STATEMENT_ROWS, NotInSqlError, QueryError, shared_engine
from podreduce.stages.building import build_mapper
from podreduce.stages.declarations import Aggregate
from podreduce.stages.functions.row_chunks import as_chunks
from podreduce.stages.graph import Feed, Node
from podreduce.stages.operations import Chain, Top, Where
from podreduce.stages.stage import Batches, TaskContext
from podreduce.stages.tables.aggregates import Aggregator
from podreduce.stages.tables.broadcasts import Broadcast, Input
from podreduce.stages.tables.chains import Chunks, as_row_chunks, columns_of
from podreduce.stages.tables.columns import columns_read
from podreduce.stages.tables.queries import Query, Relation
from podreduce.stages.tables.steps import TableStep
from podreduce.tasks.reading import plain_pieces, read_chunks
from podreduce.tasks.reduce import reduced_in_place
from podreduce.tasks.task_run import TaskRun

log = logging.getLogger(__name__)

WORTH_A_QUERY = 512 * KIB
"""Less input is done before a query's own database has been opened."""


class MapInput(ExitStack):
    def __init__(self, run: TaskRun, task: TaskContext, split: Split) -> None:
        super().__init__()
        self._run, self._task, self._split = run, task, split
        self._input, self._pulse = run.plan.tasks.inputs[split.input], run.assignment.pulse
        # Many tasks read a broadcast side, and the first of them counts its records.
        first = next(own for own in run.plan.tasks.splits if own.input == split.input)
        self._counts_whole_inputs = first is split
        self._reduces = run.plan.tasks.reduces_in_map
        self.is_folded = False
        """Whether what was mapped is an aggregate's states, with one row for each group."""
        self._read: Counter[Stat] = Counter()
        self._may_query = not task.bad_records  # A query doesn't look at every record.
        self._links = (task.scratch / f"{number}.parquet" for number in count())

    @property
    def stats(self) -> dict[Stat, int]:
        size = self._run.storage.traffic.stats[Stat.INPUT_BYTES]
        if not all(given.is_result for given in self._input.stored()):
            size = min(size, self._read[Stat.INTERMEDIATE_BYTES_READ])
        return {**self._read, Stat.INTERMEDIATE_BYTES_READ: size}

    def mapped(self) -> Batches:
        """What is shuffled, or the step's result if the round has no reduce tasks."""
        task, join = self._task, self._input.join
        if join and join.step == task.node.name:
            return TableStep(task).as_result(self._joined(task, join, is_whole=False))
        if self._input.are_states:
            self._note_fields()
            batches: Batches = (c.exact_batch() for c in self._chunks(self._input, is_whole=False))
        else:
            with suppress(NotInSqlError):
                return self._aggregated(Query(self._run.graph))
            batches = self._to_reduce()
        return reduced_in_place(task, batches, self._pulse) if self._reduces else batches

    def _to_reduce(self) -> Batches:
        with suppress(NotInSqlError):
            return self._filtered(Query(self._run.graph))
        node = self._task.node
        mapper = build_mapper(node.step, node.mapper_of(self._split.input), self._task)
        return mapper(self._chunks(self._input, is_whole=False))

    def _note_fields(self) -> None:
        """The reducer fails unless some map task has seen each of the aggregate's columns."""
        declared = self._task.node.step.reducer
        assert isinstance(declared, Aggregate)
        self._task.findings.fields.update(columns_read(declared))

    def _aggregated(self, query: Query) -> Batches:
        task, declared = self._task, self._task.node.step.reducer
        if not (self._run.plan.tasks.slots_per_query and isinstance(declared, Aggregate)):
            raise NotInSqlError
        as_states = query.giving_states(task.node, self._input)

        def converted(batches: Batches) -> Batches:
            states = map(as_states, batches)
            if not self._reduces:
                return states
            return TableStep(task).aggregated(map(Aggregator(declared).finish, states))

        result = self._result(query, converted)
        self._note_fields()
        self.is_folded = True
        return result

    def _filtered(self, query: Query) -> Batches:
        task, number = self._task, self._split.input
        chain = task.node.feeds[number].chain
        top = task.node.step.reducer if len(task.node.feeds) == 1 else None
        top = top if isinstance(top, Top) and not top.by and top.count <= STATEMENT_ROWS else None
        if not (self._input.join or top or any(isinstance(o, Where) for o in chain.operations)):
            raise NotInSqlError
        rows = query.chain(query.rows(self._input), chain)
        rows = query.leading(rows, top) if top else rows
        # What remains is a step that reads those rows from another.
        feeds, schemas = list(task.node.feeds), list(task.schemas)
        feeds[number], schemas[number] = Feed(task.node.name, Chain()), rows.schema
        rest = replace(task, node=replace(task.node, feeds=tuple(feeds)), schemas=schemas)
        return TableStep(rest).map(self._rows_of(query, rows, task.node))

    def _chunks(self, given: Input, is_whole: bool) -> Chunks:
        if not (join := given.join):
            return self._stored_chunks(given, is_whole)
        node = self._run.graph.node(join.step)
        return self._joined(replace(self._task, node=node, schemas=join.schemas), join, is_whole)

    def _joined(self, task: TaskContext, join: Broadcast, is_whole: bool) -> Chunks:
        """The result of the join's step."""
        step, after = TableStep(task), task.node.after
        with suppress(NotInSqlError):
            rows = (query := Query(self._run.graph)).joined(join, is_whole)
            with suppress(NotInSqlError):
                rows, after = query.chain(rows, after), None
            return step.after(after, self._rows_of(query, rows, task.node))
        sides = [
            (own.feed, self._chunks(own, is_whole or side == join.whole))
            for side, own in enumerate(join.sides)
        ]
        return step.after(task.node.after, step.broadcast(join.whole, sides))

    def _rows_of(self, query: Query, rows: Relation, node: Node) -> Chunks:
        most_text = self._task.memory // 8 // STATEMENT_ROWS
        batches = self._result(query, partial(map, query.giving_rows(rows, most_text)))
        return as_chunks(batches, f"the rows of {node.name}")

    def _result(self, query: Query, convert: Callable[[Batches], Batches]) -> Batches:
        """All of it is held before any is handed on, since the query may yet fail."""
        splits = (s for own in query.inputs.values() for s in self._splits(*own))
        if not self._may_query or sum(split.size for split in splits) < WORTH_A_QUERY:
            raise NotInSqlError
        task, before, self._may_query = self._task, self._read.copy(), False
        query.statement.slots = max(self._run.plan.tasks.slots_per_query, 1)
        for name in query.inputs:
            self._provide(query, name)
        with ExitStack() as unless_done:
            spool = unless_done.enter_context(
                Spool(task.scratch, task.shuffle_memory * query.statement.slots)
            )
            progress = partial(self._pulse, Phase.MAP)
            try:
                with shared_engine().run(query.statement, task.scratch, progress) as batches:
                    for batch in convert(filter(len, batches)):
                        spool.add(batch)
            except (QueryError, pa.ArrowInvalid) as error:
                log.info("The query failed, so its operations run one by one: %s", error)
                SlowPath.OUTSIDE_THE_QUERY.add((self._read - before)[Stat.INPUT_RECORDS])
                self._read = before
                raise NotInSqlError from None
            self.push(unless_done.pop_all())
        for given, is_whole in query.inputs.values():
            self._check_unchanged(self._splits(given, is_whole))
        self._may_query = True
        return iter(spool)

    def _provide(self, query: Query, name: str) -> None:
        run, (given, is_whole) = self._run, query.inputs[name]
        task, splits = self._context(given), self._splits(given, is_whole)
        try:
            pieces = plain_pieces(task.spec, run.graph, run.storage, given, splits, self._links)
        except NotInSqlError:
            if len(query.inputs) == 1:  # With no join, only the scan would have gained.
                raise
            chunks = as_row_chunks(task.node.feeds[given.feed], self._chunks(given, is_whole))
            rows = (columns_of(chunk, given.schema, given.schema.names) for chunk in chunks)
            query.provide_batches(name, map(decoded, rows), sum(split.size for split in splits))
        else:
            self._count(given, is_whole, sum(len(piece.rows) for piece in pieces))
            query.provide_pieces(name, pieces)

    def _check_unchanged(self, splits: Sequence[Split]) -> None:
        """The storage checks that whenever a file is opened, which DuckDB has done without it."""
        for info in {piece.file for split in splits for piece in split.pieces}:
            InputFile(self._run.storage, info).read(0, 0)

    def _context(self, given: Input) -> TaskContext:
        own = self._task.node
        node = own if given.step == own.name else self._run.graph.node(given.step)
        return replace(self._task, node=node, split=replace(self._split, input=given.feed))

    def _splits(self, given: Input, is_whole: bool) -> Sequence[Split]:
        return given.splits if is_whole else [replace(self._split, input=given.feed)]

    def _count(self, given: Input, is_whole: bool, records: int) -> None:
        if self._counts_whole_inputs or not is_whole:
            self._read[Stat.INPUT_RECORDS] += records
            self._read[Stat.INTERMEDIATE_RECORDS_READ] += records * given.is_result

    def _stored_chunks(self, given: Input, is_whole: bool) -> Chunks:
        run, task, file = self._run, self._context(given), None
        self._pulse(Phase.MAP)
        for split in self._splits(given, is_whole):
            self._read[Stat.INTERMEDIATE_BYTES_READ] += split.size * given.is_result
            chunks = read_chunks(run.graph, run.storage, task, split, given.shape)
            for chunk in self.enter_context(closing(chunks)):
                self._count(given, is_whole, len(chunk))
                if chunk.file != file:
                    self._pulse(file=(file := chunk.file))
                yield chunk
                self._pulse(Phase.MAP, None if is_whole else chunk.fraction)
                del chunk  # It may be huge, and so may the next.
