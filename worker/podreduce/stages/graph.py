"""A job as a graph of steps. A manifest's `steps` and a Python pipeline both become one."""

from abc import ABC, abstractmethod
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any

from podreduce.model.spec.inputs import InputSpec
from podreduce.model.spec.job import JobSpec
from podreduce.model.spec.output import OutputSpec
from podreduce.model.status import StepOutline
from podreduce.stages.declarations import Aggregate, Command, Declared, Step
from podreduce.stages.operations import Chain, Join, TableReducer
from podreduce.storage import Storage


@dataclass(frozen=True)
class Feed:
    """One input of a step."""

    source: InputSpec | str
    """Files or a table, or the name of an earlier step."""
    mapper: Declared | None = None
    """In place of the step's."""
    reader: Any = None
    """The class that the source's `reader` names."""

    @property
    def external(self) -> InputSpec | None:
        """None for the result of a step."""
        return None if isinstance(self.source, str) else self.source

    @property
    def chain(self) -> Chain:
        return self.mapper if isinstance(self.mapper, Chain) else Chain()

    @property
    def label(self) -> str:
        """A reader's `path` may be a connection string, with a password."""
        if isinstance(self.source, str):
            return f"step {self.source}"
        return f"reader {self.source.reader}" if self.source.reader else self.source.path


@dataclass(frozen=True)
class Node:
    """A step, with what it reads and where its result goes."""

    name: str
    feeds: tuple[Feed, ...]
    step: Step
    after: Chain | None = None
    """Row-wise work on what the reducer gives. A step that repeats has none."""
    output: OutputSpec | None = None
    """Without one, the result is stored in staging for later steps."""
    side_of: Join | None = None
    """The step only stores the smaller of its inputs, for this join."""

    @property
    def is_table(self) -> bool:
        """Whether it is made of table operations, and not of a classic mapper and reducer."""
        reducer = self.step.reducer
        if isinstance(reducer, Aggregate):
            return reducer.of_table
        has_chain = self.after or any(isinstance(feed.mapper, Chain) for feed in self.feeds)
        return bool(has_chain or isinstance(reducer, TableReducer))

    @property
    def needs_types(self) -> bool:
        """Whether each column of an earlier step's result has to reach it in one type."""
        reducer = self.step.reducer
        return self.is_table or (isinstance(reducer, Aggregate) and reducer.has_expression)

    def mapper_of(self, feed: int) -> Declared | None:
        return self.feeds[feed].mapper or self.step.mapper

    @property
    def mappers(self) -> list[Declared | None]:
        return [self.mapper_of(feed) for feed in range(len(self.feeds))]

    def reads_bytes(self, feed: int) -> bool:
        """Whether the records reach a command without any Python code seeing them."""
        mapper = self.mapper_of(feed)
        return self.step.has_byte_keys if mapper is None else isinstance(mapper, Command)

    def repeated(self) -> "Node":
        """The step as it runs from the second time on, when it reads its own result."""
        return replace(self, feeds=(Feed(self.name),))


class Pipeline(ABC):
    """What a job's code may define as `job`."""

    sinks: Mapping[str, type] = {}
    """The classes that its outputs name as their `sink`, if they were given as classes."""

    @abstractmethod
    def inspect(self, spec: JobSpec, storage: Storage) -> Any:
        """What `nodes` needs to know of the inputs. Only the first plan task asks."""

    @abstractmethod
    def nodes(self, spec: JobSpec, inspected: Any) -> Sequence[Node]:
        """Each step comes after those that it reads. `inspected` is None where no data is read."""


@dataclass(frozen=True)
class Graph:
    """The steps in the order in which they run. No step both has an output and is read."""

    nodes: tuple[Node, ...]
    writers: tuple[str, ...] = ()
    """The steps that have outputs, in the order in which the job lists those."""

    @property
    def steps(self) -> tuple[Step, ...]:
        return tuple(node.step for node in self.nodes)

    @property
    def outputs(self) -> dict[str, OutputSpec]:
        """By the name of the step that writes each."""
        outputs = {node.name: node.output for node in self.nodes if node.output}
        return {name: outputs[name] for name in self.writers}

    def outline(self) -> tuple[StepOutline, ...]:
        """For the job's status, in which each text is cut to a bounded length."""
        numbers = {node.name: number for number, node in enumerate(self.nodes)}
        return tuple(
            StepOutline(
                name=node.name[:300],
                inputs=[feed.label[:300] for feed in node.feeds if feed.external][:8],
                after=[numbers[f.source] for f in node.feeds if isinstance(f.source, str)][:256],
                output=node.output.path[:300] if node.output else "",
            )
            for node in self.nodes
        )

    def node(self, name: str) -> Node:
        return next(node for node in self.nodes if node.name == name)

    def readers_of(self, name: str) -> Iterator[tuple[Node, int]]:
        """The steps that read this one's result, each with the number of that feed."""
        for node in self.nodes:
            for number, feed in enumerate(node.feeds):
                if feed.source == name:
                    yield node, number
            if node.name == name and node.step.repeat > 1:
                yield node.repeated(), 0

    def downstream(self, *names: str) -> list[Node]:
        """These steps, and all that depend on them."""
        found: dict[str, Node] = {}
        for node in self.nodes:
            read = (feed.source for feed in node.feeds if not feed.external)
            if node.name in names or any(name in found for name in read):
                found[node.name] = node
        return list(found.values())


def connect(nodes: Sequence[Node], more_outputs: Sequence[tuple[str, OutputSpec]] = ()) -> Graph:
    """Gives a step of its own to each output that its step can't write directly.

    A result with two readers is stored first, so that a task that runs again can't give them
    different versions. A step that repeats doesn't know which run is its last.
    """
    wanted = [*((node.name, node.output) for node in nodes if node.output), *more_outputs]
    graph = Graph(tuple(replace(node, output=None) for node in nodes))
    connected = {node.name: node for node in graph.nodes}
    written, writers = [name for name, _ in wanted], []
    for number, (name, output) in enumerate(wanted):
        if written.count(name) == 1 and not any(graph.readers_of(name)):
            writer = replace(connected[name], output=output)
        else:
            copy = f"{name}/output-{written[: number + 1].count(name)}"
            writer = Node(copy, (Feed(name),), Step(), output=output)
        connected[writer.name] = writer
        writers.append(writer.name)
    return Graph(tuple(connected.values()), tuple(writers))
