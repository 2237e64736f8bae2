"""What is slow to load, such as a model: it gets more time, and can be kept between tasks."""

import functools
import inspect
import json
import os
import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from typing import Any, ParamSpec, TypeVar

from podreduce.stages.blame import UsageError

Arguments = ParamSpec("Arguments")
Loaded = TypeVar("Loaded")


@dataclass
class _SlotState:
    job_uid: str = ""
    objects: dict[str, Any] = field(default_factory=dict)
    lock: threading.RLock = field(default_factory=threading.RLock)
    children: set[Any] = field(default_factory=set)
    """The processes that were started to load those objects. They live as long as the slot."""
    report_loading: Callable[[int], None] = lambda change: None
    """Gets 1 when loading starts, and -1 when it ends."""


slot = _SlotState()


def per_slot(load: Callable[Arguments, Loaded]) -> Callable[Arguments, Loaded]:
    """A decorator that caches a function's result, such as a model, for all tasks of a slot.

    There is one result for each set of arguments. Those may be strings, numbers, paths, and lists
    or dicts of them.
    """
    if not inspect.isfunction(load) or inspect.iscoroutinefunction(load):
        raise TypeError("@podreduce.per_slot needs a plain function, not a class or `async def`")

    @functools.wraps(load)
    def kept(*arguments: Arguments.args, **named: Arguments.kwargs) -> Loaded:
        return kept_object(load, arguments, named)  # type: ignore[no-any-return]

    return kept


def kept_object(load: Any, arguments: tuple[Any, ...], named: dict[str, Any]) -> Any:
    key = _key(load, arguments, named)
    if key not in slot.objects:
        import multiprocessing

        with slot.lock, loading():
            if key not in slot.objects:
                before = multiprocessing.active_children()
                slot.objects[key] = load(*arguments, **named)
                slot.children.update(set(multiprocessing.active_children()).difference(before))
    return slot.objects[key]


def _key(load: Any, arguments: tuple[Any, ...], named: dict[str, Any]) -> str:
    """Each task runs the job's code afresh, so a function is known by its place and its values."""
    key = f"{load.__module__}:{load.__qualname__}:{load.__code__.co_firstlineno}"
    captured = [cell.cell_contents for cell in load.__closure__ or ()]
    values = (arguments, named, captured, load.__defaults__, load.__kwdefaults__)
    try:
        return key + json.dumps(values, default=os.fspath) if any(values) else key
    except TypeError:
        raise UsageError(
            f"called the per_slot function {load.__name__}, which may only take or capture text, "
            "numbers, paths, and lists or dicts of those. Define it at the top level of a file"
        ) from None


def enter_job(job_uid: str) -> None:
    """One process may run several jobs, as in a test."""
    if job_uid != slot.job_uid:
        slot.job_uid = job_uid
        slot.objects.clear()


@contextmanager
def loading() -> Iterator[None]:
    """The tracker is told, because a library may hold the GIL for as long as it loads."""
    slot.report_loading(1)
    try:
        yield
    finally:
        slot.report_loading(-1)
