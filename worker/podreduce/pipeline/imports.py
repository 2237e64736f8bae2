"""Finds a job's own modules and packages, which lie beside it and have to travel with it."""

import ast
import os
import re
import site
import sys
import sysconfig
import tokenize
from collections.abc import Iterable, Iterator
from itertools import accumulate
from pathlib import Path

from podreduce.pipeline.errors import PipelineError


def modules_beside(script: Path) -> list[Path]:
    """Those that a Python file imports, directly or not, as `python job.py` would."""
    return [own for own in modules_in(script.parent, _imported_names(script)) if own != script]


def modules_in(folder: Path, names: Iterable[str]) -> list[Path]:
    """Those of the named modules that are in the folder, and all there that they import."""
    found, wanted = [], list(names)
    for name in wanted:
        top = name.partition(".")[0]
        package, module = folder / top, folder / f"{top}.py"
        # A folder with no __init__.py may be anything, unless a module in it is imported.
        inner = [f"{path}.py" for path in accumulate(name.split(".")[1:], os.path.join)]
        is_package = any((package / file).is_file() for file in ("__init__.py", *inner))
        source = package if is_package else module
        is_ours = top in sys.stdlib_module_names or top in ("podreduce", "podreduce_operator")
        if not is_ours and source.exists() and source not in found:
            found.append(source)
            for file in sorted(source.rglob("*.py")) if source == package else [source]:
                wanted += _imported_names(file)
    return found


def is_installed(path: Path) -> bool:
    """Whether it is part of Python or of a package, which the workers have their own copy of."""
    ours = [sysconfig.get_path("stdlib"), sysconfig.get_path("scripts")]
    folders = [*ours, *site.getsitepackages(), site.getusersitepackages()]
    return any(map(path.is_relative_to, folders))


def name_from_file(path: Path) -> str:
    """A job's name, in the letters that Kubernetes allows."""
    return re.sub("[^a-z0-9.]+", "-", path.stem.lower()).strip("-.") or "job"


def read_source(path: Path) -> str:
    try:
        with tokenize.open(path) as source:
            return source.read()
    except (SyntaxError, UnicodeError) as error:
        raise PipelineError(f"{path} can't be read as Python source: {error}") from None


def _imported_names(source: Path) -> Iterator[str]:
    try:
        tree = ast.parse(source.read_bytes())
    except (SyntaxError, ValueError):
        return  # The job reports it, with its line, when it loads the file.
    for node in ast.walk(tree):
        if isinstance(node, ast.Import):
            yield from (alias.name for alias in node.names)
        elif isinstance(node, ast.ImportFrom) and node.module and not node.level:
            yield from (f"{node.module}.{alias.name}" for alias in node.names)
