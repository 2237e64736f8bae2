"""`Job`: a pipeline's outputs and settings, and the ways to run it."""

import os
import sys
import tempfile
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field, replace
from importlib import import_module
from pathlib import Path
from typing import Any, NamedTuple

from podreduce.model.spec.job import JobSpec
from podreduce.model.spec.shipping import OriginSpec
from podreduce.pipeline.compiling import compile_steps
from podreduce.pipeline.errors import CallSite, PipelineError
from podreduce.pipeline.explaining import explain
from podreduce.pipeline.fields import job_settings
from podreduce.pipeline.imports import name_from_file
from podreduce.pipeline.inspection import ClientInspector, Inspector, is_remote
from podreduce.pipeline.loop_variables import check_variables
from podreduce.pipeline.pushdown import Rewrite, push_down
from podreduce.pipeline.results import JobResult, SubmittedJob
from podreduce.pipeline.source_file import SourceFile
from podreduce.pipeline.specs import check_agrees, sources_of, with_paths
from podreduce.pipeline.vertex import Vertex, in_order, with_branches
from podreduce.stages import context
from podreduce.stages.code import MODULE_NAME, RUNS_AGAIN, is_loading, resolve, stop_loading
from podreduce.stages.fingerprint import fingerprint
from podreduce.stages.graph import Feed, Node, Pipeline, connect
from podreduce.stages.tables.extra_steps import with_extra_steps
from podreduce.storage import Storage


@dataclass(frozen=True)
class Output:
    """What `Dataset.write` gives. Nothing is written until a `Job` that has it runs."""

    vertex: Vertex = field(repr=False)
    sink: type | None = None


class _Inspected(NamedTuple):
    rewrites: list[Rewrite]
    digest: str
    """Of the pipeline, so that later tasks can check that they have built the same one."""


