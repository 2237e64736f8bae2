"""A round's plan, which is written to staging once and then read by all of the round's tasks."""

import pickle
from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from typing import Any, NamedTuple

import pyarrow as pa

from podreduce.inputs.splits import Split
from podreduce.model.spec.output import OutputSpec
from podreduce.outputs.rewrites import Rewrite
from podreduce.records.shape import Shape
from podreduce.resuming.choice import Resumption
from podreduce.resuming.records import KeptTask
from podreduce.stages.context import EarlierRound
from podreduce.stages.graph import Graph, Node
from podreduce.stages.tables.broadcasts import Broadcast, Input
from podreduce.storage import Staging
from podreduce.storage.staging.manifest import Manifest
from podreduce.tasks.host import Worker


class Listing(NamedTuple):
    """The files and tables that one step reads, as they were when the job started."""

    shapes: dict[int, Shape]
    """By the number of the step's feed. A reader class has none."""
    splits: list[Split]


@dataclass(frozen=True, kw_only=True)
class JobPlan:
    """What the first plan task finds out, and each later one brings up to date. Keys are steps."""

    started_at: float
    steps: tuple[str, ...]
    outputs: dict[str, OutputSpec]
    shapes: dict[str, Shape]
    """Of each step's result."""
    listings: dict[str, Listing]
    """Of the steps that have yet to run."""
    inspected: object = None
    """What a pipeline found out about its inputs, from which every task builds the same graph."""
    earlier: tuple[EarlierRound, ...] = ()
    rounds: tuple[str, ...] = ()
    """The step of each round that this run has planned."""
    files: dict[str, Manifest] = field(default_factory=dict)
    """The results of finished steps, for as long as a step or the commit needs them."""
    joins: dict[str, Broadcast] = field(default_factory=dict)
    """The steps that were skipped, because the tasks that read their results compute those."""
    folded: frozenset[str] = frozenset()
    """The steps that store, in place of their rows, the states of the aggregate that reads them."""
    bad_records: Manifest = field(default_factory=dict)
    """Those of the steps without an output, which are published with the first output."""
    targets: dict[str, Any] = field(default_factory=dict)
    """What each output's sink found out when the job started."""
    rewritten: frozenset[str] = frozenset()
    """The outputs whose parts have had their round of rewrites."""
    kept: str = ""
    """The key of the folders in which a resumable job keeps its work."""
    resumption: Resumption | None = None
    identity: str = ""
    """Tells a later run of the same job that this one's commit is its own."""
    commit_id: str = ""
    """That of an earlier run's commit, which this one completes."""
    is_published: bool = False
    """The earlier run's commit is complete by now, so no step has to run."""


@dataclass(frozen=True, kw_only=True)
class RoundTasks:
    """A round's tasks."""

    splits: list[Split]
    inputs: dict[int, Input] = field(default_factory=dict)
    """How the splits of each of the step's feeds are read."""
    reducers: int = 0
    reduces_in_map: bool = False
    """There is one map task, which does the reducer's work too."""
    slots_per_query: int = 1
    """Whose cores and memory a map task's query has. With 0, no query aggregates."""
    folds_for: str = ""
    """The step whose partial aggregate the reducers do."""
    boundaries: Sequence[Any] = ()
    """For a total order."""
    schemas: Sequence[pa.Schema] = ()
    """Of the inputs of a step of table operations."""
    stored_side: int = 0
    strategy: str = ""
    """What was chosen from the data's sizes, in words."""
    join: Broadcast | None = None
    """In place of any tasks: the step is left to those that read its result."""
    rewrites: list[Rewrite] = field(default_factory=list)
    """If there are any, the step has run already, and each task does one of these."""
    kept_as: str = ""
    """The name under which a resumable job records each task of a map-only round."""
    kept_tasks: dict[int, KeptTask] = field(default_factory=dict)
    """Those that an earlier run finished."""


@dataclass(frozen=True, kw_only=True)
class Plan:
    job: JobPlan
    step: int
    tasks: RoundTasks

    def node_in(self, graph: Graph) -> Node:
        return node_to_run(graph, self.job, self.step)


def node_to_run(graph: Graph, job: JobPlan, step: int) -> Node:
    node = graph.nodes[step]
    if any(run.step == step for run in job.earlier):
        node = node.repeated()
    return replace(node, output=job.outputs.get(node.name))


_last_read: dict[tuple[str, int, int], Plan] = {}


def read_plan(worker: Worker, staging: Staging, round_number: int, number: int | None) -> Plan:
    assert number is not None, "a round's tasks start once its plan is accepted"
    name = (worker.job_uid, round_number, number)
    if name not in _last_read:
        forget_plans()
        _last_read[name] = pickle.loads(staging.read_plan(round_number, number))
    return _last_read[name]


def forget_plans() -> None:
    _last_read.clear()
