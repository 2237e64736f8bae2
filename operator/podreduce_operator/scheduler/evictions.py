"""Evicted workers finish what they can, and use up neither maxAttempts nor maxLostWorkers."""

from podreduce.model.attempts import Kind
from podreduce.model.errors import Reason
from podreduce.model.pod import MAX_GRACE_SECONDS
from podreduce_operator.scheduler.fleet import Run, Worker
from podreduce_operator.scheduler.instructions import Verdict
from podreduce_operator.scheduler.speculation import seconds_left
from podreduce_operator.scheduler.state import JobState

# The kubelet starts the grace period a little later than the API server does.
OVERTIME_SECONDS = 5
# Map outputs are kept in staging once this many workers have vanished, plus a tenth of the fleet.
VANISHED_TO_STORE = 2
# The job fails if evictions interrupt one task this often, and no task finishes for this long.
MAX_INTERRUPTIONS = 20
STALLED_SECONDS = 3600


def mark_leaving(state: JobState, worker: Worker) -> None:
    """Until Kubernetes confirms it, the worker stays counted, or a job could lie for more pods."""
    if worker.leave_by is None:
        worker.leave_by = state.now + MAX_GRACE_SECONDS
        state.fleet.touch(worker)


def begin_eviction(state: JobState, worker: Worker, why: str, deadline: float | None) -> None:
    mark_leaving(state, worker)
    worker.leave_by = deadline or worker.leave_by
    if not worker.eviction:
        worker.eviction, state.needs_staffing = why, True
        state.fleet.mark_evicted(worker)


def drain_leaving_workers(state: JobState) -> None:
    """Ends the attempts that can't finish in time, and retires workers that have handed over."""
    current = state.round
    for worker in state.fleet.live:
        if worker.leave_by is None:
            continue
        for run in list(worker.runs.values()):
            if _seconds_needed(state, run) > worker.leave_by - state.now:
                state.interruptions[run.task] += 1
                current.end(run, Verdict.LOST, state.now)
        is_storing = current.has_unstored_outputs(worker) and not current.stored_by(worker).failure
        # With no reason given yet, the pod's last status may still show that the job caused it.
        is_done = worker.eviction and not (worker.runs or is_storing)
        if is_done or state.now > worker.leave_by + OVERTIME_SECONDS:
            end_eviction(state, worker, worker.eviction or "it was sent SIGTERM")


def _seconds_needed(state: JobState, run: Run) -> float:
    if run.fetching and state.round.splits.waiting:
        return float("inf")
    if run.task.kind not in (Kind.MAP, Kind.REDUCE) or run.progress is None:
        return -OVERTIME_SECONDS
    since_report = state.now - run.worker.heard_at
    return seconds_left(run.progress, state.round.expected_seconds(run.task)) - since_report


def end_eviction(state: JobState, worker: Worker, why: str) -> None:
    state.interruptions.update(run.task for run in worker.runs.values())
    held = len(worker.maps.numbers) if state.round.holds_outputs(worker) else 0
    retire_lost_worker(state, worker)
    state.record(evictions=state.checkpoint.evictions + 1)
    saved = f". It handed over {len(worker.maps.numbers)} of {held} map outputs" if held else ""
    state.notify("WorkerEvicted", f"Worker {worker.number} has stopped: {why}{saved}")
    if state.now - state.progressed_at > STALLED_SECONDS:
        for task, times in state.interruptions.most_common(1):
            if times >= MAX_INTERRUPTIONS:
                state.fail(
                    Reason.WORKERS_LOST,
                    f"evictions ended {task} {times} times, and no task has finished for an hour. "
                    f"Set a smaller splitSize, or use nodes that last longer. Last eviction: {why}",
                )


def retire_lost_worker(state: JobState, worker: Worker) -> None:
    """Retires a worker that the job didn't choose to release."""
    has_vanished = state.round.has_unstored_outputs(worker)
    state.retire(worker, Verdict.LOST)
    state.needs_staffing = True
    if has_vanished and not state.checkpoint.stores_outputs:
        vanished = state.checkpoint.vanished + 1
        stores = vanished >= VANISHED_TO_STORE + len(state.fleet) // 10
        state.record(vanished=vanished, stores_outputs=stores)
        if stores:
            message = (
                "Several workers were lost with map outputs, so these are now copied to staging"
            )
            state.notify("StoringMapOutputs", message)
            for other in state.fleet.ready.values():
                state.fleet.touch(other)
