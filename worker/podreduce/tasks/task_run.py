"""What plan, map and reduce tasks share: an attempt with the job's code loaded."""

import gc
import shutil
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, is_dataclass, replace
from functools import wraps
from types import ModuleType
from typing import Any

from podreduce.formats.intermediate import Written, write_intermediate
from podreduce.formats.registry import format_named
from podreduce.inputs.parts import write_typed_part
from podreduce.inputs.source import SHARE_OF_A_SLOW_SLOT
from podreduce.inputs.splits import Split
from podreduce.model import slow_paths
from podreduce.model.errors import JobError, Reason
from podreduce.model.reports import Outcome
from podreduce.model.totals import Stat, Totals, exceeds_limits
from podreduce.records.batches import cut
from podreduce.records.no_pandas import forgo_pandas
from podreduce.records.stored_types import in_schema
from podreduce.shuffle.budget import shuffle_memory
from podreduce.sql.engine import ENGINE_OVERHEAD, set_up_engine
from podreduce.stages import context as job_context
from podreduce.stages.code import importable_by_children, job_module
from podreduce.stages.commands.lines import as_text
from podreduce.stages.declarations import Step
from podreduce.stages.functions.row_chunks import as_chunks
from podreduce.stages.functions.user_code import calls_model_or_service
from podreduce.stages.graph import Graph, Node
from podreduce.stages.loading import enter_job
from podreduce.stages.program import normalise, pipeline_of
from podreduce.stages.stage import Batches, TaskContext
from podreduce.stages.tables.extra_steps import TypedNames
from podreduce.stages.tables.schemas import UNKNOWN
from podreduce.stages.tables.steps import StepSchemas, TableStep
from podreduce.storage import AttemptFolder, Storage
from podreduce.storage.context import FileOffset
from podreduce.tasks.host import Assignment, Worker
from podreduce.tasks.plans import JobPlan, Plan, RoundTasks, read_plan
from podreduce.tasks.result import sink_of
from podreduce.tasks.sample_run import with_sample_outputs
from podreduce.tasks.storage import home_staging, staging_for, storage_for

Task = Callable[[Assignment], Outcome]

_GC_THRESHOLDS = (200_000, 20, 20)
"""Records are made by the million and hold no cycles. Looking for some would take a fifth of
the time."""


def with_infrequent_gc(task: Task) -> Task:
    @wraps(task)
    def tuned(assignment: Assignment) -> Outcome:
        thresholds = gc.get_threshold()
        gc.freeze()
        gc.set_threshold(*_GC_THRESHOLDS)
        try:
            return task(assignment)
        finally:
            gc.collect()  # Only what the task made, such as the job's module, so it is quick.
            gc.set_threshold(*thresholds)
            gc.unfreeze()

    return tuned


@contextmanager
def job_loaded(
    assignment: Assignment, step: int, earlier: Sequence[job_context.EarlierRound]
) -> Iterator[ModuleType]:
    spec = assignment.worker.spec
    job_context.enter(spec.params, step, earlier, lambda text: assignment.pulse(status=text))
    enter_job(assignment.worker.job_uid)
    code = spec.code or ""
    folder = assignment.scratch / "code"
    with importable_by_children(code, folder), job_module(code, spec.origin) as module:
        job_context.counters.clear()  # What loading counted would be counted once for each task.
        forgo_pandas()
        yield module


def graph_of(worker: Worker, module: ModuleType, inspected: object = None) -> Graph:
    """Every task gets its graph here, so that none sees the real outputs in a run on a sample."""
    graph = normalise(worker.spec, module, inspected)
    return with_sample_outputs(graph, worker.sample) if worker.sample else graph


sql_graphs: dict[tuple[str, float], Graph] = {}
"""That of the latest job, if it is a pipeline with no Python code, and so with no state."""


