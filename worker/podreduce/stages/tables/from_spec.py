"""Turns a manifest's table operations into the steps that a pipeline would have."""

import re
from collections.abc import Sequence
from dataclasses import replace
from types import ModuleType

from podreduce.formats.registry import format_named
from podreduce.model.spec.steps import StepSpec
from podreduce.stages import operations as ops
from podreduce.stages.blame import invalid_job
from podreduce.stages.code import resolve
from podreduce.stages.declarations import Aggregate, Step, table_aggregate
from podreduce.stages.graph import Feed, Node
from podreduce.stages.tables.chains import columns_needed
from podreduce.stages.tables.schemas import columns_read

_NAMED = re.compile(r'\s*(.+)\s+as\s+(?:"([^"]+)"|(\w+))\s*', re.IGNORECASE | re.DOTALL)


def table_nodes(
    name: str, given: StepSpec, feeds: Sequence[Feed], module: ModuleType
) -> list[Node]:
    """As in SQL: the join or the union comes first, then `where`, `select` and the rest."""
    chain, reducer = _chain(given), _reducer(given, module)
    step, nodes = Step(reducer=reducer, reducers=given.reducers), []
    if given.join or (chain.operations and (feeds[1:] or feeds[0].mapper)):
        if given.join and len(feeds) != 2:
            raise invalid_job(f"step {name} joins, so it needs exactly two `inputs`")
        first = replace(step, reducer=_join(given)) if given.join else Step()
        after = chain if chain.operations else None
        nodes.append(Node(f"{name}/inputs" if reducer else name, tuple(feeds), first, after))
        feeds = [Feed(nodes[0].name)]
    elif not feeds[1:] and not feeds[0].mapper:
        feeds = [_read_less(feeds[0], chain, reducer)]
    return [*nodes, Node(name, tuple(feeds), step)] if reducer or not nodes else nodes


def _read_less(feed: Feed, chain: ops.Chain, reducer: ops.TableReducer | Aggregate | None) -> Feed:
    """The condition and the choice of columns reach the scan."""
    source, operations = feed.external, chain.operations
    if not source or feed.reader or not format_named(source.format).has_schema or source.columns:
        return replace(feed, mapper=chain)
    needed = columns_needed(
        operations, columns_read(reducer) if isinstance(reducer, Aggregate) else None
    )
    source = source.model_copy(update={"columns": tuple(sorted(needed or ())) or None})
    if operations and isinstance(operations[0], ops.Where) and not source.where:
        source, operations = (
            source.model_copy(update={"where": operations[0].condition}),
            operations[1:],
        )
    return Feed(source, ops.Chain(operations))


def _chain(given: StepSpec) -> ops.Chain:
    operations: list[ops.RowOperation] = [ops.Where(given.where)] if given.where else []
    if given.select:
        items = list(map(_name_and_sql, given.select))
        names = tuple(name for name, sql in items if not sql)
        operations.append(ops.Select(names, tuple(item for item in items if item[1])))
        if ops.ALL_COLUMNS not in names and names != tuple(name for name, _ in items[: len(names)]):
            operations.append(ops.Select(tuple(name for name, _ in items)))
    return ops.Chain(tuple(operations))


def _name_and_sql(text: str) -> tuple[str, str]:
    match = _NAMED.fullmatch(text)
    return (match[2] or match[3], match[1]) if match else (text, "")


def _join(given: StepSpec) -> ops.Join:
    assert given.join
    on = zip(given.join.keys, given.join.right_keys or given.join.keys, strict=True)
    return ops.Join(tuple(on), given.join.how, given.join.suffix)


def _reducer(given: StepSpec, module: ModuleType) -> ops.TableReducer | Aggregate | None:
    if given.aggregate:
        try:
            return table_aggregate(given.aggregate.by, _measures(given.aggregate.measures))
        except ValueError as error:
            raise invalid_job(str(error)) from None
    if own := given.reduce:
        by = own.by if own.by[1:] else own.by[0]
        return ops.Reduce(resolve(module, own.function), by, own.order_by, own.types)
    if given.top:
        return ops.Top(given.top.count, given.top.order_by, given.top.by)
    if given.distinct:
        return ops.Distinct(given.distinct.by)
    if given.shuffle:
        return ops.Shuffle(given.shuffle.seed)
    return ops.Sort(given.sort) if given.sort else None


def _measures(texts: Sequence[str]) -> dict[str, str]:
    measures = dict(map(_name_and_sql, texts))
    if len(measures) < len(texts) or not all(measures.values()):
        raise ValueError(f"each measure needs a name of its own, as in sum(x) as total: {[*texts]}")
    return measures
