"""What a stage is, and what it knows of the attempt that it runs in.

A stage turns an iterator of batches into another. A mapper's batches come as chunks of its
split, and a reducer's as sorted groups.
"""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, field
from pathlib import Path

import pyarrow as pa

from podreduce.formats.chunks import Chunk
from podreduce.inputs.splits import Split
from podreduce.model.attempts import Attempt
from podreduce.model.quantity import MIB
from podreduce.model.spec.inputs import InputSpec
from podreduce.model.spec.job import JobSpec
from podreduce.shuffle.groups import Groups
from podreduce.stages.bad_records import BadRecords
from podreduce.stages.graph import Node

Batches = Iterator[pa.RecordBatch]
Mapper = Callable[[Iterator[Chunk]], Batches]
Reducer = Callable[[Iterator[Groups]], Batches]
"""A combiner has this shape too."""


@dataclass
class Findings:
    """What only the data can tell about a step. Merging them gives the same in any order."""

    fields: set[str] = field(default_factory=set)
    """Those of an aggregate's fields that some record has."""
    meanings_of_by: set[int] = field(default_factory=set)
    key_kinds: set[tuple[int, str, str]] = field(default_factory=set)
    """In a join: an input, a place in its keys, and a kind of value found there."""
    schemas: dict[int, set[pa.Schema]] = field(default_factory=dict)
    """For a batch reducer: the columns that each input's maps wrote."""


@dataclass(frozen=True, kw_only=True)
class TaskContext:
    spec: JobSpec
    node: Node
    """The step that the attempt is part of."""
    job_name: str
    job_uid: str
    attempt: Attempt
    scratch: Path
    memory: int
    """The slot's whole budget."""
    shuffle_memory: int
    pulse: Callable[[], None]
    maps: int = 0
    reducers: int = 0
    """How many tasks of each kind the round has. They are 0 while it is being planned."""
    started_at: float
    """When the job was first planned, in seconds since the epoch. It is SQL's `now()`."""
    schemas: Sequence[pa.Schema] = ()
    """For a step of table operations: those of its inputs."""
    stored_side: int = 0
    """For a join: the side that its third input stands in for."""
    split: Split | None = None
    """What a map task reads."""
    bad_records: BadRecords | None = None
    """Where a map task sets records aside, if the job allows any."""
    findings: Findings = field(default_factory=Findings)
    """A map task adds to them, and a reduce task has those of all the maps."""

    @property
    def bulk_bytes(self) -> int:
        """How many bytes of rows may wait for one query."""
        return min(self.memory // 32, 16 * MIB)

    @property
    def source(self) -> InputSpec | None:
        """The input that the split is part of. None for the result of an earlier step."""
        return self.node.feeds[self.split.input].external if self.split else None
