"""Moves filters and column choices towards the scans, where that can't change the answer."""

from collections import defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import replace
from typing import NamedTuple

import pyarrow as pa

from podreduce.formats.registry import format_named
from podreduce.model.spec.inputs import InputSpec
from podreduce.pipeline.conditions import all_of, cannot_fail, conjuncts
from podreduce.pipeline.inspection import Inspector
from podreduce.pipeline.vertex import Branch, Scan, Union, Vertex
from podreduce.sql.expressions import columns_in
from podreduce.stages.declarations import Aggregate
from podreduce.stages.operations import (
    ALL_COLUMNS,
    Distinct,
    Join,
    Select,
    Shuffle,
    Sort,
    Top,
    Where,
)
from podreduce.stages.tables.schemas import is_open, typed_columns

Columns = frozenset[str] | None
"""None is whole rows."""

_CARRY_ROWS = (Join, Sort, Top, Distinct, Shuffle, Union, Branch)
"""They shuffle or store whole rows, so unused columns are dropped before them."""


class Rewrite(NamedTuple):
    """What becomes of one vertex. It holds none of the job's code, so a plan can keep it."""

    source: InputSpec | None = None
    """A scan's input, with the filters and columns that have been pushed into it."""
    is_replaced: bool = False
    """A `where` or `select` that is done elsewhere, or as part of `then`."""
    then: tuple[Where | Select, ...] = ()


def push_down(order: Sequence[Vertex], inspector: Inspector) -> list[Rewrite]:
    """`order` comes from `with_branches`, so a shared vertex is read only by branches."""
    pushdown = _Pushdown(inspector)
    return [pushdown.rewrite(vertex) for vertex in reversed(order)][::-1]


