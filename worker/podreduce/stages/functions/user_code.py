"""A job's function or class behind one interface: set up, call, tear down."""

import inspect
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from functools import partial
from operator import call
from typing import Any, Literal, NamedTuple

from podreduce.stages.blame import UsageError, blaming
from podreduce.stages.declarations import Declared, Role
from podreduce.stages.functions.marks import BATCH_MARK, CONCURRENCY_MARK, SIZE_MARK, batch
from podreduce.stages.loading import loading
from podreduce.stages.operations import Chain, Select, Where

METHODS: dict[Any, str] = {"mapper": "map", "combiner": "reduce", "reducer": "reduce"}
Operation = Literal["map", "flat_map", "filter", "map_batches", "reduce"]
"""A pipeline's calls that take Python code."""


class Started(NamedTuple):
    call: Callable[..., Any]
    teardown: Callable[[], Any]


@dataclass(frozen=True)
class UserCode:
    role: Role | Operation
    target: Callable[..., Any]
    declared_concurrency: int | None = None
    """A pipeline's `concurrency=`, which goes before the function's own mark."""

    def __str__(self) -> str:
        if self.role not in METHODS:
            return f"{self.role}({getattr(self.target, '__name__', type(self.target).__name__)})"
        name = getattr(self.target, "__name__", self.role)
        return f"the {self.role}" if name == self.role else f"the {self.role} {name}"

    @property
    def _method_name(self) -> str:
        if self.role in METHODS:
            return METHODS[self.role]
        return self.role if hasattr(self.target, self.role) else "__call__"

    def mark(self, name: str) -> Any:
        """A decorator may be on a class or on its method."""
        method = getattr(self.target, self._method_name, None)
        return getattr(self.target, name, None) or getattr(method, name, None)

    @property
    def is_batch(self) -> bool:
        return self.mark(BATCH_MARK) is not None

    @property
    def is_async(self) -> bool:
        names = ("__call__", self._method_name, "setup", "teardown")
        functions: list[Any] = [self.target, *(getattr(self.target, name, None) for name in names)]
        if self.concurrency > 1:  # Otherwise a plain wrapper may be running a loop of its own.
            functions += list(map(inspect.unwrap, functions))
        return any(map(_is_async, functions))

    @property
    def concurrency(self) -> int:
        return self.declared_concurrency or self.mark(CONCURRENCY_MARK) or 1

    def start(self, run: Callable[[Callable[[], Any]], Any] = call) -> Started:
        """A class gets a new instance each time. `run` makes the calls that set it up."""
        if self.concurrency > 1 and not self.is_async:
            with blaming(str(self)):
                raise UsageError("can't make concurrent calls, because it is not `async def`")
        is_class = isinstance(self.target, type)
        has_hooks = hasattr(self.target, "setup") or hasattr(self.target, "teardown")
        if not is_class and (self.role in METHODS or not has_hooks):
            return Started(self.target, _nothing)
        with blaming(f"setting up {self}"), loading():
            instance = run(self.target) if is_class else self.target
            run(getattr(instance, "setup", _nothing))
            if not (method := getattr(instance, self._method_name, None)):
                raise UsageError(f"failed: the class needs a method {self._method_name}")
        return Started(method, getattr(instance, "teardown", _nothing))

    @contextmanager
    def as_function(self) -> Iterator[Callable[..., Any]]:
        """One instance's method, under the class's name, until it is torn down."""
        method, teardown = self.start()
        function = partial(method)
        vars(function).update({"__name__": self.target.__name__})
        yield batch(function) if self.is_batch else function
        with blaming(f"tearing down {self}"):
            teardown()


def is_per_record(stage: Declared | None, role: Role) -> bool:
    """Whether it is Python code that takes one record, or one key, at a time."""
    return callable(stage) and not is_batch(stage, role)


def is_batch(stage: Declared | None, role: Role) -> bool:
    return callable(stage) and UserCode(role, stage).is_batch


def calls_model_or_service(mapper: Declared | None) -> bool:
    """It is taken to, if it has a batch size or is async."""
    if not isinstance(mapper, Chain):
        return callable(mapper) and _is_slow(UserCode("mapper", mapper))
    return any(
        getattr(each, "size", None) or _is_slow(UserCode("map", each.function))
        for each in mapper.operations
        if not isinstance(each, Where | Select)
    )


def _is_slow(code: UserCode) -> bool:
    return code.is_async or bool(code.mark(SIZE_MARK))


def _is_async(function: Any) -> bool:
    return inspect.iscoroutinefunction(function) or inspect.isasyncgenfunction(function)


def _nothing() -> None:
    pass
