"""Calls a job's function over lists of arguments, and knows which call it is in."""

import inspect
import threading
from collections.abc import Callable, Iterable, Iterator
from contextlib import ExitStack
from itertools import chain
from operator import length_hint
from typing import Any, Self, TypeVar

from podreduce.formats.chunks import Chunk
from podreduce.stages import context
from podreduce.stages.blame import blaming, headline, user_traceback
from podreduce.stages.functions.arguments import Inputs, Outputs, Several
from podreduce.stages.functions.forgiving import Generator, forgiving
from podreduce.stages.functions.user_code import UserCode
from podreduce.stages.stage import TaskContext

Collected = TypeVar("Collected")
Collect = Callable[[Iterator[Any]], Iterator[Collected]]
"""Turns what some calls have yielded into batches or chunks."""

_WATCH_SECONDS = 0.2


class Calls:
    """A function or class from setup to teardown. `function` may be wrapped before the first call.

    The loop over the records counts and times nothing. Within the `with` block, a thread looks at
    how far it has got, and reports progress whenever that has changed.
    """

    def __init__(self, code: UserCode, task: TaskContext, outputs: Outputs) -> None:
        self._code, self._task = code, task
        self._count = 0
        self._firsts: Iterator[Any] = iter(())
        self._exits = ExitStack()
        self._concurrent = None
        self.records: Chunk | None = None
        """The records that the function is working through."""
        if code.is_async:
            from podreduce.stages.functions.concurrent_calls import ConcurrentCalls

            self._concurrent = self._exits.enter_context(ConcurrentCalls(code, outputs))
            self.function: Generator = self._concurrent.outputs
            self._teardown = self._concurrent.teardown
        else:
            function, self._teardown = code.start()
            self.function = _as_generator(function, outputs)

    def __enter__(self) -> Self:
        is_over = threading.Event()
        self._exits.callback(is_over.set)
        threading.Thread(target=self._watch, args=[is_over], daemon=True).start()
        return self

    def __exit__(self, *_: object) -> None:
        self._exits.close()

    @property
    def index(self) -> int:
        """Which of the current inputs the function has now."""
        return self._count - length_hint(self._firsts) - 1

    def run(self, inputs: Iterable[Inputs], collect: Collect[Collected]) -> Iterator[Collected]:
        """An async function reads ahead in `inputs`, to keep its calls in flight."""
        for some in self._concurrent.started(inputs) if self._concurrent else inputs:
            yield from self._run(some, collect)
            del some  # It may be huge, and so may the next.

    def _run(self, inputs: Inputs, collect: Collect[Collected]) -> Iterator[Collected]:
        function = self.function
        if inputs.records and self._task.bad_records:
            function = forgiving(function, self._set_aside, self._task.scratch)
        self._count, self._firsts = len(inputs.firsts), iter(inputs.firsts)
        self.records = inputs.records
        outputs = chain.from_iterable(map(function, self._firsts, *inputs.others))
        context.current.input_file = inputs.file
        with blaming(str(self._code), lambda: inputs.place(self.index)):
            for collected in collect(outputs):
                yield collected
                del collected  # It may be huge, and so may the next.
                context.current.input_file = inputs.file  # A later stage may have run meanwhile.
        self.records = None
        self._task.pulse()

    def finish(self, collect: Collect[Collected], outputs: Outputs) -> Iterator[Collected]:
        """Tears the class down, which may yield more."""
        with blaming(f"tearing down {self._code}"):
            yield from collect(_as_generator(self._teardown, outputs)())

    def _set_aside(self, error: Exception) -> None:
        chunk, bad_records = self.records, self._task.bad_records
        assert chunk and bad_records
        position, record = chunk.positions()[self.index], chunk.record(self.index)
        bad_records.add(chunk.file, position, record, headline(error), user_traceback(error))

    def _watch(self, is_over: threading.Event) -> None:
        def progress() -> tuple[int, int]:
            return self.index, self._concurrent.finished if self._concurrent else 0

        seen = progress()
        while not is_over.wait(_WATCH_SECONDS):
            if seen != (seen := progress()):
                self._task.pulse()


def _as_generator(function: Callable[..., Any], outputs: Outputs) -> Generator:
    """Inside a generator, a stray StopIteration is an error and not the end of the input."""
    if inspect.isgeneratorfunction(function) and isinstance(outputs, Several):
        return function

    def generator(*arguments: Any) -> Iterator[Any]:
        yield from outputs(function(*arguments))

    return generator
