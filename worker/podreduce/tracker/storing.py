"""Copies a worker's accepted map outputs to staging, when its orders ask or its pod is ending.

The JobTracker sums totals and digests for each worker, so it can only keep a set of outputs whose
sums are known. Every version of the orders is such a set, and includes the ones before it. So
handovers end where some orders ended, and a worker that is killed midway keeps all that it wrote.
"""

import logging
import threading
from collections import deque
from collections.abc import Callable, Mapping
from contextlib import suppress

from podreduce.model.attempts import Attempt, Kind, unpack_attempts
from podreduce.model.errors import AttemptError
from podreduce.model.orders import Accepted, Orders
from podreduce.model.quantity import MIB
from podreduce.model.reports import MAX_WARNING, Stored
from podreduce.shuffle.handover import pack_handover
from podreduce.tasks.host import Worker

# A second or so of writing, which is the most that is lost when the grace period ends.
HANDOVER_BYTES = 128 * MIB
# Lets the outputs of short tasks gather, since every reducer opens every handover.
PAUSE_SECONDS = 1.0

log = logging.getLogger(__name__)


class Storer:
    def __init__(self, worker: Worker, on_news: Callable[[], None]) -> None:
        self._worker = worker
        self._on_news = on_news
        self._changed = threading.Condition()
        self._orders = Orders()
        self._closed = False
        self.is_leaving = False
        self._begin_round(0)
        self._thread = threading.Thread(target=self._store_until_closed, daemon=True)
        self._thread.start()

    def _begin_round(self, number: int) -> None:
        self.stored = Stored(round=number)
        self._measured: set[int] = set()
        self._handover_ends: deque[Accepted] = deque()
        self._bytes_since_end = 0

    def follow(self, orders: Orders, accepted: Mapping[int, int]) -> None:
        with self._changed:
            if orders.round != self._orders.round:
                self._begin_round(orders.round)
            self._orders = orders
            for task in accepted.keys() - self._measured if orders.partitions else ():
                self._measured.add(task)
                name = str(Attempt(orders.round, Kind.MAP, task, accepted[task]))
                with suppress(OSError):  # Whoever reads the file will report that.
                    self._bytes_since_end += (self._worker.map_outputs / name).stat().st_size
            if self._bytes_since_end >= HANDOVER_BYTES:
                self._handover_ends.append(orders.maps)
                self._bytes_since_end = 0
            if orders.stores or self.is_leaving:
                self._changed.notify()

    def leave(self) -> None:
        with self._changed:
            self.is_leaving = True
            self._changed.notify()

    def close(self) -> None:
        with self._changed:
            self._closed = True
            self._changed.notify()
        self._thread.join(PAUSE_SECONDS)

    def has_more_than(self, stored: Stored) -> bool:
        orders = self._orders
        can_store = orders.partitions and not (orders.retired or stored.failure)
        return bool(can_store) and stored.maps.attempts != orders.maps.attempts

    def _is_due(self) -> bool:
        return (self._orders.stores or self.is_leaving) and self.has_more_than(self.stored)

    def _store_until_closed(self) -> None:
        while True:
            with self._changed:
                self._changed.wait_for(lambda: self._closed or self._is_due())
                if self._closed:
                    return
                orders, before = self._orders, self.stored
                if not self._handover_ends:
                    self._handover_ends.append(orders.maps)
                    self._bytes_since_end = 0
                maps = self._handover_ends.popleft()
            try:
                self._write_handover(orders, before, maps)
                after = Stored(round=orders.round, handovers=before.handovers + 1, maps=maps)
            except Exception as error:
                log.warning("Could not copy map outputs to staging: %r", error)
                after = before.model_copy(update={"failure": repr(error)[:MAX_WARNING]})
            with self._changed:
                if self.stored is before:
                    self.stored = after
            self._on_news()
            with self._changed:
                self._changed.wait_for(
                    lambda: self._closed or self.is_leaving or self._handover_ends, PAUSE_SECONDS
                )

    def _write_handover(self, orders: Orders, before: Stored, maps: Accepted) -> None:
        # Imported late, because most workers never get here.
        from podreduce.tasks.storage import handovers_for

        handovers = handovers_for(self._worker, orders.briefing, orders.round)
        new = unpack_attempts(maps.attempts).items() - unpack_attempts(before.maps.attempts).items()
        attempts = [Attempt(orders.round, Kind.MAP, *pair) for pair in sorted(new)]
        with handovers.create(orders.worker, before.handovers) as file:
            for piece in pack_handover(self._worker.map_outputs, attempts, orders.partitions):
                if self._closed:
                    raise AttemptError("the worker is shutting down")
                file.write(piece)
        if orders.round and not before.handovers:
            handovers.remove_earlier_rounds()
