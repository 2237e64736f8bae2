"""A plan task picks the round's step, and writes the round's plan. It runs once a round.

The first one checks the code, all of the inputs and all of the outputs before it changes anything.
"""

import pickle
import time
from collections.abc import Sequence
from dataclasses import replace

from podreduce.inputs.splits import Split
from podreduce.model.orders import RoundResult
from podreduce.model.reports import SPLITS_PER_PAGE, Datanode, Outcome, RoundShape, SplitPage
from podreduce.sql.engine import set_up_engine
from podreduce.stages import context
from podreduce.stages.checks.program import check_program
from podreduce.stages.context import EarlierRound
from podreduce.stages.graph import Graph
from podreduce.stages.program import normalise, pipeline_of
from podreduce.stages.shapes import result_shapes
from podreduce.storage import Replica, Staging, Storage
from podreduce.storage.staging.layout import is_bad_records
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
from podreduce.tasks.rounds import list_inputs, plan_round, with_result_shape
from podreduce.tasks.sample_run import sampled, with_sample_outputs
from podreduce.tasks.storage import home_staging, staging_for, storage_for
from podreduce.tasks.task_run import job_loaded, with_infrequent_gc


@with_infrequent_gc
def run_plan(assignment: Assignment) -> Outcome:
    worker, previous = assignment.worker, assignment.briefing.previous
    storage = storage_for(assignment)
    job = _after_round(assignment, storage, previous) if previous else None
    earlier = job.earlier if job else ()
    with job_loaded(assignment, earlier[-1].step if earlier else 0, earlier) as module:
        pipeline = pipeline_of(module)
        inspected = job.inspected if job else pipeline and pipeline.inspect(worker.spec, storage)
        graph = normalise(worker.spec, module, inspected)
        graph = with_sample_outputs(graph, worker.sample) if worker.sample else graph
        if job is None:
            check_program(worker.spec, module, graph)
            job = replace(_survey(worker, storage, graph), inspected=inspected)
            job = claim_outputs(assignment, storage, graph, job)
        home = staging_for(worker, next(iter(job.outputs.values())), storage)
        warning = convergence_warning(graph.steps, job.earlier)
        index = context.current.step = next_step(graph.steps, job.earlier)
        if job.is_published:
            index, warning = len(graph.nodes), ALREADY_DECIDED
        tasks = RoundTasks(splits=[], shapes={}, reducers=0, boundaries=[])
        if not (have_steps_finished := index == len(graph.nodes)):
            node = node_to_run(graph, job, index)
            tasks = plan_round(assignment, storage, home, graph, node, job)
            job = with_result_shape(job, node, tasks)
    job = _without_what_is_done(home, graph, job, index)
    last = len(graph.nodes) - 1
    plan = Plan(job=job, step=min(index, last), tasks=tasks)
    if have_steps_finished:
        plan = plan_rewrites(assignment, storage, job) or plan
    home.write_plan(assignment.attempt, pickle.dumps(plan))
    tasks = plan.tasks
    # A plan task has to follow each step of a resumable job, to record it.
    is_last = have_steps_finished or (index == last and not worker.spec.resumable)
    only_commits = have_steps_finished and not tasks.rewrites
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
    outcome = Outcome(shape=shape, page=split_page(tasks.splits, 0), warning=warning)
    if previous:
        return outcome
    paths = tuple(output.path for output in job.outputs.values())
    first = {"outputs": paths, "steps": graph.outline(), "commit_id": job.commit_id}
    return outcome.model_copy(update=first)


def run_locate(assignment: Assignment) -> Outcome:
    worker, attempt = assignment.worker, assignment.attempt
    home = home_staging(assignment, storage_for(assignment))
    plan = read_plan(worker, home, attempt.round, assignment.briefing.plan)
    return Outcome(page=split_page(plan.tasks.splits, attempt.task))


def _survey(worker: Worker, storage: Storage, graph: Graph) -> JobPlan:
    """Every input is listed now, so that steps which read the same one see the same files."""
    set_up_engine(worker.slot_memory, started_at := time.time())  # A filter may prune by it.
    listings = list_inputs(worker, storage, graph)
    listings = sampled(listings, worker.sample.share) if worker.sample else listings
    return JobPlan(
        started_at=started_at,
        steps=tuple(listings),
        outputs=graph.outputs,
        shapes=result_shapes(graph, {name: each.shapes for name, each in listings.items()}),
        listings=listings,
    )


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
    home.remove(job.files.get(name, {}))  # What a repeated step wrote the time before.
    return replace(
        job,
        earlier=(*job.earlier, EarlierRound(plan.step, result.totals.counters)),
        files=job.files | {name: files},
        bad_records=job.bad_records | bad,
    )


def _without_what_is_done(home: Staging, graph: Graph, job: JobPlan, index: int) -> JobPlan:
    """Removes the results that no step will read again."""
    nodes = [node_to_run(graph, job, later) for later in range(index, len(graph.nodes))]
    needed = {feed.source for node in nodes for feed in node.feeds if not feed.external}
    needed.update(job.outputs)
    for name in job.files.keys() - needed:
        home.remove(job.files[name])
    return replace(
        job,
        listings={node.name: job.listings[node.name] for node in nodes[1:]},
        files={name: files for name, files in job.files.items() if name in needed},
    )


def split_page(splits: Sequence[Split], number: int) -> SplitPage:
    numbers: dict[Replica, int] = {}
    entries = []
    for split in splits[number * SPLITS_PER_PAGE :][:SPLITS_PER_PAGE]:
        replicas = (numbers.setdefault(node, len(numbers)) for node in split.replicas[:3])
        entries.append(":".join(map(str, (split.size, *replicas))))
    datanodes = tuple(Datanode(**replica._asdict()) for replica in numbers)
    return SplitPage(datanodes=datanodes, splits=" ".join(entries))
