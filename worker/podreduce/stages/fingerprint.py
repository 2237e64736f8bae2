"""A digest of declarations and functions, with the values that the functions have captured."""

import argparse
import dataclasses
import datetime
import decimal
import dis
import enum
import functools
import hashlib
import re
import sys
import uuid
from collections import defaultdict, deque
from collections.abc import Collection, Iterator
from contextlib import suppress
from pathlib import PurePath
from types import CodeType, FunctionType, MethodType, ModuleType, SimpleNamespace
from typing import Any

import numpy as np
import pyarrow as pa
from pydantic import BaseModel

from podreduce.stages import context
from podreduce.stages.code import MODULE_NAME

_SCALARS = (
    *(type(None), int, float, complex, str, bytes, range, decimal.Decimal, enum.Enum, np.generic),
    *(datetime.date, datetime.time, datetime.timedelta, PurePath, uuid.UUID, pa.DataType),
)
_SCRIPTS = ("__main__", MODULE_NAME)


def fingerprint(
    value: object, modules: Collection[str] = (), *, code: bool = False, state: bool = True
) -> str:
    """Follows closures and defaults, and the globals of the job's code and of its `modules`.

    It is the same in every version of Python, unless `code` adds the functions' bodies and the
    params that they read. Without `state` it leaves out the captured lists, dicts and objects,
    which a task may have changed.
    """
    return _Walk(modules, code, state).digest(value)[:32]


def instructions(code: CodeType) -> Iterator[dis.Instruction]:
    """With those of the functions and comprehensions inside it."""
    yield from dis.get_instructions(code)
    for constant in code.co_consts:
        if isinstance(constant, CodeType):
            yield from instructions(constant)


