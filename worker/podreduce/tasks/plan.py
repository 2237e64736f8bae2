"""A plan task picks the round's step, and writes the round's plan. It runs once a round.

The first one checks the code, all of the inputs and all of the outputs before it changes anything.
"""

import pickle
import time
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import replace

from podreduce.inputs.splits import Split
from podreduce.model.orders import RoundResult
from podreduce.model.reports import SPLITS_PER_PAGE, Datanode, Outcome, RoundShape, SplitPage
from podreduce.sql.engine import set_up_engine
from podreduce.stages import context
from podreduce.stages.checks.program import check_program
from podreduce.stages.context import EarlierRound
from podreduce.stages.graph import Graph
from podreduce.stages.program import pipeline_of
from podreduce.stages.shapes import result_shapes
from podreduce.storage import Replica, Staging, Storage
from podreduce.storage.staging.layout import is_bad_records
from podreduce.tasks.failed_task import leading_to
from podreduce.tasks.fingerprints import wanted_steps
from podreduce.tasks.host import Assignment, Worker
from podreduce.tasks.outputs import (
    ALREADY_DECIDED,
    claim_outputs,
    may_be_rewritten,
    output_files,
    plan_rewrites,
)
from podreduce.tasks.plans import JobPlan, Plan, RoundTasks, node_to_run, read_plan
from podreduce.tasks.repeats import convergence_warning, next_step
from podreduce.tasks.resuming import KeptWork, kept_key, past_kept_steps
from podreduce.tasks.rounds import list_inputs, plan_round, with_result_shape
from podreduce.tasks.sample_run import sampled
from podreduce.tasks.storage import home_staging, staging_for, storage_for
from podreduce.tasks.task_run import (
    graph_loaded,
    graph_of,
    job_loaded,
    keep_if_sql,
    with_infrequent_gc,
)

NO_TASKS = RoundTasks(splits=[])


@with_infrequent_gc
def run_plan(assignment: Assignment) -> Outcome:
    worker, previous = assignment.worker, assignment.briefing.previous
    storage = storage_for(assignment)
    with _job_and_graph(assignment, storage) as (job, graph):
        warning = convergence_warning(graph.steps, job.earlier)
        job, kept, kept_totals = past_kept_steps(graph, job)
        if kept:
            warning = warning or convergence_warning(graph.steps, job.earlier)
        plan, is_last = _plan_next_round(assignment, storage, graph, job)
        skipped = {}
        while _can_be_skipped(graph, plan):
            skipped[plan.step] = plan.tasks.strategy
            plan, is_last = _plan_next_round(assignment, storage, graph, _after_skipping(plan))
    plan = replace(plan, job=replace(plan.job, rounds=(*job.rounds, job.steps[plan.step])))
    _home(worker, storage, job).write_plan(assignment.attempt, pickle.dumps(plan))
    tasks = plan.tasks
    only_commits = tasks is NO_TASKS
    shape = RoundShape(
        step=plan.step,
        strategy=tasks.strategy,
        maps=len(tasks.splits),
        reduces=tasks.reducers,
        input_bytes=sum(split.size for split in tasks.splits),
        last=only_commits or (is_last and not may_be_rewritten(assignment, storage, plan)),
        only_rewrites=bool(tasks.rewrites),
        only_commits=only_commits,
    )
    outcome = Outcome(
        totals=kept_totals,
        shape=shape,
        kept=tuple(range(len(job.steps)) if job.is_published else kept),
        skipped=skipped,
        page=split_page(tasks.splits, 0),
        warning=ALREADY_DECIDED if job.is_published else warning,
    )
    if previous:
        return outcome
    paths = tuple(output.path for output in job.outputs.values())
    first = {"outputs": paths, "steps": graph.outline(), "commit_id": job.commit_id}
    return outcome.model_copy(update=first)


@contextmanager
def _job_and_graph(assignment: Assignment, storage: Storage) -> Iterator[tuple[JobPlan, Graph]]:
    worker = assignment.worker
    if previous := assignment.briefing.previous:
        job = _after_round(assignment, storage, previous)
        set_up_engine(worker.slot_memory, job.started_at)
        with graph_loaded(assignment, job.earlier[-1].step if job.earlier else 0, job) as graph:
            yield job, graph
        return
    set_up_engine(worker.slot_memory, started_at := time.time())
    with job_loaded(assignment, 0, ()) as module:
        pipeline = pipeline_of(module)
        inspected = pipeline and pipeline.inspect(worker.spec, storage)
        graph = graph_of(worker, module, inspected)
        check_program(worker.spec, module, graph)
        job = _begin(assignment, storage, graph, inspected, started_at)
        keep_if_sql(worker, job, module, graph)
        yield job, graph


