"""Combines `yield word, 1` early, by counting the keys.

When every value is the same number, a key's values are known from how often it came. Counting
takes one pass through a hash table, where the shuffle would partition and sort every record.
"""

from collections.abc import Callable, Iterable, Iterator
from itertools import repeat
from operator import mul

import numpy as np
import pyarrow as pa

from podreduce.model.quantity import MIB
from podreduce.records.arrays import Rows, from_numpy, to_numpy
from podreduce.records.shape import pairs
from podreduce.records.types.lossless import to_python
from podreduce.stages.functions.per_record import KeysAndValues
from podreduce.stages.stage import Batches

_KEYS_PER_CALL = 16384
_VALUES_PER_CALL = 65536
_FIRST_COUNT_BYTES = 4 * MIB
_TABLE_BYTES_PER_KEY = 32


def tallied(
    batches: Batches, combine: Callable[[Iterable[KeysAndValues]], Batches], memory: int
) -> Batches:
    """Counts the batches that have one value throughout, while their keys repeat. Others pass."""

    def results(tally: _Tally) -> Iterable[pa.RecordBatch]:
        if tally.value is None:
            return ()
        tally.count()
        return combine(tally.lists()) if tally.pays else [tally.uncounted()]

    tally = _Tally(memory)
    for batch in batches:
        if is_accepted := tally.accepts(batch):
            tally.add(batch)
        if tally.is_full or not (is_accepted and tally.pays):
            goes_on = tally.pays  # The last count may be of too few keys to judge by.
            yield from results(tally)
            yield from () if is_accepted else [batch]
            if not goes_on:
                break
            tally = _Tally(memory)
        del batch  # It may be huge, and so may the next.
    else:
        yield from results(tally)
    del tally
    yield from batches


class _Tally:
    def __init__(self, memory: int) -> None:
        self.value: int | None = None
        self.pays = True
        """Whether keys have come twice or more, on average."""
        self.is_full = False
        self._limit = memory // 4
        """In bytes, for the waiting and the counted keys each. The hash table takes the rest."""
        self._waiting: list[pa.Array] = []
        self._room = min(_FIRST_COUNT_BYTES, self._limit)
        self._keys = pa.array([], pa.string())
        self._counts: Rows = np.zeros(0, np.intp)

    def accepts(self, batch: pa.RecordBatch) -> bool:
        keys, values = batch.columns
        if (keys.type, values.type) != (pa.string(), pa.int64()) or values.null_count:
            return False
        numbers = to_numpy(values)
        return bool((numbers == (numbers[0] if self.value is None else self.value)).all())

    def add(self, batch: pa.RecordBatch) -> None:
        keys, values = batch.columns
        self.value = values[0].as_py()
        self._waiting.append(keys)
        self._room -= keys.get_total_buffer_size()
        if self._room < 0:
            self.count()

    def count(self) -> None:
        # Keys come out in the order in which they were first seen, so the known ones lead.
        keys, counts = pa.chunked_array([self._keys, *self._waiting]).value_counts().flatten()
        totals = to_numpy(counts).copy()
        totals[: len(self._counts)] += self._counts - 1
        self._keys, self._counts, self._waiting = keys, totals, []
        self.pays = bool(totals.sum() >= 2 * len(keys))
        size = keys.nbytes + _TABLE_BYTES_PER_KEY * len(keys)
        self.is_full = size > self._limit
        # Each count hashes the known keys again, so it waits for many times as many new ones.
        self._room = min(max(8 * size, _FIRST_COUNT_BYTES), self._limit)

    def lists(self) -> Iterator[KeysAndValues]:
        """Each key with its values. A frequent key comes several times, to keep the lists short."""
        calls = -(-self._counts // _VALUES_PER_CALL)
        lengths = np.full(calls.sum(), _VALUES_PER_CALL)
        lengths[calls.cumsum() - 1] = (self._counts - 1) % _VALUES_PER_CALL + 1
        rows = np.repeat(np.arange(len(calls)), calls)
        for start in range(0, len(rows), _KEYS_PER_CALL):
            some = slice(start, start + _KEYS_PER_CALL)
            keys = to_python(self._keys.take(from_numpy(rows[some])))
            yield keys, map(mul, repeat([self.value]), lengths[some].tolist())

    def uncounted(self) -> pa.RecordBatch:
        """Rebuilds the records, where keys repeat too little for a combiner to pay."""
        rows = np.repeat(np.arange(len(self._counts)), self._counts)
        return pairs(self._keys.take(from_numpy(rows)), from_numpy(np.full(len(rows), self.value)))
