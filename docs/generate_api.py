"""Writes docs/api.md from the docstrings of the public API. `make generate` runs it."""

import ast
import inspect
import pkgutil
from collections.abc import Iterator
from pathlib import Path

PAGE = Path(__file__).with_name("api.md")
SECTIONS = {
    "Pipelines": "read Dataset Job near_dedup pipeline.results:JobResult"
    " pipeline.results:SubmittedJob PipelineError JobFailed",
    "Inside a task": "stages.context:params stages.context:counters input_file status iteration"
    " earlier_counters per_slot",
    "MapReduce jobs": "Step aggregate Command batch concurrent",
    "Sources and sinks": "Source Split Sink",
    "podreduce.testing": "testing:run testing:Result testing:run_job testing:collect",
}
# Members that only podreduce itself calls.
INTERNAL = {
    "Dataset": {"__init__"},
    "Job": {"spec", "inspect", "nodes"},
    "JobFailed": {"__init__"},
    "PipelineError": {"__init__"},
    "Step": {"has_byte_keys", "contradiction"},
}


def api_reference() -> str:
    parts = ["# Python API", "Generated from the docstrings by `make generate`."]
    for title, names in SECTIONS.items():
        parts.append(f"## {title}")
        for name in names.split():
            parts += _entry(*_definition(name))
    return "\n\n".join(parts) + "\n"


def _definition(path: str) -> tuple[str, ast.stmt, str]:
    module, _, name = path.rpartition(":")
    home = f"podreduce.{module}" if module else pkgutil.resolve_name(f"podreduce:{name}").__module__
    tree = ast.parse(inspect.getsource(pkgutil.resolve_name(home)))
    return next(found for found in _documented(tree.body) if found[0] == name)


def _documented(body: list[ast.stmt]) -> Iterator[tuple[str, ast.stmt, str]]:
    """The functions, classes and variables that have a docstring."""
    for node, following in zip(body, [*body[1:], None], strict=True):
        match node, following:
            case ast.FunctionDef() | ast.ClassDef(), _ if text := ast.get_docstring(node):
                yield node.name, node, text
            case ast.AnnAssign(target=ast.Name(name)), ast.Expr(ast.Constant(str(text))):
                yield name, node, inspect.cleandoc(text)


def _entry(name: str, node: ast.stmt, text: str) -> Iterator[str]:
    yield f"### {name}"
    if not isinstance(node, ast.ClassDef):
        yield f"`{_signature(name, node)}`\n\n{text}" if _is_call(node) else text
        return
    yield text
    for member, child, meaning in _documented(node.body):
        if member not in INTERNAL.get(name, ()) and member.lstrip("_") in (member, "init__"):
            signature = _signature(name if member == "__init__" else member, child)
            yield f"- **`{signature}`**: {' '.join(meaning.split())}"


def _is_call(node: ast.stmt) -> bool:
    return isinstance(node, ast.FunctionDef) and "property" not in map(
        ast.unparse, node.decorator_list
    )


def _signature(name: str, node: ast.stmt) -> str:
    """Without type annotations, which are long and name private aliases."""
    if isinstance(node, ast.AnnAssign) and node.value:
        return f"{name}={ast.unparse(node.value)}"
    if not _is_call(node):
        return name
    for argument in ast.walk(node.args):
        argument.annotation = None
    words = [
        word for word in ast.unparse(node.args).split(", ") if word not in ("self", "cls", "/")
    ]
    return f"{name}({', '.join(words)})"


if __name__ == "__main__":
    PAGE.write_text(api_reference())
