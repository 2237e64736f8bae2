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
from podreduce.stages.tables.broadcasts import Input
from podreduce.stages.tables.extra_steps import TypedNames
from podreduce.stages.tables.joins import block_weight
from podreduce.stages.tables.ordering import Ordered
from podreduce.stages.tables.schemas import NO_ROWS
from podreduce.stages.tables.steps import StepSchemas, source_schema
from podreduce.storage import Staging, Storage
from podreduce.tasks.host import Assignment, Worker
from podreduce.tasks.join_plans import JoinPlan, JoinPlanner
from podreduce.tasks.plans import JobPlan, Listing, RoundTasks
from podreduce.tasks.query_plans import (
    can_reduce_in_map,
    folding_reader,
    slots_per_query,
    task_splits,
)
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
    worker = assignment.worker
    sorts = any(step.total_order or isinstance(step.reducer, Top) for step in graph.steps)
    in_order = sorts and not node.step.shuffles
    stored = {
        number: PartsSource(storage, home.parts(job.files[feed.source]), number, in_order)
        for number, feed in enumerate(node.feeds)
        if isinstance(feed.source, str) and feed.source not in job.joins
    }
    inputs = _inputs(worker, graph, node, job, stored)
    schemas = [given.schema for given in inputs.values() if node.is_table]
    plan = JoinPlan(list(inputs))
    if node.side_of or isinstance(node.step.reducer, Join):
        joining = graph.nodes[job.steps.index(node.name) + 1] if node.side_of else node
        own = {number: given._replace(step=joining.name) for number, given in inputs.items()}
        limit = block_weight(shuffle_memory_for(worker, graph))
        planner = JoinPlanner(worker, graph, joining, own, stored, limit)
        plan = planner.plan_side() if node.side_of else planner.plan_join()
        if plan.broadcast and planner.can_run_in_its_reader(plan.broadcast):
            strategy = f"{plan.strategy}, in the tasks of the step that reads it"
            return RoundTasks(splits=[], schemas=schemas, strategy=strategy, join=plan.broadcast)
    mapped = {number: inputs[number] for number in plan.mapped}
    if plan.broadcast:
        mapped = {number: given._replace(join=plan.broadcast) for number, given in mapped.items()}
    slots = min(
        (slots_per_query(worker, storage, graph, node, own) for own in mapped.values()), default=1
    )
    splits = [split for own in mapped.values() for split in task_splits(worker, node, own, slots)]
    refuse_too_many(len(splits))
    size = sum(split.size for split in splits)
    reducers = 0 if plan.broadcast else count_reducers(node.step, node.mappers, size, worker)
    in_map = len(splits) == 1 and can_reduce_in_map(node, mapped[splits[0].input], reducers, slots)
    may_fold = reducers and not (in_map or worker.spec.resumable)
    tasks = RoundTasks(
        splits=splits,
        inputs={number: given.without_streamed_splits() for number, given in mapped.items()},
        reducers=0 if in_map else reducers,
        reduces_in_map=in_map,
        slots_per_query=slots,
        folds_for=folding_reader(graph, node, schemas) if may_fold else "",
        schemas=schemas,
        stored_side=plan.stored_side,
        strategy=plan.strategy,
    )
    return replace(
        tasks, boundaries=sample_boundaries(assignment, storage, graph, node, job, tasks)
    )


def _inputs(
    worker: Worker, graph: Graph, node: Node, job: JobPlan, stored: Mapping[int, PartsSource]
) -> dict[int, Input]:
    listing, inputs = job.listings.get(node.name, Listing({}, [])), {}
    splits = [*listing.splits, *_splits(worker, node, list(stored.values()))]
    for number, feed in enumerate(node.feeds):
        name, shape, schema = str(feed.source), listing.shapes.get(number), None
        if feed.external:
            schema = source_schema(feed, shape) if node.is_table or shape else None
        elif node.needs_types or graph.node(name).is_table:
            shape = Shape(False, schema := _stored_schema(graph, job, name, stored.get(number)))
        own = [split for split in splits if split.input == number]
        join = None if feed.external else job.joins.get(name)
        given = Input(node.name, number, not feed.external, shape, schema, own, join)
        are_states = not feed.external and name in job.folded
        inputs[number] = given._replace(shape=None, are_states=True) if are_states else given
    return inputs


def with_result_shape(job: JobPlan, node: Node, tasks: RoundTasks) -> JobPlan:
    """Checks a step's operations against the types that earlier steps have now settled."""
    if not node.is_table:
        return job
    result = StepSchemas(node, tasks.schemas).result
    shape = table_shape(result, job.shapes[node.name].input_types)
    folded = job.folded | {node.name} if tasks.folds_for else job.folded
    return replace(job, shapes=job.shapes | {node.name: shape}, folded=folded)


def _stored_schema(graph: Graph, job: JobPlan, name: str, source: PartsSource | None) -> pa.Schema:
    writer = graph.node(name)
    if writer.is_table and job.shapes[name].schema and not writer.side_of:
        return job.shapes[name].schema
    if not source or not (source.contents.schemas or source.contents.rows):
        return NO_ROWS
    return merged_schema(source.contents.schemas, TypedNames(graph.downstream(name)))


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
    growth = 16 if isinstance(step.reducer, Ordered) else 10  # A table's files are compressed.
    bytes_per_reducer = min(max(worker.slot_memory // growth, 16 * MIB), 64 * MIB)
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
