"""An output that is a plain folder of parts, and what an append to one must fit."""

from collections.abc import Collection, Mapping
from contextlib import suppress
from urllib.parse import unquote

import pyarrow as pa

from podreduce.formats.faults import named_faults
from podreduce.formats.input_file import InputFile
from podreduce.formats.registry import TEXT, Format, format_named
from podreduce.formats.typed_rows import whole_file_schema
from podreduce.formats.writer import TableWriter
from podreduce.inputs.detection import detect_format
from podreduce.inputs.listing import list_files
from podreduce.model.errors import JobError, Reason
from podreduce.model.spec.inputs import InputSpec
from podreduce.outputs.files import FileSink
from podreduce.records.batches import decoded_type
from podreduce.records.shape import Shape
from podreduce.storage import AttemptFolder, FileInfo
from podreduce.storage.urls import parse, relative_to


class FolderSink(FileSink):
    """`target` is the schema of the existing files that it appends to, if they have one."""

    def check(self, shape: Shape) -> pa.Schema | None:
        self._refuse_table_around(str(parse(self.spec.path)))
        return self._schema_beside(self._example()) if self.spec.append else None

    def stored_schema(self) -> pa.Schema | None:
        return self.target

    def finish(self, shape: Shape, parts: Mapping[str, FileInfo], folder: AttemptFolder) -> None:
        if self.spec.overwrite and self.spec.partition_by:
            self._refuse_mixed_formats({path.rpartition("/")[0] for path in parts})
        example = self._example() if self.spec.append else None
        self.target = self._schema_beside(example)
        schema = self.reconcile(shape, parts, folder)
        if self.spec.append and parts and not example:
            # The first files set the layout, and other jobs may be about to add theirs.
            own = self._describe(schema)
            others = {heard.decode() for heard in folder.announce(own.encode())}
            if example := self._example():
                others.add(self._describe(self._schema_beside(example)))
            if others := others - {own}:
                raise self._refusal(f"this job writes {own}, but another appends {min(others)}")

    def _known_types(self, shape: Shape) -> dict[str, pa.DataType]:
        """A column of only nulls takes its type from the partitions that an overwrite leaves."""
        beside = None
        if self.spec.overwrite and self.spec.partition_by:
            with suppress(JobError):  # Unlike an append, an overwrite need not fit them.
                beside = self._schema_beside(self._example())
        own = {name: k for name, k in super()._known_types(shape).items() if k != pa.null()}
        return {field.name: field.type for field in beside or ()} | own

    def _describe(self, schema: pa.Schema | None) -> str:
        columns = schema if self._has_names else None
        named = ", ".join(f"{field.name}: {field.type}" for field in columns or ())
        return f"{self.spec.format} ({named}) partitioned by {list(self.spec.partition_by)}"

    @property
    def _has_names(self) -> bool:
        return not self.spec.csv or self.spec.csv.header

    def _newest(self, replaced: Collection[str] = ()) -> tuple[FileInfo, Format] | None:
        """The newest file of the last partition that is not `replaced`, and its format."""
        storage, top = self.resources.storage, str(parse(self.spec.path))

        def staying(folders: list[str]) -> list[str]:
            return [url for url in sorted(folders) if relative_to(top, url) not in replaced]

        if storage.filesystem(top).children(top):
            for choose in (lambda folders: staying(folders)[-1:], staying):
                if files := [f for f in list_files(InputSpec(path=top), storage, choose) if f.size]:
                    newest = max(files, key=lambda file: file.modified)
                    return newest, format_named(detect_format(newest.url, storage))
        return None

    def _refuse_mixed_formats(self, replaced: Collection[str]) -> None:
        """Only if one is binary: a text file's name may not tell whether it is CSV or JSON."""
        newest, own = None, format_named(self.spec.format)
        with suppress(JobError):  # The commit itself judges what else the folder may hold.
            newest = self._newest(replaced) if replaced else None
        if newest and newest[1] != own and (newest[1].magic or own.magic):
            raise self._refusal(
                f"{newest[0].url} is {newest[1].title} and would stay, but this job writes "
                f"{own.title}. Set `format: {newest[1].name}`, or replace every partition"
            )

    def _example(self) -> FileInfo | None:
        """The newest file, whose format and partition folders must be the job's."""
        spec, top = self.spec, str(parse(self.spec.path))
        try:
            newest = self._newest()
        except JobError as error:
            if error.reason is not Reason.BAD_INPUT:
                raise
            raise self._refusal(str(error)) from None
        if not newest:
            return None
        example, found = newest
        path, own = relative_to(top, example.url), format_named(spec.format)
        if found != own and not (found == TEXT and not self.writer.suffix):
            raise self._refusal(f"it holds {path}, which is {found.title} and not {own.title}")
        columns = tuple(unquote(name.partition("=")[0]) for name in path.split("/")[:-1])
        if columns != spec.partition_by:
            wanted = list(spec.partition_by)
            raise self._refusal(f"it holds {path}, which doesn't fit `partitionBy: {wanted}`")
        return example

    def _schema_beside(self, example: FileInfo | None) -> pa.Schema | None:
        if not (example and isinstance(self.writer, TableWriter)):
            return None
        with named_faults(example.url), InputFile(self.resources.storage, example) as source:
            if self.writer.keeps_types:  # As it is read: Spark's INT96, for one, is in UTC.
                schema = whole_file_schema(format_named(self.spec.format), source)
            else:
                schema = self.writer.schema_of(source)
        if self._has_names:
            return pa.schema((field.name, decoded_type(field.type)) for field in schema)
        own = set(self.spec.columns) - set(self.spec.partition_by)
        if len(schema) != len(own):
            raise self._refusal(f"{example.url} has {len(schema)} columns, and the job {len(own)}")
        if set(schema.names) == own:
            raise self._refusal(f"{example.url} has a header, and the job writes none")
        return None

    def _refusal(self, problem: str) -> JobError:
        verb = "append to" if self.spec.append else "overwrite"
        return JobError(Reason.BAD_OUTPUT, f"can't {verb} output {self.spec.path}: {problem}")
