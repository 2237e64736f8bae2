"""The source that is an earlier step's result, and how a step records its rows' types for it."""

from collections.abc import Container, Generator, Iterable, Sequence
from functools import cached_property
from typing import NamedTuple

import pyarrow as pa

from podreduce.formats.chunks import Chunk
from podreduce.formats.input_file import InputFile
from podreduce.formats.intermediate import (
    Written,
    read_intermediate,
    read_summary,
    write_intermediate,
)
from podreduce.formats.scan import ReadOptions
from podreduce.inputs.packing import by_block, pack_extents
from podreduce.inputs.pieces import read_pieces, weight_of
from podreduce.inputs.source import Source, SplitSize
from podreduce.inputs.splits import Split
from podreduce.records.shape import Shape
from podreduce.records.stored_types import merged_schema, own_schema
from podreduce.records.types.lossless import holds_pickles
from podreduce.storage import AttemptFolder, FileInfo, Storage

_WRITTEN_FROM = b"podreduce.input"
_MOST_HELD_SCHEMAS = 64


class Contents(NamedTuple):
    schemas: set[pa.Schema]
    rows: int
    written_from: int
    """Which of its step's inputs the first part was made of."""


def write_typed_part(
    folder: AttemptFolder,
    index: int,
    batches: Iterable[pa.RecordBatch],
    known: pa.Schema,
    typed: Container[str],
    written_from: int,
) -> Written:
    """`known` has the columns that even a part without rows has, unless it is marked as open."""
    untyped_as_null = ((f.name, pa.null() if holds_pickles(f.type) else f.type) for f in known)
    schemas = {pa.schema(untyped_as_null)} if known and not known.metadata else set()

    def noted(batch: pa.RecordBatch) -> pa.RecordBatch:
        nonlocal schemas
        schemas.add(own_schema(batch, typed))
        if len(schemas) > _MOST_HELD_SCHEMAS:
            schemas = {merged_schema(schemas, typed)}
        return batch

    def summary() -> pa.Schema:
        return merged_schema(schemas, typed).with_metadata({_WRITTEN_FROM: str(written_from)})

    return write_intermediate(folder, index, map(noted, filter(len, batches)), summary)


class PartsSource(Source):
    def __init__(
        self,
        storage: Storage,
        parts: Sequence[FileInfo] = (),
        index: int = 0,
        in_order: bool = False,
    ) -> None:
        """Only planning needs the parts, and their index among the step's inputs."""
        self._in_order = in_order
        self._storage, self.parts, self._index = storage, parts, index
        self.size = sum(part.size for part in parts)

    @cached_property
    def contents(self) -> Contents:
        def summary(info: FileInfo) -> tuple[pa.Schema, int]:
            with InputFile(self._storage, info) as file:
                return read_summary(file)

        if not self.parts:
            return Contents(set(), 0, 0)
        each = self._storage.filesystem(self.parts[0].url).each(summary, self.parts)
        schemas, rows = zip(*each, strict=True)
        written_from = int((schemas[0].metadata or {}).get(_WRITTEN_FROM, 0))
        return Contents({s.remove_metadata() for s in schemas if s}, sum(rows), written_from)

    def weight(self) -> int:
        return weight_of(self.parts)

    def splits(self, size: SplitSize) -> Iterable[Split]:
        located = zip(self.parts, self._storage.locate(self.parts), strict=True)
        extents = [own for file, blocks in located for own in by_block(file, blocks, coarse=True)]
        return pack_extents(
            self._index, extents, size.size, exact=size.is_exact, in_order=self._in_order
        )

    def read(self, split: Split, shape: Shape | None, options: ReadOptions) -> Generator[Chunk]:
        schema = shape.schema if shape else None
        return read_pieces(
            self._storage,
            split,
            lambda file, piece: read_intermediate(file, piece, options, schema),
        )
