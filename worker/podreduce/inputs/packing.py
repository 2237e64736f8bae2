"""Cuts and packs blocks into even splits, without giving up their locality."""

import math
from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence
from itertools import groupby
from typing import NamedTuple

from podreduce.formats.pieces import Piece, without_cuts
from podreduce.inputs.splits import Split
from podreduce.model.errors import JobError, Reason
from podreduce.model.quantity import KIB, MIB
from podreduce.model.reports import MAX_TASKS
from podreduce.storage import FileInfo, HdfsBlock, Replica

SHARE_OF_A_SLOT = 1 * MIB
"""Less than this is not worth a second task, even in a slot that is there already."""
SHARE_OF_A_NEW_SLOT = 16 * MIB
"""Less than this is done sooner than another pod would start."""
LARGEST_SPLIT = 128 * MIB
"""Bounds the work that a failed attempt loses."""
MAX_DEFAULT_SPLITS = 100_000
"""Past this many, splits grow instead. Whole blocks can double the count, within MAX_TASKS."""
COST_OF_A_FILE = 16 * KIB
"""Opening a file takes about as long as mapping this many bytes."""


class Extent(NamedTuple):
    """A piece that lies in one place: a block, or a whole file that can't be cut."""

    piece: Piece
    replicas: tuple[Replica, ...] = ()
    least: int = 1
    """The smallest cut that its format can read at no great loss."""

    @property
    def weight(self) -> int:
        return max(self.piece.size, COST_OF_A_FILE if self.piece.start == 0 else 0)


def by_block(file: FileInfo, blocks: list[HdfsBlock], coarse: bool = False) -> list[Extent]:
    return [
        Extent(Piece(file, block.start, block.start + block.length, coarse=coarse), block.replicas)
        for block in blocks or [HdfsBlock(0, file.size, ())]
    ]


def in_one_place(piece: Piece, blocks: list[HdfsBlock]) -> Extent:
    """The piece, on the datanodes that hold the most of it."""
    held = Counter[Replica]()
    for start, length, replicas in blocks:
        overlap = min(start + length, piece.end) - max(start, piece.start)
        held.update(dict.fromkeys(replicas if overlap > 0 else (), overlap))
    most = max(held.values(), default=0)
    return Extent(piece, tuple(replica for replica, size in held.items() if size == most))


def default_split_size(total: int, slots: int, job_slots: int, largest: int = LARGEST_SPLIT) -> int:
    """The size at which the splits fill the slots in whole waves, so that none idles at the end."""
    busy = max(
        min(slots, total // SHARE_OF_A_SLOT), min(job_slots, total // SHARE_OF_A_NEW_SLOT), 1
    )
    largest = max(largest, total // MAX_DEFAULT_SPLITS)
    waves = math.ceil(total / (busy * largest)) or 1
    return math.ceil(total / (busy * waves)) or 1


def pack_extents(
    input_index: int, extents: Sequence[Extent], size: int, *, exact: bool, in_order: bool = False
) -> Iterator[Split]:
    """Splits of `size` bytes, or unless `exact`, of the nearest size that leaves no remainder.

    Unless they are `in_order`, they are packed by host.
    """
    refuse_too_many(sum(piece.size for piece, _, _ in extents if piece.splittable) / size)
    runs = (list(run) for _, run in groupby(extents, lambda extent: extent.replicas))
    for group in runs if in_order else _group_by_host(extents, size):
        if exact:
            shares = _fill(group, [extent.piece.size for extent in group], size)
        else:
            weights = [extent.weight for extent in group]
            count = round(sum(weights) / max(size, *(extent.least for extent in group))) or 1
            shares = _fill(group, weights, math.ceil(sum(weights) / count))
        for share in shares:
            pieces = without_cuts(extent.piece for extent in share)
            yield Split(input_index, tuple(pieces), _shared_replicas(share))


def refuse_too_many(count: float) -> None:
    if count > MAX_TASKS:
        raise JobError(
            Reason.INVALID_JOB,
            f"the input makes more than {MAX_TASKS:,} splits: set a larger splitSize",
        )


def _group_by_host(extents: Sequence[Extent], size: int) -> list[list[Extent]]:
    """Groups that each have a host in common. A large block stays alone, and keeps all hosts."""
    groups: defaultdict[object, list[Extent]] = defaultdict(list)
    load: Counter[Replica] = Counter()

    def preference(host: Replica) -> tuple[int, int]:
        # Fill one split before starting another, so that a small input needs few pods.
        return load[host] // size, -load[host]

    for number, extent in enumerate(extents):
        if not extent.replicas:
            groups[None].append(extent)
        elif extent.weight > size / 2:
            groups[number].append(extent)
        else:
            host = min(extent.replicas, key=preference)
            load[host] += extent.weight
            groups[host].append(extent)
    return list(groups.values())


def _fill(extents: Sequence[Extent], weights: Sequence[int], quota: int) -> list[list[Extent]]:
    """Lays the extents end to end and cuts at each multiple of `quota`.

    One that is too small to cut, or can't be, goes where its middle falls.
    """
    shares: defaultdict[int, list[Extent]] = defaultdict(list)
    position = 0
    for extent, weight in zip(extents, weights, strict=True):
        piece = extent.piece
        if piece.splittable and piece.size == weight and weight > quota // 8:
            for share in range(position // quota, (position + weight - 1) // quota + 1):
                start = piece.start + max(share * quota - position, 0)
                end = piece.start + min((share + 1) * quota - position, weight)
                cut = piece._replace(start=start, end=end)
                shares[share].append(Extent(cut, extent.replicas))
        else:
            shares[(position + weight // 2) // quota].append(extent)
        position += weight
    return list(shares.values())


def _shared_replicas(extents: Sequence[Extent]) -> tuple[Replica, ...]:
    first, *rest = extents
    return tuple(host for host in first.replicas if all(host in other.replicas for other in rest))
