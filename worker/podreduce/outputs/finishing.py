"""Gives all of a job's CSV or Parquet parts the same columns, before they are published.

A task that saw only nulls, or only whole numbers, can't know what the others saw, and pandas,
DuckDB and Spark each take the schema of one file for that of all.
"""

from collections.abc import Callable, Iterator, Mapping

import pyarrow as pa

from podreduce.formats.faults import bad_output
from podreduce.formats.intermediate import part_name
from podreduce.formats.registry import table_format
from podreduce.formats.sources import Source
from podreduce.formats.tables import TableFormat, gather
from podreduce.model.quantity import MIB
from podreduce.model.spec.output import OutputSpec
from podreduce.outputs.partitions import check_have_values
from podreduce.records.batches import SIDES
from podreduce.records.types.declared import arrow_types, retyped
from podreduce.records.types.widening import NO_FIELDS, as_table, widest
from podreduce.storage import AttemptFolder, FileInfo, Storage

REWRITE_BYTES = 32 * MIB


def finish_parts(
    spec: OutputSpec,
    storage: Storage,
    parts: Mapping[str, FileInfo],
    folder: AttemptFolder,
    known_columns: Callable[[], pa.Schema | None] = lambda: None,
) -> None:
    """Writes to `folder`, under the same paths, a replacement for each part that needs one.

    If there are no parts, it writes one that has only the columns. It changes no existing file.
    """
    form = table_format(spec)
    try:
        if not spec.columns:
            check_have_values(spec.partition_by, parts)
        if form is None:
            return
        if not parts and not (spec.partition_by or spec.skip_empty_parts):
            with folder.create(part_name(0) + form.suffix) as file:
                form.write(_empty_schema(spec, known_columns()), file, [])
        elif parts and not form.is_fixed:
            _widen(form, storage, dict(sorted(parts.items())), folder)
    except ValueError as error:
        raise bad_output(error) from None


def _empty_schema(spec: OutputSpec, known: pa.Schema | None) -> pa.Schema:
    kinds = {field.name: field.type for field in known or ()}
    types = kinds | arrow_types(spec.types)
    names = spec.columns or kinds or SIDES
    return pa.schema(_typed(pa.field(name, types.get(name, pa.null()))) for name in names)


def _widen(
    form: TableFormat, storage: Storage, parts: dict[str, FileInfo], folder: AttemptFolder
) -> None:
    def schema_of(part: FileInfo) -> pa.Schema:
        with Source(storage, part) as source:
            return form.schema_of(source)

    def tables_of(source: Source) -> Iterator[pa.Table]:
        for held in gather(form.read(source), REWRITE_BYTES):
            storage.site.pulse()
            yield as_table(held, common)

    def has_values(part: FileInfo, name: str) -> bool:
        with Source(storage, part) as source:
            for batch in form.read(source):
                storage.site.pulse()
                if batch[name].null_count < len(batch):
                    return True
        return False

    def is_placeholder(name: str) -> bool:
        """A part whose values were all None has `value`, where the others have its fields."""
        holders = [p for p, own in zip(parts.values(), schemas, strict=True) if name in own.names]
        is_suspect = 0 < len(holders) < len(parts)
        return is_suspect and not any(has_values(part, name) for part in holders)

    schemas = storage.filesystem(next(iter(parts.values())).url).each(schema_of, parts.values())
    placeholders = list(filter(is_placeholder, SIDES))
    real = (pa.schema(f for f in schema if f.name not in placeholders) for schema in schemas)
    common = pa.schema(map(_typed, widest(real)))
    for (path, part), schema in zip(parts.items(), schemas, strict=True):
        if schema != common:
            with Source(storage, part) as source, folder.create(path) as file:
                form.write(common, file, tables_of(source))


def _typed(field: pa.Field) -> pa.Field:
    """Where no part saw anything but nulls, text: not every reader takes Parquet's null type."""

    def settled(kind: pa.DataType) -> pa.DataType:
        if pa.types.is_struct(kind) and kind.names == [NO_FIELDS]:
            raise ValueError(
                f"column {field.name!r} holds a dict or a tuple that is always empty, which "
                "Parquet can't store. Declare the column in `output.types`, as `string`"
            )
        return pa.string() if pa.types.is_null(kind) else kind

    return field.with_type(retyped(field.type, settled))
