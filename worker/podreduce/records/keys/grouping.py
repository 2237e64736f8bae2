"""Groups the equal keys of a column, where the groups need not be sorted."""

from typing import NamedTuple

import numpy as np
import pyarrow as pa

from podreduce.records.arrays import Rows, Words, from_numpy, is_bytes, is_text, to_numpy
from podreduce.records.keys.definition import has_fields
from podreduce.records.keys.hashing import hash_keys
from podreduce.records.keys.sorting import Sorted, repeats_a_lot, sort_keys


class Numbered(NamedTuple):
    numbers: Rows
    """Each row's group."""
    keys: pa.Array
    """One key of each group, in no set order."""


def number_groups(keys: pa.Array) -> Numbered:
    kind = keys.type
    if (is_text(kind) or is_bytes(kind)) and repeats_a_lot(keys):
        encoded = keys.dictionary_encode("encode")
        return Numbered(to_numpy(encoded.indices).astype(np.intp), encoded.dictionary)
    if pa.types.is_signed_integer(kind) and len(keys) and not keys.null_count:
        integers = to_numpy(keys)
        least, most = int(integers.min()), int(integers.max())
        if most - least < 4 * len(keys):
            return _by_direct_address(keys, least, most)
    rows, starts = sort_by_hash(keys, hash_keys(keys)) if holds_strings(kind) else sort_keys(keys)
    numbers = np.empty(len(keys), np.intp)
    numbers[rows] = numbers_of_runs(starts, len(keys))
    return Numbered(numbers, keys.take(from_numpy(rows[starts])))


def one_row_of_each(keys: pa.Array) -> Rows:
    numbers, distinct = number_groups(keys)
    rows = np.empty(len(distinct), np.intp)
    rows[numbers] = np.arange(len(numbers))
    return rows


def holds_strings(kind: pa.DataType) -> bool:
    if has_fields(kind):
        return any(holds_strings(field.type) for field in kind)
    return is_text(kind) or is_bytes(kind)


def sort_by_hash(keys: pa.Array, hashes: Words) -> Sorted:
    """It takes one pass over strings, where sorting them takes one for every seven bytes."""
    rows, starts = by_hash = sort_keys(from_numpy(hashes.view(np.int64)))
    repeats = np.delete(np.arange(len(rows)), starts)
    one, other = (keys.take(from_numpy(rows[places])) for places in (repeats, repeats - 1))
    return by_hash if one.equals(other) else sort_keys(keys)


def numbers_of_runs(starts: Rows, count: int) -> Rows:
    """Each row's group, where the groups follow each other from these starts."""
    return np.repeat(np.arange(len(starts)), np.diff(starts, append=count))


def _by_direct_address(keys: pa.Array, least: int, most: int) -> Numbered:
    """Integers that lie close together, as ids do, need no hash: each is a place in a table."""
    places = np.subtract(to_numpy(keys), least, dtype=np.intp)
    is_taken = np.zeros(most - least + 1, bool)
    is_taken[places] = True
    taken = np.flatnonzero(is_taken)
    number_at = np.empty(len(is_taken), np.int32)
    number_at[taken] = np.arange(len(taken), dtype=np.int32)
    places[:] = number_at.take(places)
    taken += least
    return Numbered(places, from_numpy(taken).cast(keys.type))
