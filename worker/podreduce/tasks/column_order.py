"""Where a table's columns are told apart by place alone, all files follow the first one's order."""

from collections.abc import Iterator, Sequence
from contextlib import closing

from podreduce.formats.chunks import Chunk, RowChunk
from podreduce.formats.faults import bad_input
from podreduce.inputs.reading import read_split
from podreduce.inputs.splits import Split
from podreduce.model.spec.job import JobSpec
from podreduce.stages.program import Program
from podreduce.storage import Storage


def first_columns(
    spec: JobSpec, program: Program, storage: Storage, splits: Sequence[Split]
) -> dict[int, list[str]]:
    """By the input's index, for those that need it."""
    if len({(split.input, piece.file) for split in splits for piece in split.pieces}) < 2:
        return {}
    orders: dict[int, list[str]] = {}
    in_output: dict[frozenset[str], list[str]] = {}
    for index, source in enumerate(spec.inputs):
        if source.format not in ("csv", "parquet") or source.columns:
            continue
        own = [split for split in splits if split.input == index]
        if program.reads_bytes(0, index):
            orders[index] = _first_names(spec, storage, own)
        elif _passes(program, index) and (spec.output.format == "text" or spec.output.columns):
            names = _first_names(spec, storage, own)
            if not {*names} <= {*spec.output.columns}:  # Otherwise they go by name.
                orders[index] = in_output.setdefault(frozenset(names), names)
    return orders


def in_order(names: list[str], chunks: Iterator[Chunk]) -> Iterator[Chunk]:
    for chunk in chunks:
        assert isinstance(chunk, RowChunk)
        if {*chunk.rows.schema.names} != {*names}:
            raise bad_input(
                chunk.file,
                f"it has the columns {chunk.rows.schema.names}, and the input's first file has "
                f"{names}, so their fields would not line up. Choose some in the input's `columns`",
            )
        chunk.rows = chunk.rows.select(names)
        yield chunk


def _passes(program: Program, index: int) -> bool:
    return program.mapper_of(0, index) is None and program.steps[0].reducer is None


def _first_names(spec: JobSpec, storage: Storage, splits: Sequence[Split]) -> list[str]:
    for split in splits:
        # Bad records are for the map tasks to report.
        with closing(read_split(spec, storage, split, reject=lambda _: None)) as chunks:
            for chunk in chunks:
                return list(chunk.batch().schema.names)
        storage.site.pulse()
    return []