@contextmanager
def graph_loaded(assignment: Assignment, step: int, job: JobPlan) -> Iterator[Graph]:
    """For every task after the first plan. A long pipeline takes longer to build than to run."""
    worker = assignment.worker
    if graph := sql_graphs.get((worker.job_uid, job.started_at)):
        job_context.enter({}, step, job.earlier, lambda text: assignment.pulse(status=text))
        yield graph
        return
    with job_loaded(assignment, step, job.earlier) as module:
        graph = graph_of(worker, module, job.inspected)
        keep_if_sql(worker, job, module, graph)
        yield graph


def keep_if_sql(worker: Worker, job: JobPlan, module: ModuleType, graph: Graph) -> None:
    sql_graphs.clear()
    has_sink = any(output.sink for output in graph.outputs.values())
    if pipeline_of(module) and not (has_sink or _holds_code(graph)):
        sql_graphs[worker.job_uid, job.started_at] = graph


def _holds_code(value: Any) -> bool:
    parts = tuple(vars(value).values()) if is_dataclass(value) else value
    return callable(value) or (isinstance(parts, tuple | list) and any(map(_holds_code, parts)))


def shuffle_memory_for(worker: Worker, graph: Graph) -> int:
    """Once an expression has loaded DuckDB, it stays in the slot for all later tasks."""
    has_engine = any(node.needs_types for node in graph.nodes)
    return shuffle_memory(worker.slot_memory - has_engine * ENGINE_OVERHEAD)


def task_context(
    assignment: Assignment, graph: Graph, node: Node, job: JobPlan, tasks: RoundTasks, **more: Any
) -> TaskContext:
    worker = assignment.worker
    return TaskContext(
        spec=worker.spec,
        node=node,
        started_at=job.started_at,
        job_name=worker.job_name,
        job_uid=worker.job_uid,
        attempt=assignment.attempt,
        scratch=assignment.scratch,
        memory=worker.slot_memory,
        shuffle_memory=shuffle_memory_for(worker, graph),
        schemas=tasks.schemas,
        stored_side=tasks.stored_side,
        pulse=assignment.pulse,
        **more,
    )


def with_slow_paths(stats: dict[Any, int]) -> dict[Stat | slow_paths.SlowPath, int]:
    return {stat: count for stat, count in (stats | slow_paths.taken).items() if count}


