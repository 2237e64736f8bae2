"""Finds where a total order should move from one reducer to the next, by mapping a sample."""

from collections.abc import Iterator, Sequence
from contextlib import closing
from itertools import groupby, islice
from typing import Any

import numpy as np
import pyarrow as pa

from podreduce.formats.chunks import Chunk
from podreduce.inputs.splits import Split, sample_splits
from podreduce.records.keys.definition import keys_to_python
from podreduce.records.shape import Shape
from podreduce.records.types.joining import concat_columns
from podreduce.shuffle.partitioners import choose_boundaries
from podreduce.stages.building import build_mapper, build_scheme
from podreduce.stages.graph import Graph, Node
from podreduce.stages.stage import TaskContext
from podreduce.storage import Storage
from podreduce.tasks.host import Assignment
from podreduce.tasks.plans import JobPlan, RoundTasks
from podreduce.tasks.reading import bad_records_for, read_chunks
from podreduce.tasks.task_run import task_context

_PLACES_PER_REDUCER = 8
_MAX_PLACES = 2000
_CHUNKS_PER_REDUCER = 16
_MAX_CHUNKS = 32
_KEYS_PER_REDUCER = 2000
_MAX_KEYS = 200_000
_MEMORY_PER_SAMPLED_BYTE = 32
"""The keys are copied several times to be sorted, and long ones become Python objects."""


def sample_boundaries(
    assignment: Assignment,
    storage: Storage,
    graph: Graph,
    node: Node,
    job: JobPlan,
    tasks: RoundTasks,
) -> list[Any]:
    step, reducers = node.step, tasks.reducers
    if not step.total_order or reducers < 2:
        return []
    sample = _Sample(min(_KEYS_PER_REDUCER * reducers, _MAX_KEYS), assignment.worker.slot_memory)
    places = sample_splits(tasks.splits, min(_PLACES_PER_REDUCER * reducers, _MAX_PLACES))
    # Files that can't be cut offer few places. And a first chunk may be the short rest of a buffer.
    count = max(2, min(_CHUNKS_PER_REDUCER * reducers // max(len(places), 1), _MAX_CHUNKS))
    bad_records = bad_records_for(assignment)
    for input_index, run in groupby(places, lambda split: split.input):
        some = list(run)
        task = task_context(
            assignment, graph, node, job, tasks, split=some[0], bad_records=bad_records
        )
        mapper = build_mapper(step, node.mapper_of(input_index), task)
        shape = tasks.inputs[input_index].shape
        for batch in mapper(_first_chunks(graph, storage, task, some, shape, count)):
            sample.add(batch["key"])
    if not sample.size:
        return []
    group_keys = build_scheme(task).group_keys(concat_columns(sample.columns))
    return keys_to_python(choose_boundaries(group_keys, reducers))


def _first_chunks(
    graph: Graph,
    storage: Storage,
    task: TaskContext,
    splits: Sequence[Split],
    shape: Shape | None,
    count: int,
) -> Iterator[Chunk]:
    for split in splits:
        chunks = read_chunks(graph, storage, task, split, shape, is_sample=True)
        with closing(chunks):
            yield from islice(chunks, count)
        task.pulse()


class _Sample:
    """Keeps each key with the same chance, which halves whenever they are too many or too large."""

    def __init__(self, limit: int, memory: int) -> None:
        self.columns: list[pa.Array] = []
        self.size = 0
        self._bytes = 0
        self._limit, self._byte_limit = limit, memory // _MEMORY_PER_SAMPLED_BYTE
        self._chance = 1.0
        self._random = np.random.default_rng(0)

    def add(self, keys: pa.Array) -> None:
        self.columns.append(self._thinned(keys, self._chance))
        self.size += len(self.columns[-1])
        self._bytes += self.columns[-1].nbytes
        while self.size > 2 * self._limit or (self._bytes > self._byte_limit and self.size > 2):
            self.columns = [self._thinned(concat_columns(self.columns), 0.5)]
            self.size, self._bytes = len(self.columns[0]), self.columns[0].nbytes
            self._chance /= 2

    def _thinned(self, keys: pa.Array, chance: float) -> pa.Array:
        return keys.take(np.flatnonzero(self._random.random(len(keys)) < chance))
