"""Reads text as a declared scalar type, in each spelling that can mean only one value."""

import pyarrow as pa
import pyarrow.compute as pc

from podreduce.records.types.decimals import cast_to_decimals

_SLASHES = (r"^(\d{4})/(\d\d)/(\d\d)", r"\1-\2-\3")
_RESPELLINGS = (
    (pa.types.is_boolean, [("(?i)^(t|y|yes|on)$", "true"), ("(?i)^(f|n|no|off)$", "false")]),
    (pa.types.is_integer, [(r"^(?:\+|(-))?(\d+)(?:\.0*)?$", r"\1\2")]),
    (pa.types.is_date, [_SLASHES, (r"[T ]00:00(:00(\.0+)?)?$", "")]),
    (
        pa.types.is_timestamp,
        [
            _SLASHES,
            (r"(:\d\d)[.,](\d{1,6})\d*", r"\1.\2"),
            (r"(\d) ?(UTC|GMT|Z)$", r"\1Z"),
            (r"(:[\d.]+) ([+-]\d\d(:?\d\d)?)$", r"\1\2"),
        ],
    ),
)
"""From what databases, pandas and spreadsheets write to what Arrow reads."""


def parse_text(column: pa.Array, kind: pa.DataType) -> pa.Array:
    """Raises ArrowInvalid for a cell that is no value of the type."""
    try:
        return _cast(column, kind)
    except pa.ArrowInvalid:
        column = pc.utf8_trim_whitespace(column)
    for applies, respellings in _RESPELLINGS:
        for pattern, replacement in respellings if applies(kind) else ():
            column = pc.replace_substring_regex(column, pattern, replacement)
    return _cast(column, kind)


def _cast(column: pa.Array, kind: pa.DataType) -> pa.Array:
    if pa.types.is_integer(kind) and (
        found := column.filter(pc.starts_with(column, "0x", ignore_case=True))
    ):
        raise pa.ArrowInvalid(f"{found[0]} is not decimal")  # Arrow reads 0xFF as the int8 -1.
    parsed = cast_to_decimals(column, kind) if pa.types.is_decimal(kind) else column.cast(kind)
    if has_infinity(parsed):
        is_number = pc.match_substring_regex(column, r"\d")
        if found := column.filter(pc.and_(pc.is_inf(parsed), is_number)):
            raise pa.ArrowInvalid(f"{found[0]} is too large")
    return parsed


def has_infinity(column: pa.Array) -> bool:
    """Arrow's parsers give that for a number that is too large, as well as for `inf`."""
    return pa.types.is_floating(column.type) and bool(pc.any(pc.is_inf(column)).as_py())
