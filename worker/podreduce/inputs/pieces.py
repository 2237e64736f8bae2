"""What every source of files shares: cutting them into pieces, and reading a split's pieces."""

from abc import abstractmethod
from collections.abc import Callable, Generator, Iterable, Iterator, Sequence
from contextlib import closing
from dataclasses import replace
from functools import cached_property
from pathlib import Path
from typing import Any

import pyarrow as pa

from podreduce.formats.chunks import Chunk
from podreduce.formats.faults import TooLongError, bad_input, named_faults
from podreduce.formats.input_file import InputFile, open_ahead
from podreduce.formats.pieces import Piece
from podreduce.formats.pruning import Statistics, may_match
from podreduce.formats.scan import INTERPRETER_BYTES, MANY_PARTS, PlainPiece, ReadOptions
from podreduce.inputs.packing import COST_OF_A_FILE, Extent, by_block, pack_extents
from podreduce.inputs.source import Source, SplitSize
from podreduce.inputs.splits import Split
from podreduce.model.quantity import describe_bytes
from podreduce.model.slow_paths import SlowPath
from podreduce.records.shape import Shape
from podreduce.storage import FileInfo, HdfsBlock, Storage

Spans = dict[FileInfo, list[range]]
"""The files to read, each with the ranges of its bytes that are wanted."""


class PieceSource(Source):
    def __init__(self, index: int, storage: Storage, max_record_size: int) -> None:
        self._index, self._storage, self._limit = index, storage, max_record_size

    @property
    @abstractmethod
    def files(self) -> Sequence[FileInfo]:
        """Only planning asks for them."""

    @abstractmethod
    def read_piece(
        self, file: InputFile, piece: Piece, shape: Shape | None, options: ReadOptions
    ) -> Iterator[Chunk]: ...

    @abstractmethod
    def plain_piece(
        self, file: InputFile, piece: Piece, schema: pa.Schema, link: Path | None
    ) -> PlainPiece: ...

    def plain_pieces(
        self, pieces: Sequence[Piece], schema: pa.Schema, links: Iterator[Path | None]
    ) -> list[PlainPiece]:
        plain, pieces = [], [piece for piece in pieces if piece.file.size]
        with closing(open_ahead(self._storage, pieces)) as files:
            for piece, file in zip(pieces, files, strict=True):
                with named_faults(file.url), file:
                    plain.append(self.plain_piece(file, piece, schema, next(links)))
                file.report_progress()
        return plain

    def detail_of(self, file: FileInfo) -> Any:
        """It is kept in the plan, and comes back as `piece.detail`."""
        return None

    def spans(self) -> Spans:
        return {file: [range(file.size)] for file in self.files}

    def matching_spans(
        self, where: str, schema: pa.Schema, statistics_of: Callable[[InputFile], Statistics]
    ) -> Spans:
        """The row groups or stripes that may have rows that match. Neighbours become one span."""

        def read(info: FileInfo) -> Statistics:
            with named_faults(info.url), InputFile(self._storage, info) as file:
                return statistics_of(file)

        files = [file for file in self.files if file.size]
        found = self._storage.filesystem(files[0].url).each(read, files) if files else []
        verdicts = iter(may_match(where, schema, [bounds for own in found for _, bounds in own]))
        spans: Spans = {}
        for file, statistics in zip(files, found, strict=True):
            judged = [(span.start, span.stop, next(verdicts)) for span, _ in statistics]
            own, follows_wanted = list[range](), False
            for start, stop, is_wanted in sorted(judged):
                if is_wanted and own and (follows_wanted or start < own[-1].stop):
                    own[-1] = range(own[-1].start, max(stop, own[-1].stop))
                elif is_wanted:
                    own.append(range(start, stop))
                follows_wanted = is_wanted
            spans |= {file: own} if own else {}
        return spans

    def weight(self) -> int:
        return sum(max(sum(map(len, own)), COST_OF_A_FILE) for own in self._spans.values())

    def splits(self, size: SplitSize) -> Iterable[Split]:
        files, extents = list(self._spans), []
        for file, blocks in zip(files, self._storage.locate(files), strict=True):
            detail = self.detail_of(file)
            for extent in self._extents(file, blocks, size):
                for span in self._spans[file]:
                    start, end = (
                        max(extent.piece.start, span.start),
                        min(extent.piece.end, span.stop),
                    )
                    if start < end or not file.size:
                        piece = extent.piece._replace(start=start, end=end, detail=detail)
                        extents.append(extent._replace(piece=piece))
        return pack_extents(self._index, extents, size.size, exact=size.is_exact)

    def read(self, split: Split, shape: Shape | None, options: ReadOptions) -> Generator[Chunk]:
        limit = self._largest_record(options)
        options = replace(options, max_record_size=limit)

        def chunks(file: InputFile, piece: Piece) -> Iterator[Chunk]:
            try:
                yield from self.read_piece(file, piece, shape, options)
            except TooLongError as error:
                if limit == self._limit:
                    raise
                needed = describe_bytes(self._limit * options.record_copies + INTERPRETER_BYTES)
                raise bad_input(
                    file.url,
                    f"{error.what} is longer than {describe_bytes(limit)}, and doesn't fit in a "
                    f"slot of {describe_bytes(options.memory)}. Records of maxRecordSize need "
                    f"`workers.slotMemory` of {needed}",
                    error.offset,
                ) from None

        return read_pieces(self._storage, split, chunks)

    @cached_property
    def _spans(self) -> Spans:
        return self.spans()

    def _extents(self, file: FileInfo, blocks: list[HdfsBlock], size: SplitSize) -> list[Extent]:
        return by_block(file, blocks, coarse=True)

    def _largest_record(self, options: ReadOptions) -> int:
        return min(self._limit, options.free_memory // options.record_copies)


def weight_of(files: Iterable[FileInfo]) -> int:
    return sum(max(file.size, COST_OF_A_FILE) for file in files)


def read_pieces(
    storage: Storage, split: Split, read: Callable[[InputFile, Piece], Iterator[Chunk]]
) -> Generator[Chunk]:
    total, done = split.size or 1, 0
    are_small = len(split.pieces) >= MANY_PARTS and total < len(split.pieces) * 4 * COST_OF_A_FILE
    with closing(open_ahead(storage, split.pieces)) as files:
        for piece, file in zip(split.pieces, files, strict=True):
            with named_faults(file.url), file:
                for chunk in read(file, piece):
                    advance = min(max(file.position - piece.start, 0), piece.size)
                    chunk.file, chunk.piece = file.url, piece
                    chunk.fraction = (done + advance) / total
                    SlowPath.IN_SMALL_FILES.add(len(chunk) if are_small else 0)
                    yield chunk
                    del chunk  # It may be a huge record, and the next one is about to be read.
            done += piece.size
