"""Lets DuckDB read a piece of a Parquet file itself, where it would get just our reader's rows.

DuckDB decodes only the rows that pass a filter, and is several times faster than Arrow for it.
"""

from collections.abc import Mapping, Sequence
from itertools import pairwise
from pathlib import Path

import pyarrow as pa
import pyarrow.parquet as pq

from podreduce.formats.parquet.conventions import Conventions
from podreduce.formats.parquet.pages import byte_range, have_true_checksums, read_pages
from podreduce.formats.parquet.reader import owned_groups
from podreduce.formats.parquet.row_groups import open_parquet
from podreduce.formats.scan import FileScan, PlainPiece
from podreduce.formats.typed_rows import named_damage
from podreduce.model.quantity import KIB
from podreduce.records.arrays import is_text
from podreduce.sql.engine import ROW_NUMBER_COLUMNS, NotInSqlError, are_distinct_in_sql
from podreduce.storage.urls import parse

_LONGEST_MEAN_ROW = 2 * KIB
"""DuckDB decodes 2,048 rows at a time, whatever their size."""


def plain_piece(
    scan: FileScan, link: Path | None, names: Mapping[str, str] | None = None
) -> PlainPiece:
    """Makes the piece's columns readable at `link`, if that is given. Raises NotInSqlError.

    `names` has the file's name for each of the scan's columns that is to be read from it.
    """
    assert scan.schema is not None
    with named_damage("Parquet"):
        parquet = open_parquet(scan.file.stream)
        conventions, footer = Conventions(parquet), parquet.metadata
        stored = conventions.schema
        names = {n: n for n in scan.schema.names if n in stored.names} if names is None else names
        if not are_distinct_in_sql([*stored.names, *ROW_NUMBER_COLUMNS]) or not all(
            conventions.leaves_alone(own) and _is_same(stored.field(own), scan.schema.field(name))
            for name, own in names.items()
        ):
            raise NotInSqlError
        owned = list(owned_groups(scan.piece, footer))
        groups = [footer.row_group(number) for number, _ in owned]
        start = owned[0][1] if owned else 0
        rows = range(start, start + sum(group.num_rows for group in groups))
        numbers = {path[0]: number for number, path in enumerate(parquet.reader.column_paths)}
        leaves = [numbers[own] for own in names.values()]
        chunks = [group.column(leaf) for group in groups for leaf in leaves]
        if (
            (owned and owned[-1][1] + groups[-1].num_rows != rows.stop)
            or sum(own.total_uncompressed_size for own in chunks) > _LONGEST_MEAN_ROW * len(rows)
            # Arrow withholds the statistics of writers that got them wrong. DuckDB would use them.
            or not all(own.is_stats_set for own in chunks[: len(leaves)])
        ):
            raise NotInSqlError
        if link:
            _provide(scan, footer, [number for number, _ in owned], chunks, link)
    sizes = {
        name: chunk.total_uncompressed_size / groups[0].num_rows
        for name, chunk in zip(names, chunks, strict=False)
    }
    return PlainPiece(link or Path(), rows, len(rows) == footer.num_rows, names, sizes)


def _is_same(stored: pa.Field, wanted: pa.Field) -> bool:
    kinds = {stored.type, wanted.type}
    return len(kinds) == 1 or all(map(is_text, kinds))


def _provide(
    scan: FileScan,
    footer: pq.FileMetaData,
    groups: Sequence[int],
    chunks: Sequence[pq.ColumnChunkMetaData],
    link: Path,
) -> None:
    """A file on another machine is copied, with holes where nothing is needed."""
    file = scan.file
    if parse(file.url).scheme:
        with link.open("wb") as copy:
            for span in _without_gaps([*map(byte_range, chunks), *_indexes(scan, footer, groups)]):
                file.copy_range(span, copy)
    else:
        link.symlink_to(file.url)
        file.count_as_read(sum(own.total_compressed_size for own in chunks))
    with link.open("rb") as local:
        # DuckDB ignores checksums. A writer gives them to all pages or to none.
        has_checksums = chunks and next(read_pages(local, chunks[0])).checksum is not None
        if has_checksums and not all(have_true_checksums(local, own) for own in chunks):
            raise NotInSqlError


def _indexes(scan: FileScan, footer: pq.FileMetaData, groups: Sequence[int]) -> list[range]:
    """What follows each of those row groups, and the last of all: Bloom filters and the footer."""

    def spans(number: int) -> list[range]:
        group = footer.row_group(number)
        return [byte_range(group.column(leaf)) for leaf in range(group.num_columns)]

    last = footer.num_row_groups - 1
    return [
        range(
            max(span.stop for span in spans(number)),
            min(span.start for span in spans(number + 1)) if number < last else scan.file.size,
        )
        for number in ({*groups, last} if groups else ())
    ]


def _without_gaps(spans: Sequence[range]) -> list[range]:
    """Neighbours are fetched in one request."""
    ordered = sorted(filter(None, spans), key=lambda span: span.start)
    merged = ordered[:1]
    for before, span in pairwise(ordered):
        if span.start == before.stop:
            merged[-1] = range(merged[-1].start, span.stop)
        else:
            merged.append(span)
    return merged
