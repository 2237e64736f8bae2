"""What a job's steps declare about their result, before any record is read."""

from collections import defaultdict
from collections.abc import Mapping

import pyarrow as pa

from podreduce.model.spec.job import JobSpec
from podreduce.records.shape import KEY, ROWS, Shape
from podreduce.records.types.decimals import DECIMAL_DIGITS
from podreduce.records.types.declared import arrow_types
from podreduce.stages.declarations import Aggregate
from podreduce.stages.functions.user_code import is_per_record
from podreduce.stages.program import Program


def result_shape(spec: JobSpec, program: Program, inputs: Mapping[int, Shape]) -> Shape:
    """The last stage decides. A batch function or a command declares only as it returns."""
    stages = [stage for step in program.steps for stage in (step.mapper, step.reducer) if stage]
    last = stages[-1] if stages else next(iter(program.input_mappers.values()), None)
    if last is None:
        return next((shape for shape in inputs.values() if shape.schema), inputs.get(0, ROWS))
    if isinstance(last, Aggregate):
        return Shape(last.gives_pairs, _aggregate_schema(last, _input_types(spec, inputs)))
    if is_per_record(last, "mapper") and is_per_record(last, "reducer"):
        return Shape(is_pairs=True, input_types=_input_types(spec, inputs))
    return ROWS


def _input_types(spec: JobSpec, inputs: Mapping[int, Shape]) -> dict[str, pa.DataType]:
    """Of the columns that have one type in all the inputs that have them."""
    kinds = defaultdict(set)
    for index, source in enumerate(spec.inputs):
        stored = {field.name: field.type for field in inputs.get(index, ROWS).schema or ()}
        for name, kind in (stored | arrow_types(source.types)).items():
            kinds[name].add(kind)
    return {name: own.pop() for name, own in kinds.items() if len(own) == 1}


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
