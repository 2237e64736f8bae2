"""A plan task picks the round's step, and works out its splits and reducers. It runs once a round.

The first one checks the code, the inputs and the output before it changes anything.
"""

import math
import pickle
from collections.abc import Sequence
from contextlib import nullcontext

from podreduce.inputs.custom import no_splits_error, silent_readers
from podreduce.inputs.files import PartsSource
from podreduce.inputs.source import Source, plan_splits
from podreduce.inputs.splits import Split
from podreduce.model.quantity import MIB
from podreduce.model.reports import SPLITS_PER_PAGE, Datanode, Outcome, RoundShape, SplitPage
from podreduce.stages.blame import blaming
from podreduce.stages.checks.program import check_program
from podreduce.stages.context import EarlierRound
from podreduce.stages.declarations import Aggregate, Command, Step
from podreduce.stages.program import Program
from podreduce.stages.shapes import result_shape
from podreduce.storage import Replica, Staging
from podreduce.tasks.host import Assignment, Worker
from podreduce.tasks.plans import Plan, read_plan
from podreduce.tasks.reading import resolve_shapes, source_of
from podreduce.tasks.repeats import convergence_warning, next_step
from podreduce.tasks.sampling import sample_boundaries
from podreduce.tasks.storage import staging_for, storage_for
from podreduce.tasks.task_run import job_loaded, with_infrequent_gc

MIN_BYTES_PER_REDUCER = 4 * MIB
"""With less, another reducer saves no time, and leaves one more file."""
MAX_DEFAULT_REDUCERS = 2000
ASSUMED_COMBINING = 4
"""How many times smaller than its input a step's shuffle is taken to be, if it combines."""


@with_infrequent_gc
def run_plan(assignment: Assignment) -> Outcome:
    worker, previous = assignment.worker, assignment.briefing.previous
    spec, storage = worker.spec, storage_for(assignment)
    staging = staging_for(worker, storage)
    earlier = _earlier_rounds(assignment, staging)
    with job_loaded(assignment, earlier[-1].step if earlier else 0, earlier) as (module, program):
        if not earlier:
            check_program(spec, module, program)
        warning = convergence_warning(program.steps, earlier)
        index = next_step(program.steps, earlier)
        sources: Sequence[Source]
        if previous:
            sources = [PartsSource(storage, staging.parts(previous))]
            shapes = read_plan(worker, staging, previous.round, previous.plan).shapes
        else:
            sources = [source_of(spec, program, storage, n) for n in range(len(spec.inputs))]
            shapes = resolve_shapes(spec, program, sources)
        splits = _splits(worker, program, sources, is_first_round=not previous)
        size = sum(split.size for split in splits)
        reducers = count_reducers(program.steps[index], program.mappers_of(index), size, worker)
        plan = Plan(
            step=index,
            splits=splits,
            reducers=reducers,
            boundaries=sample_boundaries(
                assignment, storage, program, index, splits, shapes, reducers
            ),
            shapes=shapes,
            result=result_shape(spec, program, shapes),
            last=index == len(program.steps) - 1,
            earlier=earlier,
        )
        if not earlier:
            staging.open({piece.file.url for split in splits for piece in split.pieces})
            silent = silent_readers(program.readers, splits)
            if silent and staging.holds_earlier_output():
                raise no_splits_error(spec, silent[0])
        staging.write_plan(assignment.attempt, pickle.dumps(plan), previous)
    shape = RoundShape(
        step=index, maps=len(splits), reduces=reducers, input_bytes=size, last=plan.last
    )
    return Outcome(shape=shape, page=split_page(splits, 0), warning=warning)


def run_locate(assignment: Assignment) -> Outcome:
    worker, attempt = assignment.worker, assignment.attempt
    staging = staging_for(worker, storage_for(assignment))
    plan = read_plan(worker, staging, attempt.round, assignment.briefing.plan)
    return Outcome(page=split_page(plan.splits, attempt.task))


def count_reducers(step: Step, mappers: Sequence[object], size: int, worker: Worker) -> int:
    """By default enough to fill the slots, and then whole waves, each of which fits in memory."""
    if not step.shuffles:
        return 0
    if step.reducers is not None:
        return step.reducers
    has_command = any(isinstance(stage, Command) for stage in (*mappers, step.reducer))
    if has_command and not step.command_options.scale_reducers:
        return 1
    slots = worker.job_slots
    if size < slots * MIN_BYTES_PER_REDUCER:
        return max(1, size // MIN_BYTES_PER_REDUCER)
    # Sorting takes several times the records' size, and slows down once it leaves the cache.
    bytes_per_reducer = min(max(worker.slot_memory // 10, 16 * MIB), 64 * MIB)
    if step.combiner or isinstance(step.reducer, Aggregate):
        bytes_per_reducer *= ASSUMED_COMBINING
    return min(slots * math.ceil(size / (slots * bytes_per_reducer)), MAX_DEFAULT_REDUCERS)


def _earlier_rounds(assignment: Assignment, staging: Staging) -> tuple[EarlierRound, ...]:
    previous = assignment.briefing.previous
    if previous is None:
        return ()
    plan = read_plan(assignment.worker, staging, previous.round, previous.plan)
    return (*plan.earlier, EarlierRound(plan.step, previous.totals.counters))


def _splits(
    worker: Worker, program: Program, sources: Sequence[Source], is_first_round: bool
) -> list[Split]:
    whole_up_to = None
    if is_first_round and any(isinstance(mapper, Command) for mapper in program.mappers_of(0)):
        whole_up_to = program.steps[0].command_options.min_split_size or 0
    with blaming("the reader") if is_first_round and program.readers else nullcontext():
        return plan_splits(
            sources,
            worker.spec.split_size,
            slots=worker.slots,
            job_slots=worker.job_slots,
            whole_up_to=whole_up_to,
        )


def split_page(splits: Sequence[Split], number: int) -> SplitPage:
    numbers: dict[Replica, int] = {}
    entries = []
    for split in splits[number * SPLITS_PER_PAGE :][:SPLITS_PER_PAGE]:
        replicas = (numbers.setdefault(node, len(numbers)) for node in split.replicas[:3])
        entries.append(":".join(map(str, (split.size, *replicas))))
    datanodes = tuple(Datanode(**replica._asdict()) for replica in numbers)
    return SplitPage(datanodes=datanodes, splits=" ".join(entries))
