"""The source that is a file, a folder or a glob."""

from collections.abc import Callable, Generator, Iterable, Iterator
from contextlib import closing
from dataclasses import replace
from functools import cached_property
from itertools import islice

import pyarrow as pa

from podreduce.formats.chunks import Chunk
from podreduce.formats.columns import partition_values
from podreduce.formats.faults import TooLongError, bad_input, named_faults
from podreduce.formats.input_file import InputFile, open_ahead
from podreduce.formats.pieces import Piece
from podreduce.formats.registry import Splitting, format_by_extension, format_named, load
from podreduce.formats.scan import INTERPRETER_BYTES, FileScan, ReadOptions, StoredSchema
from podreduce.formats.text.content import check_encoding, is_stream
from podreduce.formats.text.reader import pieces_of_lines
from podreduce.inputs.listing import list_files
from podreduce.inputs.packing import COST_OF_A_FILE, Extent, by_block, in_one_place, pack_extents
from podreduce.inputs.schemas import resolve_schema
from podreduce.inputs.source import Source, SplitSize
from podreduce.inputs.splits import Split
from podreduce.model.quantity import KIB, MIB, describe_bytes
from podreduce.model.spec.inputs import InputSpec
from podreduce.records.shape import Shape
from podreduce.records.types.declared import arrow_types
from podreduce.storage import FileInfo, HdfsBlock, Storage
from podreduce.storage.urls import parse

HEADER_BYTES = 16 * KIB


class FileSource(Source):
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
        """With a per-record mapper, which can tell files apart, they may be of different tables.

        A step that `needs_columns` would hardly mean to read a CSV file as lines of text.
        """
        self._given, self._index, self._storage = given, index, storage
        self._limit, self._has_mapper = max_record_size, has_mapper
        self._format, self._needs_columns = format_named(given.format), needs_columns

    @cached_property
    def files(self) -> list[FileInfo]:
        check_encoding(self._given.encoding)
        return list_files(self._given, self._storage)

    def shape(self) -> Shape:
        given, form = self._given, self._format
        for file in self.files if self._needs_columns and not given.format else ():
            if meant := format_by_extension(file.url):
                raise bad_input(
                    file.url,
                    f"its name says that it is {meant.title}, but the input names no format. For "
                    f"its columns, {meant.advice}. For its lines, set `format: text`",
                )
        stored = self._stored_schemas(load(form.schema_reader)) if form.schema_reader else {}
        if not stored:
            declared = arrow_types(given.types)
            chosen = [(name, declared.get(name, pa.null())) for name in given.columns or ()]
            return Shape(form.is_pairs, pa.schema(chosen) if chosen else None)
        partitions = (name for file in self.files for name in partition_values(file.url))
        hint = form.missing_column_hint
        return Shape(
            form.is_pairs, resolve_schema(given, stored, partitions, self._has_mapper, hint)
        )

    def weight(self) -> int:
        return 0 if self._given.lines_per_split else weight_of(self.files)

    def splits(self, size: SplitSize) -> Iterable[Split]:
        located = zip(self.files, self._storage.locate(self.files), strict=True)
        if self._given.lines_per_split:
            return (split for file, blocks in located for split in self._by_lines(file, blocks))
        extents = [own for file, blocks in located for own in self._extents(file, blocks, size)]
        return pack_extents(self._index, extents, size.size, exact=size.is_exact)

    def read(self, split: Split, shape: Shape | None, options: ReadOptions) -> Generator[Chunk]:
        read, schema, limit = load(self._format.reader), shape and shape.schema, self._limit
        if self._format.splitting is not Splitting.NEVER:
            limit = min(limit, options.free_memory // options.record_copies)
        options = replace(options, max_record_size=limit)

        def chunks(file: InputFile, piece: Piece) -> Iterator[Chunk]:
            try:
                yield from read(FileScan(self._given, file, piece, options, schema))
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

    def _whole(self, file: InputFile, chunk_bytes: int) -> FileScan:
        options = ReadOptions(max_record_size=self._limit, chunk_bytes=chunk_bytes)
        return FileScan(self._given, file, Piece(file.info, 0, file.size), options)

    def _stored_schemas(
        self, read: Callable[[FileScan], StoredSchema | None]
    ) -> dict[pa.Schema, str]:
        """Each different schema, with its first file. Empty files count only if all are empty."""
        distinct: dict[StoredSchema | None, StoredSchema | None] = {}

        def schema_of(info: FileInfo) -> StoredSchema | None:
            with named_faults(info.url), InputFile(self._storage, info) as file:
                stored = read(self._whole(file, HEADER_BYTES)) if info.size else None
            return distinct.setdefault(stored, stored)  # One object serves all files.

        with_rows: dict[pa.Schema, str] = {}
        empty: dict[pa.Schema, str] = {}
        found = self._storage.filesystem(self._given.path).each(schema_of, self.files)
        for info, stored in zip(self.files, found, strict=True):
            if stored and stored.schema:
                (empty if stored.is_empty else with_rows).setdefault(stored.schema, info.url)
        return with_rows or dict(islice(empty.items(), 1))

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
            for piece in pieces_of_lines(self._whole(file, MIB), self._given.lines_per_split or 1):
                file.report_progress()
                yield Split(self._index, (piece,), in_one_place(piece, blocks).replicas)


def weight_of(files: Iterable[FileInfo]) -> int:
    return sum(max(file.size, COST_OF_A_FILE) for file in files)


def read_pieces(
    storage: Storage, split: Split, read: Callable[[InputFile, Piece], Iterator[Chunk]]
) -> Generator[Chunk]:
    total, done = split.size or 1, 0
    with closing(open_ahead(storage, split.pieces)) as files:
        for piece, file in zip(split.pieces, files, strict=True):
            with named_faults(file.url), file:
                for chunk in read(file, piece):
                    advance = min(max(file.position - piece.start, 0), piece.size)
                    chunk.file, chunk.piece = file.url, piece
                    chunk.fraction = (done + advance) / total
                    yield chunk
                    del chunk  # It may be a huge record, and the next one is about to be read.
            done += piece.size
