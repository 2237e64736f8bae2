"""Chooses the source of each input, and reads a split for the job's code."""

from collections.abc import Generator, Sequence
from contextlib import closing, nullcontext

import pyarrow as pa

from podreduce.formats.chunks import Chunk
from podreduce.formats.faults import fail_job
from podreduce.formats.registry import format_named
from podreduce.formats.scan import ReadOptions
from podreduce.inputs.custom import ReaderSource
from podreduce.inputs.files import FileSource, PartsSource
from podreduce.inputs.source import Source
from podreduce.inputs.splits import Split
from podreduce.model.spec.job import JobSpec
from podreduce.records.shape import Shape
from podreduce.stages import context
from podreduce.stages.bad_records import BadRecords
from podreduce.stages.blame import blaming
from podreduce.stages.building import chunk_bytes_for, input_for
from podreduce.stages.declarations import Aggregate
from podreduce.stages.functions.user_code import is_batch, is_per_record
from podreduce.stages.program import Program
from podreduce.stages.stage import TaskContext
from podreduce.storage import Storage
from podreduce.tasks.host import Assignment


def bad_records_for(assignment: Assignment) -> BadRecords | None:
    allowance = assignment.worker.spec.max_bad_records
    return BadRecords(assignment.scratch / "bad-records.jsonl", allowance) if allowance else None


def source_of(spec: JobSpec, program: Program, storage: Storage, index: int | None) -> Source:
    """The input with that index, or with None the result of the round before."""
    if index is None:
        return PartsSource(storage)
    if index in program.readers:
        return ReaderSource(program.readers[index], spec.inputs[index].path, index)
    mapper, first = program.mapper_of(0, index), program.steps[0]
    only_converts = not any(step.mapper or step.reducer for step in program.steps)
    to_table = only_converts and format_named(spec.output.format).has_columns
    return FileSource(
        input_for(first, mapper, spec.inputs[index]),
        index,
        storage,
        spec.max_record_size,
        has_mapper=is_per_record(mapper, "mapper"),
        needs_columns=mapper is None and (to_table or isinstance(first.reducer, Aggregate)),
    )


def resolve_shapes(spec: JobSpec, program: Program, sources: Sequence[Source]) -> dict[int, Shape]:
    """Inputs with no mapper and the same columns all get the first one's order."""
    shapes = {index: shape for index, source in enumerate(sources) if (shape := source.shape())}
    orders: dict[frozenset[str], list[str]] = {}
    for index, shape in shapes.items():
        if (schema := shape.schema) and not (
            program.mapper_of(0, index) or spec.inputs[index].columns
        ):
            order = orders.setdefault(frozenset(schema.names), schema.names)
            shapes[index] = shape._replace(schema=pa.schema(map(schema.field, order)))
    return shapes


def read_chunks(
    program: Program,
    step: int,
    storage: Storage,
    task: TaskContext,
    split: Split,
    shapes: dict[int, Shape],
    is_sample: bool = False,
) -> Generator[Chunk]:
    mapper = program.mapper_of(step, split.input)
    options = ReadOptions(
        chunk_bytes=chunk_bytes_for(mapper),
        memory=task.memory,
        record_copies=_record_copies(task.spec, program, step, split.input),
        scratch=task.scratch,
        reject=task.bad_records.add_unreadable if task.bad_records else fail_job,
        for_command=program.reads_bytes(step, split.input),
        for_records=is_per_record(mapper, "mapper"),
        keeps_dictionaries=mapper is None and isinstance(program.steps[step].reducer, Aggregate),
        keeps_surrogates=format_named(task.spec.output.format).has_objects,
        is_sample=is_sample,
    )
    shape = None if split.input is None else shapes.get(split.input)
    chunks = source_of(task.spec, program, storage, split.input).read(split, shape, options)
    with closing(chunks), blaming("the reader") if split.custom else nullcontext():
        for chunk in chunks:
            if split.input is None:  # A staging file's name would mean nothing to the user.
                chunk.file = f"the input of steps[{step}]"
            context.current.input_file = chunk.file
            yield chunk
            del chunk  # It may be a huge record, and the next one is about to be read.


def _record_copies(spec: JobSpec, program: Program, step: int, index: int | None) -> int:
    """As measured with records of 60 MB. Parsing, batches and table writers each make more."""
    mapper = program.mapper_of(step, index)
    if not (mapper or program.steps[step].reducer) and format_named(spec.output.format).has_schema:
        return 11
    is_parsed = format_named(spec.inputs[index or 0].format).has_columns
    return 3 + is_parsed + 2 * is_batch(mapper, "mapper")