class _Walk:
    def __init__(self, modules: Collection[str], code: bool, state: bool) -> None:
        self._modules, self._code, self._state = {*modules, *_SCRIPTS}, code, state
        self._inside: set[int] = set()
        self._definitions: dict[object, str] = {}

    def digest(self, value: Any) -> str:
        if isinstance(value, _SCALARS):
            return _hashed(value if isinstance(value, bytes) else ascii(str(value)).encode(), value)
        if id(value) in self._inside or value is context.params or value is context.counters:
            return ""
        is_definition = isinstance(value, FunctionType | type)
        if is_definition and value in self._definitions:
            return self._definitions[value]
        self._inside.add(id(value))
        digest = _hashed(" ".join(self._parts(value)).encode(), None)
        self._inside.remove(id(value))
        if is_definition:
            self._definitions[value] = digest
        return digest

    def _parts(self, value: Any) -> list[str]:
        if isinstance(value, dict):
            return sorted(self.digest(key) + self.digest(item) for key, item in value.items())
        items = list(self._contents(value))
        are_plain = set(map(type, items)) <= {str, int, float}  # As in a list of a million words.
        parts = list(map(ascii if are_plain else self.digest, items))
        return sorted(parts) if isinstance(value, set | frozenset) else parts

    def _contents(self, value: Any) -> Any:
        match value:
            case list() | tuple() | deque() | set() | frozenset():
                return value
            case FunctionType():
                return self._function(value)
            case type():
                return self._class(value)
            case CodeType():
                return value.co_code, value.co_consts, value.co_names
            case functools.partial():
                return value.func, value.args, value.keywords
            case MethodType():
                return value.__func__, self._captured(value.__self__)
            case BaseModel():
                return [value.model_dump(exclude_defaults=True)]
            case re.Pattern():
                return value.pattern, value.flags
            case np.ndarray():
                return value.shape, value.tolist() if value.dtype.hasobject else value.tobytes()
            case _ if type(value).__module__.startswith("pandas") and hasattr(value, "to_numpy"):
                return value.to_numpy(object).T, getattr(value, "axes", None)
            case pa.Table() | pa.RecordBatch() | pa.Array() | pa.ChunkedArray():
                return value.to_pylist()
        return self._object(value)

    def _object(self, value: Any) -> list[Any]:
        """Of a library's object only the name counts, as the rest may differ between versions."""
        kind = type(value)
        if dataclasses.is_dataclass(kind):
            return [kind, *(getattr(value, f.name, None) for f in dataclasses.fields(kind))]
        if self._is_own(kind.__module__) or isinstance(value, argparse.Namespace | SimpleNamespace):
            attributes = getattr(value, "__dict__", {})
            return [kind, {name: self._captured(own) for name, own in attributes.items()}]
        if isinstance(value, property):
            return [value.fget]
        name = value.__name__ if isinstance(value, ModuleType) else kind.__name__
        return [name, getattr(value, "__dict__", {}).get("__wrapped__")]

    def _function(self, function: FunctionType) -> Iterator[Any]:
        yield function.__name__
        code, is_own = function.__code__, self._is_own(function.__globals__.get("__name__"))
        if not is_own and hasattr(function, "__wrapped__"):
            yield function.__wrapped__
            return
        names: dict[str, set[str]] = defaultdict(set)
        for instruction in instructions(code):
            if instruction.opcode in dis.hasname or instruction.opname == "STORE_DEREF":
                names[instruction.opname].add(instruction.argval)
        attributes = names["LOAD_ATTR"] | names["LOAD_METHOD"]
        for name, cell in zip(code.co_freevars, function.__closure__ or (), strict=True):
            if self._state or name not in names["STORE_DEREF"]:
                with suppress(ValueError):  # It is still empty.
                    yield self._used(cell.cell_contents, attributes)
        if not is_own:
            return
        yield code if self._code else code.co_firstlineno
        yield [*map(self._captured, function.__defaults__ or ())]
        yield {name: self._captured(own) for name, own in (function.__kwdefaults__ or {}).items()}
        # A global that the function sets is its working state, such as a model that it loads.
        read = names["LOAD_GLOBAL"] - names["STORE_GLOBAL"] - {"__name__", "__file__"}
        for name in sorted(read & function.__globals__.keys()):
            yield self._used(function.__globals__[name], attributes)
        if self._code and "params" in attributes | read:
            yield _params_named_in(code)

    def _used(self, value: Any, attributes: set[str]) -> Any:
        """Of one of the job's own modules, only those attributes."""
        if isinstance(value, ModuleType) and self._is_own(value.__name__):
            used = vars(value).keys() & attributes
            value = {name: self._used(vars(value)[name], attributes - {name}) for name in used}
        return self._captured(value)

    def _class(self, kind: type) -> Iterator[Any]:
        yield kind.__name__
        if isinstance(kind, enum.EnumType):
            return
        for base in (own for own in kind.__mro__ if self._is_own(own.__module__)):
            members = {name: getattr(own, "__func__", own) for name, own in vars(base).items()}
            yield {
                name: self._captured(member)
                for name, member in members.items()
                if not name.startswith("_" if callable(member) else "__")
                or _is_written_in(base, member)
            }

    def _captured(self, value: Any) -> Any:
        is_fixed = isinstance(value, (*_SCALARS, tuple, frozenset, FunctionType, type, re.Pattern))
        return value if self._state or is_fixed else None

    def _is_own(self, module: str | None) -> bool:
        return not module or module.split(".")[0] in self._modules or module not in sys.modules


def _params_named_in(code: CodeType) -> dict[str, Any]:
    """All of the job's params, if the code spells out none of their names."""
    texts = {each.argval for each in instructions(code) if each.opname == "LOAD_CONST"}
    return {name: context.params[name] for name in context.params.keys() & texts or context.params}


def _is_written_in(kind: type, value: object) -> bool:
    """Python adds private methods of its own to some classes, and they differ between versions."""
    return isinstance(value, FunctionType) and value.__code__.co_qualname.startswith(
        f"{kind.__qualname__}."
    )


def _hashed(data: bytes, scalar: object) -> str:
    return hashlib.sha256(type(scalar).__name__.encode() + b":" + data).hexdigest()
