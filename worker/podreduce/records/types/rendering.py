"""How values are spelled in text. Arrow does it where it gives the very bytes that Python would."""

import base64
import codecs
import json
import math
import re
from collections import defaultdict
from collections.abc import Callable, Iterator, Sequence
from contextlib import suppress
from dataclasses import fields, is_dataclass
from datetime import date, datetime, time, timedelta
from decimal import Decimal
from functools import partial
from types import NoneType
from typing import Any
from uuid import UUID

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from pydantic_core import PydanticSerializationError, to_json

from podreduce.model.quantity import MIB
from podreduce.model.slow_paths import SlowPath
from podreduce.records.arrays import from_numpy, is_bytes, is_text, offsets_of, to_numpy, valid_rows
from podreduce.records.types.decimals import WIDE_DECIMAL_DIGITS
from podreduce.records.types.lossless import to_python
from podreduce.records.types.times import TICKS_A_DAY, FarTime, NanoDatetime
from podreduce.records.types.values import UnwritableError, plain_value

_PLAIN_FLOATS = (1e-4, 1e10)
"""Between these sizes, neither Python nor Arrow writes an exponent."""
_PLAIN_DECIMAL_PLACES = 6
"""Up to this many, Arrow writes no exponent."""
_DAYS = (-719_162, 2_932_896)
"""The years 1 to 9999, in days from 1970."""
_FEW_DICTS = 8
_MAX_DEPTH = 4
"""Deeper values are left to `json`, which also notices one that contains itself."""
_PLAIN_JSON_STRINGS = {date, datetime, NanoDatetime, time, timedelta, Decimal, UUID, bytes}
"""JSON has these as strings, which never need escapes."""
_ADDRESS = re.compile(r" at 0x[0-9a-fA-F]+")

Plain = Callable[[Any], Any]


def plain_or_text(value: Any) -> Any:
    """Text output also takes any object whose `str` is complete, and holds no address."""
    try:
        return plain_value(value)
    except UnwritableError:
        if not _prints_whole(value):
            raise
        return str(value)


def _prints_whole(value: Any) -> bool:
    """Arrays and tables print a preview, and most other objects their address."""
    if isinstance(value, str | bytes | np.generic):
        return True
    if is_dataclass(value):
        return all(_prints_whole(getattr(value, f.name)) for f in fields(value) if f.repr)
    if isinstance(value, dict | list | tuple | set | frozenset):
        return all(map(_prints_whole, value.items() if isinstance(value, dict) else value))
    is_previewed = hasattr(value, "__array__") or hasattr(value, "__arrow_c_stream__")
    return not (is_previewed or isinstance(value, Iterator) or _ADDRESS.search(str(value)))


def _spelled(value: Any) -> str:
    if isinstance(value, Decimal) and abs(value.adjusted()) <= 2 * WIDE_DECIMAL_DIGITS:
        return f"{value:f}"
    return str(value)


def _for_json(plain: Plain, value: Any) -> Any:
    value = plain(value)
    if isinstance(value, date | time | FarTime):
        return value.isoformat()
    if isinstance(value, bytes):
        return base64.b64encode(value).decode()
    if isinstance(value, float) and not math.isfinite(value):  # Spark makes strings of them too.
        return json.dumps(value)
    if isinstance(value, list | tuple):
        return [_for_json(plain, item) for item in value]
    if isinstance(value, dict):
        named = {_json_key(plain, key): _for_json(plain, item) for key, item in value.items()}
        if len(named) < len(value):
            raise ValueError(f"two of the keys {list(value)!r:.200} are the same in JSON")
        return named
    return value if isinstance(value, str | int | float | None) else _spelled(value)


def _json_key(plain: Plain, key: Any) -> str:
    key = _for_json(plain, key)
    return key if isinstance(key, str) else json.dumps(key, ensure_ascii=False)


_ENCODERS: dict[Plain, json.JSONEncoder] = {
    plain: json.JSONEncoder(ensure_ascii=False, allow_nan=False, default=partial(_for_json, plain))
    for plain in (plain_value, plain_or_text)
}


def json_text(value: Any, plain: Plain = plain_value) -> bytes:
    encode = _ENCODERS[plain].encode
    try:
        try:
            text = encode(value)
        except (ValueError, TypeError):  # A float or a key that JSON lacks.
            text = encode(_for_json(plain, value))
    except RecursionError:
        raise ValueError("a value contains itself, or is nested too deeply for JSON") from None
    return text.encode(errors="backslashreplace")  # Python's escape for a surrogate is JSON's.


