"""Refuses functions that were meant to see different values of one variable, as in a loop."""

from collections.abc import Iterator, Sequence
from contextlib import suppress
from functools import partial
from types import FunctionType, MethodType, ModuleType
from typing import Any
from weakref import WeakKeyDictionary

from podreduce.pipeline.vertex import Vertex
from podreduce.stages.fingerprint import instructions

Variable = tuple[int, str]
"""The id of the globals, closure cell, dict or object that holds it, and its name."""

_at_call: WeakKeyDictionary[Vertex, dict[Variable, Any]] = WeakKeyDictionary()


def note_variables(vertex: Vertex) -> None:
    """Called when the user's call is made, while the variables have that turn's values."""
    _at_call[vertex] = _variables(vertex)


def check_variables(vertices: Sequence[Vertex]) -> None:
    """A variable may change after its only use, as when a notebook's cell is corrected."""
    for vertex in vertices:
        for variable, now in _variables(vertex).items():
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


def _variables(vertex: Vertex) -> dict[Variable, Any]:
    """What its functions only read, along with the helpers in their own files that they call."""
    found: dict[Variable, Any] = {}
    waiting = list(vars(vertex.operation).values())
    for given in waiting:
        if isinstance(given, partial | MethodType):
            waiting.append(given.func if isinstance(given, partial) else given.__func__)
        elif isinstance(given, FunctionType):
            new = {variable: value for variable, value in _read_by(given) if variable not in found}
            found |= new
            helpers = filter(callable, new.values())
            waiting += (own for own in helpers if getattr(own, "__module__", 0) == given.__module__)
        elif callable(given):
            members = vars(given if isinstance(given, type) else type(given)).values()
            waiting += (own for own in members if isinstance(own, FunctionType))
    return found


def _read_by(function: FunctionType) -> Iterator[tuple[Variable, Any]]:
    """Its globals and closure variables, and what it names in them: `args.day`, `config["day"]`."""
    code, known = function.__code__, function.__globals__
    uses = {(each.opname, each.argval) for each in instructions(code)}
    stored = {name for use, name in uses if use in ("STORE_GLOBAL", "STORE_ATTR")}
    names = {name for _, name in uses if isinstance(name, str)} - stored
    read = {(id(known), n): known[n] for n in names & known.keys() if ("LOAD_GLOBAL", n) in uses}
    for name, cell in zip(code.co_freevars, function.__closure__ or (), strict=True):
        with suppress(ValueError):  # It has no value yet.
            read[id(cell), name] = cell.cell_contents
    yield from read.items()
    for value in (own for own in read.values() if not isinstance(own, ModuleType)):
        is_config = type(value) is dict and ("STORE_SUBSCR", None) not in uses
        entries = value if is_config else getattr(value, "__dict__", {})
        yield from (((id(value), name), entries[name]) for name in names if name in entries)
