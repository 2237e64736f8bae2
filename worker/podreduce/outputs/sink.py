"""Where a job's result goes. Tasks write parts, and the commit publishes the accepted ones."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Iterable, Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Any

import pyarrow as pa

from podreduce.formats.chunks import batch_bytes
from podreduce.formats.faults import bad_output
from podreduce.formats.intermediate import Written, part_name
from podreduce.formats.registry import format_named, load
from podreduce.formats.writer import LineWriter, TableWriter
from podreduce.model.orders import RoundResult
from podreduce.model.quantity import MIB
from podreduce.model.spec.output import OutputSpec
from podreduce.outputs.partitions import check_have_values
from podreduce.outputs.parts import PartFiles
from podreduce.outputs.reconciling import MEMORY_PER_THREAD, reconcile, without_null_types
from podreduce.records.batches import decoded_slices
from podreduce.records.shape import KEY, VALUE, Shape
from podreduce.records.types.declared import arrow_types
from podreduce.storage import AttemptFolder, FileInfo, Staging, Storage
from podreduce.storage.staging.manifest import Manifest

_BATCH_BYTES = MIB
"""What is rendered at once: little enough to stay in the processor's cache."""


@dataclass(frozen=True, kw_only=True)
class Resources:
    """What a task lends to its sink."""

    storage: Storage
    scratch: Path
    memory: int
    threads: int = 1
    pulse: Callable[[], object]


class Sink(ABC):
    @abstractmethod
    def write(
        self, folder: AttemptFolder, task: int, batches: Iterable[pa.RecordBatch], shape: Shape
    ) -> Written:
        """Stages one attempt's parts. Nobody sees them unless the attempt is accepted."""

    @abstractmethod
    def commit(
        self,
        staging: Staging,
        attempt: int,
        result: RoundResult,
        earlier: Manifest,
        history: Mapping[str, Any],
        shape: Shape,
    ) -> None:
        """Publishes the parts of `result` and `earlier`. It may be repeated, even at once."""


def sink_for(spec: OutputSpec, resources: Resources) -> Sink:
    return FolderSink(spec, resources)


class FolderSink(Sink):
    """Files of one format in a folder, with `_SUCCESS`."""

    def __init__(self, spec: OutputSpec, resources: Resources) -> None:
        self._spec = spec
        self._resources = resources
        self._writer: LineWriter | TableWriter = load(format_named(spec.format).writer or "")(spec)

    def write(
        self, folder: AttemptFolder, task: int, batches: Iterable[pa.RecordBatch], shape: Shape
    ) -> Written:
        lent, records = self._resources, _Records(batches)
        files = PartFiles(
            spec=self._spec,
            folder=folder,
            number=task,
            scratch=lent.scratch,
            memory=lent.memory // 16,
            pulse=lent.pulse,
        )
        with _as_bad_output(unless=lambda error: error is records.error):
            if isinstance(self._writer, LineWriter):
                files.write_lines(self._writer, iter(records))
            else:
                files.write_tables(self._writer, iter(records), shape.input_types)
        return Written(records.count, files.size)

    def commit(
        self,
        staging: Staging,
        attempt: int,
        result: RoundResult,
        earlier: Manifest,
        history: Mapping[str, Any],
        shape: Shape,
    ) -> None:
        has_work = isinstance(self._writer, TableWriter) or self._spec.partition_by
        finish = partial(self.finish, shape) if has_work else None
        staging.commit(attempt, result, history, finish, earlier)

    def finish(self, shape: Shape, parts: Mapping[str, FileInfo], folder: AttemptFolder) -> None:
        """Checks the parts together. What it writes to `folder` is published in their place."""
        spec, writer, lent = self._spec, self._writer, self._resources
        with _as_bad_output():
            if not spec.columns:
                check_have_values(spec.partition_by, parts)
            if isinstance(writer, LineWriter):
                return
            if not parts and not (spec.partition_by or spec.skip_empty_parts):
                with folder.create(part_name(0) + writer.suffix) as file:
                    writer.write(self._empty_schema(shape), file, [])
            elif parts and not writer.is_fixed:
                threads = max(1, min(lent.threads, lent.memory // MEMORY_PER_THREAD - 1))
                reconcile(writer, lent.storage, parts, folder, threads, self._known_types(shape))

    def _known_types(self, shape: Shape) -> dict[str, pa.DataType]:
        stored = {field.name: field.type for field in shape.schema or ()}
        return {**shape.input_types, **stored, **arrow_types(self._spec.types)}

    def _empty_schema(self, shape: Shape) -> pa.Schema:
        names = self._spec.columns or (shape.schema.names if shape.schema else (KEY, VALUE))
        nulls = pa.schema((name, pa.null()) for name in names)
        return without_null_types(nulls, self._known_types(shape))


@contextmanager
def _as_bad_output(unless: Callable[[ValueError], bool] = lambda error: False) -> Iterator[None]:
    try:
        yield
    except ValueError as error:
        if unless(error):
            raise
        raise bad_output(error) from None


class _Records:
    """Counts the records, and tells an error of the job's code from one of the writer's."""

    def __init__(self, batches: Iterable[pa.RecordBatch]) -> None:
        self._batches = batches
        self.count = 0
        self.error: ValueError | None = None

    def __iter__(self) -> Iterator[pa.RecordBatch]:
        try:
            for batch in filter(len, self._batches):
                self.count += len(batch)
                yield from decoded_slices(batch, batch_bytes(_BATCH_BYTES, batch.num_columns))
                del batch  # It may be huge, and so may the next.
        except ValueError as error:
            self.error = error
            raise
