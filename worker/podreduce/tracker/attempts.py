"""Runs a slot's attempts in the current process."""

import os
import traceback
from collections.abc import Callable
from contextlib import nullcontext

from podreduce.model.attempts import Kind
from podreduce.model.errors import AttemptError, FetchError, JobError, StorageError
from podreduce.model.reports import MAX_MESSAGE, Failure, Outcome
from podreduce.stages.loading import loading
from podreduce.tasks.commit import run_abort, run_commit, run_reset
from podreduce.tasks.host import Assignment, Pulse, Worker
from podreduce.tasks.map import run_map
from podreduce.tasks.plan import run_locate, run_plan
from podreduce.tasks.reduce import run_reduce
from podreduce.tracker.messages import Start
from podreduce.tracker.profiler import profiling
from podreduce.tracker.shipping import install_code
from podreduce.tracker.slot_share import take_share

_TASKS: dict[Kind, Callable[[Assignment], Outcome]] = {
    Kind.PLAN: run_plan,
    Kind.LOCATE: run_locate,
    Kind.MAP: run_map,
    Kind.REDUCE: run_reduce,
    Kind.COMMIT: run_commit,
    Kind.ABORT: run_abort,
    Kind.RESET: run_reset,
}
RUNS_USER_CODE = (Kind.PLAN, Kind.MAP, Kind.REDUCE)


class AttemptRunner:
    """It sets the process's variables, current folder and import path for the job's code."""

    def __init__(self, worker: Worker, index: int, shuffle_port: int) -> None:
        self.sources: tuple[str, ...] = ()
        self._worker = worker
        self._shuffle_port = shuffle_port
        self._has_code = False
        os.environ.update(
            {var.name: var.value for var in worker.spec.workers.env if var.value is not None}
        )
        take_share(worker, index)

    def run(self, start: Start, pulse: Pulse) -> Outcome:
        worker, runs_user_code = self._worker, start.attempt.kind in RUNS_USER_CODE
        if runs_user_code and not self._has_code:
            with loading():
                install_code(worker)
            self._has_code = True
        os.chdir(worker.working_folder)
        assignment = Assignment(
            worker=worker,
            attempt=start.attempt,
            briefing=start.briefing,
            scratch=worker.attempt_folder(start.attempt),
            pulse=pulse,
            own_shuffle_port=self._shuffle_port,
            sources=lambda: self.sources,
        )
        folder = worker.spec.profile
        with profiling(assignment, folder) if folder and runs_user_code else nullcontext():
            return _TASKS[start.attempt.kind](assignment)


def describe_failure(error: BaseException) -> Failure:
    is_plain = isinstance(error, AttemptError)
    message = printable(str(error) if is_plain else "".join(traceback.format_exception(error)))
    if len(message) > MAX_MESSAGE:
        half = MAX_MESSAGE // 2 - 3
        message = f"{message[:half]}\n...\n{message[-half:]}"
    return Failure.model_construct(
        message=message,
        fatal=error.reason if isinstance(error, JobError) else None,
        source=error.source if isinstance(error, FetchError) else None,
        storage=isinstance(error, StorageError),
    )


def printable(text: str) -> str:
    """Lone surrogates can't be sent as JSON."""
    return text.encode(errors="backslashreplace").decode()
