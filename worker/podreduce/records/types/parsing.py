"""Reads text as a declared scalar type."""

import pyarrow as pa

from podreduce.records.types.decimals import cast_to_decimals


def parse_text(column: pa.Array, kind: pa.DataType) -> pa.Array:
    """Raises ArrowInvalid for a cell that is no value of the type."""
    return cast_to_decimals(column, kind) if pa.types.is_decimal(kind) else column.cast(kind)
