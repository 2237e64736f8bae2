"""A job that no file defines, as in a notebook. It travels as a pickle among the job's files."""

import functools
import linecache
import pickle
import sys
import threading
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from multiprocessing.reduction import ForkingPickler
from pathlib import Path
from pkgutil import resolve_name
from types import CodeType, FunctionType, ModuleType
from typing import Any

import cloudpickle

from podreduce.model.spec.job import JobSpec
from podreduce.model.spec.shipping import PICKLED_JOB, FileSpec
from podreduce.pipeline.errors import CallSite, PipelineError
from podreduce.pipeline.imports import is_installed, modules_in
from podreduce.pipeline.source_file import with_modules
from podreduce.stages import context
from podreduce.stages.blame import headline
from podreduce.stages.code import pickled_modules
from podreduce.stages.fingerprint import instructions

_PYTHON = f"{sys.version_info.major}.{sys.version_info.minor}"
_CACHED_FUNCTION = type(functools.cache(len))

_registering = threading.Lock()
_restored: set[tuple[str, str]] = set()
_definitions: dict[tuple[str, str], Any] = {}


def pickled_into(spec: JobSpec, job: object, sites: Sequence[CallSite], folder: Path) -> JobSpec:
    """`sites` are where the job was built. Their modules, and those beside them, go by value.

    So the workers see them as they are now. If that can't be, those beside them go as files, and
    `origin.modules` names them.
    """
    homes = {Path.cwd(), Path(sys.path[0]), *(Path(site.file).parent for site in sites)}
    homes = {home.absolute() for home in homes if not is_installed(home.absolute())}
    callers = {site.module for site in sites}
    own, as_files = _own_modules(homes, callers), set[str]()
    for by_value in (own, own & callers):
        with (folder / PICKLED_JOB).open("wb") as file, _by_value(by_value):
            pickler = _Pickler(file, {"__main__", *by_value})
            try:
                pickler.dump(job)
            except Exception as error:
                problem, as_files = headline(error), own - callers
                continue
            needed = [*pickler.imports, *sorted(as_files & pickler.references)]
            modules = [path for home in sorted(homes) for path in modules_in(home, needed)]
            shipped = {path.stem for path in modules}
            definitions = [each for each in pickler.definitions if each.__module__ not in shipped]
            pickler.dump((definitions, pickler.sources))
        files = (*with_modules(spec.files, modules), FileSpec(path=str(folder / PICKLED_JOB)))
        code = f"from {__name__} import unpickled\n\njob = unpickled(python={_PYTHON!r})\n"
        names = (*shipped, *(name.partition(".")[0] for name in callers)) if as_files else ()
        origin = spec.origin.model_copy(update={"modules": tuple(sorted(names))})
        return spec.model_copy(update={"code": code, "files": files, "origin": origin})
    raise PipelineError(
        f"the job can't be pickled: {problem}. Its functions may use a lock, a connection or a "
        "model that was made outside them. Make that in a class's `setup` or a "
        "@podreduce.per_slot function, or define `job` at the top level of a file"
    )


def unpickled(python: str) -> Any:
    """On a worker."""
    if python != _PYTHON:
        raise PipelineError(
            f"the job was pickled by Python {python}, but the workers' image has Python "
            f"{_PYTHON}. Use Python {_PYTHON}, or set workers.image to one with {python}, or "
            "define `job` at the top level of a file, so that it is shipped as source"
        )
    with Path(PICKLED_JOB).open("rb") as file:
        unpickler = pickle.Unpickler(file)
        job, (definitions, sources) = unpickler.load(), unpickler.load()
    for name, lines in sources.items():
        linecache.cache[name] = (0, None, lines, name)
    # The shuffle and multiprocessing pickle classes and functions by name.
    for definition in definitions:
        module = sys.modules.setdefault(definition.__module__, ModuleType(definition.__module__))
        name = (definition.__module__, definition.__name__)
        if name in _restored or not hasattr(module, definition.__name__):
            _restored.add(name)
            setattr(module, definition.__name__, definition)
        _definitions[name] = definition
        pickled_modules.add(definition.__module__)
    ForkingPickler.reducer_override = _reduced_for_child  # type: ignore[method-assign]
    return job


def _reduced_for_child(_pickler: object, value: Any) -> Any:
    """Pickles by our own registry, since a spawned process can't import these functions."""
    name = (value.__module__, value.__name__) if isinstance(value, FunctionType) else None
    return (_definition, name) if name and _definitions.get(name) is value else NotImplemented


def _definition(module: str, name: str) -> Any:
    if not _definitions:
        unpickled(_PYTHON)
    return _definitions[module, name]


class _Pickler(cloudpickle.Pickler):  # type: ignore[misc]
    def __init__(self, file: Any, modules: set[str]) -> None:
        super().__init__(file)
        self._modules = modules
        self.imports: list[str] = []
        """What the job's functions import when they are called."""
        self.references: set[str] = set()
        """The modules that anything in the pickle comes from."""
        self.definitions: list[Any] = []
        self.sources: dict[str, list[str]] = {}
        """For tracebacks."""

    def reducer_override(self, value: Any) -> Any:
        for name in ("counters", "params"):
            if value is getattr(context, name):
                return resolve_name, (f"podreduce:{name}",)
        if isinstance(value, CodeType):  # cloudpickle drops the file's name, which tracebacks need.
            make, parts = self.dispatch_table[CodeType](value)
            return make, tuple(
                value.co_filename if own == "<dynamic-code>" else own for own in parts
            )
        is_definition = isinstance(value, FunctionType | type | _CACHED_FUNCTION)
        if is_definition or isinstance(value, ModuleType):
            self.references.add(value.__module__ if is_definition else value.__name__)
        if is_definition and value.__module__ in self._modules:
            if isinstance(value, _CACHED_FUNCTION):
                return _cached, (value.__wrapped__, value.cache_parameters())
            is_named = getattr(sys.modules[value.__module__], value.__qualname__, None) is value
            self.definitions += [value] if is_named and "." not in value.__module__ else []
            if isinstance(value, FunctionType):
                code = value.__code__
                self.sources[code.co_filename] = linecache.getlines(code.co_filename)
                self.imports += [i.argval for i in instructions(code) if i.opname == "IMPORT_NAME"]
        return super().reducer_override(value)


def _cached(function: Callable[..., Any], parameters: dict[str, Any]) -> Any:
    return functools.lru_cache(**parameters)(function)


def _own_modules(homes: set[Path], callers: set[str]) -> set[str]:
    own = set()
    for name, module in list(sys.modules.items()):
        file = isinstance(module, ModuleType) and vars(module).get("__file__")
        if file and name == module.__name__ and not name.startswith("podreduce"):
            path, top = Path(file), name.partition(".")[0]
            is_beside = any(
                path == h / f"{top}.py" or file.startswith(f"{h / top}/") for h in homes
            )
            if (is_beside or name in callers) and not is_installed(path):
                own.add(name)
    return own


@contextmanager
def _by_value(names: set[str]) -> Iterator[None]:
    with _registering:
        added = [sys.modules[name] for name in names - cloudpickle.list_registry_pickle_by_value()]
        for module in added:
            cloudpickle.register_pickle_by_value(module)
        try:
            yield
        finally:
            for module in added:
                cloudpickle.unregister_pickle_by_value(module)
