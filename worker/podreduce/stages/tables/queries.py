"""Writes scans, filters, expressions, joins and a partial aggregate as one query for DuckDB.

Each method raises NotInSqlError unless the query is sure to give what the operation gives when it
runs on its own. A query that fails says nothing: the caller then runs the operations one by one.
"""

from collections.abc import Callable, Sequence
from functools import partial, reduce
from itertools import groupby
from typing import NamedTuple

import pyarrow as pa

from podreduce.formats.scan import PlainPiece
from podreduce.model.quantity import MIB
from podreduce.records.arrays import is_text
from podreduce.sql.engine import NotInSqlError, Statement, are_distinct_in_sql, literal, quoted
from podreduce.sql.evaluation import as_type, binding_of
from podreduce.sql.expressions import bare_column, order_terms
from podreduce.sql.types import sql_type
from podreduce.stages import operations as ops
from podreduce.stages.declarations import Aggregate
from podreduce.stages.graph import Graph, Node
from podreduce.stages.stage import Batches
from podreduce.stages.tables.broadcasts import Broadcast, Input
from podreduce.stages.tables.columns import columns_read
from podreduce.stages.tables.schemas import (
    CELLS,
    is_open,
    kept_columns,
    names_from_right,
    schema_after,
)
from podreduce.stages.tables.summaries import as_states, state_columns

LOADED_BYTES = 32 * MIB

Conversion = Callable[[pa.RecordBatch], pa.RecordBatch]
"""From a batch of the query's result to one of ours."""


class Relation(NamedTuple):
    sql: str
    schema: pa.Schema


class Query:
    def __init__(self, graph: Graph) -> None:
        self._graph = graph
        self.statement = Statement()
        self.inputs: dict[str, tuple[Input, bool]] = {}
        """By their names in SQL, each with whether it is read whole. Each has to be provided."""

    def provide_pieces(self, name: str, pieces: Sequence[PlainPiece]) -> None:
        """Whole files whose columns have the same names share a scan."""
        runs = groupby(filter(lambda piece: piece.rows, pieces), _what_shares_a_scan)
        if scans := [_scan(list(run), self.inputs[name][0].schema) for _, run in runs]:
            self.statement.files += [piece.path for piece in pieces]
            self.statement.before.append(f"create view {name} as {' union all '.join(scans)}")
        else:
            self.provide_batches(name, iter(()), 0)

    def provide_batches(self, name: str, batches: Batches, size: int) -> None:
        """A whole or small input is loaded first, so that DuckDB can order the joins by size."""
        given, is_whole = self.inputs[name]
        is_loaded = is_whole or size <= LOADED_BYTES
        schema = pa.schema(zip(given.schema.names, given.schema.types, strict=True))
        stream = pa.RecordBatchReader.from_batches(schema, (own.cast(schema) for own in batches))
        self.statement.streams[f"{name}_stream"] = stream
        kind = "table" if is_loaded else "view"
        self.statement.before.append(f"create {kind} {name} as from {name}_stream")
        self.statement.knows_sizes &= is_loaded

    def rows(self, given: Input, is_whole: bool = False) -> Relation:
        if given.join:
            after = self._graph.node(given.join.step).after
            return self.chain(self.joined(given.join, is_whole), after)
        if given.schema is None:  # A classic step's records.
            raise NotInSqlError
        self.inputs[name := f"input{len(self.inputs)}"] = given, is_whole
        return _checked(f"from {name}", given.schema)

    def joined(self, join: Broadcast, is_whole: bool = False) -> Relation:
        node = self._graph.node(join.step)
        left, right = (
            self.chain(self.rows(own, is_whole or side == join.whole), node.feeds[own.feed].chain)
            for side, own in enumerate(join.sides)
        )
        assert isinstance(node.step.reducer, ops.Join)
        return self._join(node.step.reducer, left, right, join.whole)

    def chain(self, rows: Relation, chain: ops.Chain | None) -> Relation:
        return reduce(self._row_wise, chain.operations if chain else (), rows)

    def leading(self, rows: Relation, top: ops.Top) -> Relation:
        order = ", ".join(
            f"{self._expression(rows.schema, term.expression)} {term.direction}"
            for term in order_terms(top.order_by)
        )
        return rows._replace(sql=f"from ({rows.sql}) order by {order} limit {top.count}")

    def giving_rows(self, rows: Relation, most_text: int) -> Conversion:
        """Ends the query. It fails at a row with more text, as its batches are cut by count."""
        lengths = (f"coalesce(strlen({quoted(f.name)}), 0)" for f in rows.schema if is_text(f.type))
        self.statement.sql = rows.sql
        if length := " + ".join(lengths):
            is_short = f"case when {length} <= {most_text} then true else error('long row') end"
            # The limit keeps the test behind the joins and filters, where there are fewer rows.
            self.statement.sql = f"from (from ({rows.sql}) limit {2**62}) where {is_short}"
        return partial(_in_schema, rows.schema)

    def giving_states(self, node: Node, given: Input) -> Conversion:
        """Writes the whole query, for a step that aggregates its one input."""
        declared = node.step.reducer
        if not isinstance(declared, Aggregate) or len(node.feeds) > 1:
            raise NotInSqlError
        chain = node.feeds[0].chain if node.is_table else _classic_chain(node, declared)
        rows = self.chain(self.rows(given), chain)
        cells = {field.name for field in rows.schema if field.metadata == CELLS}
        is_missing = not {*columns_read(declared)} <= {*rows.schema.names}
        if is_missing or any(measure.column in cells for measure in declared.measures):
            raise NotInSqlError
        argument = partial(self._expression, rows.schema, is_result=False)
        columns = state_columns(declared, declared.by, rows.schema, argument)
        groups = ", ".join(map(quoted, declared.by)) or "() having count(*) > 0"
        select = ", ".join(sql for sql, _ in columns)
        self.statement.sql = f"select {select} from ({rows.sql}) group by {groups}"
        self.statement.batch_rows *= 4  # A group's states are small.
        return partial(as_states, columns, len(declared.by))

    def _join(self, declared: ops.Join, left: Relation, right: Relation, hashed: int) -> Relation:
        for ours, theirs in declared.on:
            kinds = {left.schema.field(ours).type, right.schema.field(theirs).type}
            are_alike = any(all(map(test, kinds)) for test in (is_text, pa.types.is_signed_integer))
            if len(kinds) > 1 and not are_alike:
                raise NotInSqlError
        shared = declared.on if declared.how == "right" else ()
        columns = [f"{'lr'[(n, n) in shared]}.{quoted(n)}" for n in left.schema.names]
        if declared.how not in ("semi", "anti"):
            added = names_from_right(declared, left.schema.names, right.schema.names)
            columns += [f"r.{quoted(name)} as {quoted(new)}" for name, new in added.items()]
        sides = [f"({left.sql}) l", f"({right.sql}) r"]
        # The side whose unmatched rows are kept is never the hashed one, so it comes first.
        kind = "left" if declared.how == "right" else declared.how
        on = " and ".join(f"l.{quoted(ours)} = r.{quoted(theirs)}" for ours, theirs in declared.on)
        return _checked(
            f"select {', '.join(columns)} from {sides[1 - hashed]} {kind} join {sides[hashed]} "
            f"on {on}",
            schema_after(declared, left.schema, right.schema),
        )

    def _row_wise(self, rows: Relation, each: ops.RowOperation) -> Relation:
        if isinstance(each, ops.Where):
            condition = self._expression(rows.schema, each.condition)
            return rows._replace(sql=f"from ({rows.sql}) where {condition}")
        if not isinstance(each, ops.Select):
            raise NotInSqlError
        columns = {name: quoted(name) for name in kept_columns(each, rows.schema.names)}
        columns |= {name: self._expression(rows.schema, sql) for name, sql in each.computed}
        select = ", ".join(f"{sql} as {quoted(name)}" for name, sql in columns.items())
        return _checked(f"select {select} from ({rows.sql})", schema_after(each, rows.schema))

    def _expression(self, schema: pa.Schema, text: str, is_result: bool = True) -> str:
        """A macro gives it its columns in the types that `evaluate` tries first."""
        if name := bare_column(text):
            return quoted(name)
        if "collate" in text.lower():
            raise NotInSqlError  # The collation would stay with the column.
        given, _, result = binding_of(text, schema)
        macro, kind = f"expression{len(self.statement.before)}", sql_type(result)
        self.statement.before.append(
            f"create macro {macro}({', '.join(map(quoted, given.names))}) as ({text}\n)"
        )
        arguments = (f"{quoted(field.name)}::{sql_type(field.type)}" for field in given)
        # A decimal stays as narrow as it is, since arithmetic in 128 bits is slow.
        is_cast = is_result and not pa.types.is_decimal(result)
        return f"{macro}({', '.join(arguments)})" + f"::{kind}" * is_cast


