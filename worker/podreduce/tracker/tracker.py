"""Makes a worker's slots follow its orders, and says how far they have got."""

import shutil
import threading
import time
from collections import deque
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass, field
from itertools import islice

from podreduce.model.attempts import Attempt, Kind, unpack_attempts
from podreduce.model.orders import Orders
from podreduce.model.quantity import KIB
from podreduce.model.reports import Failure, Outcome, Phase, Progress, Report, Result
from podreduce.shuffle.server import ShuffleServer
from podreduce.tasks.host import Worker
from podreduce.tracker.messages import Beat, Sources, Start
from podreduce.tracker.slot import AnySlot, MakeSlot, Slot
from podreduce.tracker.storing import Storer

# Keeps a report small. The other results follow as these are acknowledged.
MAX_RESULT_BYTES = 32 * KIB
SLOW_SECONDS = 1
"""The result of a quicker attempt doesn't say what it was doing, which keeps reports small."""


@dataclass
class _Running:
    slot: AnySlot
    index: int
    started_at: float = field(default_factory=time.monotonic)
    beat: Beat = field(default_factory=Beat)
    shown_since: float = field(default_factory=time.monotonic)
    longest_seconds: float = 0
    longest_shown: Beat = field(default_factory=Beat)
    """The status and file that it has shown for the longest."""

    def hear(self, beat: Beat) -> None:
        if (beat.status, beat.file) != (self.beat.status, self.beat.file):
            self.end_showing()
        self.beat = beat

    def end_showing(self) -> None:
        now = time.monotonic()
        if (self.beat.status or self.beat.file) and now - self.shown_since > self.longest_seconds:
            self.longest_seconds, self.longest_shown = now - self.shown_since, self.beat
        self.shown_since = now


