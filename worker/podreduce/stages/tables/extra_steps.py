"""Adds the steps that table operations need, but that no job declares.

SQL needs a column to have one type. Where only the data can tell it, as after JSON Lines or
Python, the rows are stored first, and the next plan merges their types. And before a join, one
side may be stored, so that its real size is known.
"""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace
from itertools import count

from podreduce.formats.registry import format_named
from podreduce.stages import operations as ops
from podreduce.stages.declarations import Aggregate, Step
from podreduce.stages.functions.marks import SIZE_MARK
from podreduce.stages.functions.user_code import UserCode, is_batch
from podreduce.stages.graph import Feed, Node
from podreduce.stages.tables.filtering import read_columns
from podreduce.stages.tables.joins import broadcastable
from podreduce.stages.tables.schemas import columns_read, typed_columns

Typed = frozenset[str] | None
"""The columns whose types will be known when the step is planned. None for all of them."""


def with_extra_steps(nodes: Iterable[Node]) -> list[Node]:
    """Each step's result keeps its name."""
    each = (_steps_for(_as_chains(node)) if node.is_table else _classic(node) for node in nodes)
    return [own for steps in each for own in steps]


class TypedNames:
    """The names of the columns that some steps compute with, compare or unite."""

    def __init__(self, nodes: Sequence[Node]) -> None:
        stages = (s for n in nodes if n.needs_types for s in (*n.mappers, n.step.reducer, n.after))
        declared = [s for s in stages if isinstance(s, ops.Chain | ops.TableReducer | Aggregate)]
        unions = (n for n in nodes if n.is_table and n.feeds[1:] and not n.side_of)
        has_union = any(not isinstance(node.step.reducer, ops.Join) for node in unions)
        self._is_all = has_union or ops.Distinct() in declared
        self._names = {name for each in declared for name in typed_columns(each)}
        for chain in (each for each in declared if isinstance(each, ops.Chain)):
            given = _given_as_batches(chain)
            self._is_all |= ops.ALL_COLUMNS in given
            self._names.update(given)
        for each in declared:
            if isinstance(each, ops.Join) and each.suffix:
                self._names |= {name.removesuffix(each.suffix) for name in self._names}

    def __contains__(self, name: object) -> bool:
        return self._is_all or name in self._names


def _given_as_batches(chain: ops.Chain) -> Sequence[str]:
    """The columns of the chain's input that reach a batch function."""
    names: Sequence[str] = (ops.ALL_COLUMNS,)
    for each in chain.operations:
        if isinstance(each, ops.MapBatches):
            return names
        if isinstance(each, ops.Map | ops.FlatMap):
            break
        if isinstance(each, ops.Select) and ops.ALL_COLUMNS in names:
            names = each.names
    return ()


def _classic(node: Node) -> Iterator[Node]:
    """An aggregate's expressions can't follow a batch mapper, whose types may vary by batch."""
    if (
        node.needs_types
        and node.step.repeat == 1
        and all(is_batch(m, "mapper") for m in node.mappers)
    ):
        yield Node(name := f"{node.name}/rows", node.feeds, Step(node.step.mapper))
        node = replace(node, feeds=(Feed(name),), step=replace(node.step, mapper=None))
    yield node


def _as_chains(node: Node) -> Node:
    """An input's `where` only prunes what is read, so its chain starts with it."""
    reducer = node.step.reducer
    feeds = []
    for feed in node.feeds:
        source, chain = feed.external, feed.mapper or ops.Chain()
        if source and source.where and isinstance(chain, ops.Chain):
            first: list[ops.RowOperation] = [ops.Where(source.where)]
            if source.columns and source.columns != read_columns(source):
                first.append(ops.Select(source.columns))
            chain = ops.Chain((*first, *chain.operations))
        feeds.append(replace(feed, mapper=chain))
    has_one_group = isinstance(reducer, Aggregate | ops.Top) and not reducer.by
    step = replace(
        node.step,
        total_order=isinstance(reducer, ops.Sort),
        reducers=1 if has_one_group else node.step.reducers,
    )
    return replace(node, feeds=tuple(feeds), step=step)