def _classic_chain(node: Node, declared: Aggregate) -> ops.Chain:
    """A classic step gains only if it has no mapper, and its SQL has loaded DuckDB anyway."""
    source = node.feeds[0].external
    if any(node.mappers) or not (source and declared.by):
        raise NotInSqlError
    if not (source.where or declared.has_expression):
        raise NotInSqlError
    where = [ops.Where(source.where)] if source.where else []
    return ops.Chain((*where, ops.Select(source.columns)) if source.columns else (*where,))


def _checked(sql: str, schema: pa.Schema) -> Relation:
    if is_open(schema) or not all(schema.names) or not are_distinct_in_sql(schema.names):
        raise NotInSqlError
    for kind in schema.types:
        sql_type(kind)
    return Relation(sql, schema)


def _what_shares_a_scan(piece: PlainPiece) -> object:
    return piece.names if piece.is_whole else piece.path


def _scan(pieces: Sequence[PlainPiece], schema: pa.Schema) -> str:
    def column(field: pa.Field) -> str:
        if field.name in pieces[0].names:
            return f"{quoted(pieces[0].names[field.name])}::{sql_type(field.type)}"
        texts = (piece.constants[field.name].cast(pa.string()).as_py() for piece in pieces)
        values = ", ".join("null" if text is None else literal(text) for text in texts)
        return f"([{values}]::{sql_type(field.type)}[])[file_index::bigint + 1]"

    columns = ", ".join(f"{column(field)} as {quoted(field.name)}" for field in schema)
    paths, rows = ", ".join(literal(str(piece.path)) for piece in pieces), pieces[0].rows
    return (
        f"select {columns} from read_parquet([{paths}], hive_partitioning = false, "
        "can_have_nan = true)"
    ) + f" where file_row_number between {rows[0]} and {rows[-1]}" * (not pieces[0].is_whole)


def _in_schema(schema: pa.Schema, batch: pa.RecordBatch) -> pa.RecordBatch:
    return pa.record_batch(list(map(as_type, batch.columns, schema.types)), schema.names)
