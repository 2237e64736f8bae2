"""The source that is a Delta or Iceberg table."""

from collections.abc import Generator, Iterator
from functools import cached_property, partial
from pathlib import Path

import pyarrow as pa

from podreduce.formats.chunks import Chunk
from podreduce.formats.faults import bad_input
from podreduce.formats.input_file import InputFile
from podreduce.formats.lake.columns import schema_of
from podreduce.formats.lake.data_files import (
    DataFileReader,
    FileDetail,
    listed,
    plain_data_file,
    statistics_of,
)
from podreduce.formats.lake.table import NoTableError, Table, TableAddress, snapshot_of
from podreduce.formats.pieces import Piece
from podreduce.formats.pruning import Statistics
from podreduce.formats.scan import FileScan, PlainPiece, ReadOptions
from podreduce.inputs.pieces import PieceSource, Spans
from podreduce.inputs.schemas import resolve_schema
from podreduce.inputs.splits import Split
from podreduce.model.errors import JobError, Reason
from podreduce.model.spec.inputs import InputSpec
from podreduce.records.shape import Shape
from podreduce.storage import FileInfo, Storage


class TableSource(PieceSource):
    """Only planning reads the table's log. Each piece carries what its task needs of it."""

    def __init__(
        self, given: InputSpec, index: int, storage: Storage, max_record_size: int
    ) -> None:
        super().__init__(index, storage, max_record_size)
        self._given = given

    def shape(self) -> Shape:
        stored = {schema_of(self._table.columns): self._given.path}
        return Shape(False, resolve_schema(self._given, stored, (), False, ""))

    @property
    def files(self) -> list[FileInfo]:
        return list(self._details)

    def detail_of(self, file: FileInfo) -> FileDetail:
        return self._details[file]

    def spans(self) -> Spans:
        where = self._given.where or ""
        used = self._table.columns_in(where) if where else []
        if all(own.name in detail.constants for detail in self._details.values() for own in used):
            return super().spans()

        def statistics(file: InputFile) -> Statistics:
            return statistics_of(file, self._details[file.info], used)

        return self.matching_spans(where, schema_of(self._table.columns), statistics)

    def read(self, split: Split, shape: Shape | None, options: ReadOptions) -> Generator[Chunk]:
        self._reader = DataFileReader(self._storage, options)
        return super().read(split, shape, options)

    def read_piece(
        self, file: InputFile, piece: Piece, shape: Shape | None, options: ReadOptions
    ) -> Iterator[Chunk]:
        scan = FileScan(self._given, file, piece, options, shape and shape.schema)
        return self._reader.read(scan, piece.detail)

    def plain_piece(
        self, file: InputFile, piece: Piece, schema: pa.Schema, link: Path | None
    ) -> PlainPiece:
        scan = FileScan(self._given, file, piece, ReadOptions(), schema)
        return plain_data_file(scan, piece.detail, link)

    @cached_property
    def _table(self) -> Table:
        given = self._given
        try:
            address = TableAddress(given.path, given.catalog, given.version)
            return snapshot_of(self._storage, given.format, address)
        except NoTableError as error:
            raise JobError(Reason.INPUT_NOT_FOUND, f"input {given.path}: {error}") from None

    @cached_property
    def _details(self) -> dict[FileInfo, FileDetail]:
        table, storage = self._table, self._storage
        files = table.files(self._given.where)
        urls = [file.url for file in files]
        infos = storage.filesystem(urls[0]).each(partial(listed, storage), urls) if urls else []
        if len(set(infos)) < len(infos):
            raise bad_input(self._given.path, "its log lists one data file twice")
        return {
            info: FileDetail(table.columns, file.format, file.constants, file.deletes)
            for info, file in zip(infos, files, strict=True)
        }
