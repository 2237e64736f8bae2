"""Shares out the work on an output's staged parts among the tasks of one more round."""

import re
from collections import defaultdict
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field
from functools import partial

import pyarrow as pa

from podreduce.model.quantity import KIB, MIB
from podreduce.outputs import bundles
from podreduce.outputs.bundles import Run
from podreduce.storage import FileInfo, Storage

SMALLEST_TASK, LARGEST_TASK = 32 * MIB, 256 * MIB
_PIECE_COST, _FILE_COST = 4 * KIB, 256 * KIB
"""The overhead, as bytes, of reading one task's rows for a partition, and of creating a file."""
_INDEXES_HELD = 16


@dataclass
class Rewrite:
    """One task."""

    schema: pa.Schema | None
    bundles: Mapping[int, FileInfo]
    """All of the output's, by the task that wrote each."""
    runs: list[Run] = field(default_factory=list)
    parts: dict[str, FileInfo] = field(default_factory=dict)
    """The parts to rewrite with `schema`."""
    size: int = 0


def shared_out(
    storage: Storage,
    parts: Mapping[str, FileInfo],
    narrower: Mapping[str, FileInfo],
    schema: pa.Schema | None,
    slots: int,
) -> list[Rewrite]:
    bundled, rewrites = bundles.by_task(parts), list[Rewrite]()
    total = sum(file.size for file in (*bundled.values(), *narrower.values()))
    limit = min(max(total // slots, SMALLEST_TASK), LARGEST_TASK)

    def task_for(size: int) -> Rewrite:
        if not rewrites or rewrites[-1].size + size > limit:
            rewrites.append(Rewrite(schema, bundled))
        rewrites[-1].size += size + _FILE_COST
        return rewrites[-1]

    for run in sorted(_runs(storage, parts, limit)):
        task_for(run.size).runs.append(run)
    for path, file in narrower.items():
        task_for(file.size).parts[path] = file
    return rewrites


def _runs(storage: Storage, parts: Mapping[str, FileInfo], limit: int) -> Iterator[Run]:
    """A run ends at a task that wrote a part of its own, so that sorted rows stay in order."""
    bundled, with_parts = bundles.by_task(parts), defaultdict(set)
    for path in parts:
        if found := re.fullmatch(r"(.*)/part-(\d+)[^/]*", path):
            with_parts[found[1]].add(int(found[2]))
    open_runs: dict[str, Run] = {}
    ordered = sorted(bundled)
    for start in range(0, len(ordered), _INDEXES_HELD):
        tasks = ordered[start : start + _INDEXES_HELD]
        files = [bundled[task] for task in tasks]
        indexes = storage.filesystem(files[0].url).each(partial(bundles.read_index, storage), files)
        for task, index in zip(tasks, indexes, strict=True):
            for folder, frames in index.frames.items():
                size = sum(frames) + _PIECE_COST
                run = open_runs.get(folder) or Run(folder, task, task, 0)
                is_parted = not with_parts[folder].isdisjoint(range(run.last, task))
                if run.size and (is_parted or run.size + size > limit):
                    yield run
                    run = Run(folder, task, task, 0)
                open_runs[folder] = Run(folder, run.first, task, run.size + size)
    yield from open_runs.values()
