"""What a table's log records about the columns of a new file, from the file's footer."""

from decimal import Decimal
from typing import Any, NamedTuple

import pyarrow as pa
import pyarrow.parquet as pq

LONGEST_TEXT = 32
LAST_CHARACTER = "\U0010ffff"


class ColumnStatistics(NamedTuple):
    nulls: int
    low: Any = None
    """None if unknown. A date or a time is a number, as it is stored. NaN is left out."""
    high: Any = None


def column_statistics(parquet: pq.ParquetFile) -> dict[str, ColumnStatistics]:
    """By the stored name of each column that is not nested."""
    groups = list(map(parquet.metadata.row_group, range(parquet.metadata.num_row_groups)))
    kinds = {field.name: field.type for field in parquet.schema_arrow}
    found = {}
    for number, (name, *inner) in enumerate(parquet.reader.column_paths):
        stored = [group.column(number).statistics for group in groups]
        if not inner and all(own is not None and own.has_null_count for own in stored):
            bounds = _bounds([own for own in stored if own.num_values], kinds[name])
            found[name] = ColumnStatistics(sum(own.null_count for own in stored), *bounds)
    return found


def _bounds(stored: list[pq.Statistics], kind: pa.DataType) -> tuple[Any, Any]:
    """A row group with very long values has no bounds, and then neither has the file."""
    if not stored or not all(own.has_min_max for own in stored):
        return None, None
    is_time = pa.types.is_temporal(kind)
    low = min(own.min_raw if is_time else own.min for own in stored)
    high = max(own.max_raw if is_time else own.max for own in stored)
    if isinstance(high, str):
        above = high if len(high) <= LONGEST_TEXT else high[: LONGEST_TEXT - 1] + LAST_CHARACTER
        return low[:LONGEST_TEXT], max(above, high)
    return (low, high) if isinstance(high, int | float | Decimal) else (None, None)
