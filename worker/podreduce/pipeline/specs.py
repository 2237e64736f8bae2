"""What a job's spec says of its pipeline, and the check that the two agree."""

from collections.abc import Collection, Sequence
from pathlib import Path

from pydantic.alias_generators import to_camel

from podreduce.model.paths import anchored
from podreduce.model.spec.inputs import InputSpec
from podreduce.model.spec.job import JobSpec
from podreduce.pipeline.compiling import compile_steps
from podreduce.pipeline.errors import PipelineError
from podreduce.pipeline.fields import validated
from podreduce.pipeline.vertex import Scan, Vertex, in_order, with_branches


def sources_of(outputs: Sequence[Vertex]) -> list[InputSpec]:
    operations = (vertex.operation for vertex in in_order(outputs))
    return [scan.source for scan in operations if isinstance(scan, Scan)]


def with_paths(spec: JobSpec, outputs: Sequence[Vertex]) -> JobSpec:
    """Adds the pipeline's inputs and outputs, for pages and for checks that load no code."""
    inputs: list[InputSpec] = []
    for source in sources_of(outputs):
        # A manifest's input that names no format is text, which takes few other fields.
        source = source if source.format or source.reader else InputSpec(path=source.path)
        inputs += [] if source in inputs else [source]
    if folder := spec.origin.folder:
        inputs = [anchored(Path(folder), source) for source in inputs]
    nodes = compile_steps(with_branches(outputs, spec), None, folder)
    written = [node.output.model_copy(update={"step": node.name}) for node in nodes if node.output]
    try:
        paths = {"inputs": inputs, "output": None, "outputs": written}
        return validated(JobSpec, {**dict(spec), **paths})
    except ValueError as error:
        raise PipelineError(str(error)) from None


def check_agrees(
    spec: JobSpec, outputs: Sequence[Vertex], settings: JobSpec, given: Collection[str]
) -> None:
    """Refuses a spec whose paths or settings differ from those that the code gives its Job."""
    if spec.inputs:
        own = with_paths(spec, outputs)
        if (own.inputs, own.outputs) != (spec.inputs, spec.all_outputs):
            raise PipelineError(
                "the spec's inputs and outputs differ from those of the pipeline that the code "
                "defines as `job`. Leave them out of the spec, or --input and --output"
            )
        return
    named = (name for name in JobSpec.model_fields if name in given or to_camel(name) in given)
    for name in sorted(set(named) - {"params"}):
        if getattr(settings, name) != getattr(spec, name):
            raise PipelineError(
                f"Job({name}=...) can't take effect from inside a manifest's code. "
                f"Move it to spec.{to_camel(name)}"
            )
