"""Inside a slot: runs one attempt after another, until it is killed."""

import faulthandler
import multiprocessing
import os
import signal
import sys
import threading
import time
from dataclasses import replace
from multiprocessing.connection import Connection
from queue import SimpleQueue

from podreduce.model.attempts import Attempt
from podreduce.model.reports import MAX_FILE_NAME, Failure, Outcome, Phase
from podreduce.model.spec.inputs import InputSpec
from podreduce.model.spec.job import JobSpec
from podreduce.model.spec.output import OutputSpec
from podreduce.shuffle.allocator import tune_allocator
from podreduce.sql.engine import set_up_engine, shared_engine
from podreduce.stages import loading
from podreduce.stages.blame import UsageError
from podreduce.tasks.host import Worker
from podreduce.tracker.attempts import AttemptRunner, describe_failure, printable
from podreduce.tracker.forked_children import confine_forked_children
from podreduce.tracker.messages import Beat, News, Setup, Sources, Start

BEAT_SECONDS = 0.2
IDLE_SECONDS = 0.003


class _Reporter:
    """Tells the tracker of one attempt's progress and its end."""

    def __init__(self, tracker: Connection, attempt: Attempt) -> None:
        self._tracker = tracker
        self._attempt = attempt
        self._beat = Beat()
        self._sent_at = 0.0
        self._is_beat_due = False
        self._sending = threading.Lock()
        self._over = False

    def __call__(
        self,
        phase: Phase | None = None,
        fraction: float | None = None,
        status: str | None = None,
        file: str | None = None,
    ) -> None:
        last = self._beat
        if phase and phase is not last.phase:
            self._beat = replace(self._beat, phase=phase)
            # The JobTracker acts on whether a reducer is still copying, so that is sent at once.
            if last.phase in (Phase.START, Phase.COPY):
                self._sent_at = 0
        if fraction is not None:
            self._beat = replace(self._beat, fraction=min(max(fraction, 0), 1))
        if status is not None:
            self._beat = replace(self._beat, status=printable(status)[:200])
        if file is not None:
            self._beat = replace(self._beat, file=printable(file)[-MAX_FILE_NAME:])
        if time.monotonic() - self._sent_at > BEAT_SECONDS:
            self._send_beat()
        elif (status is not None or file is not None) and not self._is_beat_due:
            # Either often comes just before the long silence that it explains.
            self._is_beat_due = True
            threading.Timer(BEAT_SECONDS, self._send_beat).start()

    def report_loading(self, change: int) -> None:
        self._beat = replace(self._beat, loads=self._beat.loads + change)
        self._send_beat()

    def _send_beat(self) -> None:
        self._sent_at, self._is_beat_due = time.monotonic(), False
        self.send(self._beat)

    def send(self, message: Beat | Outcome | Failure, has_children: bool = False) -> None:
        """A task's threads may call at once, and even after it has ended."""
        if self._tracker.closed:  # This is a forked child.
            return
        with self._sending:
            if not self._over:
                self._tracker.send(News(self._attempt, message, has_children))
                self._over = not isinstance(message, Beat)


class _Slot:
    def __init__(self, worker: Worker, index: int, shuffle_port: int, tracker: Connection) -> None:
        self._runner = AttemptRunner(worker, index, shuffle_port)
        self._tracker = tracker
        self._starts: SimpleQueue[Start] = SimpleQueue()

    def serve(self) -> None:
        threading.Thread(target=self._listen, daemon=True).start()
        while True:
            start = self._starts.get()
            reporter = _Reporter(self._tracker, start.attempt)
            multiprocessing.set_start_method("fork", force=True)
            loading.slot.report_loading = reporter.report_loading
            try:
                ending: Outcome | Failure = self._runner.run(start, reporter)
            except BaseException as error:
                ending = describe_failure(error)
            has_children = _has_children()
            sys.stdout.flush()
            sys.stderr.flush()
            reporter.send(ending, has_children)

    def _listen(self) -> None:
        try:
            while True:
                match self._tracker.recv():
                    case Sources(addresses):
                        self._runner.sources = addresses
                    case start:
                        self._starts.put(start)
        finally:
            # The tracker is gone, and nothing else would end this slot or its children.
            os.killpg(0, signal.SIGKILL)


def serve(tracker: Connection, log: Connection) -> None:
    setup: Setup = tracker.recv()
    worker, index, shuffle_port, environment, sys.path, sys.argv = setup
    os.environ.clear()
    os.environ.update(environment)
    for stream in (sys.stdout, sys.stderr):
        os.dup2(log.fileno(), stream.fileno())
        stream.reconfigure(line_buffering=True)  # type: ignore[union-attr]
    log.close()
    os.set_inheritable(tracker.fileno(), False)
    os.register_at_fork(after_in_child=tracker.close)
    confine_forked_children()
    faulthandler.enable()
    tune_allocator(worker.slot_memory)
    sys.breakpointhook = _refuse_breakpoint
    slot = _Slot(worker, index, shuffle_port, tracker)
    time.tzset()  # The caller's TZ, or the job's, may not be the fork server's.
    if not tracker.poll(IDLE_SECONDS):
        _warm_up(worker)
    slot.serve()


def _warm_up(worker: Worker) -> None:
    """While another slot plans the job, this one does what its first task would have to."""
    for model in (InputSpec, OutputSpec, JobSpec):
        model.model_rebuild()
    if "duckdb" in sys.modules:
        set_up_engine(worker.slot_memory, None)
        shared_engine().query("select 1")


def _has_children() -> bool:
    """Whether the job's code left processes running. The tracker then replaces the slot."""
    children = set(multiprocessing.active_children()) - loading.slot.children
    if not (children and loading.slot.objects):
        return bool(children)
    give_up_at = time.monotonic() + 1  # A pool that was just collected is still shutting down.
    for child in children:
        child.join(max(0, give_up_at - time.monotonic()))
    if is_left := any(child.is_alive() for child in children):
        print("The task left processes running, so its slot's per_slot objects are loaded again")
    return is_left


def _refuse_breakpoint(*_: object, **__: object) -> None:
    if os.environ.get("PYTHONBREAKPOINT") != "0":
        raise UsageError("called breakpoint(), which needs `podreduce run --debug`")
