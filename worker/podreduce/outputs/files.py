"""A sink that writes files of one format, with one schema and a useful size."""

from collections.abc import Iterable, Mapping
from typing import Any

import pyarrow as pa

from podreduce.formats.chunks import batch_bytes
from podreduce.formats.intermediate import Written, part_name
from podreduce.formats.registry import format_named, load
from podreduce.formats.scan import INTERPRETER_BYTES, LEAST_FREE_MEMORY
from podreduce.formats.writer import LineWriter, TableWriter
from podreduce.inputs.listing import table_around
from podreduce.model.errors import JobError, Reason
from podreduce.model.quantity import KIB, MIB, describe_bytes
from podreduce.model.spec.output import OutputSpec
from podreduce.outputs import bundles
from podreduce.outputs.partitions import check_have_values
from podreduce.outputs.parts import SLOT_SHARE, PartFiles
from podreduce.outputs.reconciling import Reconciler, without_null_types
from podreduce.outputs.rewrites import Rewrite, shared_out
from podreduce.outputs.sink import Records, Resources, Sink, as_bad_output
from podreduce.records.shape import KEY, VALUE, Shape
from podreduce.records.types.declared import arrow_types
from podreduce.storage import AttemptFolder, FileInfo

SMALLEST_FILE_SIZE = 16 * KIB
"""A smaller `fileSize` most likely lacks its unit."""
ROUND_WORTHY_BYTES = 64 * MIB
"""The commit task rewrites a smaller output itself, which is faster than another round."""
_BATCH_BYTES = MIB
"""What is rendered at once: little enough to stay in the processor's cache."""


class FileSink(Sink):
    def __init__(self, spec: OutputSpec, resources: Resources, target: Any = None) -> None:
        super().__init__(spec, resources, target)
        self.writer: LineWriter | TableWriter = load(format_named(spec.format).writer or "")(spec)
        self.needs_finish = bool(
            isinstance(self.writer, TableWriter) or spec.partition_by or spec.adds
        )
        if spec.file_size and spec.file_size < SMALLEST_FILE_SIZE:
            with as_bad_output():
                least = describe_bytes(SMALLEST_FILE_SIZE)
                raise ValueError(f"`fileSize` is under {least}. Give it a unit, as in 256Mi")

    def stored_schema(self) -> pa.Schema | None:
        """The columns of the files that are in the output already, which the parts must fit."""
        return None

    def write(
        self, folder: AttemptFolder, task: int, batches: Iterable[pa.RecordBatch], shape: Shape
    ) -> Written:
        files = self._files(folder)
        records = Records(
            batches, lambda columns: min(batch_bytes(_BATCH_BYTES, columns), files.step)
        )
        with as_bad_output(unless=lambda error: error is records.error):
            files.write(
                task, map(self._unless_too_large, records), shape.input_types, self.stored_schema()
            )
        return Written(records.count, files.size)

    def is_worth_a_round(self, shape: Shape, size: int) -> bool:
        """Whether the parts' schemas may differ, and the output is large enough for a round."""
        if size < ROUND_WORTHY_BYTES or isinstance(self.writer, LineWriter):
            return False
        is_typed = shape.schema is not None and pa.null() not in shape.schema.types
        return not (is_typed or self.writer.is_fixed or self.stored_schema())

    def plan_rewrites(
        self, shape: Shape, parts: Mapping[str, FileInfo], slots: int
    ) -> list[Rewrite]:
        """Tasks that merge the small partitions, and widen the parts whose schemas are narrower."""
        storage, schema, narrower = self.resources.storage, None, dict[str, FileInfo]()
        with as_bad_output():
            if isinstance(self.writer, TableWriter) and parts:
                schema, narrower = self._reconciler(self.writer, parts).plan(
                    self._known_types(shape)
                )
        return shared_out(storage, parts, narrower, schema, slots)

    def rewrite(self, folder: AttemptFolder, rewrite: Rewrite) -> int:
        """Returns the size of the parts that it made from bundles."""
        lent, files = self.resources, self._files(folder)
        with as_bad_output():
            if isinstance(self.writer, TableWriter):
                self._reconciler(self.writer, rewrite.parts).widen(rewrite.schema, folder)
            for run, batches in bundles.read_runs(
                lent.storage, rewrite.bundles, rewrite.runs, lent.scratch
            ):
                files.write_folder(run.folder, run.first, batches, rewrite.schema)
        return files.size

    def reconcile(
        self, shape: Shape, parts: Mapping[str, FileInfo], folder: AttemptFolder
    ) -> pa.Schema | None:
        """Returns the schema that all parts then have, if there are parts and they have one."""
        assert not any(map(bundles.is_bundle, parts)), "a round of rewrites comes first"
        spec, writer = self.spec, self.writer
        with as_bad_output():
            if not spec.columns:
                check_have_values(spec.partition_by, parts)
            if isinstance(writer, LineWriter):
                return None
            if not parts:
                if spec.partition_by or spec.skip_empty_parts or spec.append:
                    return None
                if not (schema := self.stored_schema() or self._empty_schema(shape)):
                    return None  # Made-up columns would mislead readers and later appends.
                with folder.create(part_name(0) + writer.suffix) as file:
                    writer.write(schema, file, [])
                return schema
            schema, narrower = self._reconciler(writer, parts).plan(self._known_types(shape))
            self._reconciler(writer, narrower).widen(schema, folder)
            return schema

    def _refuse_table_around(self, url: str) -> None:
        """A table's log wouldn't list the new files, and would still list overwritten ones."""
        if found := table_around(self.resources.storage.filesystem(url), url):
            folder, kind = found
            raise JobError(
                Reason.BAD_OUTPUT,
                f"can't write output {self.spec.path}: {folder} is {kind}, which plain files "
                "would corrupt. Write elsewhere, or for Delta and Iceberg give the table's own "
                "folder and `format`, with `partitionBy` to replace partitions",
            )

    def _files(self, folder: AttemptFolder) -> PartFiles:
        lent = self.resources
        return PartFiles(
            spec=self.spec,
            writer=self.writer,
            folder=folder,
            scratch=lent.scratch,
            memory=lent.memory // SLOT_SHARE,
            pulse=lent.storage.context.pulse,
            is_one_of_many=lent.tasks > 1,
        )

    def _reconciler(self, writer: TableWriter, parts: Mapping[str, FileInfo]) -> Reconciler:
        return Reconciler(writer, self.resources.storage, parts, self.stored_schema())

    def _known_types(self, shape: Shape) -> dict[str, pa.DataType]:
        return shape.types | arrow_types(self.spec.types)

    def _unless_too_large(self, batch: pa.RecordBatch) -> pa.RecordBatch:
        """A huge record comes as a batch by itself."""
        if isinstance(self.writer, TableWriter) and len(batch) == 1 and batch.nbytes > _BATCH_BYTES:
            needed = batch.nbytes * self.writer.record_copies + INTERPRETER_BYTES
            if needed > max(self.resources.memory, INTERPRETER_BYTES + LEAST_FREE_MEMORY):
                raise ValueError(
                    f"a record of {describe_bytes(batch.nbytes)} doesn't fit in this slot. As "
                    f"{self.spec.format}, it needs `workers.slotMemory` of {describe_bytes(needed)}"
                )
        return batch

    def _empty_schema(self, shape: Shape) -> pa.Schema:
        known = shape.schema.names if shape.schema else shape.declared
        names = self.spec.columns or known or ((KEY, VALUE) if shape.is_pairs else ())
        nulls = pa.schema((name, pa.null()) for name in names)
        return without_null_types(nulls, self._known_types(shape))
