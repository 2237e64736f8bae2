"""A map task: a split goes through the mapper, into the shuffle or straight to a part."""

from collections import Counter
from collections.abc import Iterator
from contextlib import closing
from functools import partial

import pyarrow as pa

from podreduce.formats.chunks import Chunk
from podreduce.inputs.splits import Split
from podreduce.model.reports import Outcome, Phase
from podreduce.model.slow_paths import SlowPath
from podreduce.model.totals import Stat
from podreduce.records.shape import ROWS
from podreduce.records.types.declared import arrow_types
from podreduce.shuffle.writer import MapOutputWriter
from podreduce.stages.building import (
    build_combiner,
    build_mapper,
    build_scheme,
    combine_early,
    reduces_batches,
    with_combiner_set_up,
    worthwhile_share,
)
from podreduce.stages.findings import noting_key_kinds, to_tag
from podreduce.stages.functions.batch_types import note_schema
from podreduce.stages.stage import Batches, Mapper, TaskContext
from podreduce.stages.tables.steps import TableStep
from podreduce.tasks.host import Assignment
from podreduce.tasks.reading import bad_records_for, read_chunks
from podreduce.tasks.resuming import KeptWork
from podreduce.tasks.rewrite import run_rewrite
from podreduce.tasks.task_run import TaskRun, task_run, with_infrequent_gc


@with_infrequent_gc
def run_map(assignment: Assignment) -> Outcome:
    with task_run(assignment) as run:
        if run.plan.tasks.rewrites:
            return run_rewrite(run)
        if kept := run.plan.tasks.kept_tasks.get(assignment.attempt.task):
            run.folder.adopt(kept.files)
            run.folder.write_manifest()
            return Outcome(totals=kept.totals)
        split = run.plan.tasks.splits[assignment.attempt.task]
        task = run.context(split=split, bad_records=bad_records_for(assignment))
        records: Counter[int] = Counter()
        mapper = _mapper(run, task, split, records)
        chunks = read_chunks(run.graph, run.storage, task, split, run.plan.tasks.shapes)
        with closing(chunks):
            batches = mapper(_counted(_with_progress(assignment, chunks), split, records))
            if run.plan.tasks.reducers:
                written, digest = _write_to_shuffle(run, task, batches)
            else:
                written, digest = run.write_result(task, batches), 0
        outcome = run.outcome(task, _input_stats(run, split, records) | written, digest)
        if run.plan.tasks.kept_as:
            work = KeptWork(assignment, run.storage, run.plan.job)
            work.keep_task(run.plan.tasks, run.folder.written, outcome.totals)
        return outcome


def _mapper(run: TaskRun, task: TaskContext, split: Split, records: Counter[int]) -> Mapper:
    tasks = run.plan.tasks
    if tasks.broadcast_input is None:
        return build_mapper(run.step, run.node.mapper_of(split.input), task)
    if task.attempt.task:  # Every task reads the broadcast side, and the first counts its records.
        records = Counter()
    whole = (
        chunk
        for own in tasks.broadcast
        for chunk in _counted(
            read_chunks(run.graph, run.storage, task, own, tasks.shapes), own, records
        )
    )
    return partial(TableStep(task).broadcast, tasks.broadcast_input, whole)


def _with_progress(assignment: Assignment, chunks: Iterator[Chunk]) -> Iterator[Chunk]:
    assignment.pulse(Phase.MAP)
    file = None
    for chunk in chunks:
        if chunk.file != file:
            assignment.pulse(file=(file := chunk.file))
        yield chunk
        assignment.pulse(Phase.MAP, chunk.fraction)
        del chunk  # It may be huge, and so may the next.


def _counted(chunks: Iterator[Chunk], split: Split, records: Counter[int]) -> Iterator[Chunk]:
    for chunk in chunks:
        records[split.input] += len(chunk)
        yield chunk
        del chunk


def _input_stats(run: TaskRun, split: Split, records: Counter[int]) -> dict[Stat, int]:
    """`records` has a count for each of the step's inputs."""
    splits = [split, *run.plan.tasks.broadcast]
    stored = [each for each in splits if not run.node.feeds[each.input].external]
    size = run.storage.traffic.stats.get(Stat.INPUT_BYTES, 0)
    if len(stored) < len(splits):
        size = min(size, sum(each.size for each in stored))
    return {
        Stat.INPUT_RECORDS: records.total(),
        Stat.INTERMEDIATE_RECORDS_READ: sum(records[n] for n in {each.input for each in stored}),
        Stat.INTERMEDIATE_BYTES_READ: size,
    }


def _input_types(run: TaskRun, index: int) -> dict[str, pa.DataType]:
    """Of the feed's columns, or of those that an earlier step made its records from."""
    feed = run.node.feeds[index]
    if isinstance(feed.source, str):
        return run.plan.job.shapes[feed.source].types
    return run.plan.tasks.shapes.get(index, ROWS).types | arrow_types(feed.source.types)


def _write_to_shuffle(
    run: TaskRun, task: TaskContext, batches: Batches
) -> tuple[dict[Stat, int], int]:
    assignment, worker = run.assignment, run.assignment.worker
    scheme = build_scheme(task, run.plan.tasks.boundaries)
    findings, memory = task.findings, task.shuffle_memory
    index = task.split.input if task.split else 0
    if len(run.node.feeds) > 1 and not run.node.is_table:
        batches = noting_key_kinds(findings, index, scheme, batches)
    note = partial(note_schema, findings, index, _input_types(run, index))
    with (
        with_combiner_set_up(run.step) as step,
        MapOutputWriter(
            worker.map_outputs / str(assignment.attempt),
            scheme,
            run.plan.tasks.reducers,
            memory,
            combine=build_combiner(step, scheme, task),
            pulse=assignment.pulse,
            on_written=note if reduces_batches(step) else lambda _: None,
            worthwhile=worthwhile_share(step),
        ) as writer,
    ):
        for batch in combine_early(step, task, batches, memory // 2):
            writer.add(batch)
            del batch  # It may be huge, and so may the next.
        output = writer.finish(tag=lambda: to_tag(findings))
    SlowPath.PICKLED_RECORDS.add(output.pickled)
    stats = {Stat.SHUFFLE_RECORDS_WRITTEN: output.records, Stat.SPILLED_BYTES: output.spilled}
    return stats, output.digest
