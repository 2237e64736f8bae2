"""Copies one reducer's partition from every worker, and from staging, as the maps finish."""

import threading
import time
from collections import defaultdict
from collections.abc import Iterator
from contextlib import nullcontext
from dataclasses import dataclass
from io import FileIO
from queue import Empty, SimpleQueue

import pyarrow as pa

from podreduce.model.attempts import Attempt, Kind, pack_attempts
from podreduce.model.errors import FetchError
from podreduce.model.orders import is_staged
from podreduce.model.reports import DIGEST_MODULUS, Phase
from podreduce.shuffle.client import Call, RefusedError, Share, SourceError, StagingCall
from podreduce.shuffle.frames import DamagedFrameError, read_frame
from podreduce.shuffle.host import FetchingTask
from podreduce.shuffle.protocol import Request
from podreduce.storage.staging.handovers import Handovers

OWN_WORKER = ""
_CALLS_AT_ONCE = 8
_LONG_POLL_SECONDS = 1.0
_PAUSE_SECONDS = 0.25
"""Between calls to a source that failed, or to each source if there are too many to wait on."""
_POLLS_PER_SECOND = 200
_LOOK_AROUND_SECONDS = 0.02
_PATIENCE_PER_SOURCE = 0.02
"""A large job takes longer to declare a worker dead, and a reducer that gives up starts over."""


@dataclass
class _Source:
    call: Call | StagingCall | None = None
    next_call: float = 0
    failing_since: float | None = None


class Fetcher:
    """Yields the partition's batches, unsorted, from exactly one attempt of each map.

    Threads only copy. Every decision is made on the thread that iterates.
    """

    def __init__(
        self, assignment: FetchingTask, maps: int, handovers: Handovers, patience: float = 10.0
    ) -> None:
        """A source that keeps failing for `patience` seconds is given up as lost."""
        self._assignment = assignment
        self._maps = maps
        self._handovers = handovers
        self._patience = patience
        self._have: set[int] = set()
        self._received: defaultdict[str, set[int]] = defaultdict(set)
        """By source. A request lists only these, so its size doesn't grow with the job's maps."""
        self._sources: dict[str, _Source] = {}
        self._exhausted: set[str] = set()
        """Sources in staging that have been read to their end."""
        self._events: SimpleQueue[tuple[str, Share | Exception | None]] = SimpleQueue()
        """Each call's shares, and then its error or None."""
        self._next_look = 0.0
        self.records = 0
        self.bytes = 0
        self.digest = 0
        self.tags: set[str] = set()

    def __iter__(self) -> Iterator[pa.RecordBatch]:
        try:
            while len(self._have) < self._maps:
                self._assignment.pulse(Phase.COPY, len(self._have) / self._maps)
                if time.monotonic() >= self._next_look:
                    self._call_sources()
                try:
                    address, event = self._events.get(timeout=_LOOK_AROUND_SECONDS)
                except Empty:
                    continue
                if not isinstance(event, Share):
                    self._end_call(address, event)
                    continue
                self._received[address].add(event.offer.task)
                if event.offer.task not in self._have:
                    yield from self._read(address, event)
        finally:
            for source in self._sources.values():
                if source.call:
                    source.call.hang_up()

    def _call_sources(self) -> None:
        """Calls the sources whose turn it is. With too many to wait on each, they are polled."""
        now = time.monotonic()
        self._next_look = now + _LOOK_AROUND_SECONDS
        wanted = {OWN_WORKER, *self._assignment.sources()} - self._exhausted
        for address, source in list(self._sources.items()):
            if address not in wanted and source.call:
                source.call.hang_up()
            elif address not in wanted:
                del self._sources[address]
        for address in wanted - self._sources.keys():
            # Reducers start at different sources, so that they don't all queue at the first.
            turn = -(hash((address, self._assignment.attempt.task)) % 2**16)
            self._sources[address] = _Source(next_call=turn)
        busy = sum(source.call is not None for source in self._sources.values())
        idle = [each for each in self._sources.items() if not each[1].call]
        idle.sort(key=lambda each: each[1].next_call)
        for address, source in idle[: max(0, _CALLS_AT_ONCE - busy)]:
            if source.next_call <= now:
                # Its own worker lists what is ready sooner than a thread would start.
                is_quick = address == OWN_WORKER and source.next_call <= 0
                source.call = call = self._new_call(address, not is_quick)
                if is_quick:
                    self._copy(address, call)
                else:
                    threading.Thread(target=self._copy, args=[address, call], daemon=True).start()

    def _new_call(self, address: str, may_wait: bool) -> Call | StagingCall:
        task = self._assignment
        if is_staged(address):
            return StagingCall(address, self._handovers, task.attempt.task, task.scratch)
        request = Request(
            round=task.attempt.round,
            partition=task.attempt.task,
            have=pack_attempts(dict.fromkeys(self._received[address], 0)),
            wait=_LONG_POLL_SECONDS if may_wait and self._can_wait_on_each() else 0,
            in_place=address == OWN_WORKER,
        )
        server = address or f"127.0.0.1:{task.own_shuffle_port}"
        return Call(server, task.worker.shuffle_token, request, task.scratch)

    def _can_wait_on_each(self) -> bool:
        return len(self._sources) <= _CALLS_AT_ONCE

    def _copy(self, address: str, call: Call | StagingCall) -> None:
        try:
            for share in call.shares():
                self._events.put((address, share))
        except Exception as error:
            self._events.put((address, error))
        else:
            self._events.put((address, None))

    def _end_call(self, address: str, error: Exception | None) -> None:
        now = time.monotonic()
        source = self._sources[address]
        source.call = None
        pause = max(_PAUSE_SECONDS, len(self._sources) / _POLLS_PER_SECOND)
        source.next_call = now if not error and self._can_wait_on_each() else now + pause
        self._next_look = now
        if error is None:
            source.failing_since = None
            if is_staged(address):
                self._exhausted.add(address)
            return
        if not isinstance(error, SourceError):
            raise error
        source.failing_since = source.failing_since or now
        is_wanted = address == OWN_WORKER or address in self._assignment.sources()
        patience = self._patience + _PATIENCE_PER_SOURCE * len(self._sources)
        if is_wanted and (
            isinstance(error, RefusedError) or now - source.failing_since >= patience
        ):
            raise _lost(address, error)

    def _read(self, address: str, share: Share) -> Iterator[pa.RecordBatch]:
        offer, reducer = share.offer, self._assignment.attempt
        attempt = Attempt(reducer.round, Kind.MAP, offer.task, offer.number)
        path = self._assignment.worker.map_outputs / str(attempt)
        try:
            if offer.frames:
                with nullcontext(share.copy.file) if share.copy else FileIO(path) as file:
                    for start, size in offer.frames:
                        batch = read_frame(file, start, size, seed=reducer.task)
                        self.records += batch.num_rows
                        self.bytes += size
                        self._assignment.pulse()
                        yield batch
                        del batch
        except (DamagedFrameError, OSError) as error:
            raise _lost(address, f"the output of {attempt} is damaged: {error}") from None
        self._have.add(offer.task)
        self._sources[address].failing_since = None
        self.digest = (self.digest + offer.digest) % DIGEST_MODULUS
        self.tags.add(offer.tag)


def _lost(address: str, cause: object) -> FetchError:
    return FetchError(address, f"can't fetch map outputs from {address or 'this worker'}: {cause}")
