"""Moves bytes into and out of a child process on one thread, without ever waiting on one pipe."""

import fcntl
import os
import selectors
import time
from collections.abc import Callable, Iterable, Iterator
from contextlib import ExitStack, suppress
from io import FileIO
from subprocess import Popen

from podreduce.model.quantity import KIB, MIB

_PIPE_SIZE = 1 * MIB
_BLOCK = 512 * KIB
"""Output is gathered into blocks of this size, for the kernels that cut it. They are exact,
so that a map that runs again gives the same batches, whatever its timing."""
_WORTH_A_TURN = 32 * KIB
_NAP_SECONDS = 0.001
"""Scripts write a few KiB at a time. Waking for each write costs more than moving the bytes."""
_EXIT_POLL_SECONDS = 0.001

Start = Callable[[FileIO, FileIO, FileIO], Popen[bytes]]
"""Starts the child on a given stdin, stdout and stderr."""


class Pump(ExitStack):
    """Leaving its `with` block kills the child, if it still runs."""

    def __init__(self, on_stderr: Callable[[bytes], None], pulse: Callable[[], None]) -> None:
        super().__init__()
        self.exit_code = 0
        self._on_stderr = on_stderr
        self._pulse = pulse
        self._selector = self.enter_context(selectors.DefaultSelector())
        # The child's end of stdin stays open here too. So no write ever fails, and what is left
        # in the pipe tells exactly how much the child did not read.
        self._far_stdin, self._stdin = self._pipe()
        self._stdout, self._far_stdout = self._pipe()
        self._stderr, self._far_stderr = self._pipe()
        self._blocks: Iterator[bytes] = iter(())
        self._unsent = memoryview(b"")
        self._output = bytearray()

    def run(self, start: Start, blocks: Iterable[bytes]) -> Iterator[bytes]:
        """Feeds the blocks to the child, and yields its output until it has exited."""
        self._blocks = filter(None, blocks)
        with self._far_stdout, self._far_stderr:
            child = start(self._far_stdin, self._far_stdout, self._far_stderr)
        self.callback(child.wait)
        self.callback(child.kill)
        for pipe in (self._stdin, self._stdout):
            _enlarge(pipe)
        os.set_blocking(self._stdin.fileno(), False)
        self._selector.register(self._stdin, selectors.EVENT_WRITE, self._feed)
        self._selector.register(self._stdout, selectors.EVENT_READ, self._collect)
        self._selector.register(self._stderr, selectors.EVENT_READ, self._listen)
        while not (self._stdout.closed and self._stderr.closed) or child.poll() is None:
            self._take_turn()
            if len(self._output) >= _BLOCK or (self._output and self._stdout.closed):
                block, self._output = bytes(self._output[:_BLOCK]), self._output[_BLOCK:]
                yield block
        self.exit_code = child.returncode

    def left_unread(self, allowance: int) -> bool:
        """Whether the child, which has exited, left more than this many bytes of its input."""
        self._stdin.close()
        unread = len(self._far_stdin.readall()) + len(self._unsent)
        while unread <= allowance and (block := next(self._blocks, b"")):
            unread += len(block)
        return unread > allowance

    def _take_turn(self) -> None:
        is_silent = self._stdout.closed and self._stderr.closed
        ready = self._selector.select(_EXIT_POLL_SECONDS if is_silent else None)
        moved = sum(key.data() for key, _ in ready)
        if moved:
            self._pulse()
        if 0 < moved < _WORTH_A_TURN:
            time.sleep(_NAP_SECONDS)

    def _feed(self) -> int:
        self._unsent = self._unsent or memoryview(next(self._blocks, b""))
        if not self._unsent:
            self._close(self._stdin)
            return 0
        size = self._stdin.write(self._unsent) or 0
        self._unsent = self._unsent[size:]
        return size

    def _collect(self) -> int:
        data = self._read(self._stdout)
        self._output += data
        return len(data)

    def _listen(self) -> int:
        data = self._read(self._stderr)
        self._on_stderr(data)
        return len(data)

    def _read(self, pipe: FileIO) -> bytes:
        data = pipe.read(_BLOCK)
        if not data:
            self._close(pipe)
        return data

    def _close(self, pipe: FileIO) -> None:
        self._selector.unregister(pipe)
        pipe.close()

    def _pipe(self) -> tuple[FileIO, FileIO]:
        reading, writing = os.pipe()
        return self.enter_context(FileIO(reading, "r")), self.enter_context(FileIO(writing, "w"))


def _enlarge(pipe: FileIO) -> None:
    """Lets the child work on while a block is cut. Only Linux can, and within a user's quota."""
    with suppress(AttributeError, OSError):
        fcntl.fcntl(pipe, fcntl.F_SETPIPE_SZ, _PIPE_SIZE)
