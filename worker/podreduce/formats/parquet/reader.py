"""Reads `format: parquet`. A piece owns the row groups whose middle lies in it."""

from collections.abc import Iterator

import pyarrow.parquet as pq

from podreduce.formats.chunks import Chunk
from podreduce.formats.columns import InputColumns
from podreduce.formats.parquet.conventions import Conventions
from podreduce.formats.parquet.pages import byte_range
from podreduce.formats.parquet.row_groups import group_batches, open_parquet
from podreduce.formats.pieces import Piece
from podreduce.formats.scan import MANY_PARTS, FileScan, StoredSchema
from podreduce.formats.typed_rows import named_damage, typed_chunks
from podreduce.model.slow_paths import SlowPath

_SMALL_GROUP_ROWS = 2000


def read_parquet_schema(scan: FileScan) -> StoredSchema:
    with named_damage("Parquet"):
        parquet = open_parquet(scan.file.stream)
        is_empty = not any(owned_groups(scan.piece, parquet.metadata))
        return StoredSchema(Conventions(parquet).schema, is_empty, parquet.schema_arrow)


def read_parquet(scan: FileScan) -> Iterator[Chunk]:
    file, options = scan.file, scan.options
    if not file.size or scan.schema is None:
        return

    with named_damage("Parquet"):
        parquet = open_parquet(file.stream)
        conventions, columns = Conventions(parquet), InputColumns(scan)
        groups = parquet.metadata.num_row_groups
        are_small = groups >= MANY_PARTS and parquet.metadata.num_rows < groups * _SMALL_GROUP_ROWS
        for group, row in owned_groups(scan.piece, parquet.metadata):
            names, most = {*scan.schema.names}, columns.max_rows
            for batch in group_batches(file, parquet, group, names, most, options):
                file.position = file.size * row // max(parquet.metadata.num_rows, 1)
                numbers = range(row, row + len(batch))
                yield from typed_chunks(scan, columns, batch, numbers, conventions.apply)
                row += len(batch)
                SlowPath.IN_SMALL_FILES.add(len(batch) if are_small else 0)


def group_span(group: pq.RowGroupMetaData, file_size: int) -> range:
    first, last = (byte_range(group.column(n)) for n in (0, group.num_columns - 1))
    return range(min(first.start, file_size - 1), min(max(last.stop, first.stop), file_size))


def owned_groups(piece: Piece, footer: pq.FileMetaData) -> Iterator[tuple[int, int]]:
    """Each owned row group's number, and its first row's."""
    first_row = 0
    for number in range(footer.num_row_groups):
        group = footer.row_group(number)
        if group.num_rows and piece.owns(group_span(group, piece.file.size)):
            yield number, first_row
        first_row += group.num_rows
