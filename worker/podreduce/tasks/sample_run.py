"""A run on a share of the input, whose results go to a folder of their own."""

import math
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from itertools import groupby, islice
from pathlib import PurePosixPath
from typing import TypeVar

from podreduce.formats.chunks import Chunk
from podreduce.formats.pieces import Piece
from podreduce.inputs.splits import Split
from podreduce.model.quantity import KIB
from podreduce.model.spec.output import OutputSpec
from podreduce.stages.graph import Graph
from podreduce.tasks.host import Sample
from podreduce.tasks.plans import Listing

Item = TypeVar("Item")

_PLACES = 16
"""A sample is spread over this many places, where the files can be cut."""
_LEAST_BYTES = KIB
_BYTES_WORTH_OPENING = 256 * KIB
_MOST_CHUNKS_HELD = 8192
_LAYOUT = ("columns", "types", "partition_by")


def with_sample_outputs(graph: Graph, sample: Sample) -> Graph:
    nodes = list(graph.nodes)
    written = [(index, node.output) for index, node in enumerate(nodes) if node.output]
    for number, (index, output) in enumerate(written, 1):
        name = f"{number}-{PurePosixPath(output.path).name}" if len(written) > 1 else "output"
        nodes[index] = replace(nodes[index], output=_moved(output, str(sample.folder / name)))
    return replace(graph, nodes=tuple(nodes))


def _moved(output: OutputSpec, path: str) -> OutputSpec:
    """What would go to a table or to the job's own writer becomes Parquet files."""
    if output.is_folder:
        return output.model_copy(update={"path": path, "overwrite": False, "append": False})
    return OutputSpec(path=path, format="parquet", **{n: getattr(output, n) for n in _LAYOUT})


def sampled(listings: Mapping[str, Listing], share: float) -> dict[str, Listing]:
    """An input that is smaller than the sample stays whole, so that joins with it still match."""
    inputs = {
        name: [list(own) for _, own in groupby(listing.splits, lambda split: split.input)]
        for name, listing in listings.items()
    }
    small = share * max((_size(own) for each in inputs.values() for own in each), default=0)

    def chosen(splits: list[Split]) -> Sequence[Split]:
        if not _size(splits) or splits[0].custom:  # A reader's own splits can't be cut.
            return _evenly(splits, math.ceil(share * len(splits)))
        return splits if _size(splits) <= small else _share_of(splits, share)

    return {
        name: listing._replace(splits=[split for own in inputs[name] for split in chosen(own)])
        for name, listing in listings.items()
    }


def _share_of(splits: list[Split], share: float) -> list[Split]:
    """Ranges spread over the input. Of files that can't be cut that finely, it takes the start."""
    wanted = share * _size(splits)
    size = max(int(wanted / _PLACES), _LEAST_BYTES)
    cells = [(split, cell) for split in splits for cell in _cells(split.pieces, size)]
    count = max(math.ceil(share * len(cells)), min(8, int(wanted // _BYTES_WORTH_OPENING)))
    cells = _evenly(cells, count)
    head = wanted / (sum(cell.size for _, cell in cells) or 1)
    if head < 0.9:
        return [replace(split, pieces=(cell,), share=head) for split, cell in cells]
    by_split = groupby(cells, lambda pair: pair[0])
    return [replace(split, pieces=tuple(cell for _, cell in own)) for split, own in by_split]


def _cells(pieces: Sequence[Piece], size: int) -> Iterator[Piece]:
    for piece in pieces:
        if piece.coarse:  # A part of the file may own no row group.
            yield from [] if piece.start else [piece._replace(end=piece.file.size)]
        elif piece.splittable:
            for start in range(piece.start, piece.end, size):
                yield piece._replace(
                    start=start, end=min(start + size, piece.end), splittable=False
                )
        elif piece.size:
            yield piece


def sample_chunk_bytes(split: Split, usual: int) -> int:
    """Small enough for `head_of` to stop near the share."""
    if split.share == 1:
        return usual
    return min(usual, max(int(split.size * split.share / 16), _LEAST_BYTES))


def head_of(split: Split, chunks: Iterator[Chunk]) -> Iterator[Chunk]:
    return chunks if split.share == 1 else _until(split.share, chunks)


def _until(share: float, chunks: Iterator[Chunk]) -> Iterator[Chunk]:
    """A decompressor reads ahead, so several chunks may report the fraction at their end."""
    before = 0.0
    for fraction, alike in groupby(chunks, lambda chunk: chunk.fraction):
        if fraction >= share:
            last = list(islice(alike, _MOST_CHUNKS_HELD))
            yield from last[: math.ceil(len(last) * (share - before) / (fraction - before))]
            return
        yield from alike
        before = fraction


def _evenly(items: list[Item], count: int) -> list[Item]:
    count = min(count, len(items))
    return [items[number * len(items) // count] for number in range(count)]


def _size(splits: Sequence[Split]) -> int:
    return sum(split.size for split in splits)
