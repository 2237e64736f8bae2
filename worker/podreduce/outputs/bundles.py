"""One staged file for all of a task's small partitions, which later tasks merge into parts.

A bundle is Arrow frames in the order of their folders, then an index, then the index's length.
"""

import io
import pickle
from collections.abc import Iterable, Iterator, Mapping, Sequence
from itertools import accumulate, groupby
from operator import itemgetter
from pathlib import Path
from typing import NamedTuple

import pyarrow as pa

from podreduce.formats.intermediate import from_frame
from podreduce.model.quantity import MIB
from podreduce.outputs.partitions import Spill
from podreduce.storage import AttemptFolder, FileInfo, Storage

_PREFIX = "_bundles/"
_LENGTH_BYTES = 8


class Index(NamedTuple):
    frames: dict[str, list[int]]
    """The sizes of each folder's frames."""
    schema: pa.Schema | None
    """A schema that fits all of the rows. None for line formats."""


class Run(NamedTuple):
    """Consecutive tasks' rows for one partition. They become one part, numbered as the first."""

    folder: str
    first: int
    last: int
    size: int


def is_bundle(path: str) -> bool:
    return path.startswith(_PREFIX)


def by_task(parts: Mapping[str, FileInfo]) -> dict[int, FileInfo]:
    return {int(path.removeprefix(_PREFIX)): parts[path] for path in parts if is_bundle(path)}


def path_of(task: int) -> str:
    return f"{_PREFIX}{task}"


def write_bundle(
    folder: AttemptFolder,
    task: int,
    spill: Spill[str],
    names: Sequence[str],
    schema: pa.Schema | None,
) -> None:
    with folder.create(path_of(task)) as file:
        frames = {name: [file.write(frame) for frame in spill.frames(name)] for name in names}
        length = file.write(pickle.dumps(Index(frames, schema)))
        file.write(length.to_bytes(_LENGTH_BYTES))


def read_index(storage: Storage, file: FileInfo) -> Index:
    end = file.size - _LENGTH_BYTES
    with storage.open(file, end, _LENGTH_BYTES) as reader:
        reader.traffic = None
        length = int.from_bytes(reader.read())
        reader.seek(end - length)
        index: Index = pickle.loads(reader.read(length))
    return index


def read_frames(
    storage: Storage, file: FileInfo, wanted: Iterable[str] | None = None
) -> Iterator[tuple[str, bytes]]:
    """Each frame of the wanted folders, with its folder. They come in one request."""
    frames = read_index(storage, file).frames
    starts = dict(zip(frames, accumulate(map(sum, frames.values()), initial=0), strict=False))
    folders = sorted(frames if wanted is None else frames.keys() & wanted)
    if not folders:
        return
    start, end = starts[folders[0]], starts[folders[-1]] + sum(frames[folders[-1]])
    with storage.open(file, start, end - start) as unbuffered:
        unbuffered.traffic = None
        reader = io.BufferedReader(unbuffered, min(end - start, MIB))
        for folder in folders:
            reader.seek(starts[folder])
            for size in frames[folder]:
                yield folder, reader.read(size)


def read_runs(
    storage: Storage, bundles: Mapping[int, FileInfo], runs: Sequence[Run], scratch: Path
) -> Iterator[tuple[Run, Iterator[pa.RecordBatch]]]:
    """Each run's rows, in the order of their tasks. They are regrouped on scratch."""
    if not runs:
        return
    first, last = min(run.first for run in runs), max(run.last for run in runs)
    tasks = [task for task in sorted(bundles) if first <= task <= last]
    filesystem = storage.filesystem(bundles[first].url)
    are_small = sum(run.size for run in runs) < len(tasks) * MIB
    with Spill[tuple[Run, int]](scratch) as spill:

        def fetch(task: int) -> None:
            own = {run.folder: run for run in runs if run.first <= task <= run.last}
            for folder, frame in read_frames(storage, bundles[task], own):
                spill.add((own[folder], task), frame)
            storage.context.pulse()

        list(filesystem.each(fetch, tasks) if are_small else map(fetch, tasks))
        for run, keys in groupby(sorted(spill.sizes), itemgetter(0)):
            yield run, (from_frame(frame) for key in keys for frame in spill.frames(key))
