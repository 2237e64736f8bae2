"""A slot that runs its attempts in the caller's main thread, where debuggers work."""

import bdb
import contextlib
import os
import pdb
import sys
import threading
import traceback
from collections.abc import Callable, Iterator
from concurrent.futures import Future
from queue import SimpleQueue
from typing import Any, Self, TypeVar

import pyarrow as pa

from podreduce.model.errors import JobError, Reason
from podreduce.model.reports import Failure, Outcome
from podreduce.stages.blame import own_frames
from podreduce.tasks.host import Worker
from podreduce.tracker.attempts import RUNS_USER_CODE, AttemptRunner, describe_failure
from podreduce.tracker.messages import Beat, Sources, Start

Result = TypeVar("Result")


class DebugSlot:
    """It stands in for every `Slot` of a tracker that has one slot, and can't be killed."""

    killed = has_died = False

    def __init__(self) -> None:
        self._starts: SimpleQueue[Start | None] = SimpleQueue()
        self._endings: SimpleQueue[Outcome | Failure] = SimpleQueue()
        self._failure: Failure | None = None

    def __call__(self, worker: Worker, index: int, shuffle_port: int) -> Self:
        self._runner = AttemptRunner(worker, index, shuffle_port)
        return self

    def run(self, start: Start, on_beat: Callable[[Beat], None]) -> Outcome | Failure:
        self._starts.put(start)
        return self._endings.get()

    def send(self, message: Start | Sources) -> None:
        """There are no other workers to be told of."""

    def kill(self) -> None:
        pass

    close = kill

    def serve_during(self, job: Callable[[], Result]) -> Result:
        """Runs the scheduler, `job`, in another thread, and its attempts in this one."""
        result: Future[Result] = Future()

        def schedule() -> None:
            try:
                result.set_result(job())
            except BaseException as error:
                result.set_exception(error)
            self._starts.put(None)

        with _process_restored():
            threading.Thread(target=schedule, daemon=True).start()
            while start := self._starts.get():
                self._endings.put(self._attempt(start))
        return result.result()

    def _attempt(self, start: Start) -> Outcome | Failure:
        if self._failure and start.attempt.kind in RUNS_USER_CODE:
            return self._failure  # The tracker had queued it before the job failed.
        try:
            return self._runner.run(start, lambda *_, **__: None)
        except BaseException as error:
            chain = list(_chain(error))
            if any(isinstance(link, KeyboardInterrupt | bdb.BdbQuit) for link in chain):
                self._failure = describe_failure(JobError(Reason.CANCELLED, "interrupted"))
            else:
                self._failure = describe_failure(error)
                _post_mortem(chain, self._failure.message)
            return self._failure


def _chain(error: BaseException | None) -> Iterator[BaseException]:
    """A failure is reported by another error, whose context is the one that the code raised."""
    while error:
        yield error
        error = error.__context__


def _post_mortem(chain: list[BaseException], message: str) -> None:
    """Stops in the innermost of the job's own frames. `down` still leads into libraries."""
    for error in chain:
        files = [frame.f_code.co_filename for frame, _ in traceback.walk_tb(error.__traceback__)]
        if own := own_frames(files):
            print(message, file=sys.stderr)
            with contextlib.suppress(KeyboardInterrupt):
                debugger = _PostMortem(library_frames=len(files) - 1 - own[-1])
                debugger.reset()
                debugger.interaction(None, error.__traceback__)
            return


class _PostMortem(pdb.Pdb):
    def __init__(self, library_frames: int) -> None:
        super().__init__(nosigint=True)
        self._library_frames = library_frames

    def get_stack(self, *arguments: Any) -> tuple[list[Any], int]:
        stack, _ = super().get_stack(*arguments)
        return stack, len(stack) - 1 - self._library_frames


@contextlib.contextmanager
def _process_restored() -> Iterator[None]:
    """The caller may be a script or a notebook, which goes on afterwards."""
    variables, path, threads = dict(os.environ), sys.path[:], pa.cpu_count()
    try:
        with contextlib.chdir("."):
            yield
    finally:
        os.environ.clear()
        os.environ.update(variables)
        sys.path[:] = path
        pa.set_cpu_count(threads)
