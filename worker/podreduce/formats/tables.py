"""What CSV and Parquet share: a file has one set of columns, which the data shows bit by bit."""

from abc import ABC, abstractmethod
from collections.abc import Iterable, Iterator

import pyarrow as pa

from podreduce.formats.sources import Source
from podreduce.model.quantity import MIB
from podreduce.storage import Writer


class TableFormat(ABC):
    suffix: str
    is_fixed: bool
    """The spec declares so much that all files are sure to have the same schema."""
    largest_table = 4 * MIB
    """How much is gathered before it is written."""

    @abstractmethod
    def storable(self, column: pa.Array, name: str) -> pa.Array:
        """The column as a file holds it."""

    @abstractmethod
    def write(self, schema: pa.Schema, file: Writer, tables: Iterable[pa.Table]) -> None: ...

    @abstractmethod
    def schema_of(self, source: Source) -> pa.Schema:
        """Of a file that `write` made."""

    @abstractmethod
    def read(self, source: Source) -> Iterator[pa.RecordBatch]:
        """What `write` was given."""


def gather(batches: Iterable[pa.RecordBatch], size: int) -> Iterator[list[pa.RecordBatch]]:
    """Runs of batches that hold about `size` bytes."""
    held: list[pa.RecordBatch] = []
    held_size = 0
    for batch in batches:
        held.append(batch)
        held_size += batch.nbytes + 512 * batch.num_columns  # Arrow's own objects count too.
        if held_size >= size:
            yield held
            held, held_size = [], 0
    if held:
        yield held
