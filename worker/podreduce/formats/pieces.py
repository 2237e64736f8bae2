"""A piece: the range of a file that a format reads in one go."""

from collections.abc import Iterable
from typing import Any, NamedTuple

from podreduce.storage import FileInfo


class Piece(NamedTuple):
    """A range of a file. The pieces of a file share out its records, each exactly once."""

    file: FileInfo
    start: int
    end: int
    splittable: bool = True
    aligned: bool = False
    """It is known to start and end between records."""
    coarse: bool = False
    """Records come in large runs, such as row groups, so a small range may own none."""
    detail: Any = None
    """What a table's log says about the file, such as its partition values and deleted rows."""

    @property
    def size(self) -> int:
        return self.end - self.start

    def owns(self, span: range) -> bool:
        """A row group or stripe belongs to the piece in which its middle lies."""
        return self.start <= (span.start + span.stop) // 2 < self.end


def without_cuts(pieces: Iterable[Piece]) -> list[Piece]:
    """Each piece that starts where the one before it ends is joined to that."""
    joined: list[Piece] = []
    for piece in pieces:
        if joined and (joined[-1].file, joined[-1].end) == (piece.file, piece.start):
            piece = joined.pop()._replace(end=piece.end)
        joined.append(piece)
    return joined
