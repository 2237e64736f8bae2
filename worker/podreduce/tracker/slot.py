"""A slot, as its tracker sees it: a process that may crash, hang or have to be killed."""

import contextlib
import os
import signal
import sys
import threading
import time
from collections.abc import Callable
from multiprocessing.connection import Pipe, wait
from pathlib import Path
from typing import Protocol

from podreduce.model.attempts import Attempt, Kind
from podreduce.model.quantity import describe_bytes
from podreduce.model.reports import Failure, Outcome
from podreduce.model.terminal import plain
from podreduce.tasks.host import Worker
from podreduce.tracker.attempt_log import PrintedText, stage_log
from podreduce.tracker.forking import fork_slot, slot_environment
from podreduce.tracker.messages import Beat, News, Setup, Sources, Start

LOG_TAIL_BYTES = 2000
LOADING_SECONDS = 1800
"""A large model may take this long to download and load, however short the job's timeout."""


class AnySlot(Protocol):
    killed: bool

    @property
    def has_died(self) -> bool: ...
    def send(self, message: Start | Sources) -> None: ...
    def run(self, start: Start, on_beat: Callable[[Beat], None]) -> Outcome | Failure: ...
    def kill(self) -> None: ...
    def close(self) -> None: ...


MakeSlot = Callable[[Worker, int, int], AnySlot]
"""It is given the slot's index and the shuffle server's port."""


class Slot:
    """`run` blocks one thread; `send` and `kill` may be called from others."""

    def __init__(self, worker: Worker, index: int, shuffle_port: int) -> None:
        self._worker = worker
        self._pipe, far_pipe = Pipe()
        self._log, far_log = Pipe(duplex=False)
        self._status, far_status = Pipe(duplex=False)
        with far_pipe, far_log, far_status:
            fork_slot(far_pipe.fileno(), far_log.fileno(), far_status.fileno())
        self.pid = self._pipe.recv()
        if isinstance(self.pid, OSError):
            raise self.pid
        path = [str(Path(folder).absolute()) for folder in sys.path]
        self._pipe.send(Setup(worker, index, shuffle_port, slot_environment(), path, sys.argv))
        self._sending = threading.Lock()
        self._printed = PrintedText()
        self.killed = False

    @property
    def has_died(self) -> bool:
        """Of an idle slot, whose pipes have nothing to give but its end, or the fork server's."""
        return bool(wait([self._pipe, self._status], 0))

    def send(self, message: Start | Sources) -> None:
        # If the process has died, `run` finds out why.
        with self._sending, contextlib.suppress(OSError):
            self._pipe.send(message)

    def run(self, start: Start, on_beat: Callable[[Beat], None]) -> Outcome | Failure:
        self._printed = PrintedText()
        self.send(start)
        ending = self._await_ending(start.attempt, on_beat)
        while self._log.poll() and self._forward_log():
            pass
        printed, has_failed = bytes(self._printed), isinstance(ending, Failure)
        if printed and self._worker.in_pod and start.attempt.kind in (Kind.MAP, Kind.REDUCE):
            stage_log(self._worker, start.attempt, start.briefing, printed, has_failed=has_failed)
        tail = {"log": printed[-LOG_TAIL_BYTES:].decode(errors="replace")}
        return ending.model_copy(update=tail) if has_failed else ending

    def _await_ending(self, attempt: Attempt, on_beat: Callable[[Beat], None]) -> Outcome | Failure:
        timeout = usual = self._worker.spec.task_timeout_seconds
        watched = [self._pipe, self._log, self._status]
        beat_at = time.monotonic()
        while not timeout or (left := beat_at + timeout - time.monotonic()) > 0:
            ready = wait(watched, left if timeout else None)
            if self._log in ready and not self._forward_log():
                watched.remove(self._log)
            if self._pipe in ready:
                try:
                    news: News = self._pipe.recv()
                except (EOFError, OSError):
                    return self._describe_death()
                if news.attempt != attempt:
                    continue
                if news.has_children:  # Ending only them could leave a pool broken for good.
                    self.kill()
                if not isinstance(news.content, Beat):
                    return news.content
                beat_at = time.monotonic()
                timeout = usual and max(usual, LOADING_SECONDS if news.content.loads else 0)
                on_beat(news.content)
            elif self._status in ready:
                return self._describe_death()
        self.kill()
        if timeout != usual:
            return Failure(message=f"the job's code was still loading after {timeout} s")
        return Failure(message=f"the task made no progress for {timeout} s (taskTimeoutSeconds)")

    def _forward_log(self) -> bool:
        text = os.read(self._log.fileno(), 2**16)
        self._printed.add(text)
        with contextlib.suppress(OSError):  # Nobody may be reading any more.
            sys.stderr.write(plain(text.decode(errors="replace")))
        return bool(text)

    def _describe_death(self) -> Failure:
        code = 0
        with contextlib.suppress(EOFError):  # The fork server has died too.
            code = self._status.recv() if self._status.poll(1) else 0
        self.kill()
        if code == -signal.SIGKILL:
            budget = describe_bytes(self._worker.slot_memory)
            why = f"was killed, probably for lack of memory (a slot's budget is {budget})"
        elif code < 0:
            why = f"crashed: {signal.strsignal(-code)} (signal {-code})"
        else:
            why = f"exited with code {code}"
        return Failure(message=f"the task's process {why}")

    def kill(self) -> None:
        if self.killed:
            return
        self.killed = True
        with contextlib.suppress(ProcessLookupError, PermissionError):
            os.killpg(self.pid, signal.SIGKILL)

    def close(self) -> None:
        self.kill()
        self._status.poll(None)
        self._status.close()
        with self._sending:
            self._pipe.close()
        self._log.close()
