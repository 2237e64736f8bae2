"""Finds and cuts out a part of every line or key at once. A span is a start and an end."""

from typing import NamedTuple

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

from podreduce.records.arrays import Flags, Rows, from_numpy, offsets_of
from podreduce.records.types.rendering import contents

Codes = NDArray[np.uint8]

_NOWHERE = 2**62


class Spans(NamedTuple):
    """Stretches of `codes`, in order, that don't overlap."""

    codes: Codes
    starts: Rows
    ends: Rows

    @classmethod
    def of(cls, column: pa.Array) -> "Spans":
        offsets = offsets_of(column).astype(np.intp)
        offsets -= offsets[0]
        return cls(np.frombuffer(contents(column), np.uint8), offsets[:-1], offsets[1:])

    def to_column(self, valid: Flags | None = None) -> pa.Array:
        """Views the spans and the gaps between them as one column, and takes every other item."""
        count = len(self.starts)
        edges = np.zeros(2 * count + 1, np.int32)
        edges[1::2], edges[2::2] = self.starts, self.ends
        buffers = [None, pa.py_buffer(edges), pa.py_buffer(self.codes)]
        with_gaps = pa.Array.from_buffers(pa.binary(), 2 * count, buffers)
        odd = np.arange(1, 2 * count, 2, dtype=np.int32)
        return with_gaps.take(from_numpy(odd) if valid is None else pa.array(odd, mask=~valid))

    def start_with(self, code: bytes) -> Flags:
        is_filled: Flags = self.starts < self.ends
        if not len(self.codes):
            return is_filled
        return is_filled & np.equal(self.codes.take(self.starts, mode="clip"), ord(code))


class Marks:
    """The places in some bytes where something is found."""

    def __init__(self, is_mark: Flags, width: int = 1) -> None:
        self.width = width
        self._places = np.append(np.flatnonzero(is_mark), _NOWHERE)

    @classmethod
    def of(cls, separator: bytes, codes: Codes) -> "Marks":
        room = max(len(codes) - len(separator) + 1, 0)
        is_mark = codes[:room] == separator[0]
        for shift, code in enumerate(separator[1:], 1):
            is_mark &= codes[shift : shift + room] == code
        return cls(is_mark, len(separator))

    def first(self, starts: Rows, ends: Rows) -> Rows:
        """The first mark that lies wholly inside each span, or else the span's end."""
        places = self._places[:-1]
        if not self._one_each(starts):
            places = self._places.take(self._places.searchsorted(starts))
        return np.where(places + self.width <= ends, places, ends)

    def nth(self, count: int, starts: Rows, ends: Rows) -> Rows:
        """Likewise for mark number `count`, from 1. Marks that overlap count once."""
        places = self.first(starts, ends)
        for _ in range(count - 1):
            if (places == ends).all():
                break
            places = self.first(self.after(places, ends), ends)
        return places

    def after(self, places: Rows, ends: Rows) -> Rows:
        return np.minimum(places + self.width, ends)

    def _one_each(self, starts: Rows) -> bool:
        """The usual case of one separator on every line, which needs no search."""
        places = self._places[:-1]
        return bool(
            len(places) == len(starts)
            and (places >= starts).all()
            and (places[:-1] < starts[1:]).all()
        )