@dataclass(frozen=True)
class TaskRun:
    """A map or reduce attempt."""

    assignment: Assignment
    storage: Storage
    folder: AttemptFolder
    plan: Plan
    graph: Graph
    node: Node

    @property
    def step(self) -> Step:
        return self.node.step

    def context(self, **more: Any) -> TaskContext:
        tasks = self.plan.tasks
        counts = {"maps": len(tasks.splits), "reducers": tasks.reducers}
        return task_context(
            self.assignment, self.graph, self.node, self.plan.job, tasks, **counts, **more
        )

    @property
    def _result_may_be_bytes(self) -> bool:
        if self.node.output:
            return not (self.node.output.sink or format_named(self.node.output.format).has_columns)
        readers = list(self.graph.readers_of(self.node.name))
        return bool(readers) and all(node.reads_bytes(feed) for node, feed in readers)

    def write_result(self, task: TaskContext, batches: Batches) -> dict[Stat, int]:
        """Writes this task's part: of an output, or of what later steps read."""
        attempt, node = self.assignment.attempt, self.node
        if self.step.has_byte_keys and not self._result_may_be_bytes:
            batches = map(as_text, batches)
        if not node.output:
            records, size = self._store(task, batches)
            return {
                Stat.INTERMEDIATE_RECORDS_WRITTEN: records,
                Stat.INTERMEDIATE_BYTES_WRITTEN: size,
            }
        tasks, target = self.plan.tasks, self.plan.job.targets.get(node.name)
        writers = tasks.reducers or len(tasks.splits)
        sink = sink_of(self.assignment, self.storage, node.output, target, writers)
        written = sink.write(self.folder, attempt.task, batches, self.plan.job.shapes[node.name])
        return {Stat.OUTPUT_RECORDS: written.records, Stat.OUTPUT_BYTES: written.size}

    def _store(self, task: TaskContext, batches: Batches) -> Written:
        """Table operations need the rows' types, which cost too much to find for other steps."""
        if name := self.plan.tasks.folds_for:
            schema = self.plan.job.shapes[self.node.name].schema
            reader = replace(task, node=self.graph.node(name), schemas=[schema], split=Split(0))
            rows = as_chunks((in_schema(own, schema) for own in batches), f"the input of {name}")
            return write_intermediate(
                self.folder, task.attempt.task, TableStep(reader).folded(rows)
            )
        later, readers = (
            self.graph.downstream(self.node.name),
            self.graph.readers_of(self.node.name),
        )
        if any(calls_model_or_service(node.mapper_of(feed)) for node, feed in readers):
            # A split is whole frames, and even a small result should fill the slots.
            batches = (own for batch in batches for own in cut(batch, SHARE_OF_A_SLOW_SLOT // 4))
        if not any(node.needs_types for node in later):
            return write_intermediate(self.folder, task.attempt.task, batches)
        feed, known = task.split.input if task.split else 0, UNKNOWN
        if self.node.is_table:
            schemas = StepSchemas(self.node, task.schemas)
            known = schemas.mapped[feed] if self.node.side_of else schemas.result
        return write_typed_part(
            self.folder, task.attempt.task, batches, known, TypedNames(later), feed
        )

    def _stage_bad_records(self, task: TaskContext) -> dict[Stat, int]:
        if not (task.bad_records and task.bad_records.count):
            return {}
        number = f"{'' if task.split else 'reduce-'}{task.attempt.task}"
        if self.plan.job.kept:  # A resumed run counts its rounds from 0 again.
            number += f"-{self.assignment.worker.job_uid}"
        name = f"_bad_records/{task.attempt.round}-{number}.jsonl"
        with task.bad_records.path.open("rb") as log, self.folder.create(name) as staged:
            shutil.copyfileobj(log, staged)
        return {Stat.BAD_RECORDS: task.bad_records.count}

    def outcome(self, task: TaskContext, stats: Mapping[Stat, int], digest: int) -> Outcome:
        traffic = self.storage.traffic
        stats = {
            **stats,
            **self._stage_bad_records(task),
            Stat.STAGED_FILES: self.folder.write_manifest(),
        }
        counted = with_slow_paths({**traffic.stats, **stats})
        totals = Totals.model_construct(stats=counted, counters=job_context.checked_counters())
        if problem := exceeds_limits(totals):
            raise JobError(Reason.TASK_FAILED, problem)
        sample = task.bad_records.sample if task.bad_records else ""
        return Outcome(
            totals=totals,
            digest=digest,
            datanode_bytes=traffic.datanode_bytes,
            bad_record=sample.encode(errors="replace").decode(),
        )


@contextmanager
def task_run(assignment: Assignment) -> Iterator[TaskRun]:
    worker, attempt, storage = assignment.worker, assignment.attempt, storage_for(assignment)
    home = home_staging(assignment, storage)
    plan = read_plan(worker, home, attempt.round, assignment.briefing.plan)
    storage.context.local_block = _local_block(plan, assignment.briefing.local_datanodes)
    set_up_engine(worker.slot_memory, plan.job.started_at)
    with graph_loaded(assignment, plan.step, plan.job) as graph:
        node = plan.node_in(graph)
        staging = staging_for(worker, node.output or home.spec, storage, kept=plan.job.kept)
        slow_paths.taken.clear()
        yield TaskRun(assignment, storage, staging.folder(attempt), plan, graph, node)


def _local_block(plan: Plan, datanodes: tuple[str, ...]) -> FileOffset | None:
    for split in plan.tasks.splits if datanodes else ():
        if any(replica.address in datanodes for replica in split.replicas):
            piece = max(split.pieces, key=lambda piece: piece.size)
            return FileOffset(piece.file.url, piece.start)
    return None
