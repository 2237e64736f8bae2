"""What a job's steps declare about their result, before any record is read."""

from collections import Counter
from collections.abc import Mapping, Sequence
from contextlib import suppress

import pyarrow as pa

from podreduce.model.errors import JobError
from podreduce.records.shape import KEY, ROWS, Shape
from podreduce.records.stored_types import UNTYPED
from podreduce.records.types.declared import arrow_types
from podreduce.sql.evaluation import type_of
from podreduce.sql.expressions import columns_in
from podreduce.stages.blame import invalid_job
from podreduce.stages.declarations import Aggregate, Measure
from podreduce.stages.functions.user_code import is_per_record
from podreduce.stages.graph import Feed, Graph, Node
from podreduce.stages.operations import Chain, Where
from podreduce.stages.tables.measures import result_type
from podreduce.stages.tables.schemas import (
    NO_ROWS,
    UNKNOWN,
    as_known,
    is_open,
    schema_after,
    typed_columns,
)
from podreduce.stages.tables.steps import StepSchemas, source_schema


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
                _check_where(feed, read[-1], node)
                stored = {field.name: field.type for field in read[-1].schema or ()}
                own.update((stored | arrow_types(feed.source.types)).items())
        names = Counter(name for name, _ in own)
        input_types = {name: kind for name, kind in own if names[name] == 1}
        if node.is_table:
            given = [_known_schema(*each, graph) for each in zip(node.feeds, read, strict=True)]
            results[node.name] = table_shape(StepSchemas(node, given).result, input_types)
        else:
            results[node.name] = _result_shape(node, read, input_types)
    return results


def table_shape(schema: pa.Schema, input_types: Mapping[str, pa.DataType]) -> Shape:
    """It has a schema only if all of the columns and their types are known."""
    if is_open(known := as_known(schema)):
        types = {**input_types, **{field.name: field.type for field in known}}
        return Shape(False, None, types, tuple(known.names))
    return Shape(False, known)


def _known_schema(feed: Feed, shape: Shape, graph: Graph) -> pa.Schema:
    if feed.external:
        return source_schema(feed, shape)
    is_exact = shape.schema and graph.node(str(feed.source)).is_table
    return shape.schema if is_exact else UNKNOWN


def _check_where(feed: Feed, shape: Shape, node: Node) -> None:
    """A table step's chain has the condition itself."""
    if not (feed.external and feed.external.where) or isinstance(feed.mapper, Chain):
        return
    where, schema = Where(feed.external.where), source_schema(feed, shape)
    schema_after(where, schema)
    untyped = [name for name in typed_columns(where) if name not in schema.names]
    if untyped and not schema.equals(NO_ROWS, True):
        raise invalid_job(
            f"the `where` of {feed.label} needs the type of {untyped[0]!r}. Declare it in the "
            "input's `types`, or give the condition to a step of its own"
        )
    if node.reads_bytes(node.feeds.index(feed)):
        raise invalid_job(f"a command reads {feed.label} as bytes, so it can't have a `where`")


def _result_shape(node: Node, read: Sequence[Shape], input_types: dict[str, pa.DataType]) -> Shape:
    """The last stage decides. A batch function or a command declares only as it returns.

    `input_types` are of the columns that have one type in all the inputs that lead to the step.
    """
    last = node.step.reducer or next(filter(None, node.mappers), None)
    if last is None:
        shapes = (_chosen(*each) for each in zip(node.feeds, read, strict=True) if each[1].schema)
        return next(shapes, read[0])
    if isinstance(last, Aggregate):
        return Shape(last.gives_pairs, _aggregate_schema(last, input_types))
    if is_per_record(last, "mapper") and is_per_record(last, "reducer"):
        return Shape(is_pairs=True, input_types=input_types)
    return ROWS


def _chosen(feed: Feed, shape: Shape) -> Shape:
    """Without the columns that only the input's `where` reads."""
    if not (shape.schema and feed.external and feed.external.where and feed.external.columns):
        return shape
    return shape._replace(schema=pa.schema(map(shape.schema.field, feed.external.columns)))


def _aggregate_schema(declared: Aggregate, input_types: Mapping[str, pa.DataType]) -> pa.Schema:
    """Its types are only for columns that turn out to hold no value at all."""
    keys = [(name, input_types.get(name, pa.null())) for name in declared.by or [KEY]]
    return pa.schema(keys + [(m.name, _result_type(m, input_types)) for m in declared.measures])


def _result_type(measure: Measure, input_types: Mapping[str, pa.DataType]) -> pa.DataType:
    kind = input_types.get(measure.column or "", pa.null())
    with suppress(JobError):  # A mapper may have changed the column's type.
        if measure.expression and {*columns_in(measure.expression)} <= input_types.keys():
            kind = type_of(measure.expression, pa.schema(input_types.items()))
        if measure.function == "mean" and pa.types.is_decimal(kind):
            measure = measure._replace(function="sum")
        if (result := result_type(measure, kind)) != UNTYPED:
            return result
    return pa.float64()
