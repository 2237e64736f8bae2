"""Hashes a column of keys. Equal keys hash alike in any column type and in any process."""

from collections import defaultdict
from collections.abc import Sequence
from typing import Any

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray
from xxhash import xxh3_64_intdigest

from podreduce.records.arrays import Words, is_bytes, is_text, to_numpy, valid_rows
from podreduce.records.keys.definition import (
    IN_NANOSECONDS,
    Comparable,
    KeyKind,
    distinct_comparables,
    has_fields,
    has_kernel,
    is_integral,
    widened,
)
from podreduce.records.keys.strings import WORD, Strings
from podreduce.records.types.decimals import nearest_floats

_MULTIPLIER = np.uint64(0x9E3779B97F4A7C15)
"""2**64 over the golden ratio: odd, with its bits well spread."""
_NONE = 0x6A09E667F3BCC908
_CACHED_ROWS = 2**15
_LONG_STRING = 80
"""From this length, one library call for each string beats one numpy pass for each word."""


def hash_keys(keys: pa.Array) -> Words:
    if len(keys) > _CACHED_ROWS and has_kernel(keys.type):
        starts = range(0, len(keys), _CACHED_ROWS)
        return np.concatenate([hash_keys(keys.slice(start, _CACHED_ROWS)) for start in starts])
    keys = widened(keys)
    if keys.null_count == len(keys):
        return np.full(len(keys), _NONE, np.uint64)
    if is_integral(keys.type) or keys.type == pa.uint64():
        is_finer = getattr(keys.type, "unit", None) == "ns"  # Times hash by the microsecond.
        hashes = _hash_integers(to_numpy(keys) // 1000 if is_finer else to_numpy(keys))
    elif keys.type == pa.float64():
        hashes = _hash_floats(to_numpy(keys))
    elif is_text(keys.type) or is_bytes(keys.type):
        hashes = _hash_strings(keys)
    elif (floats := nearest_floats(keys)) is not None:
        hashes = _hash_floats(floats)
    elif has_fields(keys.type):
        hashes = _hash_tuples([hash_keys(field) for field in keys.flatten()], len(keys))
    else:
        distinct, choices = distinct_comparables(keys)
        hashes = _hash_comparables(distinct)[choices]
    if keys.null_count:
        hashes[~valid_rows(keys)] = _NONE
    return hashes


def _stir(hashes: Words) -> Words:
    """Multiplying carries every bit upwards, and the shift brings the high ones down again."""
    hashes *= _MULTIPLIER
    hashes ^= hashes >> np.uint64(32)
    return hashes


def _hash_integers(integers: NDArray[Any]) -> Words:
    return _stir(_stir(integers.astype(np.uint64)))


def _hash_floats(floats: NDArray[np.float64]) -> Words:
    """A whole number hashes as the integer that it equals, and any other by its bits."""
    if (is_unsigned := (floats >= 2.0**63) & (floats < 2.0**64)).any():
        floats = floats - is_unsigned * 2.0**64  # The int64 with the same bits.
    with np.errstate(invalid="ignore"):
        integers = floats.astype(np.int64)
        is_whole = (integers == floats) & (floats < 2.0**63)
        bits = np.where(np.isnan(floats), -1, floats.view(np.int64))
    return _hash_integers(np.where(is_whole, integers, bits))


def _hash_strings(column: pa.Array) -> Words:
    """Mixes in the first eight bytes of all strings at once, then the next eight, and so on."""
    strings = Strings(column)
    starts, left = strings.starts, strings.lengths
    hashes = _stir(left.astype(np.uint64) * _MULTIPLIER ^ strings.words(starts, left))
    long_rows = np.flatnonzero((left >= _LONG_STRING) & valid_rows(column))
    if len(long_rows):
        spans = map(slice, starts[long_rows].tolist(), (starts + left)[long_rows].tolist())
        long = map(strings.data.data.__getitem__, spans)
        hashes[long_rows] = np.fromiter(map(xxh3_64_intdigest, long), np.uint64, len(long_rows))
        left[long_rows] = 0
    rows: Any = slice(None)
    while (goes_on := left > WORD).any():
        if not goes_on.all():
            kept = np.flatnonzero(goes_on)
            rows = kept if isinstance(rows, slice) else rows[kept]
            starts, left = starts[kept], left[kept]
        starts += WORD
        left -= WORD
        hashes[rows] = _stir(hashes[rows] ^ strings.words(starts, left))
    return _stir(hashes)


def _hash_tuples(fields: Sequence[Words], count: int) -> Words:
    hashes = np.full(count, len(fields), np.uint64)
    for field in fields:
        hashes += field
        _stir(hashes)
    return hashes


def _hash_comparables(keys: Sequence[Comparable]) -> Words:
    """Groups the keys by type, and hashes each group with the kernel for that typed column."""
    shapes: defaultdict[type | int, tuple[list[int], list[Any]]] = defaultdict(lambda: ([], []))
    for row, (kind, value) in enumerate(keys):
        if kind != KeyKind.NONE:
            plain = _plain(kind, value)
            rows, values = shapes[len(plain) if kind == KeyKind.TUPLE else type(plain)]
            rows.append(row)
            values.append(plain)
    hashes = np.full(len(keys), _NONE, np.uint64)
    for shape, (rows, values) in shapes.items():
        if shape is int:
            hashes[rows] = _hash_integers(np.array(values, np.int64))
        elif shape is float:
            hashes[rows] = _hash_floats(np.array(values, np.float64))
        elif shape is bytes:
            hashes[rows] = _hash_strings(pa.array(values, pa.large_binary()))
        else:
            fields = [_hash_comparables(field) for field in zip(*values, strict=True)]
            hashes[rows] = _hash_tuples(fields, len(rows))
    return hashes


def _plain(kind: KeyKind, value: Any) -> Any:
    """An int64, a float, bytes or a tuple, which is the same for all equal keys."""
    if kind == KeyKind.STR:
        return value.encode(errors="surrogatepass")
    if kind in (KeyKind.BYTES, KeyKind.UUID):
        return bytes(value)
    if kind == KeyKind.NAN:
        return float("nan")
    if kind in IN_NANOSECONDS:
        value //= 1000
    elif kind != KeyKind.NUMBER:
        return value
    if -(2**63) <= value < 2**64 and int(value) == value:
        return (int(value) + 2**63) % 2**64 - 2**63
    try:
        # A fraction hashes as the nearest float, which a kernel can find for a whole column.
        if abs(nearest := float(value)) < 2**63 or nearest == value:
            return nearest
    except OverflowError:
        pass
    return hash(value)  # Python's hash of a number has no seed, and is alike for equal ones.
