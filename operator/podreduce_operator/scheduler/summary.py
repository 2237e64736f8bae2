"""A job's status, as read off the scheduler."""

from datetime import UTC, datetime
from itertools import islice

from podreduce.model.attempts import Kind
from podreduce.model.reports import Phase, Progress
from podreduce.model.slow_paths import SlowPath
from podreduce.model.status import (
    Condition,
    JobPhase,
    JobStatus,
    Locality,
    StepState,
    StepStatus,
    TaskCounts,
    WorkerCounts,
)
from podreduce.model.totals import COUNTER_RANGE, MAX_COUNTERS, Stat, Totals, add_totals
from podreduce.model.usage import add_usage
from podreduce_operator.scheduler.job import JobScheduler
from podreduce_operator.scheduler.sizing import suggest_size
from podreduce_operator.scheduler.state import JobState
from podreduce_operator.scheduler.steps import with_round

LOCALITY_FIELDS = {
    Stat.NODE_LOCAL: "node_local",
    Stat.RACK_LOCAL: "rack_local",
    Stat.OFF_RACK: "off_rack",
    Stat.LOCAL_BYTES: "local_bytes",
    Stat.REMOTE_BYTES: "remote_bytes",
}
"""The statistics that the status shows under `locality`, and not under `stats`."""
_UNLISTED_STATS = (*LOCALITY_FIELDS, Stat.STAGED_FILES)


def summarise(scheduler: JobScheduler) -> JobStatus:
    state = scheduler.state
    checkpoint, fleet = state.checkpoint, state.fleet
    current, phase = _round_totals(state), _phase(state)
    totals = _within_limits(add_totals([checkpoint.totals, current]))
    maps, reduces = _task_counts(state, Kind.MAP), _task_counts(state, Kind.REDUCE)
    usages = [worker.usage_at(state.ended_at or state.now) for worker in fleet.all.values()]
    usage = add_usage(usages)
    return JobStatus(
        phase=phase,
        message=_activity(scheduler, phase),
        conditions=_conditions(state, phase),
        start_time=None if checkpoint.started_at is None else timestamp(checkpoint.started_at),
        completion_time=None if state.ended_at is None else timestamp(state.ended_at),
        suspended_seconds=checkpoint.suspended_seconds,
        outputs=checkpoint.outputs,
        step=checkpoint.last_step + 1,
        steps=_steps(state, current, maps, reduces),
        maps=maps,
        reduces=reduces,
        failed_attempts=checkpoint.failed_attempts,
        evictions=checkpoint.evictions,
        redone_attempts=checkpoint.redone_attempts,
        workers=WorkerCounts()
        if phase.finished
        else WorkerCounts(
            ready=len(fleet.ready),
            starting=len(fleet.starting),
            wanted=scheduler.staffing.wanted,
            slots=sum(worker.slots for worker in fleet.ready.values()),
            busy_slots=sum(min(w.slots, len(w.runs)) for w in fleet.ready.values()),
        ),
        usage=usage,
        suggestion=suggest_size(
            usage,
            sum(bool(used.worker_seconds) for used in usages),
            has_spilled=bool(totals.stats.get(Stat.SPILLED_BYTES)),
        ),
        locality=_locality(totals),
        stats={stat: n for stat, n in totals.stats.items() if stat not in _UNLISTED_STATS},
        counters=totals.counters,
        warnings=checkpoint.warnings,
        failure=checkpoint.failure,
    )


def summarise_as_committed(scheduler: JobScheduler) -> JobStatus:
    """The status that the commit which is about to start brings about."""
    ending = {
        "phase": JobPhase.SUCCEEDED,
        "message": "",
        "conditions": _conditions(scheduler.state, JobPhase.SUCCEEDED),
        "completion_time": timestamp(scheduler.state.now),
        "workers": WorkerCounts(),
    }
    return summarise(scheduler).model_copy(update=ending)


def all_stats(status: JobStatus) -> dict[Stat | SlowPath, int]:
    """Those under `stats`, and those under `locality`."""
    listed = {stat: status.stats[stat] for stat in (*Stat, *SlowPath) if stat in status.stats}
    return listed | {stat: getattr(status.locality, name) for stat, name in LOCALITY_FIELDS.items()}


def timestamp(seconds: float) -> str:
    return datetime.fromtimestamp(seconds, UTC).strftime("%Y-%m-%dT%H:%M:%SZ")


def seconds_of(when: str) -> float:
    return datetime.fromisoformat(when).timestamp()


def _phase(state: JobState) -> JobPhase:
    if state.ended_at is not None:
        return JobPhase.FAILED if state.checkpoint.failure else JobPhase.SUCCEEDED
    if state.suspended:
        return JobPhase.SUSPENDED
    return JobPhase.RUNNING if state.checkpoint.began else JobPhase.PENDING


