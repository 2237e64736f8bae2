"""Works out, before anything is decoded, how a row group can be read within a slot's memory.

Arrow decodes a number of rows at a time, whatever their size, and meanwhile holds a page and a
dictionary of every column. So the rows per batch are chosen for the densest pages, and columns
that don't fit together are read in several passes.
"""

from collections import defaultdict
from collections.abc import Callable, Sequence
from io import BufferedIOBase
from itertools import islice
from typing import NamedTuple

import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.parquet as pq

from podreduce.formats.faults import MalformedError, TooLongError
from podreduce.formats.parquet.pages import Page, read_pages
from podreduce.formats.scan import INTERPRETER_BYTES, ReadOptions
from podreduce.model.quantity import KIB, MIB, describe_bytes

BUFFER_BYTES = 1 * MIB
"""Of each column at a time, since a row group may be far larger than memory."""
MAX_BATCH_ROWS = 128 * 1024
FEW_ROWS = 4096
"""For a row group of no more, reading page headers would take longer than decoding it."""
SAMPLED_ROW_BYTES = 512 * KIB
"""What a row is assumed to take when only the first pages' headers are read."""
SHORT_ENTRY_BYTES = 16 * KIB
"""What a value is assumed to take if it is in a small dictionary, or shares a prefix."""

_WIDTHS = {"BOOLEAN": 1, "INT32": 4, "FLOAT": 4, "BYTE_ARRAY": 4}


class Leaf(NamedTuple):
    """One of the file's primitive columns, in one row group."""

    number: int
    path: list[str]
    column: pq.ColumnSchema
    chunk: pq.ColumnChunkMetaData

    @property
    def is_repeated(self) -> bool:
        return bool(self.column.max_repetition_level)

    @property
    def is_variable(self) -> bool:
        return bool(self.chunk.physical_type == "BYTE_ARRAY")

    @property
    def most_bytes(self) -> int:
        """Once decoded, if every value were as large as the footer allows."""
        size: int = self.chunk.total_uncompressed_size
        return size + int(self.chunk.num_values) * (size if self.is_variable else self.width)

    @property
    def width(self) -> int:
        """Of a decoded value, apart from its text."""
        physical = max(_WIDTHS.get(self.chunk.physical_type, 8), self.column.length)
        return 16 if self.column.precision > 0 else int(physical)

    def uses(self, encoding: str) -> bool:
        return any(encoding in name for name in self.chunk.encodings)


class Decoding(NamedTuple):
    batch_rows: int
    as_dictionaries: list[int]
    """The leaves to read as dictionaries, which is faster, and tells each row's exact size."""
    passes: list[list[int]]
    """Empty if all leaves fit in memory at once."""


class _Cost(NamedTuple):
    leaf: Leaf
    held: int
    """By Arrow, for as long as it reads the leaf."""
    decoded: int
    """Of all rows."""
    densest: int
    """The bytes of a value in the page whose values are largest."""
    as_dictionary: bool
    pages: list[Page]


