"""What plan tasks do for the job's outputs: claim them, and plan the rewrites of their parts."""

from collections.abc import Iterator
from dataclasses import replace

from podreduce.inputs.custom import no_splits_error
from podreduce.inputs.splits import Split
from podreduce.outputs.bundles import is_bundle
from podreduce.outputs.files import FileSink
from podreduce.stages.blame import invalid_job
from podreduce.stages.fingerprint import fingerprint
from podreduce.stages.graph import Graph
from podreduce.storage import Staging, Storage
from podreduce.storage.staging import decision, together
from podreduce.storage.staging.layout import is_bad_records
from podreduce.storage.staging.manifest import Manifest
from podreduce.tasks.fingerprints import inputs_digest, wanted_steps
from podreduce.tasks.host import Assignment, Worker
from podreduce.tasks.plans import JobPlan, Plan, RoundTasks
from podreduce.tasks.result import sink_of, stagings_of
from podreduce.tasks.storage import staging_for

ALREADY_DECIDED = (
    "An earlier run of this job was interrupted during its commit. That commit is now complete, "
    "so no step was run again."
)


def claim_outputs(assignment: Assignment, storage: Storage, graph: Graph, job: JobPlan) -> JobPlan:
    """First finishes any commit that a dead job had decided. A rerun of that job takes its id."""
    outputs = list(job.outputs.values())
    stagings = stagings_of(assignment, storage, outputs, job.kept)
    together.refuse_overlaps(stagings)
    if together.needs_decision(stagings):
        job = _with_identity(assignment.worker, graph, job, stagings[0])
    stagings = stagings_of(assignment, storage, outputs, job.kept, job.commit_id)
    inputs = _input_locations(graph, job)
    for staging in stagings:
        staging.open(inputs)
    published = [bool(job.commit_id) and staging.is_committed() for staging in stagings]
    if all(published):
        return replace(job, is_published=True)
    _refuse_silent_readers(graph, job, dict(zip(job.outputs, stagings, strict=True)))
    targets = {}
    for (step, output), is_published in zip(job.outputs.items(), published, strict=True):
        # The step runs again for nothing, and mustn't be refused because its output exists.
        adding = {"append": True, "overwrite": False}
        spec = output.model_copy(update=adding) if is_published else output
        targets[step] = sink_of(assignment, storage, spec).check(job.shapes[step])
    return replace(job, targets=targets)


def _with_identity(worker: Worker, graph: Graph, job: JobPlan, home: Staging) -> JobPlan:
    """Finds out whether this run repeats one whose commit was interrupted.

    A wrong guess would add the same rows twice or skip new ones, so in doubt the user decides.
    """
    steps, inputs = wanted_steps(worker, graph, job), inputs_digest(worker, job)
    identity = inputs + fingerprint(steps)
    is_exact = all(step.is_versioned for step in steps)
    commit_id = decision.interrupted_commit(home.layout, identity) if is_exact else ""
    if not commit_id and any(output.append or output.sink for output in job.outputs.values()):
        commit_id = decision.interrupted_commit(home.layout, inputs)
        if commit_id and not worker.spec.keep_finished:
            raise invalid_job(
                f"an earlier run on the same inputs was interrupted while it added its rows to "
                f"{home.spec.path}. This run may have the same rows or others, because the code "
                "has changed, its SQL reads the clock, or its source's splits have no `version`. "
                "Run it once with --resumable --keep-finished (resumable and keepFinished) to "
                "complete the earlier commit. Then run it again only if it has other rows to add"
            )
    return replace(job, identity=identity, commit_id=commit_id)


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


def _input_locations(graph: Graph, job: JobPlan) -> set[str]:
    """The inputs' own paths count too, since a filter may have pruned all of their files."""
    given = (feed.external for node in graph.nodes for feed in node.feeds if not feed.reader)
    splits = (split for listing in job.listings.values() for split in listing.splits)
    paths = {source.path for source in given if source and not source.catalog}
    return paths | {piece.file.url for split in splits for piece in split.pieces}


def _refuse_silent_readers(graph: Graph, job: JobPlan, stagings: dict[str, Staging]) -> None:
    for node in graph.nodes:
        with_splits = {split.input for split in job.listings[node.name].splits}
        for number, feed in enumerate(node.feeds):
            is_silent = feed.reader and number not in with_splits
            if is_silent and feed.external and not getattr(feed.reader, "may_be_empty", False):
                for later in graph.downstream(node.name):
                    if later.output and stagings[later.name].holds_earlier_output():
                        raise no_splits_error(feed.external, later.output.path)
