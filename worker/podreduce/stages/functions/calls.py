"""Calls a per-record function over lists of arguments, and knows which call it is in."""

import inspect
import time
from collections.abc import Callable, Iterable, Iterator, Sequence
from itertools import chain, islice
from operator import length_hint
from typing import Any

from podreduce.stages.blame import UsageError, blaming, show
from podreduce.stages.functions.collector import Collector, KeyEncoder
from podreduce.stages.functions.user_code import UserCode
from podreduce.stages.stage import Batches

Generator = Callable[..., Iterator[Any]]

_MAX_STRIDE = 1024
_SLOW_SECONDS = 0.25


class Calls:
    """One life of a function or class. `function` may be wrapped before the first call."""

    def __init__(self, code: UserCode, encode_keys: KeyEncoder, pulse: Callable[[], None]) -> None:
        started = code.start()
        self.function = _as_generator(started.call)
        self._teardown = _as_generator(started.teardown)
        self._code = code
        self._collector = Collector(encode_keys)
        self._pulse = pulse
        self._stride = 1
        self._count = 0
        self._keys: Iterator[Any] = iter(())

    @property
    def index(self) -> int:
        """Which of `run`'s keys the function has now. The loop itself counts nothing."""
        return self._count - length_hint(self._keys) - 1

    def run(
        self, keys: Sequence[Any], values: Iterable[Any], place: Callable[[int], str]
    ) -> Batches:
        self._count, self._keys = len(keys), iter(keys)
        pairs = chain.from_iterable(chain.from_iterable(self._strides(iter(values))))
        with blaming(str(self._code), lambda: place(self.index)):
            yield from self._collector.batches(pairs)

    def finish(self) -> Batches:
        with blaming(f"tearing down {self._code}"):
            yield from self._collector.batches(self._teardown())

    def _strides(self, values: Iterator[Any]) -> Iterator[Iterable[Iterator[Any]]]:
        """The calls, in runs short enough that a slow function still shows signs of life."""
        while length_hint(self._keys):
            started = time.monotonic()
            yield map(self.function, islice(self._keys, self._stride), values)
            self._pulse()
            is_slow = time.monotonic() - started > _SLOW_SECONDS
            self._stride = 1 if is_slow else min(4 * self._stride, _MAX_STRIDE)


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
