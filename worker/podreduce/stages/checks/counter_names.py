"""Finds a repeat on a counter that the job can never count, which would end after one run.

A run can't show this: a step that converges at once doesn't touch its counter either. So the
code is read, and judged only where it spells out every counter's name.
"""

import ast
import sys

from podreduce.model.spec.job import JobSpec
from podreduce.stages.blame import invalid_job
from podreduce.stages.code import MODULE_NAME
from podreduce.stages.declarations import Aggregate, Step

_NEVER_COUNT = sys.stdlib_module_names - {"importlib"} | {"podreduce", "pyarrow", "numpy", "pandas"}


def check_while_counter(spec: JobSpec, code: ast.Module, step: Step) -> None:
    stages = (step.mapper, step.combiner, step.reducer, step.partitioner)
    if not step.while_counter or not all(map(_is_in_the_code, stages)):
        return
    if any(":" in (source.mapper.function or ":") for source in spec.inputs if source.mapper):
        return
    names = _counter_names(code)
    if names is not None and step.while_counter not in names:
        raise invalid_job(
            f"a step repeats while the counter {step.while_counter!r} is above zero, but the code "
            f"never increments it. Its counters are {sorted(names) or 'nothing'}"
        )


def _is_in_the_code(stage: object) -> bool:
    is_ours = stage is None or isinstance(stage, Aggregate)
    return is_ours or getattr(stage, "__module__", None) == MODULE_NAME


def _counter_names(code: ast.Module) -> set[str] | None:
    """None if there may be others: a name is computed, or another module may count."""
    nodes = list(ast.walk(code))
    if not all(map(_imports_nothing_that_counts, nodes)):
        return None
    spelled = [
        str(node.slice.value)
        for node in nodes
        if isinstance(node, ast.Subscript)
        and _is_counters(node.value)
        and isinstance(node.slice, ast.Constant)
    ]
    return set(spelled) if len(spelled) == sum(map(_is_counters, nodes)) else None


def _imports_nothing_that_counts(node: ast.AST) -> bool:
    if isinstance(node, ast.Import):
        return all(alias.name.partition(".")[0] in _NEVER_COUNT for alias in node.names)
    if isinstance(node, ast.ImportFrom):
        is_renamed = any(alias.name == "counters" and alias.asname for alias in node.names)
        return (node.module or "").partition(".")[0] in _NEVER_COUNT and not is_renamed
    return True


def _is_counters(node: ast.AST) -> bool:
    if isinstance(node, ast.Attribute):
        return node.attr == "counters"
    return isinstance(node, ast.Name) and node.id == "counters"