class Tracker:
    """Any thread may call `obey` and `report`. Each slot has a thread that feeds it."""

    def __init__(
        self,
        worker: Worker,
        host: str,
        port: int,
        on_news: Callable[[], None],
        make_slot: MakeSlot = Slot,
    ) -> None:
        worker.map_outputs.mkdir(parents=True, exist_ok=True)
        worker.working_folder.mkdir(exist_ok=True)
        self._worker = worker
        self._on_news = on_news
        self._make_slot = make_slot
        outputs, token = worker.map_outputs, worker.shuffle_token
        self._server = ShuffleServer(outputs, token, host, port, everywhere=worker.in_pod)
        self._address = f"{f'[{host}]' if ':' in host else host}:{self._server.port}"
        self.storer = Storer(worker, on_news)
        self._lock = threading.Condition()
        self._orders = Orders(serial=-1)
        self._queue: deque[Attempt] = deque()
        self._running: dict[Attempt, _Running] = {}
        self._idle: dict[int, None] = {}
        """The slots that have no attempt. The last to become idle has the most in its caches."""
        self._results: dict[Attempt, tuple[Result, float]] = {}
        self._map_outputs: set[Attempt] = set()
        self._heartbeat = 0
        self._closed = False
        self._feeders = [
            threading.Thread(target=self._feed, args=(index,), daemon=True)
            for index in range(worker.slots)
        ]
        for feeder in self._feeders:
            feeder.start()

    @property
    def orders(self) -> Orders:
        return self._orders

    @property
    def needs_work(self) -> bool:
        """A slot is idle or soon will be, so results shouldn't wait to be batched."""
        return len(self._queue) < self._worker.slots

    def obey(self, orders: Orders) -> None:
        assigned = dict.fromkeys(orders.assigned())
        accepted = unpack_attempts(orders.maps.attempts)
        with self._lock:
            if orders.serial <= self._orders.serial:
                return
            self._orders = orders
            for attempt, running in self._running.items():
                if attempt not in assigned:
                    running.slot.kill()
                elif attempt.kind is Kind.REDUCE:
                    running.slot.send(self._sources())
            self._results = {a: ended for a, ended in self._results.items() if a in assigned}
            self._queue = deque(
                a for a in assigned if a not in self._running and a not in self._results
            )
            unwanted = {
                output
                for output in self._map_outputs
                if output not in assigned
                and (output.round, output.number) != (orders.round, accepted.get(output.task))
            }
            self._map_outputs -= unwanted
            self._server.offer(orders.round, accepted)
            self.storer.follow(orders, accepted)
            self._lock.notify_all()
            has_more_results = bool(self._results)
        if has_more_results:
            self._on_news()
        for output in unwanted:
            (self._worker.map_outputs / str(output)).unlink(missing_ok=True)

    def report(self) -> Report:
        with self._lock:
            now = time.monotonic()
            self._heartbeat += 1
            results = (r.model_copy(update={"age": now - at}) for r, at in self._results.values())
            return Report(
                heartbeat=self._heartbeat,
                slots=self._worker.slots,
                free_slots=self._worker.slots - len(self._running),
                address=self._address,
                running=tuple(_progress(*item, now) for item in self._running.items()),
                results=tuple(_as_many_as_fit(results)),
                stored=self.storer.stored,
                leaving=self.storer.is_leaving,
            )

    def close(self) -> None:
        with self._lock:
            self._closed = True
            for running in self._running.values():
                running.slot.kill()
            self._lock.notify_all()
        for feeder in self._feeders:
            feeder.join()
        self._server.close()
        self.storer.close()

    def _sources(self) -> Sources:
        return Sources(tuple(s for s in self._orders.sources.split() if s != self._address))

    def _feed(self, index: int) -> None:
        while not self._closed:
            try:
                slot = self._make_slot(self._worker, index, self._server.port)
            except (OSError, EOFError) as error:
                self._fail_next(index, f"the task's process could not be started: {error}")
                continue
            while not slot.killed and (start := self._take(slot, index)):
                self._run(start)
            with self._lock:
                self._idle.pop(index, None)
                self._lock.notify_all()
            slot.close()

    def _fail_next(self, index: int, why: str) -> None:
        """Else the attempt would wait in the queue for ever, behind healthy heartbeats."""
        with self._lock:
            if attempt := self._await_attempt(index):
                result = self._result(attempt, index, 0, Failure(message=why))
                self._results[attempt] = (result, time.monotonic())
        self._on_news()

    def _await_attempt(self, index: int) -> Attempt | None:
        if index not in self._idle:  # A new slot comes after those that have run something.
            self._idle = {index: None, **self._idle}
        self._lock.wait_for(lambda: self._closed or self._may_start(index))
        del self._idle[index]
        self._lock.notify_all()
        return None if self._closed else self._queue.popleft()

    def _take(self, slot: AnySlot, index: int) -> Start | None:
        with self._lock:
            if not (attempt := self._await_attempt(index)):
                return None
            if slot.has_died:
                self._queue.appendleft(attempt)
                return None
            self._running[attempt] = _Running(slot, index)
            if attempt.kind is Kind.REDUCE:
                slot.send(self._sources())
            return Start(attempt, self._orders.briefing)

    def _may_start(self, index: int) -> bool:
        """An abort waits for the attempts that were killed, which could still add files."""
        is_next = index in islice(reversed(self._idle), len(self._queue))
        return is_next and not (self._queue[0].kind is Kind.ABORT and self._running)

    def _run(self, start: Start) -> None:
        attempt, running = start.attempt, self._running[start.attempt]
        folder = self._worker.attempt_folder(attempt)

        def on_beat(beat: Beat) -> None:
            stopped_copying = running.beat.phase is Phase.COPY and beat.phase is not Phase.COPY
            running.hear(beat)
            if stopped_copying and time.monotonic() - running.started_at > 1:
                self._on_news()

        try:
            folder.mkdir()
            ending = running.slot.run(start, on_beat)
        except OSError as error:
            ending = Failure(message=f"the scratch volume can't be used: {error}")
        now = time.monotonic()
        result = self._result(attempt, running.index, now - running.started_at, ending)
        if result.seconds >= SLOW_SECONDS:
            running.end_showing()
            longest = running.longest_shown
            result = result.model_copy(update={"status": longest.status, "file": longest.file})
        with self._lock:
            del self._running[attempt]
            if not running.slot.killed:
                self._idle[running.index] = None
            if attempt.kind is Kind.MAP:
                self._map_outputs.add(attempt)
            if str(attempt) in self._orders.attempts.split():
                self._results[attempt] = (result, now)
            self._lock.notify_all()
        self._on_news()
        shutil.rmtree(folder, ignore_errors=True)

    def _result(
        self, attempt: Attempt, slot: int, took: float, ending: Outcome | Failure
    ) -> Result:
        result = Result(attempt=str(attempt), slot=slot, seconds=round(took, 4))
        if isinstance(ending, Outcome):
            return result.model_copy(update={"outcome": ending})
        if ending.source == "":
            ending = ending.model_copy(update={"source": self._address})
        return result.model_copy(update={"failure": ending})


def _as_many_as_fit(results: Iterable[Result]) -> Iterator[Result]:
    """The first goes whatever its size."""
    room = MAX_RESULT_BYTES
    for result in results:
        yield result
        room -= len(result.model_dump_json(exclude_defaults=True).encode())
        if room <= 0:
            return


def _progress(attempt: Attempt, running: _Running, now: float) -> Progress:
    return Progress(
        attempt=str(attempt),
        slot=running.index,
        phase=running.beat.phase,
        fraction=round(running.beat.fraction, 3),
        seconds=round(now - running.started_at, 2),
        status=running.beat.status,
        file=running.beat.file,
    )
