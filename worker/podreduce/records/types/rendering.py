"""How values are spelled in text. Arrow does it where it gives the very bytes that Python would."""

import base64
import json
from collections.abc import Callable, Sequence
from dataclasses import asdict, is_dataclass
from datetime import date, time
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from podreduce.records.arrays import from_numpy, is_bytes, is_text, offsets_of, to_numpy, valid_rows
from podreduce.records.columns import to_python

_PLAIN_FLOATS = (1e-4, 1e10)
"""Between these sizes, neither Python nor Arrow writes an exponent."""


def set_items(items: set[Any] | frozenset[Any]) -> list[Any]:
    """In an order that doesn't depend on the process's hash seed."""
    try:
        return sorted(items)
    except TypeError:
        return sorted(items, key=repr)


def _for_json(value: Any) -> Any:
    if isinstance(value, date | time):
        return value.isoformat()
    if isinstance(value, bytes | bytearray):
        return base64.b64encode(value).decode()
    if isinstance(value, set | frozenset):
        return set_items(value)
    if isinstance(value, np.generic | np.ndarray):
        return value.tolist()
    if is_dataclass(value) and not isinstance(value, type):
        return asdict(value)
    return str(value)


_strict_json = json.JSONEncoder(ensure_ascii=False, allow_nan=False, default=_for_json).encode


def _encode_json(value: Any) -> str:
    try:
        return _strict_json(value)
    except ValueError:  # JSON has no NaN or infinity. Spark makes strings of them too.
        return _strict_json(json.loads(json.dumps(value, default=_for_json), parse_constant=str))


def json_text(value: Any) -> bytes:
    try:
        # Python's escape for a lone surrogate is also JSON's.
        return _encode_json(value).encode(errors="backslashreplace")
    except (TypeError, RecursionError) as error:
        raise ValueError(f"{value!r:.200} can't be written as JSON: {error}") from None


def render_value(value: Any) -> bytes | None:
    if isinstance(value, str):
        return value.encode()
    if value is None:
        return None
    if isinstance(value, bytes | bytearray):
        return bytes(value)
    if isinstance(value, list | dict | tuple | set | frozenset | np.ndarray):
        return json_text(value)
    return str(value).encode()


def render(column: pa.Array, one_by_one: Callable[[Any], bytes | None] = render_value) -> pa.Array:
    """A binary column with each value's text, and null for None."""
    kind = column.type
    if pa.types.is_dictionary(kind):
        return render(column.dictionary_decode(), one_by_one)
    if is_text(kind) or is_bytes(kind):
        return column.cast(pa.binary())
    if (
        pa.types.is_integer(kind)
        or pa.types.is_date32(kind)
        or pa.types.is_null(kind)
        or has_nanos(kind)
    ):
        return column.cast(pa.string()).view(pa.binary())
    if pa.types.is_boolean(kind):
        return pc.if_else(column, b"True", b"False")
    if pa.types.is_floating(kind):
        return _render_floats(column.cast(pa.float64()))
    return pa.array(list(map(one_by_one, to_python(column))), pa.binary())


def has_nanos(kind: pa.DataType) -> bool:
    """Whether it is a time too fine for Python's own types."""
    return getattr(kind, "unit", None) == "ns"


def join(parts: Sequence[pa.Array | bytes], separator: bytes = b"") -> pa.Array:
    """Row by row, where a null counts as empty. At least one of the parts is a column."""
    return pc.binary_join_element_wise(*parts, separator, null_handling="replace")


def contents(column: pa.Array) -> memoryview:
    """The bytes of all of a binary column's values, end to end."""
    offsets = offsets_of(column)
    return memoryview(column.buffers()[2] or b"").cast("B")[offsets[0] : offsets[-1]]


def _render_floats(column: pa.Array) -> pa.Array:
    """Both write the shortest digits there are, but Arrow has no `.0`, and other exponents."""
    numbers, text = to_numpy(column), column.cast(pa.string()).view(pa.binary())
    smallest, largest = _PLAIN_FLOATS
    with np.errstate(invalid="ignore"):
        sizes = np.abs(numbers)
        is_plain = ((sizes >= smallest) & (sizes < largest)) | (sizes == 0)
        is_whole = sizes == np.floor(sizes)
    if is_whole.any():
        text = pc.binary_join_element_wise(text, pc.if_else(from_numpy(is_whole), b".0", b""), b"")
    is_odd = ~is_plain & valid_rows(column)
    if is_odd.any():
        spelled = pa.array(list(map(repr, numbers[is_odd].tolist())), pa.binary())
        text = pc.replace_with_mask(text, from_numpy(is_odd), spelled)
    return text
