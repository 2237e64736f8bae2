"""The fork server that slots come from. It imports the heavy libraries once, for all of them.

This module imports none itself, so that a caller can start the server before doing anything else.
That caller may be a user's script or notebook, so nothing in its process stays changed.
"""

import contextlib
import multiprocessing
import multiprocessing.forkserver
import os
import sys
import tempfile
import threading
from collections.abc import Iterator, Mapping
from importlib.machinery import ModuleSpec
from multiprocessing.process import BaseProcess

CONTEXT = multiprocessing.get_context("forkserver")

_changing_process = threading.RLock()


def slot_environment() -> dict[str, str]:
    with _changing_process:
        # A partitioner that calls hash() must agree with itself in every pod.
        return {**os.environ, "PYTHONHASHSEED": "0"}


def start_fork_server() -> None:
    CONTEXT.set_forkserver_preload(["podreduce.tracker.preload"])
    # The server would import from its current folder, where a user's csv.py would hide Python's.
    variables = slot_environment() | {"PYTHONSAFEPATH": "1"}
    # Idle threads would only slow the imports. Each slot sets its own number later.
    variables["OPENBLAS_NUM_THREADS"] = "1"
    # Huge pages spare a shuffle most of its page faults. glibc reads this only at start-up.
    variables.setdefault("GLIBC_TUNABLES", "glibc.malloc.hugetlb=1")
    with _changing_process, _environment(variables), _short_temporary_folder(), _without_script():
        multiprocessing.forkserver.ensure_running()


def start_slot(process: BaseProcess) -> None:
    start_fork_server()
    with _changing_process, _without_script():
        process.start()


@contextlib.contextmanager
def _without_script() -> Iterator[None]:
    """A slot would first run this program's script again, unless its name says it is a main."""
    main = sys.modules["__main__"]
    usual, main.__spec__ = getattr(main, "__spec__", None), ModuleSpec("__main__", None)
    try:
        yield
    finally:
        main.__spec__ = usual


@contextlib.contextmanager
def _environment(variables: Mapping[str, str]) -> Iterator[None]:
    usual = {name: os.getenv(name) for name in variables if os.getenv(name) != variables[name]}
    os.environ.update({name: variables[name] for name in usual})
    try:
        yield
    finally:
        for name, value in usual.items():
            if value is None:
                del os.environ[name]
            else:
                os.environ[name] = value


@contextlib.contextmanager
def _short_temporary_folder() -> Iterator[None]:
    """The server's socket is made there, and a socket's path has room for about 100 bytes."""
    usual = tempfile.gettempdir()
    tempfile.tempdir = usual if len(os.fsencode(usual)) < 60 else "/tmp"
    try:
        yield
    finally:
        tempfile.tempdir = usual
