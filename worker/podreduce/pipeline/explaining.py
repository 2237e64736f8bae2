"""A job's steps as text."""

from collections.abc import Iterable, Iterator

from podreduce.pipeline.naming import method_name
from podreduce.stages import operations as ops
from podreduce.stages.declarations import Aggregate, Command, Step
from podreduce.stages.graph import Feed, Graph, Node
from podreduce.stages.tables.joins import broadcastable


def explain(graph: Graph) -> str:
    return "\n".join(
        f"{number}. {node.name}" + "".join(f"\n   {line}" for line in _step(node))
        for number, node in enumerate(graph.nodes, 1)
    )


def _step(node: Node) -> Iterator[str]:
    if node.side_of:
        yield "store the smaller-looking side of the next step's join, to measure its size"
        return
    reducer = node.step.reducer
    for feed in node.feeds[:2] if isinstance(reducer, ops.Join) else node.feeds:
        yield f"read {_source(feed)}"
        # The input's own filter, and the columns that it leaves, are shown with the input.
        source = feed.external
        shown = (ops.Where(source.where or ""), ops.Select(source.columns or ())) if source else ()
        own = [each for each in feed.chain.operations if each not in shown] if node.is_table else []
        yield from (f"  {line}" for line in _row_wise(own))
    if len(node.feeds) > 1 and not isinstance(reducer, ops.Join):
        yield "union"
    if isinstance(reducer, Aggregate | ops.TableReducer) and node.is_table:
        yield from _table_reducer(reducer)
    else:
        yield from _classic(node.step)
    yield from _row_wise(node.after.operations if isinstance(node.after, ops.Chain) else ())
    yield f"write {node.output.path} ({node.output.format})" if node.output else "store"


def _source(feed: Feed) -> str:
    if not (source := feed.external):
        return feed.label
    kind = source.reader or source.format or "format to be detected"
    columns = f", columns {', '.join(source.columns)}" if source.columns else ""
    return f"{source.path} ({kind}){columns}" + (f", where {source.where}" if source.where else "")


def _row_wise(operations: Iterable[ops.RowOperation]) -> Iterator[str]:
    for operation in operations:
        if isinstance(operation, ops.Where):
            yield f"where {operation.condition}"
        elif isinstance(operation, ops.Select):
            computed = (f"{sql} as {name}" for name, sql in operation.computed)
            dropped = (f"not {name}" for name in operation.dropped)
            yield f"select {', '.join([*operation.names, *dropped, *computed])}"
        else:
            yield f"{method_name(operation)} {_name(operation.function)}"


def _table_reducer(reducer: Aggregate | ops.TableReducer) -> list[str]:
    match reducer:
        case ops.Join(on, how):
            keys = ", ".join(" = ".join(dict.fromkeys(pair)) for pair in on)
            sides = " or ".join(("left", "right")[side] for side in broadcastable(reducer))
            broadcast = f"broadcast the {sides} side if it turns out small, or else " * bool(sides)
            return [f"{how} join on {keys}: {broadcast}shuffle both sides by key"]
        case Aggregate(measures, by):
            names = ", ".join(measure.name for measure in measures)
            return [f"{_shuffle(by)}, after partial aggregates", f"aggregate {names}".rstrip()]
        case ops.Distinct(columns):
            return [_shuffle(columns or ("all columns",)), "distinct"]
        case ops.Sort(order_by):
            return [f"shuffle by ranges of {order_by}", "sort"]
        case ops.Top(count, order_by, by):
            return [_shuffle(by), f"top {count} by {order_by}"]
        case ops.Shuffle(seed):
            return [f"shuffle at random, with seed {seed}"]
        case ops.Reduce(function, by):
            return [_shuffle((by,) if isinstance(by, str) else by), f"reduce {_name(function)}"]


def _classic(step: Step) -> Iterator[str]:
    if step.mapper:
        yield f"mapper {_name(step.mapper)}"
    if step.shuffles:
        yield "shuffle by ranges of key" if step.total_order else "shuffle by key"
    if step.reducer:
        yield f"reducer {_name(step.reducer)}"
    if step.repeat > 1:
        condition = f", while {step.while_counter} is above zero" if step.while_counter else ""
        yield f"repeat up to {step.repeat} times{condition}"


def _shuffle(keys: tuple[str, ...]) -> str:
    return f"shuffle by {', '.join(keys)}" if keys else "shuffle to one reducer"


def _name(stage: object) -> str:
    if isinstance(stage, Command):
        return stage.line
    return getattr(getattr(stage, "func", stage), "__name__", type(stage).__name__)
