"""A job's function or class behind one face: set up, call, tear down."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from functools import partial
from typing import Any, NamedTuple

from podreduce.stages.blame import blaming
from podreduce.stages.declarations import BATCH_MARK, Declared, Role, batch

METHODS: dict[Role, str] = {"mapper": "map", "combiner": "reduce", "reducer": "reduce"}


class Started(NamedTuple):
    call: Callable[..., Any]
    teardown: Callable[[], Any]


@dataclass(frozen=True)
class UserCode:
    role: Role
    target: Callable[..., Any]

    def __str__(self) -> str:
        name = getattr(self.target, "__name__", self.role)
        return f"the {self.role}" if name == self.role else f"the {self.role} {name}"

    @property
    def is_batch(self) -> bool:
        method = getattr(self.target, METHODS[self.role], None)
        return hasattr(self.target, BATCH_MARK) or hasattr(method, BATCH_MARK)

    def start(self) -> Started:
        """A class gets a new instance each time."""
        if not isinstance(self.target, type):
            return Started(self.target, _nothing)
        with blaming(f"setting up {self}"):
            instance = self.target()
            getattr(instance, "setup", _nothing)()
        return Started(
            getattr(instance, METHODS[self.role]), getattr(instance, "teardown", _nothing)
        )

    @contextmanager
    def as_function(self) -> Iterator[Callable[..., Any]]:
        """One instance's method, under the class's name, until it is torn down."""
        call, teardown = self.start()
        function = partial(call)
        vars(function).update({"__name__": self.target.__name__})
        yield batch(function) if self.is_batch else function
        with blaming(f"tearing down {self}"):
            teardown()


def is_per_record(stage: Declared | None, role: Role) -> bool:
    """Whether it is Python code that takes one record, or one key, at a time."""
    return callable(stage) and not is_batch(stage, role)


def is_batch(stage: Declared | None, role: Role) -> bool:
    return callable(stage) and UserCode(role, stage).is_batch


def _nothing() -> Iterator[Any]:
    yield from ()
