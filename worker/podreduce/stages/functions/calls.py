"""Calls a per-record function over lists of arguments, and knows which call it is in."""

import inspect
import threading
from collections.abc import Callable, Iterable, Iterator, Sequence
from itertools import chain
from operator import length_hint
from typing import Any, Self

from podreduce.stages.blame import UsageError, blaming, show
from podreduce.stages.functions.collector import Collector, KeyEncoder
from podreduce.stages.functions.user_code import UserCode
from podreduce.stages.stage import Batches

Generator = Callable[..., Iterator[Any]]

_WATCH_SECONDS = 0.2


class Calls:
    """One life of a function or class. `function` may be wrapped before the first call.

    The loop over the records counts and times nothing. Within the `with` block, a thread looks at
    how far it has got, and reports progress whenever that has changed.
    """

    def __init__(self, code: UserCode, encode_keys: KeyEncoder, pulse: Callable[[], None]) -> None:
        started = code.start()
        self.function = _as_generator(started.call)
        self._teardown = _as_generator(started.teardown)
        self._code = code
        self._collector = Collector(encode_keys)
        self._pulse = pulse
        self._count = 0
        self._keys: Iterator[Any] = iter(())
        self._is_over = threading.Event()

    def __enter__(self) -> Self:
        threading.Thread(target=self._watch, daemon=True).start()
        return self

    def __exit__(self, *_: object) -> None:
        self._is_over.set()

    @property
    def index(self) -> int:
        """Which of `run`'s keys the function has now."""
        return self._count - length_hint(self._keys) - 1

    def run(
        self, keys: Sequence[Any], values: Iterable[Any], place: Callable[[int], str]
    ) -> Batches:
        self._count, self._keys = len(keys), iter(keys)
        pairs = chain.from_iterable(map(self.function, self._keys, values))
        with blaming(str(self._code), lambda: place(self.index)):
            yield from self._collector.batches(pairs)
        self._pulse()

    def finish(self) -> Batches:
        with blaming(f"tearing down {self._code}"):
            yield from self._collector.batches(self._teardown())

    def _watch(self) -> None:
        seen = self.index
        while not self._is_over.wait(_WATCH_SECONDS):
            if seen != (seen := self.index):
                self._pulse()


def _as_generator(function: Callable[..., Any]) -> Generator:
    """Inside a generator, a stray StopIteration is an error and not the end of the input."""
    if inspect.isgeneratorfunction(function):
        return function

    def generator(*arguments: Any) -> Iterator[Any]:
        result = function(*arguments)
        if isinstance(result, list | Iterator | type({}.items())):
            yield from result
        elif result is not None:
            raise UsageError(
                f"returned {show(result)}. Write `yield key, value`, or return a list of pairs"
            )

    return generator