def surely_fits(leaves: Sequence[Leaf], options: ReadOptions) -> bool:
    """Whether the footer's totals are so small that the sizes of the pages can't matter."""
    sizes = [leaf.chunk.total_uncompressed_size for leaf in leaves]
    return bool(4 * sum(sizes) <= options.free_memory // 3)


def plan_decoding(
    stream: BufferedIOBase,
    leaves: Sequence[Leaf],
    rows: int,
    size: int,
    options: ReadOptions,
    dictionary_of: Callable[[Leaf], pa.Array],
) -> Decoding:
    """For batches of about `size` bytes. Raises MalformedError if one page can't fit."""
    room = options.free_memory // 8
    if sum(leaf.most_bytes for leaf in leaves) <= room and rows <= FEW_ROWS:
        return Decoding(rows, [], [])
    is_small, share = surely_fits(leaves, options), options.free_memory // 3
    pages = [
        list(islice(read_pages(stream, leaf.chunk), _headers_to_read(leaf, is_small, options)))
        for leaf in leaves
    ]
    for leaf, own in zip(leaves, pages, strict=True):
        if any(page.size > (options.max_record_size + KIB) * page.values > 0 for page in own):
            raise TooLongError(options.max_record_size, what=f"a value of column {leaf.path[0]!r}")
    costs = [_cost(leaf, own, True) for leaf, own in zip(leaves, pages, strict=True)]
    passes = []
    if sum(cost.held for cost in costs) > share:
        costs = [_cost(leaf, own, False) for leaf, own in zip(leaves, pages, strict=True)]
        passes = _passes(costs, share, options)
    largest = sum(_largest_row(cost, rows, room, dictionary_of) for cost in costs)
    assumed = max(largest // 2, SAMPLED_ROW_BYTES if options.is_sample and not is_small else 1)
    typical = size * rows // (sum(cost.decoded for cost in costs) + 1)
    safe = room // (assumed + sum(cost.densest for cost in costs))
    encoded = [cost.leaf.number for cost in costs if cost.as_dictionary]
    return Decoding(max(min(typical, safe, MAX_BATCH_ROWS), 1), encoded, passes)


def _headers_to_read(leaf: Leaf, is_small: bool, options: ReadOptions) -> int | None:
    """None for all of them. The first is that of the dictionary, if there is one."""
    if not is_small:
        return 2 if options.is_sample else None
    if leaf.is_repeated and leaf.most_bytes > options.free_memory // 32:
        return None
    return int(leaf.is_variable and leaf.uses("DICTIONARY"))


def _cost(leaf: Leaf, pages: list[Page], allows_dictionary: bool) -> _Cost:
    chunk, column = leaf.chunk, leaf.column
    total, values = chunk.total_uncompressed_size, chunk.num_values
    dictionary = pages[0] if pages and pages[0].is_dictionary else Page(0, 0, 0)
    # If a writer gave up on its dictionary, Arrow would add every later value to it.
    has_only_indices = dictionary.size and total - dictionary.size <= 3 * values + 64 * KIB
    is_text = leaf.is_variable and column.logical_type.type in ("STRING", "NONE")
    as_dictionary = bool(allows_dictionary and has_only_indices and is_text and not leaf.path[1:])
    decoded = values * (leaf.width + 4 * leaf.is_repeated)
    if leaf.is_variable and not as_dictionary:
        decoded += max(total, values * dictionary.size // max(dictionary.values, 1))
    held = min(BUFFER_BYTES, chunk.total_compressed_size)
    held += dictionary.size * (4 if as_dictionary else 1)
    held += max((page.stored_size for page in pages), default=0)
    held += max((page.size for page in pages if chunk.compression != "UNCOMPRESSED"), default=0)
    data = (page for page in pages if page.values and not page.is_dictionary)
    densest = max((page.size // page.values for page in data), default=0)
    return _Cost(leaf, held, decoded, densest, as_dictionary, pages)


def _largest_row(
    cost: _Cost, rows: int, room: int, dictionary_of: Callable[[Leaf], pa.Array]
) -> int:
    """What one row may take once decoded, where that can be far more than it takes in its page."""
    leaf, pages = cost.leaf, cost.pages
    longest = mean = 0
    if leaf.is_variable and not cost.as_dictionary:
        if pages and pages[0].is_dictionary:
            longest, mean = pages[0].size, pages[0].size // max(pages[0].values, 1)
            if longest > room // 4:  # Too large to be decoded one more time.
                longest = max(mean, SHORT_ENTRY_BYTES)
            elif longest > SHORT_ENTRY_BYTES:
                longest = int(pc.max(pc.binary_length(dictionary_of(leaf))).as_py() or longest)
        elif leaf.uses("DELTA_BYTE_ARRAY"):
            longest = 2 * SHORT_ENTRY_BYTES
    if not leaf.is_repeated:
        return longest
    longest *= int(leaf.chunk.num_values) // rows + 1
    if cost.decoded <= room // 4:
        return longest
    # A page's header counts the items of lists, and they may all belong to one row.
    items = (page for page in pages if not page.is_dictionary)
    sizes: list[int] = [page.size + page.values * (leaf.width + 4 + mean) for page in items]
    return max([longest, *sizes])


def _passes(costs: Sequence[_Cost], share: int, options: ReadOptions) -> list[list[int]]:
    """A struct's fields may be read apart, but not what is inside a column's lists and maps."""
    units = defaultdict[tuple[str, ...], list[_Cost]](list)
    for cost in costs:
        units[tuple(cost.leaf.path[: 1 if cost.leaf.is_repeated else None])].append(cost)
    passes: list[list[int]] = []
    free = -1
    for path, unit in units.items():
        held = sum(cost.held for cost in unit)
        if held > options.free_memory:
            raise MalformedError(
                f"a page of column {'.'.join(path)!r} doesn't fit in memory: decoding it needs a "
                f"slot of {describe_bytes(held + INTERPRETER_BYTES)}, and this one has "
                f"{describe_bytes(options.memory)}. Raise `workers.slotMemory`, leave the column "
                "out of `columns`, or write the file with smaller pages (in pyarrow, with a "
                "smaller `write_batch_size`)"
            )
        if held > free:
            passes.append([])
            free = share
        passes[-1] += [cost.leaf.number for cost in unit]
        free -= held
    return passes
