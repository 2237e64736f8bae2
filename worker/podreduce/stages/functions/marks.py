"""Decorators that say how a job's function is to be called."""

from collections.abc import Callable
from typing import Any, TypeVar, overload

Marked = TypeVar("Marked", bound=Callable[..., Any])

BATCH_MARK = "_podreduce_batch"
SIZE_MARK = "_podreduce_batch_size"
CONCURRENCY_MARK = "_podreduce_concurrency"


@overload
def batch(function: Marked, /) -> Marked: ...
@overload
def batch(*, size: int | None = None) -> Callable[[Marked], Marked]: ...
def batch(function: Any = None, /, *, size: int | None = None) -> Any:
    """A decorator for a function that takes a `pyarrow.RecordBatch` and returns Arrow data.

    With `@podreduce.batch(size=32)`, a mapper gets 32 rows in all but a task's last batch.
    """
    if not (function is None or callable(function)):
        raise TypeError(f"write @podreduce.batch(size={function!r})")
    if size is not None:
        check_positive("a batch's size", size)

    def mark(function: Marked) -> Marked:
        setattr(function, BATCH_MARK, True)
        setattr(function, SIZE_MARK, size)
        return function

    return mark if function is None else mark(function)


def concurrent(calls: int) -> Callable[[Marked], Marked]:
    """A decorator that lets each slot run this many calls of an `async def` function at once.

    Results stay in input order.
    """
    check_positive("the number of concurrent calls, as in @podreduce.concurrent(32),", calls)

    def mark(function: Marked) -> Marked:
        setattr(function, CONCURRENCY_MARK, calls)
        return function

    return mark


def check_positive(what: str, number: object) -> None:
    if type(number) is not int or number < 1:
        raise ValueError(f"{what} must be a whole number of 1 or more, not {number!r}")
