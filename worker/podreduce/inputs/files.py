"""The source that is a file, a folder or a glob."""

from collections.abc import Collection, Iterable, Iterator, Sequence
from contextlib import suppress
from functools import cached_property
from itertools import islice
from typing import NamedTuple

import pyarrow as pa

from podreduce.formats.chunks import Chunk
from podreduce.formats.columns import partition_values
from podreduce.formats.faults import MalformedError, bad_input, named_faults
from podreduce.formats.input_file import InputFile
from podreduce.formats.pieces import Piece
from podreduce.formats.registry import Splitting, format_by_extension, format_named, load
from podreduce.formats.scan import FileScan, ReadOptions, StoredSchema
from podreduce.formats.text.content import check_encoding, is_stream
from podreduce.formats.text.reader import pieces_of_lines
from podreduce.inputs.listing import list_files
from podreduce.inputs.packing import Extent, by_block, in_one_place
from podreduce.inputs.partitions import evenly_spaced, list_matching, matching_files
from podreduce.inputs.pieces import PieceSource, Spans
from podreduce.inputs.schemas import resolve_schema
from podreduce.inputs.source import SplitSize
from podreduce.inputs.splits import Split
from podreduce.model.errors import AttemptError, JobError
from podreduce.model.quantity import KIB, MIB
from podreduce.model.spec.inputs import InputSpec
from podreduce.records.shape import Shape
from podreduce.records.types.declared import arrow_types
from podreduce.sql.expressions import columns_in
from podreduce.storage import FileInfo, HdfsBlock, Storage
from podreduce.storage.urls import parse

HEADER_BYTES = 16 * KIB


class _Survey(NamedTuple):
    files: list[FileInfo]
    """Without those in partition folders that the filter can't match."""
    shape: Shape
    stored: set[str]
    """The columns that are known to be in the files themselves."""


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
        """With a per-record mapper, which can tell files apart, they may be of different tables.

        A step that `needs_columns` would hardly mean to read a CSV file as lines of text.
        """
        super().__init__(index, storage, max_record_size)
        self._given, self._has_mapper = given, has_mapper
        self._format, self._needs_columns = format_named(given.format), needs_columns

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
            where, tested, lambda file: load(reader)(self._whole(file)._replace(schema=tested))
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

    def _largest_record(self, options: ReadOptions) -> int:
        is_whole = self._format.splitting is Splitting.NEVER
        return self._limit if is_whole else super()._largest_record(options)

    @cached_property
    def _survey(self) -> _Survey:
        given = self._given
        check_encoding(given.encoding)
        if not (given.where and self._format.has_columns):
            return self._surveyed(list_files(given, self._storage))
        with suppress(JobError):  # The whole listing gives the error, or shows that there is none.
            if survey := self._pruned_survey(given.where):
                return survey
        whole = self._surveyed(list_files(given, self._storage))
        return whole._replace(files=matching_files(given, whole.files, whole.stored))

    def _pruned_survey(self, where: str) -> _Survey | None:
        """None if the files show that the folders' names aren't enough to go by."""
        files, examples = list_matching(self._given, self._storage)
        survey, used = self._surveyed(files, examples), {n.lower() for n in columns_in(where)}
        folders = {file.url.rpartition("/")[0] + "/" for file in (*files, *examples)}
        partitions = {name.lower() for folder in folders for name in partition_values(folder)}
        stored = {name.lower() for name in survey.stored}
        is_repeated = any(url.lower().count(f"/{name}=") > 1 for url in folders for name in used)
        lacks_column = self._format.has_schema and used - partitions - stored
        if not folders or is_repeated or lacks_column or used & partitions & stored:
            return None
        return survey

    def _surveyed(self, files: list[FileInfo], examples: Sequence[FileInfo] = ()) -> _Survey:
        given, form, seen = self._given, self._format, sorted([*files, *examples])
        for file in files if self._needs_columns and not given.format else ():
            if meant := format_by_extension(file.url):
                raise bad_input(
                    file.url,
                    f"its name says that it is {meant.title}, but the input names no format. For "
                    f"its columns, {meant.advice}. For its lines, set `format: text`",
                )
        if stored := self._stored_schemas(seen, examples):
            partitions = (name for file in seen for name in partition_values(file.url))
            hint = form.missing_column_hint
            schema = resolve_schema(given, stored, partitions, self._has_mapper, hint)
            names = {name for own in stored for name in own.names}
            return _Survey(files, Shape(form.is_pairs, schema), names)
        declared = arrow_types(given.types)
        chosen = [(name, declared.get(name, pa.null())) for name in given.columns or ()]
        sampled = evenly_spaced(seen) if given.where and form.has_objects else []
        names = {name for file in sampled for name in self._first_fields(file)}
        return _Survey(files, Shape(form.is_pairs, pa.schema(chosen) if chosen else None), names)

    def _first_fields(self, info: FileInfo) -> set[str]:
        """Of the first records of a file that has no schema."""
        bare = self._given.model_copy(update={"columns": None, "types": None})
        with suppress(AttemptError, MalformedError), InputFile(self._storage, info) as file:
            scan = self._whole(file, HEADER_BYTES)._replace(spec=bare, partitions={})
            for chunk in load(self._format.reader)(scan):
                return set().union(*chunk.values())
        return set()

    def _whole(self, file: InputFile, chunk_bytes: int = MIB) -> FileScan:
        options = ReadOptions(max_record_size=self._limit, chunk_bytes=chunk_bytes)
        return FileScan(self._given, file, Piece(file.info, 0, file.size), options)

    def _stored_schemas(
        self, files: Sequence[FileInfo], examples: Collection[FileInfo]
    ) -> dict[pa.Schema, str]:
        """Each different schema, with its first file. Empty files count only if all are empty."""
        if not self._format.schema_reader:
            return {}
        read = load(self._format.schema_reader)
        distinct: dict[StoredSchema | None, StoredSchema | None] = {}

        def schema_of(info: FileInfo) -> StoredSchema | None:
            stored, tolerated = None, [AttemptError] if info in examples else []
            with (
                suppress(*tolerated),
                named_faults(info.url),
                InputFile(self._storage, info) as file,
            ):
                stored = read(self._whole(file, HEADER_BYTES)) if info.size else None
            return distinct.setdefault(stored, stored)  # One object serves all files.

        with_rows: dict[pa.Schema, str] = {}
        empty: dict[pa.Schema, str] = {}
        found = self._storage.filesystem(self._given.path).each(schema_of, files)
        for info, stored in zip(files, found, strict=True):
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
            for piece in pieces_of_lines(self._whole(file), self._given.lines_per_split or 1):
                file.report_progress()
                yield Split(self._index, (piece,), in_one_place(piece, blocks).replicas)
