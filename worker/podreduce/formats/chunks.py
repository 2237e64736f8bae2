"""A chunk: some consecutive records of one file, in whichever form a mapper takes them."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass
from typing import Any, ClassVar

import pyarrow as pa

from podreduce.formats.faults import bad_input
from podreduce.formats.fields import render_lines
from podreduce.formats.pieces import Piece
from podreduce.records.batches import concat_batches, cut, decoded, gathered
from podreduce.records.shape import is_pairs, pairs
from podreduce.records.types.lossless import from_python, rows_to_python, to_python

WIDE_TABLE = 64
"""Each column of a batch costs time however few rows it has, so wider tables get larger batches."""
LARGEST_GROWTH = 8


class Chunk(ABC):
    """Each method converts the records anew, so call only those that you need, and only once."""

    file: str = ""
    piece: Piece | None = None
    fraction: float = 0
    """How much of the split has been read."""
    is_pairs: ClassVar[bool] = False

    @abstractmethod
    def __len__(self) -> int: ...

    @abstractmethod
    def batch(self) -> pa.RecordBatch:
        """The records for a batch function."""

    def exact_batch(self) -> pa.RecordBatch:
        """The same, but values that no one Arrow type holds are pickled and not converted."""
        return self.batch()

    @abstractmethod
    def positions(self) -> Sequence[int]:
        """Each record's byte offset in its file, or its number where offsets mean nothing."""

    def keys(self) -> Sequence[Any]:
        """The first arguments of a per-record mapper."""
        return self.positions()

    @abstractmethod
    def values(self) -> Sequence[Any]:
        """The second arguments of a per-record mapper."""

    def record(self, index: int) -> Any:
        """One record as it was read, which a mapper may since have changed in its own copy."""
        return rows_to_python(self.batch().slice(index, 1))[0]

    def lines(self) -> bytes:
        """The records for a command, each ended by LF."""
        return bytes(render_lines(self.batch()))


@dataclass
class RowChunk(Chunk):
    """Rows of a table, which a per-record mapper gets as `(position, dict)`."""

    rows: pa.RecordBatch
    locate: Callable[[], Sequence[int]]

    def __len__(self) -> int:
        return len(self.rows)

    def batch(self) -> pa.RecordBatch:
        return self.rows

    def positions(self) -> Sequence[int]:
        return self.locate()

    def record(self, index: int) -> Any:
        return rows_to_python(self.rows.slice(index, 1))[0]

    def values(self) -> Sequence[Any]:
        try:
            return python_rows(self.rows)
        except ValueError as error:
            raise bad_input(self.file, str(error)) from None


def python_rows(rows: pa.RecordBatch) -> list[dict[str, Any]]:
    """Raises ValueError, which names the column."""
    try:
        return rows_to_python(rows)
    except (ValueError, OverflowError):
        for name, column in zip(rows.schema.names, rows.columns, strict=True):
            try:
                to_python(column)
            except UnicodeDecodeError:
                raise not_utf8(name) from None
            except (ValueError, OverflowError) as error:
                problem = f"a value in column {name!r} can't be converted to Python ({error})"
                raise ValueError(f"{problem}. Leave it out of `columns`") from None
        raise


def not_utf8(name: str) -> ValueError:
    return ValueError(
        f"column {name!r} holds text that is not UTF-8. Declare it `binary` in `types`"
    )


class PairChunk(RowChunk):
    """A batch of the two columns `key` and `value`."""

    is_pairs = True

    def keys(self) -> Sequence[Any]:
        return to_python(self.rows["key"])

    def values(self) -> Sequence[Any]:
        return to_python(self.rows["value"])


@dataclass
class ObjectChunk(Chunk):
    """Keys and values that are Python objects to begin with."""

    key_list: Sequence[Any]
    value_list: Sequence[Any]
    places: Sequence[int]
    is_pairs = True

    def __len__(self) -> int:
        return len(self.places)

    def batch(self) -> pa.RecordBatch:
        return pairs(from_python(self.key_list), from_python(self.value_list))

    def positions(self) -> Sequence[int]:
        return self.places

    def keys(self) -> Sequence[Any]:
        return self.key_list

    def values(self) -> Sequence[Any]:
        return self.value_list


def numbered_chunk(batch: pa.RecordBatch, first: int) -> Chunk:
    """The chunk for a batch that a job's own code made, whose first record has that number."""
    kind = PairChunk if is_pairs(batch) else RowChunk
    return kind(batch, lambda: range(first, first + len(batch)))


def batch_bytes(chunk_bytes: int, columns: int) -> int:
    return chunk_bytes * min(max(columns // WIDE_TABLE, 1), LARGEST_GROWTH)


def resized(
    batches: Iterable[pa.RecordBatch], size: int, keeps_dictionaries: bool = False
) -> Iterator[pa.RecordBatch]:
    """The same rows, in batches of between half and twice `size` bytes once they are decoded."""
    for run in gathered(filter(len, batches), size // 2):
        for batch in cut(concat_batches(run), 2 * size):
            yield batch if keeps_dictionaries else decoded(batch)
