"""Reads columns that don't fit in memory together in several passes, through scratch files."""

from collections.abc import Iterator, Sequence
from contextlib import ExitStack
from io import BufferedIOBase
from pathlib import Path
from tempfile import TemporaryFile

import pyarrow as pa

from podreduce.formats.input_file import InputFile
from podreduce.model.slow_paths import SlowPath


def read_in_passes(
    passes: Sequence[Iterator[pa.RecordBatch]], file: InputFile, scratch: Path | None
) -> Iterator[pa.RecordBatch]:
    """Each pass gives some columns of the same rows, in batches of the same lengths."""
    if len(passes) == 1:
        yield from passes[0]
        return
    with ExitStack() as stack:
        spills = [stack.enter_context(TemporaryFile(dir=scratch)) for _ in passes]
        parts = [_spilled(own, to, file) for own, to in zip(passes, spills, strict=True)]
        for batch in map(_side_by_side, zip(*parts, strict=True)):
            SlowPath.READ_IN_PASSES.add(len(batch))
            yield batch


def _spilled(
    batches: Iterator[pa.RecordBatch], spill: BufferedIOBase, file: InputFile
) -> Iterator[pa.RecordBatch]:
    """Decodes all of the batches now, so that their pages are freed, and reads them back later."""
    writer = None
    for batch in batches:
        writer = writer or pa.ipc.new_stream(spill, batch.schema)
        writer.write_batch(batch)
        file.report_progress()
    spill.seek(0)
    return iter(pa.ipc.open_stream(spill) if writer else ())


def _side_by_side(parts: Sequence[pa.RecordBatch]) -> pa.RecordBatch:
    return pa.RecordBatch.from_struct_array(_merged([part.to_struct_array() for part in parts]))


def _merged(parts: Sequence[pa.Array]) -> pa.Array:
    """One struct column from several, each of which has some of its fields."""
    if len(parts) == 1:
        return parts[0]
    fields: dict[str, list[pa.Array]] = {}
    for part in parts:
        for index, name in enumerate(part.type.names):
            fields.setdefault(name, []).append(part.field(index))
    columns = list(map(_merged, fields.values()))
    return pa.StructArray.from_arrays(columns, list(fields), mask=parts[0].is_null())
