"""What plan tasks do for the job's outputs: claim them, and plan the rewrites of their parts."""

from collections.abc import Callable, Iterator
from dataclasses import replace

from podreduce.inputs.custom import no_splits_error
from podreduce.inputs.splits import Split
from podreduce.outputs.bundles import is_bundle
from podreduce.outputs.files import FileSink
from podreduce.resuming.choice import WantedStep
from podreduce.stages.fingerprint import fingerprint
from podreduce.stages.graph import Graph
from podreduce.storage import Staging, Storage
from podreduce.storage.staging import decision, together
from podreduce.storage.staging.layout import is_bad_records
from podreduce.storage.staging.manifest import Manifest
from podreduce.tasks.host import Assignment
from podreduce.tasks.plans import JobPlan, Plan, RoundTasks
from podreduce.tasks.result import sink_of, stagings_of
from podreduce.tasks.storage import staging_for

ALREADY_DECIDED = (
    "An earlier run of this job was interrupted during its commit. That commit is now complete, "
    "so no step was run again."
)


def claim_outputs(
    assignment: Assignment,
    storage: Storage,
    graph: Graph,
    job: JobPlan,
    wanted: Callable[[], list[WantedStep]],
) -> JobPlan:
    """It first finishes what a dead job decided to commit. A rerun of that job takes its id."""
    outputs = list(job.outputs.values())
    stagings = stagings_of(assignment, storage, outputs, job.kept)
    together.refuse_overlaps(stagings)
    if together.needs_decision(stagings):
        identity = fingerprint(wanted())
        commit_id = decision.interrupted_commit(stagings[0].layout, identity)
        job = replace(job, identity=identity, commit_id=commit_id)
    stagings = stagings_of(assignment, storage, outputs, job.kept, job.commit_id)
    inputs = {piece.file.url for split in _splits(job) for piece in split.pieces}
    for staging in stagings:
        staging.open(inputs)
    published = [bool(job.commit_id) and staging.is_committed() for staging in stagings]
    if all(published):
        return replace(job, is_published=True)
    _refuse_silent_readers(graph, job, dict(zip(job.outputs, stagings, strict=True)))
    targets = {}
    for (step, output), is_published in zip(job.outputs.items(), published, strict=True):
        # The step runs again for nothing, and mustn't be refused because its output exists.
        spec = (
            output.model_copy(update={"append": True, "overwrite": False})
            if is_published
            else output
        )
        targets[step] = sink_of(assignment, storage, spec).check(job.shapes[step])
    return replace(job, targets=targets)


def may_be_rewritten(assignment: Assignment, storage: Storage, plan: Plan) -> bool:
    """Whether a round of rewrites may have to follow this one, if no step does."""
    job, step, tasks = plan.job, plan.job.steps[plan.step], plan.tasks
    if any(name != step for name, _ in _waiting_for_rewrites(assignment, storage, job)):
        return True
    if tasks.rewrites or step not in job.outputs or (tasks.reducers or len(tasks.splits)) < 2:
        return False
    sink = sink_of(assignment, storage, job.outputs[step], job.targets.get(step))
    size = sum(split.size for split in tasks.splits)
    return isinstance(sink, FileSink) and (
        bool(sink.spec.partition_by) or sink.is_worth_a_round(job.shapes[step], size)
    )


def plan_rewrites(assignment: Assignment, storage: Storage, job: JobPlan) -> Plan | None:
    """Once every step has finished, a round for the next output whose parts need work."""
    for step, sink in _waiting_for_rewrites(assignment, storage, job):
        files = {path: file for path, file in job.files[step].items() if not is_bad_records(path)}
        staged = staging_for(assignment.worker, sink.spec, storage).parts(files)
        parts = dict(zip(sorted(files), staged, strict=True))
        job = replace(job, rewritten=job.rewritten | {step})
        if rewrites := sink.plan_rewrites(job.shapes[step], parts, assignment.worker.job_slots):
            splits = [Split(input=0)] * len(rewrites)
            tasks = RoundTasks(splits=splits, rewrites=rewrites)
            return Plan(job=job, step=job.steps.index(step), tasks=tasks)
    return None


def output_files(plan: Plan, written: Manifest) -> Manifest:
    """Those of the round's step, given what the round wrote."""
    before = plan.job.files[plan.job.steps[plan.step]] if plan.tasks.rewrites else {}
    return {path: file for path, file in before.items() if not is_bundle(path)} | written


def _waiting_for_rewrites(
    assignment: Assignment, storage: Storage, job: JobPlan
) -> Iterator[tuple[str, FileSink]]:
    for step, output in job.outputs.items():
        if (files := job.files.get(step)) and step not in job.rewritten:
            sink = sink_of(assignment, storage, output, job.targets.get(step))
            size = sum(file.size for file in files.values())
            if isinstance(sink, FileSink) and (
                any(map(is_bundle, files)) or sink.is_worth_a_round(job.shapes[step], size)
            ):
                yield step, sink


def _splits(job: JobPlan) -> list[Split]:
    return [split for listing in job.listings.values() for split in listing.splits]


def _refuse_silent_readers(graph: Graph, job: JobPlan, stagings: dict[str, Staging]) -> None:
    for node in graph.nodes:
        with_splits = {split.input for split in job.listings[node.name].splits}
        for number, feed in enumerate(node.feeds):
            is_silent = feed.reader and number not in with_splits
            if is_silent and feed.external and not getattr(feed.reader, "may_be_empty", False):
                for later in graph.downstream(node.name):
                    if later.output and stagings[later.name].holds_earlier_output():
                        raise no_splits_error(feed.external, later.output.path)
