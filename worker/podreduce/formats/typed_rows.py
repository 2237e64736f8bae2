"""What the readers of Parquet, ORC and Avro share: from decoded batches to checked chunks."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager

import numpy as np
import pyarrow as pa

from podreduce.formats.chunks import Chunk, not_utf8
from podreduce.formats.columns import InputColumns
from podreduce.formats.faults import BadRecord, MalformedError, TooLongError
from podreduce.formats.scan import FileScan, good_runs
from podreduce.records.arrays import is_text
from podreduce.records.types.rendering import contents


def typed_chunks(
    scan: FileScan,
    columns: InputColumns,
    batch: pa.RecordBatch,
    first_row: int,
    corrected: Callable[[pa.RecordBatch, int], pa.RecordBatch],
) -> Iterator[Chunk]:
    """`corrected` gets some rows and the first one's number. Its ValueError is a bad record."""
    if len(batch) == 1 and batch.nbytes > scan.options.max_record_size:
        raise TooLongError(scan.options.max_record_size, what=f"row {first_row}")

    def chunk_of(run: slice) -> Chunk:
        rows = range(first_row + run.start, first_row + run.stop)
        chunk = columns.chunk(corrected(batch[run], rows.start), lambda: rows)
        _check_text(chunk.rows)
        return chunk

    def reject(index: int, error: ValueError) -> None:
        scan.options.reject(BadRecord(scan.file.url, first_row + index, b"", str(error)))

    return good_runs(len(batch), chunk_of, reject)


@contextmanager
def named_damage(title: str) -> Iterator[None]:
    try:
        yield
    except (OSError, pa.ArrowInvalid, pa.ArrowNotImplementedError) as error:
        if getattr(error, "errno", None):  # The storage's trouble, not the file's.
            raise
        raise MalformedError(
            f"it is damaged, or not {title} ({error}). `exclude` leaves other files out"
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
