"""Normalises a spec and its code into steps, so that nothing later asks where a part came from."""

from dataclasses import dataclass, replace
from types import ModuleType
from typing import Any

from podreduce.model.spec.job import JobSpec
from podreduce.model.spec.steps import MAX_STEPS, StageSpec, StepSpec
from podreduce.stages.blame import invalid_job, show
from podreduce.stages.code import resolve
from podreduce.stages.declarations import Aggregate, Command, Declared, Step, aggregate

IMPLICIT_NAMES = ("mapper", "combiner", "reducer", "partitioner")
"""What a job of one step takes from its code. A class may have the name with a capital."""


@dataclass(frozen=True)
class Program:
    steps: tuple[Step, ...]
    input_mappers: dict[int, Declared]
    """By the input's index, for those that have their own."""
    readers: dict[int, Any]
    """Reader classes, by the input's index."""

    def mapper_of(self, step: int, input_index: int | None) -> Declared | None:
        """`input_index` is None when the map task reads an earlier round."""
        own = None if input_index is None else self.input_mappers.get(input_index)
        return own or self.steps[step].mapper

    def reads_bytes(self, step: int, input_index: int | None = None) -> bool:
        """Whether the records reach a command without any Python code seeing them."""
        mapper = self.mapper_of(step, input_index)
        return self.steps[step].has_byte_keys if mapper is None else isinstance(mapper, Command)

    def mappers_of(self, step: int) -> list[Declared | None]:
        return [self.steps[step].mapper, *(self.input_mappers.values() if step == 0 else ())]


def normalise(spec: JobSpec, module: ModuleType) -> Program:
    # A combiner may run no times at all, and an aggregate brings a better one of its own.
    steps = [
        replace(step, combiner=None) if isinstance(step.reducer, Aggregate) else step
        for step in _steps(spec, module)
    ]
    if steps[-1].repeat > 1:
        # A round must know that it is the last before it runs, and a repeated one can't.
        steps.append(Step())
    inputs = list(enumerate(spec.inputs))
    return Program(
        tuple(steps),
        {index: _declared(module, source.mapper) for index, source in inputs if source.mapper},
        {index: resolve(module, source.reader) for index, source in inputs if source.reader},
    )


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
    if len(steps) > 1:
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