def _conditions(state: JobState, phase: JobPhase) -> tuple[Condition, ...]:
    when = timestamp(state.ended_at or state.checkpoint.suspended_at or state.now)
    failure = state.checkpoint.failure
    if phase is JobPhase.SUSPENDED:
        kind, reason, message = "Suspended", "Suspended", "spec.suspend is set"
    elif phase is JobPhase.SUCCEEDED:
        paths = state.checkpoint.outputs or [output.path for output in state.spec.all_outputs]
        kind, reason, message = "Complete", "Committed", f"Wrote {', '.join(paths)}"
    elif phase is JobPhase.FAILED and failure:
        kind, reason, message = "Failed", failure.reason.value, failure.message
    else:
        return ()
    fields = {"type": kind, "reason": reason, "message": message, "last_transition_time": when}
    return (Condition.model_validate(fields | {"status": "True"}),)


def _activity(scheduler: JobScheduler, phase: JobPhase) -> str:
    state, staffing = scheduler.state, scheduler.staffing
    if phase.finished or phase is JobPhase.SUSPENDED:
        return ""
    doing = _stage(state) if state.fleet.ready or state.fleet.evicted else "Waiting for a worker"
    if leaving := next((w for w in state.fleet.live if w.leave_by), None):
        why = leaving.eviction or "its pod is terminating"
        doing += f". Worker {leaving.number} is handing over its work: {why.rstrip('.')}"
    elif state.checkpoint.stores_outputs:
        doing += ". Map outputs are copied to staging, since several workers were lost"
    if any(w.node_expected and not w.node for w in state.fleet.starting.values()):
        return f"{doing}. A node is being provisioned"
    if stuck := next((w.stuck for w in state.fleet.starting.values() if w.stuck), None):
        return f"{doing}. A worker can't start: {stuck.why}"
    if staffing.granted is not None and staffing.granted < staffing.wanted:
        return f"{doing}. The worker budget allows {staffing.granted} of {staffing.wanted} workers"
    return doing


def _stage(state: JobState) -> str:
    if state.checkpoint.failure:
        return "Cleaning up after the failure"
    if state.checkpoint.committing:
        return "Committing"
    if state.checkpoint.resetting:
        return "Starting again after an upgrade"
    if not state.round.planned:
        return "Planning"
    return "Mapping" if state.round.open_maps and not state.checkpoint.seal else "Reducing"


def _steps(
    state: JobState, current: Totals, maps: TaskCounts, reduces: TaskCounts
) -> tuple[StepStatus, ...]:
    """Maps and reducers count as half of a round each."""
    checkpoint, shape = state.checkpoint, state.round.shape
    phases = ((maps, checkpoint.maps, shape.maps), (reduces, checkpoint.reduces, shape.reduces))
    shares = [(tasks.progress - earlier) / count for tasks, earlier, count in phases if count]
    steps = with_round(checkpoint, current, state.now, sum(shares) / (len(shares) or 1))
    failed = {"state": StepState.FAILED, "ended_at": state.ended_at}
    has_failed = state.checkpoint.failure is not None
    return tuple(
        step.model_copy(update=failed) if has_failed and step.state is StepState.RUNNING else step
        for step in steps
    )


def _round_totals(state: JobState) -> Totals:
    workers, seal = state.fleet.all.values(), state.checkpoint.seal
    maps = [seal.totals] if seal else [worker.maps.written.totals for worker in workers]
    reduces = [worker.reduces.written.totals for worker in workers]
    return add_totals([*maps, *reduces])


def _within_limits(totals: Totals) -> Totals:
    """A job that is past the limits is about to fail, and its status must say so."""
    counters = islice(sorted(totals.counters.items()), MAX_COUNTERS)
    return Totals(
        stats={stat: count for stat, count in totals.stats.items() if count in COUNTER_RANGE},
        counters={name: count for name, count in counters if count in COUNTER_RANGE},
    )


def _task_counts(state: JobState, kind: Kind) -> TaskCounts:
    checkpoint, current = state.checkpoint, state.round
    earlier = checkpoint.maps if kind is Kind.MAP else checkpoint.reduces
    total = earlier + (current.shape.maps if kind is Kind.MAP else current.shape.reduces)
    succeeded = earlier + current.done_count[kind]
    running = [
        max(_fraction(run.progress) for run in runs if run.progress)
        for task, runs in current.runs.items()
        if task.kind is kind and any(run.progress for run in runs)
    ]
    return TaskCounts(
        total=total,
        succeeded=succeeded,
        running=len(running),
        progress=round(succeeded + sum(running), 2),
        summary=f"{succeeded}/{total}",
    )


def _fraction(progress: Progress) -> float:
    return 0 if progress.phase in (Phase.COPY, Phase.MERGE) else progress.fraction


def _locality(totals: Totals) -> Locality:
    counts = {field: totals.stats.get(stat, 0) for stat, field in LOCALITY_FIELDS.items()}
    local, remote = counts["local_bytes"], counts["remote_bytes"]
    summary = f"{100 * local // (local + remote)}%" if local + remote else ""
    return Locality(**counts, summary=summary)