def _plan_next_round(
    assignment: Assignment, storage: Storage, graph: Graph, job: JobPlan
) -> tuple[Plan, bool]:
    """Also says whether nothing but rewrites of the outputs' parts can follow that round."""
    home, last = _home(assignment.worker, storage, job), len(graph.nodes) - 1
    index = last + 1 if job.is_published else next_step(graph.steps, job.earlier)
    if index > last:
        job = _without_what_is_done(home, graph, job, index)
        rewrites = plan_rewrites(assignment, storage, job)
        return rewrites or Plan(job=job, step=last, tasks=NO_TASKS), True
    context.current.step, context.current.earlier = index, job.earlier
    node = node_to_run(graph, job, index)
    kept = KeptWork(assignment, storage, job) if job.resumption else None
    if not (tasks := kept and kept.unfinished_round(job, node.name)):
        tasks = plan_round(assignment, storage, home, graph, node, job)
        job, tasks = kept.keep_tasks(job, node.name, tasks) if kept else (job, tasks)
    job = _without_what_is_done(home, graph, with_result_shape(job, node, tasks), index)
    # A plan task has to follow each step of a resumable job, to record it.
    return Plan(job=job, step=index, tasks=tasks), index == last and not kept


def _can_be_skipped(graph: Graph, plan: Plan) -> bool:
    stores_nothing = graph.nodes[plan.step].side_of and not plan.tasks.splits
    return bool(plan.tasks.join or stores_nothing) and not plan.job.resumption


def _after_skipping(plan: Plan) -> JobPlan:
    job, name = plan.job, plan.job.steps[plan.step]
    job = replace(job, earlier=(*job.earlier, EarlierRound(plan.step, {})))
    if plan.tasks.join:
        return replace(job, joins=job.joins | {name: plan.tasks.join})
    return replace(job, files=job.files | {name: {}})


def run_locate(assignment: Assignment) -> Outcome:
    worker, attempt = assignment.worker, assignment.attempt
    home = home_staging(assignment, storage_for(assignment))
    plan = read_plan(worker, home, attempt.round, assignment.briefing.plan)
    return Outcome(page=split_page(plan.tasks.splits, attempt.task))


def _home(worker: Worker, storage: Storage, job: JobPlan) -> Staging:
    return staging_for(worker, next(iter(job.outputs.values())), storage)


def _begin(
    assignment: Assignment, storage: Storage, graph: Graph, inspected: object, started_at: float
) -> JobPlan:
    """Every input is listed now, so that steps which read the same one see the same files."""
    worker = assignment.worker
    listings = list_inputs(worker, storage, graph)
    if sample := worker.sample:
        task = sample.task
        listings = leading_to(task, graph, listings) if task else sampled(listings, sample.share)
    job = JobPlan(
        started_at=started_at,
        steps=tuple(listings),
        outputs=graph.outputs,
        shapes=result_shapes(graph, {name: each.shapes for name, each in listings.items()}),
        listings=listings,
        inspected=inspected,
    )
    if worker.spec.resumable:
        job = replace(job, kept=kept_key(worker, job))
    job = claim_outputs(assignment, storage, graph, job)
    if job.kept and not job.is_published:
        return KeptWork(assignment, storage, job).resume(wanted_steps(worker, graph, job), job)
    return job


def _after_round(assignment: Assignment, storage: Storage, result: RoundResult) -> JobPlan:
    """The job's plan, with what the round wrote."""
    home = home_staging(assignment, storage)
    plan = read_plan(assignment.worker, home, result.round, result.plan)
    job, name = plan.job, plan.job.steps[plan.step]
    if output := job.outputs.get(name):
        files, bad = staging_for(assignment.worker, output, storage).files(result), {}
        if plan.tasks.rewrites:
            return replace(job, files=job.files | {name: output_files(plan, files)})
    else:
        files = home.files(result)
        bad = {path: files.pop(path) for path in list(filter(is_bad_records, files))}
    if job.resumption:
        job = KeptWork(assignment, storage, job).keep_run(job, name, result.totals, files, bad)
    home.remove(job.files.get(name, {}))  # What a repeated step wrote the time before.
    return replace(
        job,
        earlier=(*job.earlier, EarlierRound(plan.step, result.totals.counters)),
        files=job.files | {name: files},
        bad_records=job.bad_records | bad,
    )


def _without_what_is_done(home: Staging, graph: Graph, job: JobPlan, index: int) -> JobPlan:
    """Removes the results that no step will read again, unless they are kept for resuming."""
    nodes = [node_to_run(graph, job, later) for later in range(index, len(graph.nodes))]
    needed = {feed.source for node in nodes for feed in node.feeds if not feed.external}
    for node in reversed(graph.nodes):
        if node.name in needed and node.name in job.joins:
            needed.update(feed.source for feed in node.feeds if not feed.external)
    needed.update(job.outputs)
    for name in () if job.resumption else job.files.keys() - needed:
        home.remove(job.files[name])
    return replace(
        job,
        listings={node.name: job.listings[node.name] for node in nodes[1:]},
        files={name: files for name, files in job.files.items() if name in needed},
        joins={name: join for name, join in job.joins.items() if name in needed},
    )


def split_page(splits: Sequence[Split], number: int) -> SplitPage:
    numbers: dict[Replica, int] = {}
    entries = []
    for split in splits[number * SPLITS_PER_PAGE :][:SPLITS_PER_PAGE]:
        replicas = (numbers.setdefault(node, len(numbers)) for node in split.replicas[:3])
        entries.append(":".join(map(str, (split.size, *replicas))))
    datanodes = tuple(Datanode(**replica._asdict()) for replica in numbers)
    return SplitPage(datanodes=datanodes, splits=" ".join(entries))