class _Pushdown:
    def __init__(self, inspector: Inspector) -> None:
        self._sources, self._schema = inspector.sources, inspector.schema
        self._conditions: dict[Vertex, list[str]] = defaultdict(list)
        """The conditions that each vertex's reader has pushed down to it."""
        self._needed: dict[Vertex, Columns] = {}
        self._carried: set[Vertex] = set()

    def rewrite(self, vertex: Vertex) -> Rewrite:
        """The vertex's readers must have been rewritten already."""
        operation, needed = vertex.operation, self._needed.get(vertex)
        if isinstance(operation, Scan):
            return self._scan(vertex, needed)
        names = _chosen(self._schema(vertex), needed) if vertex in self._carried else ()
        needed = _plus(needed, names)
        if isinstance(operation, Where):
            self._conditions[vertex.inputs[0]].append(operation.condition)
        kept = [own for whole in self._conditions[vertex] for own in self._hand_down(vertex, whole)]
        made = _plus(needed, (name for own in kept for name in columns_in(own)))
        then: list[Where | Select] = [*map(Where, kept)]
        if isinstance(operation, Select):
            # If the columns are unknown, the select stays whole, so that a misspelt one is found.
            if not is_open(self._schema(vertex)):
                operation = _narrowed(operation, made)
            then.insert(0, operation)
        for own, columns in zip(vertex.inputs, self._read(vertex, operation, made), strict=True):
            earlier = self._needed.get(own, frozenset())
            self._needed[own] = None if earlier is None else _plus(columns, earlier)
        self._carried.update(vertex.inputs if isinstance(operation, _CARRY_ROWS) else ())
        is_narrow = isinstance(operation, Select | Union) and made == needed
        if names and not is_narrow:
            then.append(Select(names))
        return Rewrite(None, isinstance(operation, Where | Select), tuple(then))

    def _scan(self, vertex: Vertex, needed: Columns) -> Rewrite:
        source, conditions = self._sources[vertex], self._conditions[vertex]
        schema = self._schema(vertex)
        # An input's own filter may guard against the rows on which another would fail. And there,
        # a condition would see the columns that the input leaves out.
        pushed = [
            own
            for own in conditions
            if (not source.where or cannot_fail(own, schema))
            and (not source.columns or set(columns_in(own)) <= set(source.columns))
        ]
        pushed = [] if source.reader or format_named(source.format).is_pairs else pushed
        kept = [own for own in conditions if own not in pushed]
        if pushed:
            where = all_of([*filter(None, [source.where]), *pushed])
            source = source.model_copy(update={"where": where})
        names = _chosen(schema, _plus(needed, (name for own in kept for name in columns_in(own))))
        if names and format_named(source.format).has_columns:
            source = source.model_copy(update={"columns": names})
        return Rewrite(source, then=tuple(map(Where, kept)))

    def _hand_down(self, vertex: Vertex, condition: str) -> list[str]:
        """Gives the inputs as much of the condition as they can take, and returns the rest."""
        parts = [condition] if self._takers(vertex, condition) else conjuncts(condition)
        kept = []
        for part in parts:
            for taker in (takers := self._takers(vertex, part)):
                self._conditions[taker].append(part)
            kept += [] if takers else [part]
        return [condition] if kept == parts else [all_of(kept)] if kept else []

    def _takers(self, vertex: Vertex, condition: str) -> Sequence[Vertex]:
        """The inputs that can apply the condition in this vertex's place."""
        operation, inputs, names = vertex.operation, vertex.inputs, set(columns_in(condition))
        if isinstance(operation, Select):
            is_kept = ALL_COLUMNS in operation.names or names <= set(operation.names)
            return inputs if is_kept and names.isdisjoint(dict(operation.computed)) else ()
        if not cannot_fail(condition, self._schema(vertex)):
            return ()
        types = _types(self._schema(vertex), names)
        holders = [own for own in inputs if _types(self._schema(own), names) == types]
        match operation:
            case Where() | Sort() | Distinct(columns=()):
                return inputs
            case Aggregate(by=keys) | Top(by=keys) | Distinct(columns=keys):
                return holders if names <= set(keys) else ()
            case Union() if len(holders) == len(inputs):
                return inputs
            case Join(how="inner" | "left" | "semi" | "anti") if inputs[0] in holders:
                return inputs[:1]
            case Join(how="inner" | "right") if inputs[1] in holders:
                return () if _types(self._schema(inputs[0]), names) else inputs[1:]
        return ()

    def _read(self, vertex: Vertex, operation: object, made: Columns) -> list[Columns]:
        """The columns that each input has to give."""
        is_known, nothing = not is_open(self._schema(vertex)), frozenset[str]()
        match operation:
            case Where() | Branch() | Shuffle():
                return [made]
            case Union() if is_known:
                return [made] * len(vertex.inputs)
            case Select(names):
                rest = made if ALL_COLUMNS in names else nothing
                return [_plus(rest, {*names, *typed_columns(operation)} - {ALL_COLUMNS})]
            case Aggregate():
                return [frozenset(typed_columns(operation))]
            case Sort() | Top() | Distinct(columns=[_, *_]):
                return [_plus(made, typed_columns(operation))]
            case Join(on, "semi" | "anti"):
                return [_plus(made, dict(on)), frozenset(theirs for _, theirs in on)]
            case Join(on, _, suffix) if is_known and made is not None:
                # A right column has its suffix only as long as the left side has the same name.
                made |= {name.removesuffix(suffix or "") for name in made}
                return [made | {ours for ours, _ in on}, made | {theirs for _, theirs in on}]
        return [None] * len(vertex.inputs)


def _narrowed(select: Select, needed: Columns) -> Select:
    if needed is None:
        return select
    names = tuple(name for name in select.names if name in needed or name == ALL_COLUMNS)
    computed = tuple(pair for pair in select.computed if pair[0] in needed)
    return replace(select, names=names, computed=computed) if names or computed else select


def _chosen(schema: pa.Schema, needed: Columns) -> tuple[str, ...]:
    """The columns to keep, or () for all of them. Even counting rows needs one column."""
    if needed is None or not schema or (is_open(schema) and not needed <= set(schema.names)):
        return ()
    narrow = min(schema, key=lambda field: not pa.types.is_primitive(field.type))
    names = tuple(name for name in schema.names if name in needed) or (narrow.name,)
    return names if len(names) < len(schema) or is_open(schema) else ()


def _types(schema: pa.Schema, names: set[str]) -> dict[str, pa.DataType]:
    return {field.name: field.type for field in schema if field.name in names}


def _plus(columns: Columns, names: Iterable[str]) -> Columns:
    return None if columns is None else columns.union(names)
