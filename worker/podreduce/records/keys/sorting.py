"""Sorts and groups columns of keys, in the order that `keys.comparable` defines."""

import math
from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

from podreduce.records.arrays import (
    Rows,
    Words,
    from_numpy,
    is_bytes,
    is_text,
    to_numpy,
    valid_rows,
)
from podreduce.records.keys.definition import distinct_comparables, has_fields, is_integral, widened
from podreduce.records.keys.ordering import EVERYWHERE, Ordering, Places, among, worth_keeping
from podreduce.records.keys.strings import WINDOW, WORD, Strings
from podreduce.records.types.decimals import unscaled
from podreduce.records.types.lossless import is_pickled

_SIGN_BIT = np.uint64(2**63)
_FEW_ROWS = 200
"""For so few strings, Python's own sort beats another pass of numpy calls."""
_CACHED_ROWS = 2048
_WORTH_SKIPPING = 4
"""Finding a shorter shared prefix would cost more than sorting by it."""


class Sorted(NamedTuple):
    rows: Rows
    """The row numbers in sorted order. Rows with equal keys keep their original order."""
    starts: Rows
    """Where each group begins in `rows`."""


def sort_keys(keys: pa.Array, within_groups: Sequence[pa.Array] = ()) -> Sorted:
    """Groups the rows by key, and orders each group by the further columns."""
    ordering = Ordering(len(keys))
    _refine(ordering, keys)
    starts = np.flatnonzero(ordering.starts_group)
    for column in within_groups:
        _refine(ordering, column)
    return Sorted(ordering.rows, starts)


def leading_words(keys: pa.Array) -> Words:
    """A key with a smaller word sorts first. Only a sort can order keys with equal words."""
    keys = widened(keys)
    if keys.null_count == len(keys):
        return np.zeros(len(keys), np.uint64)
    if has_fields(keys.type):
        fields = keys.flatten()
        return leading_words(next((f for f in fields if f.null_count < len(f)), fields[0]))
    if is_text(keys.type) or is_bytes(keys.type):
        strings = Strings(keys)
        words = strings.words(strings.starts, strings.lengths).byteswap(inplace=True)
    else:
        words = _words(keys)
    return words * valid_rows(keys) if keys.null_count else words


def _refine(ordering: Ordering, keys: pa.Array) -> None:
    """Breaks the ordering's ties by one more column."""
    keys = widened(keys)
    if keys.null_count == len(keys):
        return
    places = worth_keeping(ordering.tied(EVERYWHERE))
    if keys.null_count and not is_pickled(keys.type):  # A pickled None must tie with a null.
        valid = valid_rows(keys)
        ordering.refine(places, valid[ordering.rows[places]].astype(np.uint64))
        places = among(places, np.flatnonzero(valid[ordering.rows[places]]))
    if has_fields(keys.type):
        for field in keys.flatten():
            _refine(ordering, field)
    elif (is_text(keys.type) or is_bytes(keys.type)) and not repeats_a_lot(keys):
        _refine_by_strings(ordering, places, Strings(keys))
    else:
        ordering.refine(places, _words(keys).take(ordering.rows[places]))


def _words(keys: pa.Array) -> Words:
    """One word for each key, ordered as the keys are."""
    if is_integral(keys.type):
        return to_numpy(keys).astype(np.int64, copy=False).view(np.uint64) ^ _SIGN_BIT
    if keys.type == pa.uint64():
        return to_numpy(keys).copy()
    if keys.type == pa.float64():
        return float_words(to_numpy(keys))
    if is_text(keys.type) or is_bytes(keys.type):
        return _string_ranks(keys)
    if (integers := unscaled(keys)) is not None:
        return integers.view(np.uint64) ^ _SIGN_BIT
    distinct, choices = distinct_comparables(keys)
    return _ranks(distinct)[choices]


