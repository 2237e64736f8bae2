"""Normalises a spec and its code into a graph, so nothing later asks where a part came from."""

from collections.abc import Collection, Sequence
from dataclasses import replace
from types import ModuleType
from typing import Any

from podreduce.model.spec.inputs import InputSpec
from podreduce.model.spec.job import JobSpec
from podreduce.model.spec.steps import MAX_STEPS, StageSpec, StepSpec
from podreduce.model.spelling import did_you_mean
from podreduce.stages.blame import invalid_job, show
from podreduce.stages.code import resolve
from podreduce.stages.declarations import Aggregate, Command, Declared, Step, aggregate
from podreduce.stages.graph import Feed, Graph, Node, Pipeline, connect
from podreduce.stages.tables.extra_steps import with_extra_steps
from podreduce.stages.tables.from_spec import table_nodes

IMPLICIT_NAMES = ("mapper", "combiner", "reducer", "partitioner")
"""What a job of one step takes from its code. A class may have the name with a capital."""


def normalise(spec: JobSpec, module: ModuleType, inspected: object = None) -> Graph:
    if pipeline := pipeline_of(module):
        if spec.steps:
            raise invalid_job("the code defines a pipeline as `job`, so the spec can't list steps")
        return connect(with_extra_steps(pipeline.nodes(spec, inspected)))
    if not spec.inputs:
        raise invalid_job(
            "the job has no inputs or output. Give both, or define a pipeline in the code: "
            "job = podreduce.Job(...)"
        )
    nodes = _nodes(spec, module)
    names = [node.name for node in nodes]
    outputs = [(_known(o.step or names[-1], names, "an output"), o) for o in spec.all_outputs]
    graph = connect(with_extra_steps(nodes), outputs)
    for node in graph.nodes:
        if not any(each.output for each in graph.downstream(node.name)):
            raise invalid_job(f"step {node.name} is not used by any output. Use it, or remove it")
    return graph


def pipeline_of(module: ModuleType) -> Pipeline | None:
    job = vars(module).get("job")
    return job if isinstance(job, Pipeline) else None


def _nodes(spec: JobSpec, module: ModuleType) -> list[Node]:
    inputs = [_feed(module, source) for source in spec.inputs]
    steps = _steps(spec, module)
    specs = spec.steps if len(spec.steps) == len(steps) else [StepSpec()] * len(steps)
    names = [given.name or str(number) for number, given in enumerate(specs, 1)]
    _refuse_repeated([*filter(None, (source.name for source in spec.inputs)), *names])
    known = {
        source.name: feed for source, feed in zip(spec.inputs, inputs, strict=True) if source.name
    }
    nodes: list[Node] = []
    before = unread = inputs
    for name, given, step in zip(names, specs, steps, strict=True):
        read = [known[_known(each, known, f"step {name}")] for each in given.inputs or ()]
        # A combiner may run no times at all, and an aggregate brings a better one of its own.
        own = replace(step, combiner=None) if isinstance(step.reducer, Aggregate) else step
        if given.is_table:
            nodes += table_nodes(name, given, read or before, module)
        else:
            nodes.append(Node(name, tuple(read or before), own))
        unread = [feed for feed in unread if not any(feed is each for each in read or before)]
        known[name] = Feed(name)
        before = [known[name]]
    if unread:
        raise invalid_job(f"no step reads {unread[0].label}. List its name in a step's inputs")
    return nodes


def _feed(module: ModuleType, source: InputSpec) -> Feed:
    mapper = _declared(module, source.mapper) if source.mapper else None
    return Feed(source, mapper, resolve(module, source.reader) if source.reader else None)


def _refuse_repeated(names: Sequence[str]) -> None:
    if twice := next((name for name in names if names.count(name) > 1), None):
        raise invalid_job(f"two inputs or steps are named {twice!r}")


def _known(name: str, known: Collection[str], user: str) -> str:
    if name not in known:
        hint = did_you_mean(name, known) or f"It can read {list(known)}"
        raise invalid_job(f"{user} reads {name!r}, which is no input or earlier step. {hint}")
    return name


def listed_steps(spec: JobSpec, module: ModuleType) -> list[Step]:
    """The code's own `steps`, if it has any."""
    listed = vars(module).get("steps")
    listed = list(listed) if isinstance(listed, list | tuple) else [listed]
    if not any(isinstance(step, Step) for step in listed):
        return []
    if not all(isinstance(step, Step) for step in listed) or len(listed) > MAX_STEPS:
        raise invalid_job(f"steps must list up to {MAX_STEPS} podreduce.Step, not {show(listed)}")
    if not spec.steps:
        return listed
    reducers = spec.steps[0].reducers  # All that `podreduce run --reducers` sets.
    if spec.steps != (StepSpec(reducers=reducers),):
        raise invalid_job("the steps are listed both in the spec and in the code: keep one list")
    return listed if reducers is None else [*listed[:-1], replace(listed[-1], reducers=reducers)]


def _steps(spec: JobSpec, module: ModuleType) -> list[Step]:
    if listed := listed_steps(spec, module):
        return listed
    steps = [_from_spec(module, step) for step in spec.steps] or [Step()]
    if len(steps) > 1 or any(step.is_table for step in spec.steps):
        return steps
    names = vars(module)
    wanted = ["mapper"] if steps[0].reducers == 0 else IMPLICIT_NAMES
    unnamed = [name for name in wanted if getattr(steps[0], name) is None]
    found: dict[str, Any] = {name: names.get(name, names.get(name.title())) for name in unnamed}
    return [replace(steps[0], **found)]


def _from_spec(module: ModuleType, step: StepSpec) -> Step:
    return Step(
        mapper=_declared(module, step.mapper) if step.mapper else None,
        combiner=_declared(module, step.combiner) if step.combiner else None,
        reducer=_declared(module, step.reducer) if step.reducer else None,
        reducers=step.reducers,
        partitioner=resolve(module, step.partitioner.function) if step.partitioner else None,
        total_order=step.total_order,
        group_fields=step.group_fields,
        repeat=step.repeat.max if step.repeat else 1,
        while_counter=step.repeat.while_counter if step.repeat else None,
        must_converge=step.repeat.must_converge if step.repeat else False,
        streaming=step.streaming,
    )


def _declared(module: ModuleType, stage: StageSpec) -> Declared:
    if stage.function is not None:
        found: Declared | None = resolve(module, stage.function)
        if found is None:
            raise invalid_job(f"{stage.function} is None, not a function")
        return found
    if stage.command is not None:
        return Command(stage.command, stage.args or ())
    try:
        return aggregate(stage.aggregate or "", by=stage.by or ())
    except ValueError as error:
        raise invalid_job(str(error)) from None
