"""The sink that is a Delta or Iceberg table."""

from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from functools import cached_property

import pyarrow as pa

from podreduce.formats.lake.columns import schema_of
from podreduce.formats.lake.committer import Layout
from podreduce.formats.lake.writer import DataFileWriter, new_columns
from podreduce.model.errors import JobError, Reason
from podreduce.model.spec.output import OutputSpec
from podreduce.outputs.files import FileSink
from podreduce.outputs.partitions import check_have_values
from podreduce.outputs.sink import Resources
from podreduce.outputs.table_log import TableLog, Target
from podreduce.records.shape import Shape
from podreduce.storage import AttemptFolder, FileInfo
from podreduce.storage.staging.manifest import PublishRefusedError
from podreduce.storage.staging.publishing import Decided
from podreduce.storage.urls import parent_of, parse

_NOTHING_TO_COMMIT = b""


class TableSink(FileSink):
    """Only the tasks that plan and commit use the table's log, and load its library."""

    def __init__(
        self, spec: OutputSpec, resources: Resources, target: Target | None = None
    ) -> None:
        self._given, self._layout = spec, target.layout if target else Layout((), ())
        sources = tuple(field.column for field in self._layout.partitioning)
        files = {"partition_by": sources, "skip_empty_parts": True}
        super().__init__(spec.model_copy(update=files), resources, target)
        self.writer = DataFileWriter(spec, self._layout)
        self.data_folder = target.data_folder if target else ""

    def check(self, shape: Shape) -> Target:
        self._refuse_table_around(parent_of(str(parse(self.spec.path))))
        with self._refusing():
            return self._log.target()

    def stored_schema(self) -> pa.Schema | None:
        return schema_of(self._layout.columns) if self._layout.columns else None

    def finish(self, shape: Shape, parts: Mapping[str, FileInfo], folder: AttemptFolder) -> bytes:
        layout = self._layout
        if self._given.partition_by and not self._given.columns:
            with self._refusing():
                check_have_values([field.name for field in layout.partitioning], parts)
        if not layout.columns:
            schema = self.reconcile(shape, parts, folder) or self._empty_schema(shape)
            types = self._known_types(shape)
            is_typed = all(types.get(name, pa.null()) != pa.null() for name in schema.names)
            if not (parts or (schema and is_typed)):
                return _NOTHING_TO_COMMIT  # A table keeps its columns, so they mustn't be guessed.
            layout = layout._replace(columns=new_columns(schema))
        with self._refusing():
            return self._log.note(self.target._replace(layout=layout))

    def publish(self, decided: Decided) -> None:
        if decided.note == _NOTHING_TO_COMMIT:
            return
        try:
            with self._refusing():
                self._log.commit(decided.id, decided.note, decided.parts)
        except JobError as error:
            if error.reason in (Reason.BAD_OUTPUT, Reason.OUTPUT_EXISTS):
                raise PublishRefusedError(error.reason, str(error)) from None
            raise

    @cached_property
    def _log(self) -> TableLog:
        return TableLog(self._given, self.resources.storage)

    @contextmanager
    def _refusing(self) -> Iterator[None]:
        try:
            yield
        except ValueError as error:
            table = self._given.table or self._given.path
            raise JobError(Reason.BAD_OUTPUT, f"can't write to table {table}: {error}") from None
