"""What follows when an attempt fails, or a worker is lost."""

from itertools import islice

from podreduce.model.attempts import Kind
from podreduce.model.errors import Reason
from podreduce.model.reports import MAX_MESSAGE, Failure, Result
from podreduce_operator.scheduler.evictions import end_eviction, retire_lost_worker
from podreduce_operator.scheduler.fleet import Run, Worker
from podreduce_operator.scheduler.instructions import Verdict
from podreduce_operator.scheduler.ledger import Ledger
from podreduce_operator.scheduler.state import JobState

# Keeps the checkpoint small. Retries go first, so few tasks are ever between attempts.
MAX_FAILING_TASKS = 500
# If a worker can't fetch from this many others, the fault is probably its own network.
MAX_FAILED_SOURCES = 3
MAX_CRASHES_AT_START = 3

_COMMIT_IN_DOUBT = (
    "No worker could check whether the commit had finished. If the output has _SUCCESS, and "
    "its _history.json has this job's UID, the output is complete."
)


def fail_attempt(state: JobState, run: Run, result: Result) -> None:
    failure = result.failure
    assert failure
    if failure.source is not None:
        state.round.end(run, Verdict.LOST, state.now, result)
        _blame_source(state, run.worker, failure)
        return
    count = _count_failure(state, run)
    state.round.failed_on.setdefault(run.task, set()).add(run.worker.node)
    state.round.end(run, Verdict.FAILED, state.now, result)

    if run.task.kind is Kind.ABORT:
        if failure.fatal or count >= state.spec.max_attempts:
            give_up_on_abort(state, _last_line(failure.message))
    elif failure.fatal:
        state.fail(failure.fatal, failure.message, failure.log, str(run.attempt))
    elif count >= state.spec.max_attempts:
        times = "once" if count == 1 else f"{count} times"
        message = f"{run.task} failed {times}: {failure.message}"
        state.fail(Reason.TASK_FAILED, message, failure.log, str(run.attempt))
    else:
        message = f"{run.task} will be retried: {_last_line(failure.message)}"
        state.notify("AttemptFailed", message, warning=True)
        if not failure.storage and state.health.record_failure(run.worker.node, run.task):
            state.notify("NodeAvoided", f"Tasks keep failing on {run.worker.node}", warning=True)


def _count_failure(state: JobState, run: Run) -> int:
    """How often the task has failed. A restored scheduler may hear of a failure a second time."""
    checkpoint, task = state.checkpoint, str(run.task)
    if str(run.attempt) in checkpoint.last_counted:
        return checkpoint.failures.get(task, 1)
    failures = dict(checkpoint.failures)
    count = failures.pop(task, 0) + 1
    failures = {task: count} | dict(islice(failures.items(), MAX_FAILING_TASKS))
    state.record(failures=failures, failed_attempts=checkpoint.failed_attempts + 1)
    return count


def give_up_on_abort(state: JobState, why: str) -> None:
    state.notify("StagingLeft", why, warning=True)
    if state.may_be_publishing and (failure := state.checkpoint.failure):
        message = f"{failure.message}\n{_COMMIT_IN_DOUBT}"
        state.record(failure=failure.model_copy(update={"message": message}))
    state.end()


def _last_line(message: str) -> str:
    return message.strip().rpartition("\n")[2][:300]


def _blame_source(state: JobState, reducer: Worker, failure: Failure) -> None:
    source = state.holders().get(failure.source or "")
    if source is None:
        return
    if source.retired:
        state.notify("MapOutputsLost", _last_line(failure.message), warning=True)
        state.keep_outputs(source, Ledger(), 0)
        return
    reducer.failed_sources += 1
    if source is not reducer and reducer.failed_sources >= MAX_FAILED_SOURCES:
        lose_worker(state, reducer, f"it could not fetch map outputs: {failure.message}")
    else:
        lose = (
            lose_worker
            if source.node == reducer.node and not source.leave_by
            else lose_unreachable_worker
        )
        lose(state, source, f"its map outputs could not be fetched: {failure.message}")


def lose_unreachable_worker(state: JobState, worker: Worker, why: str) -> None:
    """Its node may be dead, so the pods that are still starting there are replaced too."""
    state.health.unreachable.add(worker.node)
    for neighbour in list(state.fleet.starting.values()):
        if neighbour.node == worker.node:
            state.retire(neighbour, Verdict.LOST)
    if worker.leave_by is None:
        lose_worker(state, worker, why)
    else:
        end_eviction(state, worker, worker.eviction or "its node shut down")


def lose_worker(state: JobState, worker: Worker, why: str, *, crashed: bool = False) -> None:
    if crashed:
        failure = Failure(message=why[:MAX_MESSAGE])
        # Attempts run in order, so the rest were still in its queue.
        for name in list(worker.runs)[: worker.slots]:
            if run := worker.runs.get(name):
                fail_attempt(state, run, Result(attempt=name, failure=failure))
    retire_lost_worker(state, worker)
    state.notify("WorkerLost", f"Worker {worker.number} was lost: {why}", warning=True)

    # Only workers started since the last progress count, so a job survives the loss of a rack.
    if worker.created_at < state.progressed_at:
        return
    lost = state.checkpoint.lost_workers + 1
    state.record(lost_workers=lost)
    if crashed and not worker.slots and not state.fleet.ready and lost >= MAX_CRASHES_AT_START:
        state.fail(Reason.WORKERS_NOT_STARTED, f"workers crash at start-up: {why}")
    elif lost > state.spec.max_lost_workers:
        message = f"{lost} workers were lost, and no task finished meanwhile. Last cause: {why}"
        state.fail(Reason.WORKERS_LOST, message)
