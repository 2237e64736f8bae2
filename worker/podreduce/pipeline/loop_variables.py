"""Refuses functions that were made in a loop, and that would all see its variable's last value."""

from collections.abc import Sequence
from contextlib import suppress
from types import FunctionType
from typing import Any
from weakref import WeakKeyDictionary

from podreduce.pipeline.vertex import Vertex
from podreduce.stages.fingerprint import instructions

_first_values: WeakKeyDictionary[FunctionType, dict[str, Any]] = WeakKeyDictionary()


def note_variables(vertex: Vertex) -> None:
    """Called when the user's call is made, while the variables have that turn's values."""
    for function in _functions(vertex):
        _first_values[function] = _variables(function)


def check_variables(vertices: Sequence[Vertex]) -> None:
    """Copies of one function were given different values of a variable, but now share the last."""
    earlier: dict[int, FunctionType] = {}
    for vertex in vertices:
        for function in _functions(vertex):
            twin = earlier.setdefault(id(function.__code__), function)
            if twin is not function and (name := _shared_variable(function, twin)):
                with vertex.site.blamed():
                    raise ValueError(
                        f"this function uses {name}, which has changed. Functions run later, so "
                        f"every turn of the loop would get the last {name}. Give it the value as "
                        f"a default, as in `lambda row, {name}={name}: ...`"
                    )


def _shared_variable(one: FunctionType, other: FunctionType) -> str | None:
    def differing(ours: dict[str, Any], theirs: dict[str, Any]) -> set[str]:
        return {name for name in ours.keys() & theirs.keys() if ours[name] is not theirs[name]}

    then = differing(_first_values[one], _first_values[other])
    return min(then - differing(_variables(one), _variables(other)), default=None)


def _functions(vertex: Vertex) -> list[FunctionType]:
    return [value for value in vars(vertex.operation).values() if isinstance(value, FunctionType)]


def _variables(function: FunctionType) -> dict[str, Any]:
    """The globals and the enclosing functions' variables that it reads."""
    code, known = function.__code__, function.__globals__
    names = (each.argval for each in instructions(code) if each.opname == "LOAD_GLOBAL")
    variables = {name: known[name] for name in names if name in known}
    for name, cell in zip(code.co_freevars, function.__closure__ or (), strict=True):
        with suppress(ValueError):  # It has no value yet.
            variables[name] = cell.cell_contents
    return variables
