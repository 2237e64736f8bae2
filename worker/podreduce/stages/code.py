"""Runs `spec.code` as a module, and finds what the spec names in it."""

import difflib
import functools
import importlib
import linecache
import multiprocessing
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from types import CodeType, ModuleType
from typing import Any

from podreduce.stages.blame import headline, invalid_job, user_traceback

MODULE_NAME = "podreduce_job"
"""Pickled values name their classes by it."""
_FILE_NAME = "<code>"


@contextmanager
def job_module(source: str) -> Iterator[ModuleType]:
    """A fresh module for each attempt, so that no global remembers an earlier task."""
    module = sys.modules[MODULE_NAME] = ModuleType(MODULE_NAME)
    try:
        with _loading("the job's code"):
            exec(_compiled(source), vars(module))
        yield module
    finally:
        del sys.modules[MODULE_NAME]


@contextmanager
def importable_by_children(source: str, folder: Path) -> Iterator[None]:
    """Lets the job's code hand its own functions to `multiprocessing`, by any start method."""
    if (
        multiprocessing.parent_process()
    ):  # A slot inherits `forkserver`, which its code never chose.
        multiprocessing.set_start_method("fork", force=True)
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
            close = difflib.get_close_matches(attribute, dir(found), n=1)
            hint = f". Did you mean {close[0]!r}?" if close else ""
            raise invalid_job(f"{module_name or 'the code'} has no {attributes!r}{hint}")
        found = getattr(found, attribute)
    return found


@functools.lru_cache(maxsize=1)
def _compiled(source: str) -> CodeType:
    source = source.removeprefix("\ufeff")
    # With no time of change, the entry is never checked against a file. Tracebacks read it.
    lines = [f"{line}\n" for line in source.split("\n")]
    linecache.cache[_FILE_NAME] = (len(source), None, lines, _FILE_NAME)
    return compile(source, _FILE_NAME, "exec")


@contextmanager
def _loading(what: str) -> Iterator[None]:
    try:
        yield
    except (Exception, SystemExit) as error:
        message = f"{what} can't be loaded: {headline(error)}\n{user_traceback(error)}"
        raise invalid_job(message.rstrip()) from None
