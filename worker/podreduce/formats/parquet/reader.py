"""Reads `format: parquet`. A piece owns the row groups whose middle lies in it."""

from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from functools import partial

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq

from podreduce.formats.chunks import Chunk
from podreduce.formats.columns import InputColumns
from podreduce.formats.faults import BadRecord, MalformedError, TooLongError, named_faults
from podreduce.formats.input_file import InputFile
from podreduce.formats.parquet.conventions import Conventions
from podreduce.formats.parquet.pages import byte_range
from podreduce.formats.parquet.row_groups import group_batches, open_parquet
from podreduce.formats.pieces import Piece
from podreduce.formats.scan import FileScan, ReadOptions, StoredSchema, good_runs
from podreduce.model.spec.inputs import InputSpec
from podreduce.records.arrays import is_text
from podreduce.records.types.rendering import contents


def read_parquet_schema(scan: FileScan) -> StoredSchema:
    with _named_damage():
        parquet = open_parquet(scan.file.stream)
        is_empty = not any(_owned_groups(scan.piece, parquet.metadata))
        return StoredSchema(Conventions(scan.file, parquet).schema, is_empty)


def read_parquet(scan: FileScan) -> Iterator[Chunk]:
    file, options = scan.file, scan.options
    if not file.size or scan.schema is None:
        return

    def chunk_of(batch: pa.RecordBatch, first: int, run: slice) -> Chunk:
        rows = range(first + run.start, first + run.stop)
        chunk = columns.chunk(conventions.apply(batch[run], rows.start), lambda: rows)
        _check_text(chunk.rows)
        return chunk

    def reject(first: int, index: int, error: ValueError) -> None:
        options.reject(BadRecord(file.url, first + index, b"", str(error)))

    with _named_damage():
        parquet = open_parquet(file.stream)
        conventions, columns = Conventions(file, parquet), InputColumns(scan)
        for group, row in _owned_groups(scan.piece, parquet.metadata):
            names, most = {*scan.schema.names}, columns.max_rows
            for batch in group_batches(file, parquet, group, names, most, options):
                if len(batch) == 1 and batch.nbytes > options.max_record_size:
                    raise TooLongError(options.max_record_size, what=f"row {row}")
                file.position = file.size * row // max(parquet.metadata.num_rows, 1)
                yield from good_runs(
                    len(batch), partial(chunk_of, batch, row), partial(reject, row)
                )
                row += len(batch)


def read_whole_file(file: InputFile, partitions: Iterable[str] = ()) -> Iterator[pa.RecordBatch]:
    """Outside of a map task. `partitions` names the columns to add from the file's folders."""
    scan = FileScan(InputSpec(path=file.url), file, Piece(file.info, 0, file.size), ReadOptions())
    with named_faults(file.url):
        stored = read_parquet_schema(scan).schema
        added = [pa.field(name, pa.string()) for name in partitions if name not in stored.names]
        for chunk in read_parquet(scan._replace(schema=pa.schema([*stored, *added]))):
            yield chunk.batch()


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
            problem = f"column {field.name!r} holds text that is not UTF-8"
            raise ValueError(f"{problem}. Declare it `binary` in `types`") from None


def _is_ascii(column: pa.Array) -> bool:
    return is_text(column.type) and np.frombuffer(contents(column), np.uint8).max(initial=0) < 0x80


@contextmanager
def _named_damage() -> Iterator[None]:
    try:
        yield
    except (OSError, pa.ArrowInvalid, pa.ArrowNotImplementedError) as error:
        if getattr(error, "errno", None):  # The storage's trouble, not the file's.
            raise
        raise MalformedError(
            f"it is damaged, or not Parquet ({error}). `exclude` leaves other files out"
        ) from None


def _owned_groups(piece: Piece, footer: pq.FileMetaData) -> Iterator[tuple[int, int]]:
    """Each owned row group's number, and its first row's."""
    first_row = 0
    for number in range(footer.num_row_groups):
        group = footer.row_group(number)
        if group.num_rows:
            first, last = (byte_range(group.column(n)) for n in (0, group.num_columns - 1))
            middle = min((first.start + last.stop) // 2, piece.file.size - 1)
            if piece.start <= middle < piece.end:
                yield number, first_row
        first_row += group.num_rows
