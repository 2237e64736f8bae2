"""Works out a round's splits and reducers."""

import math
from collections.abc import Sequence
from contextlib import nullcontext
from dataclasses import replace

from podreduce.inputs.packing import refuse_too_many
from podreduce.inputs.parts import PartsSource
from podreduce.inputs.source import Source, plan_splits
from podreduce.inputs.splits import Split
from podreduce.model.quantity import MIB
from podreduce.stages.blame import blaming
from podreduce.stages.declarations import Aggregate, Command, Step
from podreduce.stages.graph import Graph, Node
from podreduce.storage import Staging, Storage
from podreduce.tasks.host import Assignment, Worker
from podreduce.tasks.plans import JobPlan, Listing, RoundTasks
from podreduce.tasks.reading import resolve_shapes, source_of
from podreduce.tasks.sampling import sample_boundaries

MIN_BYTES_PER_REDUCER = 4 * MIB
"""With less, another reducer saves no time, and leaves one more file."""
MAX_DEFAULT_REDUCERS = 2000
ASSUMED_COMBINING = 4
"""How many times smaller than its input a step's shuffle is taken to be, if it combines."""


def list_inputs(worker: Worker, storage: Storage, graph: Graph, node: Node) -> Listing:
    """Lists the files and tables that the step reads. Earlier steps' results come later."""
    sources = {
        number: source_of(worker.spec, graph, node, number, storage)
        for number, feed in enumerate(node.feeds)
        if feed.external
    }
    shapes, whole_up_to = resolve_shapes(node, sources), None
    if any(isinstance(mapper, Command) for mapper in node.mappers):
        whole_up_to = node.step.command_options.min_split_size or 0
    with blaming("the reader") if any(feed.reader for feed in node.feeds) else nullcontext():
        return Listing(shapes, _splits(worker, list(sources.values()), whole_up_to))


def plan_round(
    assignment: Assignment, storage: Storage, home: Staging, graph: Graph, node: Node, job: JobPlan
) -> RoundTasks:
    worker, listing = assignment.worker, job.listings.get(node.name, Listing({}, []))
    results = [
        PartsSource(storage, home.parts(job.files[feed.source]), number)
        for number, feed in enumerate(node.feeds)
        if isinstance(feed.source, str)
    ]
    splits = listing.splits + _splits(worker, results)
    refuse_too_many(len(splits))
    reducers = count_reducers(node.step, node.mappers, sum(s.size for s in splits), worker)
    tasks = RoundTasks(splits=splits, shapes=listing.shapes, reducers=reducers, boundaries=[])
    return replace(
        tasks, boundaries=sample_boundaries(assignment, storage, graph, node, job, tasks)
    )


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


def _splits(
    worker: Worker, sources: Sequence[Source], whole_up_to: int | None = None
) -> list[Split]:
    slots = {"slots": worker.slots, "job_slots": worker.job_slots}
    return plan_splits(sources, worker.spec.split_size, whole_up_to=whole_up_to, **slots)
