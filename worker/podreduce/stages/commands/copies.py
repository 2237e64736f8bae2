"""Shuffles a line that a mapper writes many times, such as `the<TAB>1`, once and with its count.

The reducer is sent every copy, so all that it can notice is the order of a key's values.
"""

from collections.abc import Callable, Iterator
from itertools import pairwise

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from podreduce.formats.text.lines import lines_with_ends
from podreduce.model.quantity import KIB, MIB
from podreduce.records.arrays import offsets_of, to_numpy
from podreduce.records.batches import cut_points
from podreduce.records.shape import KEY, VALUE
from podreduce.records.types.rendering import contents, join
from podreduce.stages.commands.lines import as_lines
from podreduce.stages.stage import Batches

COPIES = "copies"
"""A column beside the key and the value. Where it is null or absent, a record counts once."""

_UNCOUNTED = 256 * KIB
_FIRST_WINDOW = 2 * MIB
_LARGEST_WINDOW = 32 * MIB
_WORTHWHILE = 0.5
"""Counting goes on while the distinct lines are at most this share of a window's."""
_BLOCK = 1 * MIB


def count_copies(
    blocks: Iterator[bytes], cut: Callable[[bytes], pa.RecordBatch], memory: int
) -> Batches:
    """Counts repeated lines in growing windows, until one has too few repeats for it to pay."""
    yield from map(cut, _take(blocks, _UNCOUNTED))
    window = _FIRST_WINDOW
    while held := _take(blocks, min(window, memory)):
        lines = pa.chunked_array(map(lines_with_ends, held))
        distinct, counts = lines.value_counts().flatten()
        yield cut(bytes(contents(distinct))).append_column(COPIES, counts)
        if len(distinct) > _WORTHWHILE * len(lines):
            break
        window = min(4 * window, _LARGEST_WINDOW)
        del held, lines  # Their memory is needed for the next.
    yield from map(cut, blocks)


def every_copy(batch: pa.RecordBatch, separator: str) -> Iterator[bytes]:
    """The batch's lines, in blocks of about `_BLOCK` however many copies there are."""
    if COPIES not in batch.schema.names:
        yield as_lines(batch, separator)
        return
    separators = pc.if_else(batch[VALUE].is_valid(), separator.encode(), b"")
    lines = join([batch[KEY], separators, batch[VALUE], b"\n"])
    copies = batch[COPIES].fill_null(1)
    sizes = np.diff(offsets_of(lines)) * to_numpy(copies)
    for start, end in pairwise(cut_points(sizes, _BLOCK)):
        yield bytes(contents(pc.binary_repeat(lines[start:end], copies[start:end])))


def _take(blocks: Iterator[bytes], size: int) -> list[bytes]:
    taken: list[bytes] = []
    while size > 0 and (block := next(blocks, b"")):
        taken.append(block)
        size -= len(block)
    return taken
