"""Works out a round's splits and reducers."""

import math
from collections.abc import Mapping, Sequence
from contextlib import nullcontext
from dataclasses import replace

import pyarrow as pa

from podreduce.inputs.packing import refuse_too_many
from podreduce.inputs.parts import PartsSource
from podreduce.inputs.source import Source, plan_splits
from podreduce.inputs.splits import Split
from podreduce.model.quantity import MIB
from podreduce.records.shape import Shape
from podreduce.records.stored_types import merged_schema
from podreduce.stages.blame import blaming
from podreduce.stages.declarations import Aggregate, Command, Step
from podreduce.stages.functions.user_code import calls_model_or_service
from podreduce.stages.graph import Graph, Node
from podreduce.stages.operations import Join, Top
from podreduce.stages.shapes import table_shape
from podreduce.stages.tables.extra_steps import TypedNames
from podreduce.stages.tables.joins import SIDES, block_weight
from podreduce.stages.tables.schemas import NO_ROWS
from podreduce.stages.tables.steps import StepSchemas, source_schema
from podreduce.storage import Staging, Storage
from podreduce.tasks.host import Assignment, Worker
from podreduce.tasks.join_plans import JoinPlan, plan_join, plan_side
from podreduce.tasks.plans import JobPlan, Listing, RoundTasks
from podreduce.tasks.reading import resolve_shapes, source_of
from podreduce.tasks.sampling import sample_boundaries
from podreduce.tasks.task_run import shuffle_memory_for

MIN_BYTES_PER_REDUCER = 4 * MIB
"""With less, another reducer saves no time, and leaves one more file."""
MAX_DEFAULT_REDUCERS = 2000
ASSUMED_COMBINING = 4
"""How many times smaller than its input a step's shuffle is taken to be, if it combines."""


def list_inputs(worker: Worker, storage: Storage, graph: Graph) -> dict[str, Listing]:
    """By step. A join has the same inputs as the step before it, which stores one of them."""
    listings: dict[str, Listing] = {}
    shared = None
    for node in graph.nodes:
        listings[node.name] = shared or _list(worker, storage, graph, node)
        shared = listings[node.name] if node.side_of else None
    return listings


def _list(worker: Worker, storage: Storage, graph: Graph, node: Node) -> Listing:
    """Lists the files and tables that the step reads. Earlier steps' results come later."""
    sources = {
        number: source_of(worker.spec, graph, node, number, storage)
        for number, feed in enumerate(node.feeds)
        if feed.external
    }
    whole_up_to = None
    if any(isinstance(mapper, Command) for mapper in node.mappers):
        whole_up_to = node.step.command_options.min_split_size or 0
    with blaming("the reader") if any(feed.reader for feed in node.feeds) else nullcontext():
        return Listing(
            resolve_shapes(node, sources),
            _splits(worker, node, list(sources.values()), whole_up_to),
        )


def plan_round(
    assignment: Assignment, storage: Storage, home: Staging, graph: Graph, node: Node, job: JobPlan
) -> RoundTasks:
    worker, listing = assignment.worker, job.listings.get(node.name, Listing({}, []))
    sorts = any(step.total_order or isinstance(step.reducer, Top) for step in graph.steps)
    in_order = sorts and not node.step.shuffles
    stored = {
        number: PartsSource(storage, home.parts(job.files[feed.source]), number, in_order)
        for number, feed in enumerate(node.feeds)
        if isinstance(feed.source, str)
    }
    shapes = dict(listing.shapes)
    for number, source in stored.items():
        name = str(node.feeds[number].source)
        if node.needs_types or graph.node(name).is_table:
            shapes[number] = Shape(False, _stored_schema(graph, job, name, source))
    join = _choose_inputs(node, listing, stored, block_weight(shuffle_memory_for(worker, graph)))
    splits = [split for split in listing.splits if split.input in join.mapped]
    splits += _splits(worker, node, [source for n, source in stored.items() if n in join.mapped])
    refuse_too_many(len(splits))
    size, is_broadcast = sum(split.size for split in splits), join.broadcast is not None
    tasks = RoundTasks(
        splits=splits,
        shapes=shapes,
        reducers=0 if is_broadcast else count_reducers(node.step, node.mappers, size, worker),
        boundaries=[],
        schemas=[
            source_schema(feed, shapes.get(number)) if feed.external else shapes[number].schema
            for number, feed in enumerate(node.feeds if node.is_table else ())
        ],
        broadcast_input=join.broadcast,
        broadcast=_splits(worker, node, [stored[n] for n in stored if n == join.broadcast]),
        stored_side=join.stored_side,
        strategy=join.strategy,
    )
    return replace(
        tasks, boundaries=sample_boundaries(assignment, storage, graph, node, job, tasks)
    )


def with_result_shape(job: JobPlan, node: Node, tasks: RoundTasks) -> JobPlan:
    """Checks a step's operations against the types that earlier steps have now settled."""
    if not node.is_table:
        return job
    result = StepSchemas(node, tasks.schemas).result
    shape = table_shape(result, job.shapes[node.name].input_types)
    return replace(job, shapes=job.shapes | {node.name: shape})


def _stored_schema(graph: Graph, job: JobPlan, name: str, source: PartsSource) -> pa.Schema:
    writer = graph.node(name)
    if writer.is_table and job.shapes[name].schema and not writer.side_of:
        return job.shapes[name].schema
    if not (source.contents.schemas or source.contents.rows):
        return NO_ROWS
    return merged_schema(source.contents.schemas, TypedNames(graph.downstream(name)))


def _choose_inputs(
    node: Node, listing: Listing, stored: Mapping[int, PartsSource], limit: int
) -> JoinPlan:
    if node.side_of:
        sizes = [stored[side].size if side in stored else 0 for side in SIDES]
        for split in listing.splits:
            sizes[split.input] += split.size
        return plan_side(node, sizes, stored, limit)
    if isinstance(node.step.reducer, Join):
        return plan_join(node, stored, limit)
    return JoinPlan(list(range(len(node.feeds))))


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
    # A table's files are compressed, so its states may well be as large.
    if step.combiner or (isinstance(step.reducer, Aggregate) and not step.reducer.of_table):
        bytes_per_reducer *= ASSUMED_COMBINING
    return min(slots * math.ceil(size / (slots * bytes_per_reducer)), MAX_DEFAULT_REDUCERS)


def _splits(
    worker: Worker, node: Node, sources: Sequence[Source], whole_up_to: int | None = None
) -> list[Split]:
    slots = {"slots": worker.slots, "job_slots": worker.job_slots}
    is_slow = any(map(calls_model_or_service, node.mappers))
    return plan_splits(
        sources, worker.spec.split_size, whole_up_to=whole_up_to, is_slow=is_slow, **slots
    )
