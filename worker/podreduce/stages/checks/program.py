"""Finds the mistakes in a job that can be seen before it runs."""

import ast
import difflib
import inspect
from collections.abc import Callable
from types import ModuleType
from typing import Any

from podreduce.formats.registry import format_named
from podreduce.model.reports import MAX_PLANNED_STEPS
from podreduce.model.spec.inputs import InputSpec
from podreduce.model.spec.job import JobSpec
from podreduce.model.spec.output import MAX_OUTPUTS
from podreduce.records.types.declared import arrow_types
from podreduce.sql.expressions import columns_in
from podreduce.stages.blame import invalid_job, show
from podreduce.stages.checks.counter_names import check_while_counter
from podreduce.stages.commands.launching import split_command
from podreduce.stages.declarations import Aggregate, Command, Role, Step
from podreduce.stages.functions.marks import SIZE_MARK
from podreduce.stages.functions.user_code import METHODS, UserCode
from podreduce.stages.graph import Feed, Graph, Node
from podreduce.stages.operations import Chain, TableReducer
from podreduce.stages.program import IMPLICIT_NAMES, listed_steps, pipeline_of
from podreduce.stages.tables.columns import columns_read
from podreduce.stages.tables.schemas import typed_columns

_NEAR_MISSES = {
    "mapper": ("map", "map_fn", "mapfn", "map_func", "map_function", "mappers"),
    "combiner": ("combine", "combine_fn", "combinefn", "combine_func", "combine_function"),
    "reducer": ("reduce", "reduce_fn", "reducefn", "reduce_func", "reduce_function"),
    "partitioner": ("partition", "partition_fn", "get_partition"),
}
_STEP_SETTINGS = ("reducers", "total_order", "group_fields")
_HOOKS = ("setup", "teardown")
_HOOK_MISSES = {
    **dict.fromkeys(("setUp", "set_up"), "setup"),
    **dict.fromkeys(("tearDown", "tear_down", "cleanup"), "teardown"),
}


def check_program(spec: JobSpec, module: ModuleType, graph: Graph) -> None:
    tree = ast.parse((spec.code or "").removeprefix("\ufeff"))
    if not pipeline_of(module):
        _check_unused_names(spec, tree, module, graph)
        _check_has_stages(spec, graph)
    for what, count, most in (
        ("steps", len(graph.nodes), MAX_PLANNED_STEPS),
        ("outputs", len(graph.outputs), MAX_OUTPUTS),
    ):
        if count > most:
            raise invalid_job(f"the job has {count} {what}, and the limit is {most}")
    for output in graph.outputs.values():
        arrow_types(output.types)
    for node in graph.nodes:
        step, where = node.step, f"step {node.name}: " if len(graph.nodes) > 1 else ""
        for feed in node.feeds:
            _check_feed(spec, node, feed, where)
        if problem := step.contradiction():
            raise invalid_job(f"{where or 'the step is invalid: '}{problem}")
        check_while_counter(spec, tree, step)
        for role in METHODS:
            _check_stage(role, getattr(step, role), where)
        if step.partitioner is not None:
            _check_call(step.partitioner, ("key", "reducers"), f"{where}the partitioner")
        for name in ("combiner", "partitioner"):
            if UserCode("combiner", getattr(step, name)).is_async:
                raise invalid_job(f"{where}the {name} can't be async")


def _check_has_stages(spec: JobSpec, graph: Graph) -> None:
    first = graph.nodes[0]
    has_code = any(feed.mapper or feed.reader for feed in first.feeds)
    if spec.code and graph.steps == (Step(),) and not has_code:
        raise invalid_job("the code defines no mapper, reducer, steps or job")
    if (
        hasattr(first.step.mapper, "reduce")
        and first.step.reducers != 0
        and _lacks(graph, "reducer")
    ):
        raise invalid_job(
            "the mapper's class has a method reduce, but the job has no reducer. "
            "Name the class as the reducer too"
        )