def json_texts(values: Sequence[Any], depth: int = _MAX_DEPTH) -> list[bytes]:
    """The `json_text` of each. Values of one class are several times faster together."""
    classes = set(map(type, values))
    if classes <= {int} or (classes == {float} and all(map(math.isfinite, values))):
        return list(map(b"%r".__mod__, values))
    if classes <= {str, bool, NoneType}:
        with suppress(PydanticSerializationError):  # It refuses half of a surrogate pair.
            return list(map(to_json, values))
    if NoneType in classes:
        others = iter(json_texts([value for value in values if value is not None], depth))
        return [b"null" if value is None else next(others) for value in values]
    if classes <= _PLAIN_JSON_STRINGS:
        return [b'"%b"' % _for_json(plain_value, value).encode() for value in values]
    if classes != {dict} or not depth:
        return list(map(json_text, values))
    layouts, alike = list(map(tuple, values)), defaultdict(list)
    for names, value in zip(layouts, values, strict=True):
        alike[names].append(value)
    texts = {names: _json_objects(names, dicts, depth) for names, dicts in alike.items()}
    return list(map(next, map(texts.__getitem__, layouts)))


def _json_objects(names: tuple[Any, ...], dicts: list[Any], depth: int) -> Iterator[bytes]:
    if len(dicts) < _FEW_DICTS or set(map(type, names)) != {str}:
        return map(json_text, dicts)
    labels = (json_text(name).replace(b"%", b"%%") + b": %b" for name in names)
    fields = [json_texts(own, depth - 1) for own in zip(*map(dict.values, dicts), strict=True)]
    return map((b"{%b}" % b", ".join(labels)).__mod__, zip(*fields, strict=True))


def render_value(value: Any, plain: Plain = plain_or_text) -> bytes | None:
    if type(value) is str:
        return value.encode()
    if isinstance(value, np.floating) or (
        plain is plain_or_text and is_dataclass(value) and _prints_whole(value)
    ):
        return str(value).encode()
    value = plain(value)
    if value is None or isinstance(value, bytes):
        return value
    if isinstance(value, list | dict | tuple):
        return json_text(value, plain)
    return _spelled(value).encode()


def render(column: pa.Array, one_by_one: Callable[[Any], bytes | None] = render_value) -> pa.Array:
    """A binary column with each value's text, and null for None. Raises ValueError."""
    kind = column.type
    if pa.types.is_dictionary(kind):
        return render(column.dictionary_decode(), one_by_one)
    if is_text(kind) or is_bytes(kind):
        return column.cast(pa.binary())
    if is_spelled_by_arrow(column):
        text = _timestamps(column) if pa.types.is_timestamp(kind) else column.cast(pa.string())
        return text.view(pa.binary())
    if pa.types.is_boolean(kind):
        return pc.if_else(column, b"True", b"False")
    if pa.types.is_floating(kind):
        return _render_floats(column.cast(pa.float64()))
    SlowPath.WRITTEN_IN_PYTHON.add(len(column))
    return pa.array(list(map(one_by_one, to_python(column))), pa.binary())


def is_spelled_by_arrow(column: pa.Array) -> bool:
    kind = column.type
    if pa.types.is_date32(kind) or (pa.types.is_timestamp(kind) and kind.tz in (None, "UTC")):
        days = to_numpy(column.drop_null()) // TICKS_A_DAY.get(getattr(kind, "unit", ""), 1)
        return bool(_DAYS[0] <= days.min(initial=0) and days.max(initial=0) <= _DAYS[1])
    if pa.types.is_decimal(kind):
        return bool(0 <= kind.scale <= _PLAIN_DECIMAL_PLACES)
    return bool(pa.types.is_integer(kind) or pa.types.is_null(kind))


def _timestamps(column: pa.Array) -> pa.Array:
    """As Python spells them: with no fraction of a second, or six digits, or else nine."""
    unit = column.type.unit
    ticks = to_numpy(column)
    seconds, fractions = np.divmod(ticks, a_second := TICKS_A_DAY[unit] // TICKS_A_DAY["s"])
    text = pa.array(seconds, pa.timestamp("s"), mask=~valid_rows(column)).cast(pa.string())
    if fractions.any():
        nanos = fractions * (10**9 // a_second)
        # A leading 1 keeps the zeros, and then makes way for the point.
        digits = from_numpy(np.where(nanos % 1000, nanos + 10**9, nanos // 1000 + 10**6))
        endings = pc.binary_replace_slice(digits.cast(pa.string()), 0, 1, ".")
        text = pc.binary_join_element_wise(text, pc.if_else(from_numpy(nanos > 0), endings, ""), "")
    return pc.binary_join_element_wise(text, "+00:00", "") if column.type.tz else text


def join(parts: Sequence[pa.Array | bytes], separator: bytes = b"") -> pa.Array:
    """Row by row, where a null counts as empty. At least one of the parts is a column."""
    return pc.binary_join_element_wise(*parts, separator, null_handling="replace")


def contents(column: pa.Array) -> memoryview:
    """The bytes of all of a binary column's values, end to end."""
    offsets = offsets_of(column)
    return memoryview(column.buffers()[2] or b"").cast("B")[offsets[0] : offsets[-1]]


def text_pieces(column: pa.Array) -> Iterator[str]:
    """The `contents` of a column of text, decoded a mebibyte at a time."""
    data = contents(column)
    return codecs.iterdecode(
        (bytes(data[at : at + MIB]) for at in range(0, len(data), MIB)), "utf-8"
    )


def _render_floats(column: pa.Array) -> pa.Array:
    """As `repr`. Arrow gives the same digits, but omits `.0` and spells exponents differently."""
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
