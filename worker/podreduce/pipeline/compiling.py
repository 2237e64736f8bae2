"""Compiles a pipeline's vertices to steps. Row-wise operations are fused into the open step."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path

from podreduce.model.paths import anchored
from podreduce.model.spec.output import OutputSpec
from podreduce.pipeline.naming import step_names
from podreduce.pipeline.pushdown import Rewrite
from podreduce.pipeline.vertex import Branch, Named, Scan, Union, Vertex
from podreduce.stages.declarations import Aggregate, Step
from podreduce.stages.graph import Feed, Node
from podreduce.stages.operations import Chain, RowOperation, TableReducer


@dataclass(frozen=True)
class _Draft:
    """A step that has not been ended yet."""

    feeds: tuple[Feed, ...]
    """A feed without a mapper gives its records as they are, which may be pairs."""
    step: Step | None = None
    after: tuple[RowOperation, ...] = ()
    name: str = ""
    """The name of the reducer's vertex. Without one, the vertex that ends the step names it."""


def compile_steps(
    order: Sequence[Vertex], rewrites: Sequence[Rewrite] | None, folder: str | None
) -> list[Node]:
    compiler = _Compiler(step_names(order), folder)
    for vertex, rewrite in zip(order, rewrites or [Rewrite()] * len(order), strict=True):
        compiler.add(vertex, rewrite)
    return compiler.nodes


class _Compiler:
    def __init__(self, names: dict[Vertex, str], folder: str | None) -> None:
        self.nodes: list[Node] = []
        self._names, self._folder = names, folder
        self._drafts: dict[Vertex, _Draft] = {}

    def add(self, vertex: Vertex, rewrite: Rewrite) -> None:
        operation, name = vertex.operation, self._names[vertex]
        match operation:
            case Scan(source, reader):
                source = rewrite.source or source
                source = anchored(Path(self._folder), source) if self._folder else source
                draft = _Draft((Feed(source, None, reader),))
            case OutputSpec():
                output = anchored(Path(self._folder), operation) if self._folder else operation
                if isinstance(vertex.inputs[0].operation, Named):
                    self.nodes[-1] = replace(self.nodes[-1], output=output)
                else:
                    self._end(self._drafts[vertex.inputs[0]], name, output)
                return
            case Named():
                draft = self._end(replace(self._drafts[vertex.inputs[0]], name=name), name)
            case Branch():
                draft = self._drafts[vertex.inputs[0]] = self._stored(vertex.inputs[0])
            case Union():
                draft = _Draft(tuple(feed for own in vertex.inputs for feed in self._feeds(own)))
            case Step():
                draft = _Draft((self._records(vertex.inputs[0]),), operation, name=name)
            case _ if isinstance(operation, Aggregate | TableReducer):
                # Each of a join's sides is one feed.
                is_join = len(vertex.inputs) > 1
                feeds = tuple(feed for own in vertex.inputs for feed in self._feeds(own, is_join))
                draft = _Draft(feeds, Step(reducer=operation), name=name)
            case _:
                draft = self._drafts[vertex.inputs[0]]
                draft = draft if rewrite.is_replaced else self._then(draft, operation)
        for later in rewrite.then:
            draft = self._then(draft, later)
        self._drafts[vertex] = draft

    def _then(self, draft: _Draft, operation: RowOperation) -> _Draft:
        if _is_classic(draft):
            draft = self._end(draft, draft.name)
        if draft.step or len(draft.feeds) > 1:
            return replace(draft, after=(*draft.after, operation))
        feed = draft.feeds[0]
        earlier = feed.mapper.operations if isinstance(feed.mapper, Chain) else ()
        return _Draft((replace(feed, mapper=Chain((*earlier, operation))),))

    def _feeds(self, vertex: Vertex, only_one: bool = False) -> list[Feed]:
        """The vertex's rows as a table step's inputs. They are stored first if that is needed."""
        draft = self._drafts[vertex]
        if draft.step or draft.after or (only_one and len(draft.feeds) > 1):
            draft = self._stored(vertex)
        return list(map(_as_rows, draft.feeds))

    def _records(self, vertex: Vertex) -> Feed:
        """For a classic step, which brings its own mapper."""
        draft = self._drafts[vertex]
        if isinstance(vertex.operation, Scan):
            return draft.feeds[0]
        return self._stored(vertex).feeds[0]

    def _stored(self, vertex: Vertex) -> _Draft:
        draft = self._drafts[vertex]
        return draft if _is_stored(draft) else self._end(draft, self._names[vertex])

    def _end(self, draft: _Draft, name: str, output: OutputSpec | None = None) -> _Draft:
        keeps_pairs = _is_classic(draft) or _is_stored(draft)
        feeds = draft.feeds if keeps_pairs else tuple(map(_as_rows, draft.feeds))
        after = Chain(draft.after) if draft.after else None
        self.nodes.append(Node(draft.name or name, feeds, draft.step or Step(), after, output))
        return _Draft((Feed(draft.name or name),))


def _as_rows(feed: Feed) -> Feed:
    return replace(feed, mapper=feed.mapper or Chain())


def _is_classic(draft: _Draft) -> bool:
    return draft.step is not None and draft.feeds[0].mapper is None


def _is_stored(draft: _Draft) -> bool:
    feed = draft.feeds[0]
    return not (draft.step or draft.feeds[1:] or feed.mapper or feed.external)
