"""Reads a split for the job's code, in a map task or for a plan's sample."""

from collections.abc import Generator
from contextlib import closing, nullcontext

from podreduce.formats.chunks import Chunk
from podreduce.formats.faults import fail_job
from podreduce.inputs.reading import read_split
from podreduce.inputs.splits import Split
from podreduce.stages import context
from podreduce.stages.bad_records import BadRecords
from podreduce.stages.blame import blaming
from podreduce.stages.building import chunk_bytes_for, input_for
from podreduce.stages.program import Program
from podreduce.stages.stage import Setting
from podreduce.storage import Storage
from podreduce.tasks.host import Assignment


def bad_records_for(assignment: Assignment) -> BadRecords | None:
    allowance = assignment.worker.spec.max_bad_records
    return BadRecords(assignment.scratch / "bad-records.jsonl", allowance) if allowance else None


def read_chunks(
    program: Program, step: int, storage: Storage, setting: Setting, split: Split
) -> Generator[Chunk, None, None]:
    mapper, inputs = program.mapper_of(step, split.input), list(setting.spec.inputs)
    if split.input is not None:
        inputs[split.input] = input_for(program.steps[step], mapper, inputs[split.input])
    chunks = read_split(
        setting.spec.model_copy(update={"inputs": tuple(inputs)}),
        storage,
        split,
        reader=None if split.input is None else program.readers.get(split.input),
        chunk_bytes=chunk_bytes_for(mapper),
        reject=setting.bad_records.add_unreadable if setting.bad_records else fail_job,
        raw=program.reads_bytes(step, split.input),
    )
    with closing(chunks), blaming("the reader") if split.custom else nullcontext():
        for chunk in chunks:
            if split.input is None:  # A staging file's name would mean nothing to the user.
                chunk.file = f"the input of steps[{step}]"
            context.current.input_file = chunk.file
            yield chunk
