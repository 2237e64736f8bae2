"""The source that is an earlier step's result."""

from collections.abc import Generator, Iterable, Sequence

from podreduce.formats.chunks import Chunk
from podreduce.formats.intermediate import read_intermediate
from podreduce.formats.scan import ReadOptions
from podreduce.inputs.packing import by_block, pack_extents
from podreduce.inputs.pieces import read_pieces, weight_of
from podreduce.inputs.source import Source, SplitSize
from podreduce.inputs.splits import Split
from podreduce.records.shape import Shape
from podreduce.storage import FileInfo, Storage


class PartsSource(Source):
    def __init__(self, storage: Storage, parts: Sequence[FileInfo] = (), index: int = 0) -> None:
        """Only planning needs the parts, and their index among the step's inputs."""
        self._storage, self._parts, self._index = storage, parts, index

    def weight(self) -> int:
        return weight_of(self._parts)

    def splits(self, size: SplitSize) -> Iterable[Split]:
        located = zip(self._parts, self._storage.locate(self._parts), strict=True)
        extents = [own for file, blocks in located for own in by_block(file, blocks, coarse=True)]
        return pack_extents(self._index, extents, size.size, exact=size.is_exact)

    def read(self, split: Split, shape: Shape | None, options: ReadOptions) -> Generator[Chunk]:
        return read_pieces(
            self._storage, split, lambda file, piece: read_intermediate(file, piece, options)
        )