class Job(Pipeline):
    """A pipeline's outputs and settings. No output is published until all of them are complete."""

    def __init__(self, *outputs: Output, name: str | None = None, **fields: Any) -> None:
        """`outputs` come from `Dataset.write`. `fields` are those of a manifest's spec in snake
        case, such as `params`, `files`, `requirements`, `workers={"max": 20}` and `resumable=True`.
        """
        with CallSite.of_caller().blamed():
            if not outputs or not all(isinstance(output, Output) for output in outputs):
                raise ValueError('a Job takes outputs, as in Job(dataset.write("path"), ...)')
            if not isinstance(name, str | None):
                raise ValueError(f"the name must be a string, not {name!r}")
            self.settings = job_settings(fields)
            self.sinks = {output.sink.__name__: output.sink for output in outputs if output.sink}
            if len(self.sinks) < len({output.sink for output in outputs} - {None}):
                raise ValueError("two sink classes have the same name. Rename one")
        self.name = name
        self._fields = fields
        self._outputs = [output.vertex for output in outputs]
        check_variables(in_order(self._outputs))
        self._params = dict(context.params)
        """The params that the file's top level could read while it built the pipeline."""
        self._is_unpickled = False
        self._file = None if is_loading.get() else SourceFile.being_run()
        if not is_loading.get():
            with_paths(self.settings, self._outputs)
            if any(map(is_remote, sources_of(self._outputs))):
                self._inspect_from_client()

    @classmethod
    def load(
        cls, path: str | os.PathLike[str], *, check_inputs: bool = True, **fields: Any
    ) -> "Job":
        """A class method that returns the `job` defined in a Python file.

        `fields` override the job's own, but `files` and `params` add to them. The file's top level
        sees these `params` as `podreduce.params`. Without `check_inputs`, a wrong column name is
        not reported until the job starts.
        """
        with CallSite.of_caller().blamed():
            given = job_settings({key: fields[key] for key in fields.keys() & {"params", "files"}})
        file = SourceFile.load(Path(path), given.params)
        job = file.names.get("job")
        if not isinstance(job, Job):
            raise PipelineError(f"{path} doesn't define job = podreduce.Job(...) at its top level")
        job._file, job.name = file, fields.pop("name", job.name)
        files = [*job.settings.files, *given.files]
        job._fields |= fields | {"params": job.settings.params | given.params, "files": files}
        job.settings = job._with()
        if check_inputs:
            job._inspect_from_client()
        return job

    def run(
        self,
        *,
        slots: int | None = None,
        resumable: bool | None = None,
        redo: str | Sequence[str] | None = None,
        keep_finished: bool | None = None,
        debug: bool = False,
        sample: float | None = None,
        profile: str | os.PathLike[str] | None = None,
    ) -> JobResult:
        """Runs the job on this machine, and returns a `JobResult` or raises `JobFailed`.

        `slots` is the number of parallel tasks, by default one per core. The other arguments match
        the options of `podreduce run`. Relative paths start from the current folder.
        """
        stop_loading("job.run()")
        settings = self._with(resumable=resumable, redo=redo, keep_finished=keep_finished)
        with self._packed(settings, is_local=True) as spec:
            result: JobResult = _client().run(self._name, spec, slots, debug, sample, profile)
        return result

    def submit(
        self,
        namespace: str | None = None,
        *,
        name: str | None = None,
        replace: bool = False,
        staging: str | None = None,
        context: str | None = None,
        kubeconfig: str | None = None,
        resumable: bool | None = None,
        redo: str | Sequence[str] | None = None,
        keep_finished: bool | None = None,
    ) -> SubmittedJob:
        """Creates the job on the cluster, and returns a `SubmittedJob` to `wait()` on.

        The arguments match the options of `podreduce submit`. `name` stands for one run, so a retry
        attaches to it. Without `name`, a job that has ended runs again only with `replace`.
        """
        stop_loading("job.submit()")
        settings = self._with(resumable=resumable, redo=redo, keep_finished=keep_finished)
        cluster = {"namespace": namespace, "context": context, "kubeconfig": kubeconfig}
        with self._packed(settings, is_local=False) as spec:
            job: SubmittedJob = _client().Submitted(
                name or self._name, spec, staging, cluster, replace=replace, names_run=bool(name)
            )
        return job

    def manifest(self) -> dict[str, Any]:
        """Returns the MapReduceJob as a dict. The job must be defined at a file's top level."""
        stop_loading("job.manifest()")
        manifest: dict[str, Any] = _client().manifest(self._name, self.spec())
        return manifest

    def spec(self) -> JobSpec:
        """The job with its file as `code`, and that file's own modules among its `files`."""
        if not self._is_in_file:
            raise PipelineError(
                "this job would have to be pickled, and a manifest can't hold a pickle. Use "
                "job.submit(), or assign it to `job` at the top level of a file, outside any "
                '`if __name__ == "__main__":`'
            )
        return self._as_source(self._with())

    def explain(self) -> str:
        """Returns the plan as text: each step with its inputs, shuffle and join strategy."""
        rewrites = None if is_loading.get() else self._inspect_from_client()
        nodes = compile_steps(with_branches(self._outputs, self.settings), rewrites, None)
        return explain(connect(with_extra_steps(nodes)))

    def inspect(self, spec: JobSpec, storage: Storage | None) -> _Inspected:
        """For a worker, or without `storage` for `validate`: checks the spec and the inputs."""
        if spec.origin.digest and spec.origin.digest != self._digest(spec.origin.modules):
            raise PipelineError(
                "the job's code builds a different pipeline here than where it was started: a "
                f"path, an expression or a value that a function uses has changed. {RUNS_AGAIN}"
            )
        check_agrees(spec, self._outputs, self.settings, self._fields)
        inspector = Inspector(spec, storage) if storage else ClientInspector(spec, remote=True)
        return _Inspected(self._rewrites(spec, inspector), self._digest(None))

    def nodes(self, spec: JobSpec, inspected: _Inspected | None) -> Sequence[Node]:
        """For a worker: the steps."""
        if inspected is None:
            check_agrees(spec, self._outputs, self.settings, self._fields)
        elif inspected.digest != self._digest(None):
            raise PipelineError(
                "the job's code has built a different pipeline in this task than in the first, "
                "probably because it uses the time or a random number. Pass such values as params"
            )
        context.params.update(self.settings.params | context.params)
        rewrites = inspected.rewrites if inspected else None
        nodes = compile_steps(with_branches(self._outputs, spec), rewrites, spec.origin.folder)
        return [replace(node, feeds=tuple(map(_with_reader, node.feeds))) for node in nodes]

    def __getstate__(self) -> dict[str, Any]:
        # The vertices come first, each after its inputs, or a long pipeline would recurse too deep.
        state = {"_vertices": in_order(self._outputs), **vars(self)}
        return state | {"_file": None, "_is_unpickled": True}

    @property
    def _name(self) -> str:
        """A name that ends in a dash gets a random ending on the cluster."""
        return self.name or (name_from_file(self._file.path) if self._file else "pipeline-")

    @property
    def _is_in_file(self) -> bool:
        return self._file is not None and self._file.defines(self)

    def _with(self, **overrides: Any) -> JobSpec:
        given = {name: value for name, value in overrides.items() if value is not None}
        params = {"params": self._params | self._fields.get("params", {})}
        try:
            return job_settings(self._fields | params | given)
        except ValueError as error:
            raise PipelineError(str(error)) from None

    @contextmanager
    def _packed(self, settings: JobSpec, is_local: bool) -> Iterator[JobSpec]:
        """A local run pickles where it can, so that the script's top level runs only once."""
        check_variables(in_order(self._outputs))  # A loop may have gone on since `Job(...)`.
        if self._is_in_file and not (is_local and self._file and self._file.line):
            yield self._as_source(settings)
            return
        from podreduce.pipeline.pickling import pickled_into

        sites = [vertex.site for vertex in in_order(self._outputs)]
        with tempfile.TemporaryDirectory(prefix="podreduce-") as folder:
            try:
                origin = OriginSpec(source=self._file.digest() if self._file else None)
                spec = with_paths(settings, self._outputs).model_copy(update={"origin": origin})
                spec = self._with_digest(pickled_into(spec, self, sites, Path(folder)))
            except PipelineError:
                if not self._is_in_file:
                    raise
                spec = self._as_source(settings)
            yield spec

    def _as_source(self, settings: JobSpec) -> JobSpec:
        assert self._file
        return self._with_digest(self._file.added_to(with_paths(settings, self._outputs)))

    def _with_digest(self, spec: JobSpec) -> JobSpec:
        """Lets workers that run the job's files again check that they build the same pipeline."""
        if not spec.origin.modules:
            return spec
        origin = spec.origin.model_copy(update={"digest": self._digest(spec.origin.modules)})
        return spec.model_copy(update={"origin": origin})

    def _rewrites(self, spec: JobSpec, inspector: Inspector) -> list[Rewrite]:
        order = with_branches(self._outputs, spec)
        for vertex in order:
            inspector.check(vertex)
        return push_down(order, inspector)

    def _inspect_from_client(self) -> list[Rewrite]:
        return self._rewrites(self.settings, ClientInspector(self.settings, remote=True))

    def _digest(self, modules: Sequence[str] | None) -> str:
        """With `modules` None, it leaves out mutable values, which a task may have changed."""
        if self._is_unpickled and modules is None:
            return ""
        order = in_order(self._outputs)
        places = {vertex: place for place, vertex in enumerate(order)}
        graph = [(vertex.operation, [places[own] for own in vertex.inputs]) for vertex in order]
        return fingerprint((graph, self.sinks), modules or (), state=modules is not None)


def _with_reader(feed: Feed) -> Feed:
    """A reader that is given by name is looked up where it runs."""
    if feed.reader or not (feed.external and feed.external.reader):
        return feed
    return replace(feed, reader=resolve(sys.modules[MODULE_NAME], feed.external.reader))


def _client() -> Any:
    """The worker's only way to the operator's package."""
    return import_module("podreduce_operator.client.pipelines")
