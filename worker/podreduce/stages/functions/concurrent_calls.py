"""Runs the calls of an `async def` function several at a time, and hands them back in order.

The event loop has a thread of its own, so that requests go on while the task reads and writes.
It lasts as long as the slot, because a client that is kept between tasks belongs to one loop.
"""

import asyncio
import inspect
import os
import threading
from collections import deque
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import Future, wait
from dataclasses import replace
from functools import cache
from itertools import groupby
from operator import itemgetter
from typing import Any, Self

from podreduce.stages import context
from podreduce.stages.functions.arguments import Inputs, Outputs
from podreduce.stages.functions.collector import snapshot
from podreduce.stages.functions.user_code import UserCode

Call = Future[tuple[Any, BaseException | None]]
"""A result or an error. Raised through a future, some errors would lose their traceback."""

_CANCEL_SECONDS = 5
_READ_AHEAD = 8
"""Calls that may wait, finished, behind a slow one, for each call that may be in flight."""


class ConcurrentCalls:
    def __init__(self, code: UserCode, outputs: Outputs) -> None:
        self.finished = 0
        self._outputs = outputs
        self._turns = asyncio.Semaphore(code.concurrency)
        self._window = _READ_AHEAD * code.concurrency
        self._unfinished: set[asyncio.Task[Any]] = set()
        self._function, self._teardown = code.start(self._run)

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        """A failed attempt's calls must not go on into the next."""
        cancelling = asyncio.run_coroutine_threadsafe(self._cancel(), _loop(os.getpid()))
        wait([cancelling], _CANCEL_SECONDS)

    def started(self, inputs: Iterable[Inputs]) -> Iterator[Inputs]:
        """The same inputs, with their started calls as the second arguments of `outputs`."""
        failures: list[Exception] = []
        for some, own in groupby(self._ahead(inputs, failures), itemgetter(0)):
            yield replace(some, others=(map(itemgetter(1), own),))
        if failures:
            raise failures[0]

    def outputs(self, _first: Any, call: Call) -> Iterator[Any]:
        yield from _result(call)

    def teardown(self) -> Any:
        return self._run(self._teardown)

    def _ahead(
        self, inputs: Iterable[Inputs], failures: list[Exception]
    ) -> Iterator[tuple[Inputs, Call]]:
        """A failure to read is put off, or it would be blamed on the call that is waited for."""
        waiting: deque[tuple[Inputs, Call]] = deque()
        try:
            for some in inputs:
                for arguments in zip(some.firsts, *some.others, strict=True):
                    waiting.append((some, self._submit(self._call, arguments, some.file)))
                    if len(waiting) >= self._window:
                        yield waiting.popleft()
        except Exception as error:
            failures.append(error)
        yield from waiting

    async def _call(self, arguments: tuple[Any, ...], file: str | None) -> list[Any]:
        async with self._turns:
            context.file_of_call.set(file)
            try:
                return list(
                    map(snapshot, self._outputs(await _resolved(self._function, arguments)))
                )
            finally:
                self.finished += 1

    def _run(self, function: Callable[[], Any]) -> Any:
        """On the loop even if it is not async, because many clients can only be made there."""
        return _result(self._submit(_resolved, function, ()))

    def _submit(self, function: Callable[..., Any], *arguments: Any) -> Call:
        async def outcome() -> tuple[Any, BaseException | None]:
            task = asyncio.current_task()
            assert task
            self._unfinished.add(task)
            try:
                return await function(*arguments), None
            except (Exception, SystemExit) as error:
                return None, error
            finally:
                self._unfinished.remove(task)

        return asyncio.run_coroutine_threadsafe(outcome(), _loop(os.getpid()))

    async def _cancel(self) -> None:
        for task in (tasks := list(self._unfinished)):
            task.cancel()
        if tasks:
            await asyncio.wait(tasks)


async def _resolved(function: Callable[..., Any], arguments: tuple[Any, ...]) -> Any:
    """What a coroutine returns, or a list of what an async generator yields."""
    result = function(*arguments)
    if inspect.isasyncgen(result):
        return [snapshot(output) async for output in result]
    return await result if inspect.isawaitable(result) else result


def _result(call: Call) -> Any:
    result, error = call.result()
    if error is not None:
        raise error
    return result


@cache
def _loop(_process: int) -> asyncio.AbstractEventLoop:
    """A forked process has lost its parent's thread, and starts its own."""
    loop = asyncio.new_event_loop()
    threading.Thread(target=loop.run_forever, name="podreduce-async", daemon=True).start()
    return loop
