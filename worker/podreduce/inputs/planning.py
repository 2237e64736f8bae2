"""Lists a job's inputs and divides them into splits. It reads no data, but to count lines."""

from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from fnmatch import fnmatchcase
from itertools import islice, takewhile
from operator import eq

from podreduce.formats.faults import bad_input, fail_job, named_faults
from podreduce.formats.pieces import Piece
from podreduce.formats.sources import Reading, Source
from podreduce.formats.text.content import is_stream
from podreduce.formats.text.reader import pieces_of_lines
from podreduce.inputs.custom import ReaderClass, list_custom_splits
from podreduce.inputs.packing import (
    LARGEST_SPLIT,
    Extent,
    default_split_size,
    pack_extents,
    refuse_too_many,
)
from podreduce.inputs.splits import Split
from podreduce.model.errors import JobError, Reason
from podreduce.model.quantity import MIB
from podreduce.model.reports import MAX_TASKS
from podreduce.model.spec.inputs import InputSpec
from podreduce.model.spec.job import JobSpec
from podreduce.storage import Block, FileInfo, Replica, Storage
from podreduce.storage.urls import parse

HADOOP_SLACK = 1.1
"""Hadoop lets a file's last split be this much larger than the others."""

Located = list[tuple[FileInfo, list[Block]]]


def plan_splits(
    spec: JobSpec,
    storage: Storage,
    *,
    slots: int,
    job_slots: int,
    whole_up_to: int | None = None,
    readers: Mapping[int, ReaderClass] | None = None,
) -> list[Split]:
    """The first round's splits, in the inputs' order.

    `slots` are those of this worker, and `job_slots` all that the job may get. `readers` has the
    class of each input that names one. With `whole_up_to`, files of that size stay whole, and so
    do any that Hadoop would not cut: a command that skips a header line relies on it.
    """
    splits: list[Split] = []
    inputs: dict[int, Located] = {}
    for index, given in enumerate(spec.inputs):
        if readers and index in readers:
            splits += list_custom_splits(readers[index](given.path), index)
            continue
        _check_encoding(given)
        located = _located(storage, list_files(given, storage))
        if given.lines_per_split:
            splits += islice(_by_lines(spec, index, storage, located), MAX_TASKS + 1)
        else:
            inputs[index] = located
    uncut = 0 if whole_up_to is None or spec.split_size else _largest_uncut(inputs, whole_up_to)
    extents: dict[int | None, list[Extent]] = {
        index: [
            extent
            for file, blocks in located
            for extent in _extents(spec, spec.inputs[index], file, blocks, file.size <= uncut)
        ]
        for index, located in inputs.items()
    }
    splits += _divide(spec, extents, slots, job_slots)
    refuse_too_many(len(splits))
    return sorted(splits, key=lambda split: split.input or 0)


def plan_intermediate_splits(
    spec: JobSpec, storage: Storage, files: Sequence[FileInfo], *, slots: int, job_slots: int
) -> list[Split]:
    """The splits of a later round, over the parts that the round before it wrote."""
    located = _located(storage, files)
    extents = [
        extent for file, blocks in located for extent in _by_block(file, blocks, coarse=True)
    ]
    return _divide(spec, {None: extents}, slots, job_slots)


def _divide(
    spec: JobSpec, extents: dict[int | None, list[Extent]], slots: int, job_slots: int
) -> list[Split]:
    everything = [extent for listed in extents.values() for extent in listed]
    total = sum(extent.weight for extent in everything)
    size = spec.split_size or default_split_size(total, slots, job_slots)
    refuse_too_many(sum(piece.size for piece, _, _ in everything if piece.splittable) / size)
    exact = spec.split_size is not None
    return [
        split
        for index, listed in extents.items()
        for split in pack_extents(index, listed, size, exact=exact)
    ]


def _located(storage: Storage, files: Sequence[FileInfo]) -> Located:
    return list(zip(files, storage.locate(files), strict=True))


def _largest_uncut(inputs: dict[int, Located], least: int) -> float:
    """Hadoop aims at two splits, of at most a block each."""
    total = sum(file.size for located in inputs.values() for file, _ in located)
    return HADOOP_SLACK * max(least, min(total / 2, LARGEST_SPLIT))


