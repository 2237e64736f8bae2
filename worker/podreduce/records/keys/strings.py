"""Reads a column of strings eight bytes at a time, for the kernels that hash and sort them."""

from typing import Any

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

from podreduce.records.arrays import Rows, Words, offsets_of

WORD = 8
WINDOW = 64
_FIRST_BYTES = np.array([2 ** (8 * count) - 1 for count in range(WORD + 1)], np.uint64)


class Strings:
    """The trick is a view of the column's bytes whose items overlap, each starting one byte after
    the one before. Indexing it with the strings' offsets loads a word of each in a single call.
    """

    def __init__(self, column: pa.Array) -> None:
        offsets = offsets_of(column)
        self.starts: Rows = offsets[:-1].astype(np.intp)
        self.lengths: Rows = np.subtract(offsets[1:], offsets[:-1], dtype=np.intp)
        self.data = np.frombuffer(column.buffers()[2] or b"", np.uint8)
        # Loads that would run past the end of the data are made from a padded copy of its tail.
        self._tail_start = max(0, len(self.data) - WINDOW)
        self._tail = np.zeros(2 * WINDOW, np.uint8)
        self._tail[: len(self.data) - self._tail_start] = self.data[self._tail_start :]

    def words(self, starts: Rows, counts: Rows) -> Words:
        """Up to eight bytes from each start, as little-endian words that are filled with zeros."""
        words = self._load(starts, np.dtype("<u8"))
        words &= _FIRST_BYTES.take(counts, mode="clip")
        return words

    def windows(self, starts: Rows) -> Words:
        """A row of words from each start, whatever strings they belong to."""
        windows = self._load(starts, np.dtype((np.void, WINDOW)))
        return windows.view("<u8").reshape(len(starts), -1)

    def _load(self, starts: Rows, item: np.dtype[Any]) -> NDArray[Any]:
        if not self._tail_start:
            return _overlapping(self._tail, item)[starts]
        in_tail = np.flatnonzero(starts > self._tail_start)
        if not len(in_tail):
            return _overlapping(self.data, item)[starts]
        items = _overlapping(self.data, item)[np.minimum(starts, self._tail_start)]
        items[in_tail] = _overlapping(self._tail, item)[starts[in_tail] - self._tail_start]
        return items


def _overlapping(data: NDArray[np.uint8], item: np.dtype[Any]) -> NDArray[Any]:
    return np.ndarray(len(data) - item.itemsize + 1, item, data.data, strides=(1,))
