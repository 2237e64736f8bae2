"""What a job's steps declare about their result, before any record is read."""

from collections import Counter
from collections.abc import Mapping, Sequence

import pyarrow as pa

from podreduce.records.shape import KEY, ROWS, Shape
from podreduce.records.types.decimals import DECIMAL_DIGITS
from podreduce.records.types.declared import arrow_types
from podreduce.stages.declarations import Aggregate
from podreduce.stages.functions.user_code import is_per_record
from podreduce.stages.graph import Graph, Node


def result_shapes(graph: Graph, inputs: Mapping[str, Mapping[int, Shape]]) -> dict[str, Shape]:
    """By step, given the shapes of the files and tables that each reads."""
    results: dict[str, Shape] = {}
    kinds: dict[str, set[tuple[str, pa.DataType]]] = {}
    for node in graph.nodes:
        read, own = [], kinds.setdefault(node.name, set())
        for number, feed in enumerate(node.feeds):
            if isinstance(feed.source, str):
                read.append(results[feed.source])
                own |= kinds[feed.source]
            else:
                read.append(inputs[node.name].get(number, ROWS))
                stored = {field.name: field.type for field in read[-1].schema or ()}
                own.update((stored | arrow_types(feed.source.types)).items())
        names = Counter(name for name, _ in own)
        input_types = {name: kind for name, kind in own if names[name] == 1}
        results[node.name] = _result_shape(node, read, input_types)
    return results


def _result_shape(node: Node, read: Sequence[Shape], input_types: dict[str, pa.DataType]) -> Shape:
    """The last stage decides. A batch function or a command declares only as it returns.

    `input_types` are of the columns that have one type in all the inputs that lead to the step.
    """
    last = node.after or node.step.reducer or next(filter(None, node.mappers), None)
    if last is None:
        return next((shape for shape in read if shape.schema), read[0])
    if isinstance(last, Aggregate):
        return Shape(last.gives_pairs, _aggregate_schema(last, input_types))
    if is_per_record(last, "mapper") and is_per_record(last, "reducer"):
        return Shape(is_pairs=True, input_types=input_types)
    return ROWS


def _aggregate_schema(declared: Aggregate, input_types: Mapping[str, pa.DataType]) -> pa.Schema:
    """Its types are only for columns that turn out to hold no value at all."""
    keys = [(name, input_types.get(name, pa.null())) for name in declared.by or [KEY]]
    measures = [
        (
            measure.name,
            _result_type(measure.function, input_types.get(measure.column or "", pa.null())),
        )
        for measure in declared.measures
    ]
    return pa.schema(keys + measures)


def _result_type(function: str, kind: pa.DataType) -> pa.DataType:
    if function.startswith("count") or (function == "sum" and pa.types.is_integer(kind)):
        return pa.int64()
    if function in ("min", "max") or pa.types.is_duration(kind):
        return kind
    return pa.decimal128(DECIMAL_DIGITS, kind.scale) if pa.types.is_decimal(kind) else pa.float64()
