"""A map task: a split goes through the mapper, into the shuffle or straight to a part."""

from functools import partial

import pyarrow as pa

from podreduce.model.reports import Outcome
from podreduce.model.totals import Stat
from podreduce.records.shape import ROWS
from podreduce.records.types.declared import arrow_types
from podreduce.shuffle.writer import MapOutputWriter
from podreduce.stages.building import (
    build_combiner,
    build_scheme,
    combine_early,
    reduces_batches,
    with_combiner_set_up,
    worthwhile_share,
)
from podreduce.stages.findings import noting_key_kinds, to_tag
from podreduce.stages.functions.batch_types import note_schema
from podreduce.stages.stage import Batches, TaskContext
from podreduce.tasks.host import Assignment
from podreduce.tasks.map_input import MapInput
from podreduce.tasks.reading import bad_records_for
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
        with MapInput(run, task, split) as given:
            batches = given.mapped()
            if run.plan.tasks.reducers:
                written, digest = _write_to_shuffle(run, task, batches, given.is_folded)
            else:
                written, digest = run.write_result(task, batches), 0
        outcome = run.outcome(task, given.stats | written, digest)
        if run.plan.tasks.kept_as:
            work = KeptWork(assignment, run.storage, run.plan.job)
            work.keep_task(run.plan.tasks, run.folder.written, outcome.totals)
        return outcome


def _input_types(run: TaskRun, index: int) -> dict[str, pa.DataType]:
    """Of the feed's columns, or of those that an earlier step made its records from."""
    feed = run.node.feeds[index]
    if isinstance(feed.source, str):
        return run.plan.job.shapes[feed.source].types
    return (run.plan.tasks.inputs[index].shape or ROWS).types | arrow_types(feed.source.types)


def _write_to_shuffle(
    run: TaskRun, task: TaskContext, batches: Batches, are_folded: bool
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
            combine=None if are_folded else build_combiner(step, scheme, task),
            pulse=assignment.pulse,
            on_written=note if reduces_batches(step) else lambda _: None,
            worthwhile=worthwhile_share(step),
        ) as writer,
    ):
        for batch in combine_early(step, task, batches, memory // 2):
            writer.add(batch)
            del batch  # It may be huge, and so may the next.
        output = writer.finish(tag=lambda: to_tag(findings))
    stats = {Stat.SHUFFLE_RECORDS_WRITTEN: output.records, Stat.SPILLED_BYTES: output.spilled}
    return stats, output.digest
