"""Finds out which files an input has, and what shape their records have."""

from collections.abc import Callable, Collection, Sequence
from contextlib import suppress
from itertools import islice
from typing import NamedTuple

import pyarrow as pa

from podreduce.formats.columns import partition_values
from podreduce.formats.faults import MalformedError, bad_input, named_faults
from podreduce.formats.input_file import InputFile
from podreduce.formats.registry import format_by_extension, format_named, load
from podreduce.formats.scan import FileScan, ReadOptions, StoredSchema, whole_scan
from podreduce.formats.text.content import check_encoding
from podreduce.inputs.listing import list_files
from podreduce.inputs.partitions import evenly_spaced, list_matching, matching_files
from podreduce.inputs.schemas import resolve_schema
from podreduce.model.errors import AttemptError, JobError
from podreduce.model.quantity import KIB, MIB
from podreduce.model.spec.inputs import InputSpec
from podreduce.records.shape import Shape
from podreduce.records.types.declared import arrow_types
from podreduce.sql.expressions import columns_in
from podreduce.storage import FileInfo, Storage

HEADER_BYTES = 16 * KIB


class Survey(NamedTuple):
    files: list[FileInfo]
    """Without those in partition folders that the filter can't match."""
    shape: Shape
    stored: set[str]
    """The columns that are known to be in the files themselves."""


class Surveyor:
    def __init__(
        self, given: InputSpec, storage: Storage, limit: int, has_mapper: bool, needs_columns: bool
    ) -> None:
        """With a per-record mapper, which can tell files apart, they may be of different tables.

        A step that `needs_columns` would hardly mean to read a CSV file as lines of text.
        """
        self._given, self._storage, self._limit = given, storage, limit
        self._has_mapper, self._needs_columns = has_mapper, needs_columns
        self._format = format_named(given.format)

    def whole(self, file: InputFile, chunk_bytes: int = MIB) -> FileScan:
        options = ReadOptions(max_record_size=self._limit, chunk_bytes=chunk_bytes)
        return whole_scan(file, options, self._given)

    def survey(self) -> Survey:
        given = self._given
        check_encoding(given.encoding)
        if not (given.where and self._format.has_columns):
            return self._surveyed(list_files(given, self._storage))
        with suppress(JobError):  # The whole listing gives the error, or shows that there is none.
            if survey := self._pruned_survey(given.where):
                return survey
        whole = self._surveyed(list_files(given, self._storage))
        return whole._replace(files=matching_files(given, whole.files, whole.stored))

    def _pruned_survey(self, where: str) -> Survey | None:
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

    def _surveyed(self, files: list[FileInfo], examples: Sequence[FileInfo] = ()) -> Survey:
        given, form, seen = self._given, self._format, sorted([*files, *examples])
        for file in files if self._needs_columns and not given.format else ():
            if meant := format_by_extension(file.url):
                raise bad_input(
                    file.url,
                    f"its extension says that it is {meant.title}, but the input has no `format`. "
                    f"To read its columns, {meant.advice}. To read its lines, set `format: text`",
                )
        if stored := self._stored_schemas(seen, examples):
            partitions = (name for file in seen for name in partition_values(file.url))
            hint = form.missing_column_hint
            schema = resolve_schema(given, stored, partitions, self._has_mapper, hint)
            names = {name for own in stored for name in own.names}
            return Survey(files, Shape(form.is_pairs, schema), names)
        declared = arrow_types(given.types)
        chosen = [(name, declared.get(name, pa.null())) for name in given.columns or ()]
        sampled = evenly_spaced(seen) if given.where and form.has_objects else []
        names = {name for file in sampled for name in self._first_fields(file)}
        return Survey(files, Shape(form.is_pairs, pa.schema(chosen) if chosen else None), names)

    def _first_fields(self, info: FileInfo) -> set[str]:
        """Of the first records of a file that has no schema."""
        bare = self._given.model_copy(update={"columns": None, "types": None})
        with suppress(AttemptError, MalformedError), InputFile(self._storage, info) as file:
            scan = self.whole(file, HEADER_BYTES)._replace(spec=bare, partitions={})
            for chunk in load(self._format.reader)(scan):
                return set().union(*chunk.values())
        return set()

    def _stored_schemas(
        self, files: Sequence[FileInfo], examples: Collection[FileInfo]
    ) -> dict[pa.Schema, str]:
        """Each different schema, with its first file. Empty files count only if all are empty."""
        if not self._format.schema_reader:
            return {}
        # A pipeline's first plan asks twice: for all columns, and then for those that it needs.
        bare = self._given.model_copy(update={"columns": None, "where": None})
        known, key = self._storage.snapshots, (repr(bare), *files)
        if not (schemas := known.get(key)):
            schemas = self._read_schemas(load(self._format.schema_reader), files, examples)
            known |= {} if self._given.columns else {key: schemas}
        return schemas

    def _read_schemas(
        self,
        read: Callable[[FileScan], StoredSchema | None],
        files: Sequence[FileInfo],
        examples: Collection[FileInfo],
    ) -> dict[pa.Schema, str]:
        distinct: dict[StoredSchema | None, StoredSchema | None] = {}

        def schema_of(info: FileInfo) -> StoredSchema | None:
            stored, tolerated = None, [AttemptError] if info in examples else []
            with (
                suppress(*tolerated),
                named_faults(info.url),
                InputFile(self._storage, info) as file,
            ):
                stored = read(self.whole(file, HEADER_BYTES)) if info.size else None
            return distinct.setdefault(stored, stored)  # One object serves all files.

        with_rows: dict[pa.Schema, str] = {}
        empty: dict[pa.Schema, str] = {}
        found = self._storage.filesystem(self._given.path).each(schema_of, files)
        for info, stored in zip(files, found, strict=True):
            if stored and stored.schema:
                (empty if stored.is_empty else with_rows).setdefault(stored.schema, info.url)
        return with_rows or dict(islice(empty.items(), 1))
