"""Finds the formats and columns of a pipeline's inputs, and checks each call against them."""

import threading
import time
from collections.abc import Callable
from concurrent.futures import Future
from pathlib import Path
from typing import TypeVar
from weakref import WeakKeyDictionary

import pyarrow as pa

from podreduce.formats.registry import format_named
from podreduce.inputs.detection import detect_format
from podreduce.model.errors import AttemptError, JobError, Reason, StorageError
from podreduce.model.paths import anchored
from podreduce.model.spec.inputs import InputSpec
from podreduce.model.spec.job import JobSpec
from podreduce.model.spec.output import OutputSpec
from podreduce.pipeline.fields import validated
from podreduce.pipeline.vertex import Branch, Named, Scan, Union, Vertex
from podreduce.stages.declarations import Step
from podreduce.stages.graph import Feed, Graph, Node
from podreduce.stages.operations import Chain, Where
from podreduce.stages.tables.schemas import UNKNOWN, as_known, schema_after
from podreduce.stages.tables.steps import source_schema
from podreduce.storage import Storage, StorageContext
from podreduce.storage.urls import parse
from podreduce.tasks.reading import source_of

Found = TypeVar("Found")

CLIENT_SECONDS = 5
"""How long a client looks at one input. What it misses, the job's first task reports."""


class Inspector:
    """For the first plan task, where an input that can't be read fails the job."""

    def __init__(self, spec: JobSpec, storage: Storage) -> None:
        self._spec, self._storage = spec, storage
        self._schemas: WeakKeyDictionary[Vertex, pa.Schema] = WeakKeyDictionary()
        self.sources: WeakKeyDictionary[Vertex, InputSpec] = WeakKeyDictionary()
        """Each scan's input, with its format filled in."""

    def check(self, vertex: Vertex) -> None:
        """The vertex's inputs must have been checked already."""
        operation = vertex.operation
        with vertex.site.blamed():
            if isinstance(operation, Scan):
                self.sources[vertex] = self._with_format(operation.source)
            elif not isinstance(operation, Step | OutputSpec):
                condition = operation.condition if isinstance(operation, Where) else None
                inputs = [self.schema(own, condition) for own in vertex.inputs]
                own = Chain() if isinstance(operation, Named | Branch | Union) else operation
                self._schemas[vertex] = as_known(schema_after(own, *inputs))

    def schema(self, vertex: Vertex, condition: str | None = None) -> pa.Schema:
        """It is open if only the data can tell. Partitions that fail `condition` aren't listed."""
        if vertex in self.sources and vertex not in self._schemas:
            source = self.sources[vertex]
            if condition and not source.where and format_named(source.format).has_schema:
                source = source.model_copy(update={"where": condition})
            if source.format and not source.reader:
                found = self._look(source, self._stored_schema)
                self._schemas[vertex] = UNKNOWN if found is None else found
        return self._schemas.get(vertex, UNKNOWN)

    def _with_format(self, source: InputSpec) -> InputSpec:
        if source.format or source.reader:
            return source
        found = self._look(source, lambda own: detect_format(own.path, self._storage, own.exclude))
        return validated(InputSpec, {**dict(source), "format": found}) if found else source

    def _stored_schema(self, source: InputSpec) -> pa.Schema:
        shape, feed = None, Feed(source, Chain())
        if format_named(source.format).has_schema:
            node = Node("", (feed,), Step())
            shape = source_of(self._spec, Graph((node,)), node, 0, self._storage).shape()
        # It is read with the columns of its `where` too, but they are no part of the dataset.
        schema = source_schema(feed, shape)
        fields = [field for field in schema if field.name in (source.columns or [field.name])]
        return pa.schema(fields, schema.metadata)

    def _look(self, source: InputSpec, look: Callable[[InputSpec], Found]) -> Found | None:
        folder = self._spec.origin.folder
        return look(anchored(Path(folder), source) if folder else source)


class ClientInspector(Inspector):
    """Skips inputs that don't exist yet, or that only the workers can reach."""

    def __init__(self, spec: JobSpec, *, remote: bool) -> None:
        super().__init__(spec, Storage())
        self._remote, self._deadline = remote, 0.0
        self._unreachable: set[tuple[str, str]] = set()

    def _look(self, source: InputSpec, look: Callable[[InputSpec], Found]) -> Found | None:
        source = anchored(Path(self._spec.origin.folder or Path.cwd()), source)
        server = parse(source.path)[:2] if is_remote(source) else None
        if server and (not self._remote or server in self._unreachable):
            return None
        # A new one each time, since it remembers the tables that it has read.
        context = StorageContext(patience=0, pulse=self._check_time)
        self._storage = Storage(self._spec.hdfs, self._spec.s3, context)
        self._deadline = time.monotonic() + CLIENT_SECONDS
        try:
            return _in_time(lambda: look(source)) if server else look(source)
        except (AttemptError, OSError) as error:
            reason = error.reason if isinstance(error, JobError) else None
            if reason is Reason.BAD_INPUT or (reason is Reason.INVALID_JOB and not server):
                raise
            if server and reason is not Reason.INPUT_NOT_FOUND:
                self._unreachable.add(server)
            return None

    def _check_time(self) -> None:
        if time.monotonic() > self._deadline:
            raise StorageError("the input takes too long to list")


def _in_time(look: Callable[[], Found]) -> Found:
    """A server that never answers would hold the storage's own client up for minutes."""
    found: Future[Found] = Future()

    def run() -> None:
        try:
            found.set_result(look())
        except Exception as error:
            found.set_exception(error)

    threading.Thread(target=run, daemon=True).start()
    return found.result(CLIENT_SECONDS)


def is_remote(source: InputSpec) -> bool:
    return not source.reader and bool(source.catalog or parse(source.path).scheme)