def _steps_for(node: Node) -> Iterator[Node]:
    feeds, reducer = list(node.feeds), node.step.reducer
    for number in range(len(feeds)):
        for turn in count(1):
            if (cut := _where_to_store(node, feeds[number])) is None:
                break
            name = f"{node.name}/input-{number + 1}" + f"-{turn}" * (turn > 1)
            yield Node(name, (cut[0],), Step())
            feeds[number] = Feed(name, cut[1])
    node = replace(node, feeds=tuple(feeds))
    if node.after and (place := _first_untyped(node.after, _before_after(node))[0]) is not None:
        done, rest = _cut(node.after, place)
        name = f"{node.name}/rows"
        yield from _steps_for(replace(node, name=name, after=done if place else None, output=None))
        yield from _steps_for(Node(node.name, (Feed(name, rest),), Step(), output=node.output))
        return
    if isinstance(reducer, ops.Join) and broadcastable(reducer):
        name = f"{node.name}/smaller-side"
        yield Node(name, node.feeds, Step(), side_of=reducer)
        node = replace(node, feeds=(*feeds, Feed(name, ops.Chain())))
    yield node


def _where_to_store(node: Node, feed: Feed) -> tuple[Feed, ops.Chain] | None:
    """The part of the input's work that has to end a step, and the rest."""
    reducer, mapper = node.step.reducer, feed.mapper
    if not isinstance(mapper, ops.Chain):
        return feed, ops.Chain()
    place, typed = _first_untyped(mapper, _typed_in(feed), is_read=True)
    if place is None:
        is_alone = len(node.feeds) == 1
        needed = typed_columns(reducer) if isinstance(reducer, Aggregate) and is_alone else None
        if reducer is None or _has(typed, needed):
            return None
        place = len(mapper.operations)
    done, rest = _cut(mapper, place)
    return replace(feed, mapper=done), rest


def _cut(chain: ops.Chain, place: int) -> tuple[ops.Chain, ops.Chain]:
    return ops.Chain(chain.operations[:place]), ops.Chain(chain.operations[place:])


def _typed_in(feed: Feed) -> Typed:
    if not (source := feed.external):
        return None
    form = format_named(source.format)
    if feed.reader or form.is_pairs:
        return frozenset()
    declared = frozenset(source.types or ())
    is_all_declared = source.columns and declared.issuperset(read_columns(source))
    return declared if form.has_objects and not is_all_declared else None


def _before_after(node: Node) -> Typed:
    reducer = node.step.reducer
    if isinstance(reducer, ops.Reduce):
        return frozenset(reducer.types or ())
    each = [_first_untyped(feed.chain, _typed_in(feed), is_read=True)[1] for feed in node.feeds]
    if reducer is None and len(each) == 1:
        return each[0]
    return None if reducer or all(typed is None for typed in each) else frozenset()


def _first_untyped(
    chain: ops.Chain, typed: Typed, is_read: bool = False
) -> tuple[int | None, Typed]:
    """The place of the first operation that lacks a type, or else what the chain gives.

    A batch function can do without if it gets the batches as a reader or another batch function
    made them. Any other batch's columns would depend on which rows share it.
    """
    for place, each in enumerate(chain.operations):
        if isinstance(each, ops.MapBatches) and typed is not None:
            has_size = each.size or UserCode("map_batches", each.function).mark(SIZE_MARK)
            follows_batches = place and isinstance(chain.operations[place - 1], ops.MapBatches)
            if has_size or not (follows_batches or (is_read and not place)):
                return place, typed
        if isinstance(each, ops.Where | ops.Select) and not _has(typed, columns_read(each)):
            return place, typed
        if isinstance(each, ops.Select):
            typed = None
        elif isinstance(each, ops.Map | ops.FlatMap | ops.MapBatches):
            typed = frozenset(each.types or ())
    return None, typed


def _has(typed: Typed, needed: Sequence[str] | None) -> bool:
    return typed is None or (needed is not None and typed.issuperset(needed))
