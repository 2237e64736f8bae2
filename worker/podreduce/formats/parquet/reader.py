"""Reads `format: parquet`. A piece owns the row groups whose middle lies in it."""

from collections.abc import Iterator
from functools import partial

import pyarrow as pa
import pyarrow.parquet as pq

from podreduce.formats.chunks import Chunk, RowChunk
from podreduce.formats.faults import MalformedError, too_long
from podreduce.formats.selection import Selection
from podreduce.formats.sources import Reading, Source
from podreduce.model.quantity import MIB
from podreduce.records.batches import cut, decoded
from podreduce.records.types.lossless import holds_pickles

READ_BYTES = 1 * MIB
"""Of each column at a time, since a row group may be far larger than memory."""
FIRST_BATCH_ROWS = 64
MAX_BATCH_ROWS = 128 * 1024


def read_parquet(reading: Reading) -> Iterator[Chunk]:
    if not reading.piece.file.size:
        return
    selection = Selection(reading.spec, reading.url)
    try:
        file = open_parquet(reading.source)
        if any(map(holds_pickles, file.schema_arrow.types)):
            raise MalformedError("one of its columns claims to hold pickles, which are never read")
        names = selection.stored_names(file.schema_arrow.names)
        for group, row in _owned_groups(reading, file.metadata):
            for batch in group_batches(file, group, names, reading.chunk_bytes):
                if len(batch) == 1 and batch.nbytes > reading.limit:
                    raise too_long(reading.limit, what=f"row {row}")
                reading.source.position = reading.piece.file.size * row // file.metadata.num_rows
                yield RowChunk(selection.apply(batch), partial(range, row, row + len(batch)))
                row += len(batch)
    except (OSError, pa.ArrowInvalid, pa.ArrowNotImplementedError) as error:
        if getattr(error, "errno", None):  # The storage's trouble, not the file's.
            raise
        raise MalformedError(
            f"it is damaged, or not Parquet ({error}). `exclude` leaves other files out"
        ) from None


def open_parquet(source: Source) -> pq.ParquetFile:
    return pq.ParquetFile(
        source.seekable(),
        buffer_size=READ_BYTES,
        pre_buffer=False,
        coerce_int96_timestamp_unit="us",  # Spark's default type. In ns, the year 9999 would wrap.
        page_checksum_verification=True,
    )


def group_batches(
    file: pq.ParquetFile, group: int, names: list[str], size: int
) -> Iterator[pa.RecordBatch]:
    """Batches of about `size` bytes. The footer can't tell how large rows are once decoded."""
    batches = file.iter_batches(FIRST_BATCH_ROWS, [group], names, use_threads=False)
    for batch in map(decoded, batches):
        rows = size * len(batch) // (batch.nbytes + 1)
        file.reader.set_batch_size(min(max(rows, 1), MAX_BATCH_ROWS))
        yield from cut(batch, 2 * size)


def _owned_groups(reading: Reading, footer: pq.FileMetaData) -> Iterator[tuple[int, int]]:
    """Each owned row group's number, and its first row's."""
    piece, first_row = reading.piece, 0
    for number in range(footer.num_row_groups):
        group = footer.row_group(number)
        if group.num_rows:
            last_column = group.column(group.num_columns - 1)
            end = _first_byte(last_column) + last_column.total_compressed_size
            middle = min((_first_byte(group.column(0)) + end) // 2, piece.file.size - 1)
            if piece.start <= middle < piece.end:
                yield number, first_row
        first_row += group.num_rows


def _first_byte(column: pq.ColumnChunkMetaData) -> int:
    return int(column.dictionary_page_offset or column.data_page_offset)