def _check_feed(spec: JobSpec, node: Node, feed: Feed, where: str) -> None:
    source, reducer = feed.external, node.step.reducer
    if source in spec.inputs:
        where = f"inputs[{spec.inputs.index(source)}]: "
    _check_stage("mapper", feed.mapper, where)
    if source:
        arrow_types(source.types)
        if isinstance(reducer, Aggregate) and not (feed.mapper or node.step.mapper):
            _check_columns_are_typed(reducer, source)


def _check_columns_are_typed(declared: Aggregate, source: InputSpec) -> None:
    """For an input with no mapper. As text, 9 is more than 10, which is seldom what is meant."""
    form, types = format_named(source.format), source.types or {}
    for measure in declared.measures:
        name, function = measure.column or "value", measure.function
        if measure.expression:
            untyped = [name for name in columns_in(measure.expression) if name not in types]
            if untyped and (form.has_objects or form.is_untyped):
                raise invalid_job(
                    f"the expression {measure.expression!r} needs the type of {untyped[0]!r}, "
                    f"which {form.title} doesn't give. Declare it in the input's `types`"
                )
        elif (
            form.is_untyped
            and function in ("min", "max")
            and not (measure.reading or name in types)
        ):
            raise invalid_job(
                f"{form.title} cells are text, so say how {name} is compared: {function}"
                f"(number({name})) or {function}(text({name})), or give it a type"
            )


def _check_unused_names(spec: JobSpec, tree: ast.Module, module: ModuleType, graph: Graph) -> None:
    """A name that nothing uses, and that is nearly one of ours, was meant to be used."""
    implicit = (
        len(spec.steps) <= 1 and not graph.nodes[-1].is_table and not listed_steps(spec, module)
    )
    missing = [name for name in IMPLICIT_NAMES if implicit and not getattr(graph.steps[0], name)]
    for name in _unused_names(spec, tree):
        value = vars(module).get(name)
        if isinstance(value, Step) and name != "steps":
            raise invalid_job(f"{name} is never used. List it: steps = [{name}]")
        if implicit and isinstance(value, list | tuple) and Step in map(type, value):
            raise invalid_job(f"the code has {name!r} but no 'steps'. Rename it")
        if name in _STEP_SETTINGS and not callable(value):
            raise invalid_job(
                f"{name} has no effect on its own. Put it in a step: "
                f"steps = [podreduce.Step(mapper, reducer, {name}={value!r})]"
            )
        if not (callable(value) or isinstance(value, Aggregate)):
            continue
        if name in _HOOKS:
            raise invalid_job(f"{name} is never called. Make it a method of a mapper's class")
        if name.lower() not in IMPLICIT_NAMES or name not in (name.lower(), name.title()):
            for meant in missing:
                if _is_near(name.lower(), value, meant):
                    raise invalid_job(f"the code has {name!r} but no {meant!r}. Rename it")
        elif not implicit and _lacks(graph, name.lower()):
            raise invalid_job(
                f"{name} is never used. Each listed step must name its own {name.lower()}"
            )


def _is_near(name: str, value: object, meant: str) -> bool:
    if name in _NEAR_MISSES[meant] or difflib.get_close_matches(name, [meant], 1, 0.8):
        return True
    if isinstance(value, type):
        return meant in name and hasattr(value, _NEAR_MISSES[meant][0])
    words = {*name.split("_")} if inspect.isgeneratorfunction(value) else set()
    return meant in ("mapper", "reducer") and bool(words & {meant, _NEAR_MISSES[meant][0]})


def _lacks(graph: Graph, role: str) -> bool:
    if role == "mapper":
        return not any(graph.nodes[0].mappers)
    return role == "reducer" and not any(step.reducer for step in graph.steps)