def _check_encoding(given: InputSpec) -> None:
    try:
        "a".encode(given.encoding or "utf-8")
    except LookupError:
        raise JobError(
            Reason.INVALID_JOB,
            f"`encoding` {given.encoding!r} is not a text encoding such as cp1252 or utf-16",
        ) from None


def list_files(given: InputSpec, storage: Storage) -> list[FileInfo]:
    """A pattern is tried on the names of a file and its folders below the input's own path."""
    found = storage.find(given.path)
    if not given.exclude:
        return found
    root = str(parse(given.path)).split("/")

    def is_excluded(file: FileInfo) -> bool:
        *folders, name = file.url.split("/")
        shared = sum(takewhile(bool, map(eq, folders, root)))
        return any(_matches([*folders[shared:], name], pattern) for pattern in given.exclude)

    kept = [file for file in found if not is_excluded(file)]
    if found and not kept:
        raise JobError(Reason.INPUT_NOT_FOUND, f"`exclude` leaves no file of input {given.path}")
    return kept


def _matches(names: list[str], pattern: str) -> bool:
    wanted = pattern.strip("/").split("/")
    return any(
        all(map(fnmatchcase, names[start:], wanted))
        for start in range(len(names) - len(wanted) + 1)
    )


def _extents(
    spec: JobSpec, given: InputSpec, file: FileInfo, blocks: list[Block], keep_whole: bool
) -> list[Extent]:
    if given.format in ("parquet", "sequencefile"):  # These are packed inside, whatever the name.
        return _by_block(file, blocks, coarse=True)
    if keep_whole or given.format == "wholefile" or is_stream(given, file.url):
        return [_in_one_place(Piece(file, 0, file.size, splittable=False), blocks)]
    if given.format == "csv" and (given.csv is None or given.csv.multiline):
        return _csv_extents(spec, file, blocks)
    return _by_block(file, blocks)


def _csv_extents(spec: JobSpec, file: FileInfo, blocks: list[Block]) -> list[Extent]:
    """To prove where its first row starts, a task may look `maxRecordSize` ahead.

    That costs next to nothing on a disk. Over a network, it has to stay within the task's piece.
    """
    if spec.split_size or not parse(file.url).scheme:
        return _by_block(file, blocks)
    least = min(spec.max_record_size, file.size)
    if all(block.length >= least for block in blocks[:-1]):
        return [extent._replace(least=least) for extent in _by_block(file, blocks)]
    return [
        _in_one_place(Piece(file, start, min(start + least, file.size), splittable=False), blocks)
        for start in range(0, file.size, least)
    ]


def _by_block(file: FileInfo, blocks: list[Block], coarse: bool = False) -> list[Extent]:
    return [
        Extent(Piece(file, block.start, block.start + block.length, coarse=coarse), block.replicas)
        for block in blocks or [Block(0, file.size, ())]
    ]


def _in_one_place(piece: Piece, blocks: list[Block]) -> Extent:
    """The piece, on the datanodes that hold the most of it."""
    held = Counter[Replica]()
    for start, length, replicas in blocks:
        overlap = min(start + length, piece.end) - max(start, piece.start)
        held.update(dict.fromkeys(replicas if overlap > 0 else (), overlap))
    most = max(held.values(), default=0)
    return Extent(piece, tuple(replica for replica, size in held.items() if size == most))


def _by_lines(spec: JobSpec, index: int, storage: Storage, located: Located) -> Iterator[Split]:
    given = spec.inputs[index]
    for file, blocks in located:
        if is_stream(given, file.url):
            raise bad_input(file.url, "`linesPerSplit` needs files that are unpacked and in UTF-8")
        with named_faults(file.url), Source(storage, file) as source:
            whole = Piece(file, 0, file.size)
            reading = Reading(given, whole, source, spec.max_record_size, MIB, fail_job)
            for piece in pieces_of_lines(reading, given.lines_per_split or 1):
                storage.site.pulse()
                yield Split(index, (piece,), _in_one_place(piece, blocks).replicas)
