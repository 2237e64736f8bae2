"""Drives the scheduler with one tracker in this process, in place of pods and an API server."""

import signal
import socket
import threading
import time
import uuid
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from functools import partial
from pathlib import Path

from podreduce.model.errors import Reason
from podreduce.model.paths import anchor_paths
from podreduce.model.spec.job import JobSpec
from podreduce.tasks.host import Sample
from podreduce.tracker.slot import MakeSlot, Slot
from podreduce.tracker.tracker import Tracker
from podreduce_operator.local.machine import local_tracker, size_machine
from podreduce_operator.monitor.history import History
from podreduce_operator.monitor.view import JobView
from podreduce_operator.scheduler.events import Granted, Stopped, WorkerPlaced, WorkerReported
from podreduce_operator.scheduler.instructions import Instructions
from podreduce_operator.scheduler.job import JobScheduler
from podreduce_operator.scheduler.summary import summarise

REFRESH_SECONDS = 0.1


class LocalRun:
    def __init__(
        self,
        spec: JobSpec,
        name: str,
        slots: int | None = None,
        sample: Sample | None = None,
        make_slot: MakeSlot = Slot,
    ) -> None:
        self._start_tracker = partial(local_tracker, sample=sample, make_slot=make_slot)
        one_worker = spec.workers.model_copy(update={"max": 1})
        spec = spec.model_copy(update={"workers": one_worker, "suspend": False})
        self._spec = anchor_paths(spec, Path.cwd())
        self._size = size_machine(spec, slots)
        self._view = JobView(name, str(uuid.uuid4()), time.time()).with_paths(self._spec.to_json())
        history = self._view.history = History(self._view.created_at)
        self._scheduler = self._view.scheduler = JobScheduler(
            self._spec,
            time.time(),
            slots_per_worker=self._size.slots,
            on_attempt_ended=history.record,
            packed_history=self._view.pack_full,
        )
        self._news = threading.Event()
        self._trackers: dict[int, Tracker] = {}
        self._interrupted = False

    def run(self, on_progress: Callable[[JobView], None] = lambda view: None) -> JobView:
        """Ctrl-C cancels the job, which then removes its staging. A second one stops at once."""
        scheduler, view = self._scheduler, self._view
        scheduler.observe(Granted(1), time.time())
        refresh_at = 0.0
        with self._catching_signals(), ExitStack() as worker_lifetime:
            while scheduler.state.ended_at is None:
                self._listen()
                self._carry_out(scheduler.decide(time.time()), worker_lifetime)
                if scheduler.state.ended_at is not None or time.time() >= refresh_at:
                    view.status, refresh_at = summarise(scheduler), time.time() + REFRESH_SECONDS
                    on_progress(view)
        return view

    def _listen(self) -> None:
        if self._trackers:
            self._news.wait(REFRESH_SECONDS)
            self._news.clear()
        for number, tracker in self._trackers.items():
            self._scheduler.observe(WorkerReported(number, tracker.report()), time.time())
        if self._interrupted:
            self._scheduler.observe(Stopped(Reason.CANCELLED, "interrupted"), time.time())

    def _carry_out(self, instructions: Instructions, worker_lifetime: ExitStack) -> None:
        for number, orders in instructions.orders.items():
            if number in self._trackers:
                self._trackers[number].obey(orders)
        for number in instructions.stop:
            del self._trackers[number]
            worker_lifetime.close()
        for number in instructions.start:
            tracker = self._start_tracker(self._spec, self._view, self._size, self._news.set)
            self._trackers[number] = worker_lifetime.enter_context(tracker)
            self._scheduler.observe(WorkerPlaced(number, socket.gethostname()), time.time())
            self._news.set()

    @contextmanager
    def _catching_signals(self) -> Iterator[None]:
        def interrupt(*_: object) -> None:
            if self._interrupted:
                raise KeyboardInterrupt
            self._interrupted = True

        with ExitStack() as restore:
            is_main = threading.current_thread() is threading.main_thread()
            for number in (signal.SIGINT, signal.SIGTERM, signal.SIGHUP) if is_main else ():
                if signal.getsignal(number) is not signal.SIG_IGN:
                    restore.callback(signal.signal, number, signal.signal(number, interrupt))
            yield
