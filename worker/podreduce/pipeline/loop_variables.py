"""Refuses functions that were meant to see different values of one variable, as in a loop."""

from collections.abc import Iterator, Sequence
from contextlib import suppress
from types import FunctionType
from typing import Any
from weakref import WeakKeyDictionary

from podreduce.pipeline.vertex import Vertex
from podreduce.stages.fingerprint import instructions

Variable = tuple[int, str]
"""The id of the globals or the closure cell that holds it, and its name."""

_at_call: WeakKeyDictionary[Vertex, dict[Variable, Any]] = WeakKeyDictionary()


def note_variables(vertex: Vertex) -> None:
    """Called when the user's call is made, while the variables have that turn's values."""
    _at_call[vertex] = dict(_variables(vertex))


def check_variables(vertices: Sequence[Vertex]) -> None:
    """A variable may change after its only use, as when a notebook's cell is corrected."""
    for vertex in vertices:
        for variable, now in _variables(vertex):
            then = _at_call.get(vertex, {}).get(variable, now)
            uses = (noted.get(variable, then) for noted in list(_at_call.values()))
            if _differ(then, now) and any(_differ(then, other) for other in uses):
                name = variable[1]
                with vertex.site.blamed():
                    raise ValueError(
                        f"this function uses {name}, which has changed. Functions run later, so "
                        f"all of them would get the last {name}. Bind the value as a default "
                        f"argument, as in `lambda row, {name}={name}: ...`"
                    )


def _differ(one: Any, other: Any) -> bool:
    is_scalar = type(one) is type(other) and isinstance(one, str | int | float)
    return one is not other and not (is_scalar and one == other)


def _variables(vertex: Vertex) -> Iterator[tuple[Variable, Any]]:
    """The globals and closure variables that its functions, or its classes' methods, only read."""
    for given in vars(vertex.operation).values():
        for function in vars(given).values() if isinstance(given, type) else [given]:
            if not isinstance(function, FunctionType):
                continue
            code, known = function.__code__, function.__globals__
            uses = {
                (each.opname, each.argval) for each in instructions(code) if "GLOBAL" in each.opname
            }
            names = (name for _, name in uses if ("STORE_GLOBAL", name) not in uses)
            yield from (((id(known), name), known[name]) for name in names if name in known)
            for name, cell in zip(code.co_freevars, function.__closure__ or (), strict=True):
                with suppress(ValueError):  # It has no value yet.
                    yield (id(cell), name), cell.cell_contents
