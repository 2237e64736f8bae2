"""The column types that DuckDB keeps, compares and gives back exactly."""

import pyarrow as pa

from podreduce.records.arrays import is_text
from podreduce.records.types.decimals import DECIMAL_DIGITS
from podreduce.sql.engine import NotInSqlError

_NAMES = {
    pa.bool_(): "boolean",
    pa.float32(): "float",
    pa.float64(): "double",
    pa.date32(): "date",
}


def sql_type(kind: pa.DataType) -> str:
    """Raises NotInSqlError for any other type."""
    if pa.types.is_integer(kind):
        bits = {8: "tinyint", 16: "smallint", 32: "integer", 64: "bigint"}[kind.bit_width]
        return f"u{bits}" if pa.types.is_unsigned_integer(kind) else bits
    if pa.types.is_decimal(kind) and 0 <= kind.scale <= kind.precision <= DECIMAL_DIGITS:
        return f"decimal({kind.precision}, {kind.scale})"
    if pa.types.is_timestamp(kind) and kind.unit == "us":
        return "timestamptz" if kind.tz else "timestamp"
    if is_text(kind):
        return "varchar"
    if kind not in _NAMES:
        raise NotInSqlError
    return _NAMES[kind]
