"""Keeps pyarrow from importing pandas for a job that doesn't use it.

Wherever pandas is installed, the first `pa.array` imports it, which costs a slot a third of a
second and tens of megabytes. pyarrow looks only once, so it is made to look while pandas is hidden.
pyarrow has no setting for this, so tests/records/test_no_pandas.py guards it.
"""

import sys
from functools import cache
from importlib.abc import MetaPathFinder
from importlib.machinery import ModuleSpec
from importlib.util import find_spec
from types import ModuleType

import pyarrow as pa


class _Hider(MetaPathFinder):
    def find_spec(self, name: str, path: object, target: object = None) -> None:
        if name == "pandas":
            raise ModuleNotFoundError(name)


class _Announcer(MetaPathFinder):
    def find_spec(self, name: str, path: object, target: object = None) -> ModuleSpec | None:
        if name != "pandas":
            return None
        position = sys.meta_path.index(self)
        del sys.meta_path[position]
        spec = find_spec(name)
        sys.meta_path.insert(position, self)
        if spec and spec.loader:
            execute = spec.loader.exec_module

            def execute_and_announce(module: ModuleType) -> None:
                execute(module)
                pa.nulls(0).to_pandas()

            spec.loader.exec_module = execute_and_announce  # type: ignore[method-assign]
        return spec


def postpone_pandas() -> None:
    """Hides pandas from pyarrow's Python code, until something else imports it."""
    if "pandas" not in sys.modules:
        _convert_with_pandas_hidden(pa.int64())
        sys.meta_path.insert(0, _Announcer())


@cache
def forgo_pandas() -> None:
    """Hides pandas from pyarrow's C++ code, which looks for it only once.

    Call it after the job's code is loaded, since that may import pandas.
    """
    _convert_with_pandas_hidden(None)


def _convert_with_pandas_hidden(kind: pa.DataType | None) -> None:
    sys.meta_path.insert(0, hider := _Hider())
    try:
        pa.array([0], kind)
    finally:
        sys.meta_path.remove(hider)
