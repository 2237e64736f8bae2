"""The source that is a file, a folder or a glob."""

from collections.abc import Iterable, Iterator
from functools import cached_property
from pathlib import Path

import pyarrow as pa

from podreduce.formats.chunks import Chunk
from podreduce.formats.columns import InputColumns
from podreduce.formats.faults import bad_input, named_faults
from podreduce.formats.input_file import InputFile
from podreduce.formats.pieces import Piece
from podreduce.formats.registry import Splitting, format_named, load
from podreduce.formats.scan import FileScan, PlainPiece, ReadOptions
from podreduce.formats.text.content import is_stream
from podreduce.formats.text.reader import pieces_of_lines
from podreduce.inputs.packing import Extent, by_block, in_one_place
from podreduce.inputs.pieces import PieceSource, Spans
from podreduce.inputs.source import SplitSize
from podreduce.inputs.splits import Split
from podreduce.inputs.survey import Survey, Surveyor
from podreduce.model.spec.inputs import InputSpec
from podreduce.records.shape import Shape
from podreduce.sql.engine import NotInSqlError
from podreduce.sql.expressions import columns_in
from podreduce.storage import FileInfo, HdfsBlock, Storage
from podreduce.storage.urls import parse


class FileSource(PieceSource):
    def __init__(
        self,
        given: InputSpec,
        index: int,
        storage: Storage,
        max_record_size: int,
        *,
        has_mapper: bool = False,
        needs_columns: bool = False,
    ) -> None:
        super().__init__(index, storage, max_record_size)
        self._given, self._format = given, format_named(given.format)
        self._surveyor = Surveyor(given, storage, max_record_size, has_mapper, needs_columns)

    @cached_property
    def files(self) -> list[FileInfo]:
        return self._survey.files

    def shape(self) -> Shape:
        return self._survey.shape

    def spans(self) -> Spans:
        where, reader = self._given.where, self._format.statistics_reader
        if not (where and reader and (schema := self.shape().schema)):
            return super().spans()
        used = {name.lower() for name in columns_in(where)}
        fields = (f for f in schema if f.name.lower() in used and f.name in self._survey.stored)
        if not (tested := pa.schema(fields)):
            return super().spans()
        return self.matching_spans(
            where,
            tested,
            lambda file: load(reader)(self._surveyor.whole(file)._replace(schema=tested)),
        )

    def weight(self) -> int:
        return 0 if self._given.lines_per_split else super().weight()

    def splits(self, size: SplitSize) -> Iterable[Split]:
        if not self._given.lines_per_split:
            return super().splits(size)
        located = zip(self.files, self._storage.locate(self.files), strict=True)
        return (split for file, blocks in located for split in self._by_lines(file, blocks))

    def read_piece(
        self, file: InputFile, piece: Piece, shape: Shape | None, options: ReadOptions
    ) -> Iterator[Chunk]:
        scan = FileScan(self._given, file, piece, options, shape and shape.schema)
        chunks: Iterator[Chunk] = load(self._format.reader)(scan)
        return chunks

    def plain_piece(
        self, file: InputFile, piece: Piece, schema: pa.Schema, link: Path | None
    ) -> PlainPiece:
        if not self._format.plain_reader:
            raise NotInSqlError
        scan = FileScan(self._given, file, piece, ReadOptions(), schema)
        plain: PlainPiece = load(self._format.plain_reader)(scan, link)
        value_of, others = InputColumns(scan).partition_value, {*schema.names} - {*plain.names}
        return plain._replace(constants={n: value_of(n, schema.field(n).type)[0] for n in others})

    def _largest_record(self, options: ReadOptions) -> int:
        is_whole = self._format.splitting is Splitting.NEVER
        return self._limit if is_whole else super()._largest_record(options)

    @cached_property
    def _survey(self) -> Survey:
        return self._surveyor.survey()

    def _extents(self, file: FileInfo, blocks: list[HdfsBlock], size: SplitSize) -> list[Extent]:
        splitting, csv = self._format.splitting, self._given.csv
        if splitting is Splitting.AT_BLOCKS:
            return by_block(file, blocks, coarse=True)
        is_whole = file.size <= size.whole_up_to or is_stream(self._given, file.url)
        if is_whole or splitting is Splitting.NEVER:
            return [in_one_place(Piece(file, 0, file.size, splittable=False), blocks)]
        looks_ahead = splitting is Splitting.AT_QUOTED_ROWS and (not csv or csv.has_line_breaks)
        if not looks_ahead or size.is_exact or not parse(file.url).scheme:
            return by_block(file, blocks)
        # To find its first row, a task may scan `maxRecordSize` ahead. That costs next to nothing
        # on a disk, but over a network it has to stay within the task's own piece.
        least = min(self._limit, file.size)
        if all(block.length >= least for block in blocks[:-1]):
            return [extent._replace(least=least) for extent in by_block(file, blocks)]
        return [
            in_one_place(Piece(file, start, min(start + least, file.size), False), blocks)
            for start in range(0, file.size, least)
        ]

    def _by_lines(self, info: FileInfo, blocks: list[HdfsBlock]) -> Iterator[Split]:
        if is_stream(self._given, info.url):
            raise bad_input(info.url, "`linesPerSplit` needs uncompressed files in UTF-8")
        with named_faults(info.url), InputFile(self._storage, info) as file:
            for piece in pieces_of_lines(
                self._surveyor.whole(file), self._given.lines_per_split or 1
            ):
                file.report_progress()
                yield Split(self._index, (piece,), in_one_place(piece, blocks).replicas)