def float_words(floats: NDArray[np.float64]) -> Words:
    """Positive floats rise with their bits and negative ones fall, so those are inverted."""
    with np.errstate(invalid="ignore"):
        bits = np.where(np.isnan(floats), np.nan, floats + 0.0).view(np.uint64)  # No -0.0.
    return np.where(bits >= _SIGN_BIT, ~bits, bits | _SIGN_BIT)


def _ranks(values: Sequence[Any]) -> Words:
    rank_of = {value: rank for rank, value in enumerate(sorted(set(values)))}
    return np.fromiter(map(rank_of.__getitem__, values), np.uint64, len(values))


def repeats_a_lot(keys: pa.Array) -> bool:
    """Whether keys come three times each or more, in which case hashing them beats sorting.

    If so, by the birthday rule, a sample of 8 * sqrt(n) rows has about 64 repeats.
    """
    if len(keys) < _CACHED_ROWS:  # Hashing so few costs no more than the sample would.
        return len(keys) >= _FEW_ROWS
    sample = keys.take(from_numpy(np.arange(0, len(keys), math.isqrt(len(keys)) // 8)))
    return len(sample) - len(sample.unique()) >= 64


def _string_ranks(keys: pa.Array) -> Words:
    """Sorts only the distinct strings. Equal ones would tie all the way to their ends."""
    encoded = keys.dictionary_encode("encode")
    distinct = Ordering(len(encoded.dictionary))
    _refine_by_strings(distinct, EVERYWHERE, Strings(encoded.dictionary))
    ranks = np.empty(len(distinct.rows), np.uint64)
    ranks[distinct.rows] = np.arange(len(ranks))
    return ranks.take(to_numpy(encoded.indices))


def _refine_by_strings(ordering: Ordering, places: Places, strings: Strings) -> None:
    """Each pass sorts by a word of the next seven bytes, followed by how many bytes are left.

    The count puts `a` before `a\\0`, and shows which groups have reached their end.
    """
    depth = 0
    split = False
    while len(rows := ordering.rows[places]) > _FEW_ROWS:
        starts, left = strings.starts.take(rows), strings.lengths.take(rows)
        if depth:
            starts += np.minimum(left, depth)
            left -= depth
        if not split and left.max() >= WORD:
            shared = _shared_length(ordering, places, strings, starts, int(left.min()))
            starts += shared
            left -= shared
            depth += shared
        words = strings.words(starts, left).byteswap(inplace=True)
        words &= ~np.uint64(0xFF)
        words |= left.clip(0, WORD).view(np.uint64)
        any_left = left.max() >= WORD
        del starts, left
        split = ordering.refine(places, words)
        if not any_left:
            return
        depth += WORD - 1
        places = among(places, np.flatnonzero(ordering.tied(places)))
        goes_on = strings.lengths.take(ordering.rows[places]) > depth
        places = among(places, np.flatnonzero(goes_on))
    spans = zip(strings.starts[rows].tolist(), strings.lengths[rows].tolist(), strict=True)
    rests = [strings.data[start + depth : start + length].tobytes() for start, length in spans]
    ordering.refine(places, _ranks(rests))


def _shared_length(
    ordering: Ordering, places: Places, strings: Strings, starts: Rows, limit: int
) -> int:
    """How many bytes from `starts` on are the same throughout each group, up to a limit.

    It compares neighbours a window at a time, in cache-sized steps, so that it gives up early.
    """
    follows = ~ordering.starts_group[places]
    for shared in range(0, limit, WINDOW):
        length = min(WINDOW, limit - shared)
        for first in range(0, len(starts) - 1, _CACHED_ROWS):
            windows = strings.windows(starts[first : first + _CACHED_ROWS + 1] + shared)
            changes = (windows[1:] ^ windows[:-1])[follows[first + 1 : first + len(windows)]]
            changed = np.bitwise_or.reduce(changes.T.copy(), axis=1).tobytes()
            length = min(length, WINDOW - len(changed.lstrip(b"\0")))
            if length < _WORTH_SKIPPING and not shared:
                return 0
        if length < WINDOW:
            return shared + length
    return max(limit, 0)
