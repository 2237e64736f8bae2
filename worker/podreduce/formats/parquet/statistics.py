"""The bounds of each row group's columns, from a Parquet file's footer."""

from contextlib import suppress

import pyarrow as pa
import pyarrow.parquet as pq

from podreduce.formats.calendars import FIRST_GREGORIAN_DAY
from podreduce.formats.parquet.reader import group_span
from podreduce.formats.parquet.row_groups import open_parquet
from podreduce.formats.pruning import Bounds, Statistics
from podreduce.formats.scan import FileScan
from podreduce.formats.typed_rows import named_damage


def read_parquet_statistics(scan: FileScan) -> Statistics:
    """Of the columns in the scan's schema, or with none of all that are not nested."""
    with named_damage("Parquet"):
        parquet = open_parquet(scan.file.stream)
        kinds = {field.name: field.type for field in parquet.schema_arrow}
        wanted = {
            path[0]: number
            for number, path in enumerate(parquet.reader.column_paths)
            if not kinds[path[0]].num_fields and path[0] in (scan.schema or parquet.schema).names
        }
        groups = map(parquet.metadata.row_group, range(parquet.metadata.num_row_groups))
        return [
            (
                group_span(group, scan.file.size),
                {name: _bounds(group.column(n), kinds[name]) for name, n in wanted.items()},
            )
            for group in groups
            if group.num_rows
        ]


def _bounds(chunk: pq.ColumnChunkMetaData, kind: pa.DataType) -> Bounds:
    """Arrow withholds the statistics of writers that are known to have got them wrong."""
    if (stored := chunk.statistics) is None or chunk.physical_type == "INT96":
        return Bounds()
    bounds = Bounds()
    if stored.has_null_count:
        nulls = stored.null_count
        bounds = Bounds(has_nulls=nulls > 0, has_values=nulls < chunk.num_values)
    kind = kind.value_type if pa.types.is_dictionary(kind) else kind
    if not stored.has_min_max or kind == pa.float16():
        return bounds
    if kind == pa.date32() and stored.min_raw < FIRST_GREGORIAN_DAY:
        return bounds  # It may be in the Julian calendar.
    with suppress(ValueError, TypeError, OverflowError, pa.ArrowException):
        # A truncated bound, for one, may end inside a character.
        is_time = pa.types.is_temporal(kind)
        low, high = (stored.min_raw, stored.max_raw) if is_time else (stored.min, stored.max)
        return bounds._replace(low=pa.scalar(low, kind), high=pa.scalar(high, kind))
    return bounds