def _unused_names(spec: JobSpec, tree: ast.Module) -> list[str]:
    """What the code defines at its top level, and neither it nor the spec mentions again."""
    defined = []
    for statement in tree.body:
        if isinstance(statement, ast.FunctionDef | ast.AsyncFunctionDef | ast.ClassDef):
            defined.append(statement.name)
        elif isinstance(statement, ast.Assign):
            defined += [target.id for target in statement.targets if isinstance(target, ast.Name)]
    names = (node for node in ast.walk(tree) if isinstance(node, ast.Name))
    used = {node.id for node in names if isinstance(node.ctx, ast.Load)}
    stages = [getattr(step, name) for step in spec.steps for name in IMPLICIT_NAMES]
    stages += [step.reduce for step in spec.steps]
    stages += [source.mapper for source in spec.inputs]
    used |= {stage.function for stage in stages if stage}
    return [name for name in defined if name not in used]


def _check_stage(role: Role, declared: Any, where: str) -> None:
    if isinstance(declared, Command) and not split_command(declared.line):
        raise invalid_job(f"{where}the {role}'s command is empty")
    if declared is None or isinstance(declared, Command):
        return
    if isinstance(declared, Chain | TableReducer):
        typed_columns(declared)  # It refuses a bad expression.
        return
    if isinstance(declared, Aggregate):
        columns_read(declared)  # It refuses a bad expression.
        if role == "mapper" or (role == "combiner" and not declared.is_combiner):
            raise invalid_job(
                f"{where}this aggregate can't be a {role}. Make it the reducer, which needs no "
                "combiner. Only a plain sum, min or max can be the combiner of another reducer"
            )
        return
    if not callable(declared):
        raise invalid_job(f"{where}the {role} must be a function or a class, not {show(declared)}")
    if declared in (sum, min, max):
        raise invalid_job(f"{where}the {role}: write podreduce.aggregate({declared.__name__!r})")
    code = UserCode(role, declared)
    if role != "mapper" and code.mark(SIZE_MARK):
        raise invalid_job(f"{where}{code} gets all rows of each key, so it can't have a batch size")
    arguments: tuple[str, ...] = ("key", "value" if role == "mapper" else "values")
    arguments = ("batch",) if code.is_batch else arguments
    if isinstance(declared, type):
        _check_class(code, declared, arguments, f"{where}{code}")
    else:
        _check_call(declared, arguments, f"{where}{code}")


def _check_class(code: UserCode, cls: type, arguments: tuple[str, ...], label: str) -> None:
    method = METHODS[code.role]
    if not hasattr(cls, method):
        raise invalid_job(f"{label} needs a method {method}(self, {', '.join(arguments)})")
    for name, meant in _HOOK_MISSES.items():
        if hasattr(cls, name) and not hasattr(cls, meant):
            raise invalid_job(f"{label} has {name!r} but no {meant!r}. Rename it")
    _check_call(cls, (), label)
    for name, wanted in {method: arguments, "setup": (), "teardown": ()}.items():
        if inspect.isfunction(function := inspect.getattr_static(cls, name, None)):
            _check_call(function, ("self", *wanted), f"{label}.{name}")
    for hook in _HOOKS if code.role == "combiner" else ("setup",):
        function = getattr(cls, hook, None)
        if inspect.isgeneratorfunction(function) or inspect.isasyncgenfunction(function):
            raise invalid_job(f"{label}.{hook} can't yield: only a mapper or reducer teardown can")


def _check_call(function: Callable[..., Any], arguments: tuple[str, ...], label: str) -> None:
    if not callable(function):
        raise invalid_job(f"{label} must be a function, not {show(function)}")
    try:
        signature = inspect.signature(function, follow_wrapped=False)
        signature.bind(*arguments)
    except ValueError:  # Some built-in functions don't tell.
        return
    except TypeError:
        message = f"{label} must take ({', '.join(arguments)}), but it takes {signature}"
        if "batch" in signature.parameters and "batch" not in arguments:
            message += ". To get batches, mark it @podreduce.batch"
        raise invalid_job(message) from None
