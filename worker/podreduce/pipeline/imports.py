"""The modules and packages beside a Python file that it imports, as `python job.py` would."""

import ast
import sys
from collections.abc import Iterator
from pathlib import Path


def modules_beside(script: Path) -> list[Path]:
    found, unread = [script], [script]
    while unread:
        for name in _imported_names(unread.pop()):
            package, module = script.parent / name, script.parent / f"{name}.py"
            source = package if (package / "__init__.py").is_file() else module
            if source.exists() and source not in found:
                found.append(source)
                unread += sorted(source.rglob("*.py")) if source == package else [source]
    return found[1:]


def _imported_names(source: Path) -> Iterator[str]:
    try:
        tree = ast.parse(source.read_bytes())
    except (SyntaxError, ValueError):
        return  # The job reports it, with its line, when it loads the file.
    for node in ast.walk(tree):
        names = [alias.name for alias in node.names] if isinstance(node, ast.Import) else []
        if isinstance(node, ast.ImportFrom) and node.module and not node.level:
            names = [node.module]
        tops = (name.partition(".")[0] for name in names)
        yield from (
            top for top in tops if top not in sys.stdlib_module_names and top != "podreduce"
        )
