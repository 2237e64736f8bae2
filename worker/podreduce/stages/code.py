"""Runs `spec.code` as a module, and finds what the spec names in it."""

import functools
import importlib
import linecache
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from pathlib import Path
from types import CodeType, ModuleType
from typing import Any

from podreduce.model.errors import JobError
from podreduce.model.spec.shipping import OriginSpec
from podreduce.model.spelling import did_you_mean
from podreduce.stages.blame import headline, invalid_job, user_traceback
from podreduce.stages.loading import loading

MODULE_NAME = "podreduce_job"
"""Pickled values name their classes by it."""
_FILE_NAME = "<code>"
RUNS_AGAIN = (
    "Every task runs the job's files again, without this command's arguments, environment or "
    "files, and at another time. Pass such values as params, and side files as `files`. Or build "
    "the job inside a function, which sends it pickled, with its values as they are"
)

is_loading = ContextVar("is_loading", default=False)
"""Whether the top level of a job's code is being run only to get at what it defines."""

pickled_modules: set[str] = set()
"""The job's own modules that have come to this process in a pickle, and not as files."""


class _EndOfDefinition(BaseException):
    pass


def stop_loading(call: str) -> None:
    """Ends the top level of code that is being loaded, when it comes to `job.run()` or the like."""
    if is_loading.get():
        raise _EndOfDefinition(call)


@contextmanager
def job_module(source: str, origin: OriginSpec | None = None) -> Iterator[ModuleType]:
    """A fresh module for each attempt, so that no global remembers an earlier task."""
    module = sys.modules[MODULE_NAME] = ModuleType(MODULE_NAME)
    try:
        with _loading("the job's code", RUNS_AGAIN if origin and origin.digest else ""):
            _run_top_level(source, origin.file if origin else None, module)
        yield module
    finally:
        del sys.modules[MODULE_NAME]


def _run_top_level(source: str, file: str | None, module: ModuleType) -> None:
    arguments, token = sys.argv, is_loading.set(True)
    if file:
        module.__file__, sys.argv = file, [file]
    try:
        exec(_compiled(source, file or _FILE_NAME), vars(module))
    except _EndOfDefinition as end:
        if "job" not in vars(module):
            raise invalid_job(
                f"the code calls {end} before it has defined `job`, and every task would call it "
                'again. Move that under `if __name__ == "__main__":`. If the job needs its result, '
                "build the job there too, and start the file with `python`"
            ) from None
    finally:
        sys.argv = arguments
        is_loading.reset(token)


@contextmanager
def importable_by_children(source: str, folder: Path) -> Iterator[None]:
    """Lets the job's code hand its own functions to `multiprocessing`, by any start method."""
    folder.mkdir(exist_ok=True)
    (folder / f"{MODULE_NAME}.py").write_text(source, encoding="utf-8")
    sys.path.append(str(folder))
    try:
        yield
    finally:
        sys.path[:] = [path for path in sys.path if path != str(folder)]
        sys.path_importer_cache.pop(str(folder), None)


def resolve(module: ModuleType, name: str) -> Any:
    """What `name` or `package.module:name` stands for. `Class.method` works in both."""
    module_name, _, attributes = name.rpartition(":")
    found: Any = module
    if module_name:
        with _loading(f"module {module_name}"):
            found = importlib.import_module(module_name)
    for attribute in attributes.split("."):
        if not hasattr(found, attribute):
            close = did_you_mean(attribute, dir(found))
            hint = close and f". {close}"
            raise invalid_job(f"{module_name or 'the code'} has no {attributes!r}{hint}")
        found = getattr(found, attribute)
    return found


@functools.lru_cache(maxsize=1)
def _compiled(source: str, file: str) -> CodeType:
    source = source.removeprefix("\ufeff")
    # With no time of change, the entry is never checked against a file. Tracebacks read it.
    lines = [f"{line}\n" for line in source.split("\n")]
    linecache.cache[file] = (len(source), None, lines, file)
    return compile(source, file, "exec")


@contextmanager
def _loading(what: str, hint: str = "") -> Iterator[None]:
    try:
        with loading():
            yield
    except JobError:
        raise
    except (Exception, SystemExit) as error:
        message = f"{what} can't be loaded: {headline(error)}\n{user_traceback(error)}\n{hint}"
        raise invalid_job(message.rstrip()) from None
