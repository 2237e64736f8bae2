"""Parses the column types that a spec declares, such as `int` or `map<string, list<float>>`."""

import re
from collections.abc import Mapping
from functools import cache

import pyarrow as pa

from podreduce.model.errors import JobError, Reason
from podreduce.records.types.decimals import DECIMAL_DIGITS, WIDE_DECIMAL_DIGITS
from podreduce.records.types.lossless import UTC_TIMESTAMP

_SIZED = ("int8", "int16", "int32", "int64", "float32", "float64")
_SCALARS = {
    **{name: pa.type_for_alias(name) for name in ("string", "binary", "bool", *_SIZED)},
    "int": pa.int64(),
    "float": pa.float64(),
    "date": pa.date32(),
    "timestamp": pa.timestamp("us"),
    "timestamptz": UTC_TIMESTAMP,
}
_TOKEN = re.compile(r"[<>(),:]|[^<>(),:\s][^<>(),:]*")


def arrow_types(declared: Mapping[str, str] | None) -> dict[str, pa.DataType]:
    return {column: _parsed(text) for column, text in (declared or {}).items()}


@cache
def _parsed(text: str) -> pa.DataType:
    tokens = ["", *(token.strip() for token in reversed(_TOKEN.findall(text)))]
    try:
        kind = _next_type(tokens)
        _expect(tokens, "")
    except (ValueError, TypeError, IndexError) as error:
        raise JobError(
            Reason.INVALID_JOB,
            f"{text!r} is not a type: {error}. There are {', '.join(_SCALARS)}, decimal(12,2), "
            "list<T>, map<K,V> and struct<a:T,b:T>",
        ) from None
    return kind


def _next_type(tokens: list[str]) -> pa.DataType:
    """Takes one type's tokens from the end of the list."""
    name = tokens.pop()
    if name in _SCALARS:
        return _SCALARS[name]
    if name == "decimal":
        _expect(tokens, "(")
        digits, _, places = int(tokens.pop()), _expect(tokens, ","), int(tokens.pop())
        _expect(tokens, ")")
        if not 0 <= places <= digits <= WIDE_DECIMAL_DIGITS:
            raise ValueError(f"it can have {WIDE_DECIMAL_DIGITS} digits in total, at most")
        return (pa.decimal128 if digits <= DECIMAL_DIGITS else pa.decimal256)(digits, places)
    if name not in ("list", "map", "struct"):
        raise ValueError(f"{name!r} is unknown")
    _expect(tokens, "<")
    if name == "list":
        kind = pa.list_(_next_type(tokens))
    elif name == "map":
        keys, _, items = _next_type(tokens), _expect(tokens, ","), _next_type(tokens)
        kind = pa.map_(keys, items)
    else:
        kind = pa.struct(_next_fields(tokens))
    _expect(tokens, ">")
    return kind


def _next_fields(tokens: list[str]) -> dict[str, pa.DataType]:
    fields: dict[str, pa.DataType] = {}
    while not fields or (tokens[-1] == "," and tokens.pop()):
        name, _ = tokens.pop(), _expect(tokens, ":")
        if name in fields:
            raise ValueError(f"it has the field {name!r} twice")
        fields[name] = _next_type(tokens)
    return fields


def _expect(tokens: list[str], wanted: str) -> str:
    if (found := tokens.pop()) != wanted:
        raise ValueError(f"expected {wanted or 'the end'!r}, but found {found or 'the end'!r}")
    return found
