"""A split: the share of one input that one map task reads."""

from collections.abc import Sequence
from dataclasses import dataclass

from podreduce.formats.pieces import Piece
from podreduce.storage import Replica

SAMPLE_BYTES = 64 * 1024


@dataclass(frozen=True, slots=True)
class Split:
    input: int
    """Which of its step's inputs it is part of."""
    pieces: tuple[Piece, ...] = ()
    replicas: tuple[Replica, ...] = ()
    """The datanodes that hold all of the pieces."""
    custom: bytes | None = None
    """What the input's own reader listed, pickled. Such a split has no pieces."""
    share: float = 1
    """In a run on a sample, reading stops once this much of the split has been read."""
    stated_size: int = 0
    """Of a reader's own split."""
    version: str | None = None
    """What a reader says changes whenever the split's records do."""

    @property
    def size(self) -> int:
        return self.stated_size + sum(piece.size for piece in self.pieces)


def sample_splits(splits: Sequence[Split], count: int) -> list[Split]:
    """About `count` small splits, spread evenly over the input's bytes.

    A piece that is coarse or can't be cut gives a large one, so read only the first chunk of each.
    """
    total = sum(split.size for split in splits if split.pieces)
    stride = max(total // count, SAMPLE_BYTES)
    custom = [split for split in splits if split.custom is not None]
    samples = custom[:: max(len(custom) // count, 1)]
    skip = 0
    for split in splits:
        for piece in split.pieces:
            starts = range(piece.start + skip, piece.end, stride)
            if piece.splittable:
                size = stride if piece.coarse else SAMPLE_BYTES
                pieces = [
                    piece._replace(start=start, end=min(start + size, piece.end))
                    for start in starts
                ]
            else:
                pieces = [piece] if starts else []
            samples += [Split(split.input, (sample,)) for sample in pieces]
            skip = (skip - piece.size) % stride
    return samples
