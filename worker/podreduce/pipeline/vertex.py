"""A pipeline as the user wrote it: a graph with one vertex for each call."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any

from podreduce.model.spec.inputs import InputSpec
from podreduce.model.spec.job import JobSpec
from podreduce.model.spec.output import OutputSpec
from podreduce.pipeline.errors import CallSite
from podreduce.stages.declarations import Aggregate, Step
from podreduce.stages.operations import RowOperation, TableReducer


@dataclass(frozen=True)
class Scan:
    source: InputSpec
    reader: Any = None
    """The class that `source.reader` names, if the class itself was given."""


@dataclass(frozen=True)
class Union:
    pass


@dataclass(frozen=True)
class Named:
    name: str


@dataclass(frozen=True)
class Branch:
    """One reader's view of a dataset that has several. That reader's filters stop here."""


Operation = (
    Scan | RowOperation | Aggregate | TableReducer | Step | Union | Named | Branch | OutputSpec
)


@dataclass(frozen=True, eq=False)
class Vertex:
    operation: Operation
    inputs: tuple["Vertex", ...]
    site: CallSite


def in_order(outputs: Sequence[Vertex]) -> list[Vertex]:
    """Each vertex once, after its inputs."""
    done: dict[Vertex, None] = {}
    waiting = list(reversed(outputs))
    while waiting:
        if missing := [own for own in waiting[-1].inputs if own not in done]:
            waiting.append(missing[0])
        else:
            done[waiting.pop()] = None
    return list(done)


def with_branches(outputs: Sequence[Vertex], spec: JobSpec) -> list[Vertex]:
    """In order, with a `Branch` between a shared dataset and each of its readers.

    Files are stored already, so each reader can scan them itself, for its own rows and columns.
    But two scans would set the same bad records aside twice.
    """
    order = in_order(outputs)
    readers = Counter(own for vertex in order for own in vertex.inputs)
    copies: dict[Vertex, Vertex] = {}

    def edge(reader: Vertex, read: Vertex) -> Vertex:
        is_files = isinstance(read.operation, Scan) and not read.operation.source.reader
        if is_files and (not spec.max_bad_records or isinstance(reader.operation, Step)):
            return replace(read)
        return Vertex(Branch(), (copies[read],), read.site) if readers[read] > 1 else copies[read]

    for vertex in order:
        copies[vertex] = replace(vertex, inputs=tuple(edge(vertex, own) for own in vertex.inputs))
    return in_order([copies[output] for output in outputs])
