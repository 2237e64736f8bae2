"""Runs the `podreduce.Sink` that an output names. The job's code must be loaded."""

import hashlib
import json
import logging
import secrets
import sys
from collections.abc import Iterable, Iterator, Mapping
from functools import cached_property
from itertools import chain
from typing import Any

import pyarrow as pa

from podreduce.formats.intermediate import Written, part_name
from podreduce.formats.parquet.writer import ParquetWriter
from podreduce.model.errors import AttemptError
from podreduce.model.quantity import MIB
from podreduce.model.spec.output import OutputSpec
from podreduce.outputs import user_sink
from podreduce.outputs.columns import ColumnLayout
from podreduce.outputs.sink import Records, Resources, Sink, as_bad_output
from podreduce.records.batches import in_regular_slices
from podreduce.records.shape import Shape
from podreduce.stages.blame import UsageError, blaming, invalid_job
from podreduce.stages.code import MODULE_NAME, resolve
from podreduce.stages.program import pipeline_of
from podreduce.storage import AttemptFolder, FileInfo
from podreduce.storage.staging.publishing import Decided


class OwnSink(Sink):
    """Each attempt stages only the value that the user's `write` returned."""

    def __init__(self, spec: OutputSpec, resources: Resources, job_uid: str) -> None:
        super().__init__(spec, resources)
        self._prefix = "p" + hashlib.sha256(ascii((job_uid, spec.path)).encode()).hexdigest()[:16]

    def check(self, shape: Shape) -> None:
        with blaming(f"{self.spec.sink}.check"):
            self._own.check()

    def write(
        self, folder: AttemptFolder, task: int, batches: Iterable[pa.RecordBatch], shape: Shape
    ) -> Written:
        records = Records(batches, lambda columns: MIB)
        typed = self._typed(records, shape)
        if (first := next(typed, None)) is None:
            return Written(0, 0)
        rows = _Rows(chain([first], typed))
        with blaming(f"{self.spec.sink}.write"):
            part = self._own.write(f"{self._prefix}_{task}_{secrets.token_hex(6)}", rows)
            rows.check_all_were_read()
            content = json.dumps(part).encode()
        with folder.create(part_name(task)) as file:
            file.write(content)
        return Written(records.count, 0)

    def finish(self, shape: Shape, parts: Mapping[str, FileInfo], folder: AttemptFolder) -> bytes:
        filesystem = self.resources.storage.filesystem(self.spec.path)
        files = [parts[path] for path in sorted(parts, key=lambda path: (len(path), path))]
        values = map(json.loads, filesystem.each(filesystem.read_listed, files))
        return json.dumps([self._prefix, list(values)]).encode()

    def publish(self, decided: Decided) -> None:
        prefix, parts = json.loads(decided.note)
        self._prefix = prefix  # It may be an earlier run's.
        with blaming(f"{self.spec.sink}.commit"):
            self._own.commit(decided.id, parts)
        self.clean_up()

    def clean_up(self) -> None:
        """Leftovers are never published, so a failure here doesn't fail the job."""
        try:
            with blaming(f"{self.spec.sink}.clean_up"):
                self._own.clean_up(self._prefix)
        except AttemptError as error:
            logging.getLogger(__name__).warning("%s", error)

    @cached_property
    def _own(self) -> user_sink.Sink[Any]:
        name, module = self.spec.sink or "", sys.modules[MODULE_NAME]
        pipeline = pipeline_of(module)
        kind = (pipeline and pipeline.sinks.get(name)) or resolve(module, name)
        if not (isinstance(kind, type) and issubclass(kind, user_sink.Sink)):
            raise invalid_job(f"sink {name} must be a subclass of podreduce.Sink")
        return kind()

    def _typed(self, records: Records, shape: Shape) -> Iterator[pa.RecordBatch]:
        """With the columns and types that Parquet would get."""
        writer = ParquetWriter(self.spec)
        layout = ColumnLayout(self.spec, writer)
        likes = {n: kind for n, kind in shape.input_types.items() if n not in self.spec.types}
        with as_bad_output(unless=lambda error: error is records.error):
            for table in map(layout.table, in_regular_slices(records)):
                columns = zip(table.schema.names, table.columns, strict=True)
                yield pa.record_batch({n: writer.storable(c, n, likes.get(n)) for n, c in columns})
                self.resources.storage.context.pulse()


class _Rows(Iterator[pa.RecordBatch]):
    """A sink that stops early, or swallows an error of the steps before it, would lose rows."""

    def __init__(self, batches: Iterator[pa.RecordBatch]) -> None:
        self._batches = batches
        self._error: Exception | None = None

    def __next__(self) -> pa.RecordBatch:
        try:
            return next(self._batches)
        except StopIteration:
            raise
        except Exception as error:
            self._error = error
            raise

    def check_all_were_read(self) -> None:
        if self._error:
            raise self._error
        if next(self._batches, None) is not None:
            raise UsageError("returned before it had read all of its batches")
