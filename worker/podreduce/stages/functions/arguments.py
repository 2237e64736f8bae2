"""What goes into the calls of a job's function, and how its return value is read."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass
from types import GeneratorType
from typing import Any

from podreduce.formats.chunks import Chunk
from podreduce.stages.blame import UsageError, show

Outputs = Callable[[Any], Iterable[Any]]
"""The outputs in a function's return value. It raises UsageError for a value of the wrong kind."""
_SEVERAL: tuple[type[Iterable[Any]], ...] = (list, GeneratorType, type({}.items()), Iterator)
"""The abstract class is last, as it takes the longest to test for."""


@dataclass(frozen=True, eq=False)
class Inputs:
    """The arguments of some consecutive calls."""

    firsts: Sequence[Any]
    others: tuple[Iterable[Any], ...]
    place: Callable[[int], str]
    """Says in an error what the call with that index was given."""
    file: str | None = None
    records: Chunk | None = None
    """With one call for each of these, a call that raises makes its record a bad record."""


@dataclass(frozen=True)
class Several:
    """The `Outputs` of a function that yields them, or returns a list of them, or None."""

    advice: str

    def __call__(self, result: Any) -> Iterable[Any]:
        if isinstance(result, _SEVERAL):
            return result
        if result is not None:
            raise UsageError(f"returned {show(result)}. {self.advice}")
        return ()
