"""What the readers of Parquet, ORC and Avro share: from decoded batches to checked chunks."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import contextmanager

import numpy as np
import pyarrow as pa

from podreduce.formats.chunks import Chunk, not_utf8
from podreduce.formats.columns import InputColumns
from podreduce.formats.faults import BadRecord, MalformedError, TooLongError, named_faults
from podreduce.formats.input_file import InputFile
from podreduce.formats.registry import Format, load
from podreduce.formats.scan import FileScan, good_runs, whole_scan
from podreduce.records.arrays import is_text
from podreduce.records.types.rendering import contents


def typed_chunks(
    scan: FileScan,
    columns: InputColumns,
    batch: pa.RecordBatch,
    positions: Sequence[int],
    corrected: Callable[[pa.RecordBatch, int], pa.RecordBatch],
) -> Iterator[Chunk]:
    """`corrected` gets some rows and the first one's position. Its ValueError is a bad record."""
    if len(batch) == 1 and batch.nbytes > scan.options.max_record_size:
        raise TooLongError(scan.options.max_record_size, what=f"row {positions[0]}")

    def chunk_of(run: slice) -> Chunk:
        chunk = columns.chunk(corrected(batch[run], positions[run.start]), lambda: positions[run])
        _check_text(chunk.rows)
        return chunk

    def reject(index: int, error: ValueError) -> None:
        scan.options.reject(BadRecord(scan.file.url, positions[index], b"", str(error)))

    return good_runs(len(batch), chunk_of, reject)


def whole_file_schema(form: Format, file: InputFile) -> pa.Schema:
    with named_faults(file.url):
        return load(form.schema_reader or "")(whole_scan(file)).schema


def read_whole_file(
    form: Format, file: InputFile, partitions: Iterable[str] = ()
) -> Iterator[pa.RecordBatch]:
    """Outside of a map task. `partitions` names the columns to add from the file's folders."""
    stored = whole_file_schema(form, file)
    added = [pa.field(name, pa.string()) for name in partitions if name not in stored.names]
    with named_faults(file.url):
        for chunk in load(form.reader)(
            whole_scan(file)._replace(schema=pa.schema([*stored, *added]))
        ):
            yield chunk.batch()


@contextmanager
def named_damage(title: str) -> Iterator[None]:
    try:
        yield
    except (OSError, pa.ArrowInvalid, pa.ArrowNotImplementedError) as error:
        if getattr(error, "errno", None):  # The storage's trouble, not the file's.
            raise
        raise MalformedError(
            f"it is damaged, or not {title} ({error}). Skip other files with `exclude`"
        ) from None


def _check_text(rows: pa.RecordBatch) -> None:
    """Arrow's reader takes the file's word that text is UTF-8."""
    for field, column in zip(rows.schema, rows.columns, strict=True):
        is_encoded = pa.types.is_dictionary(field.type)
        if "string" not in str(field.type) or _is_ascii(
            column.dictionary if is_encoded else column
        ):
            continue
        try:  # On a copy, since a slice would be judged by its neighbours' values too.
            own = column.dictionary_decode() if is_encoded else pa.concat_arrays([column])
            own.validate(full=True)
        except pa.ArrowInvalid:
            raise not_utf8(field.name) from None


def _is_ascii(column: pa.Array) -> bool:
    return is_text(column.type) and np.frombuffer(contents(column), np.uint8).max(initial=0) < 0x80
