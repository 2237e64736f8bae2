"""Turns a split into chunks of records."""

from collections.abc import Callable, Generator, Iterator
from contextlib import closing
from importlib import import_module

from podreduce.formats.chunks import Chunk
from podreduce.formats.faults import Reject, fail_job, named_faults
from podreduce.formats.intermediate import read_intermediate
from podreduce.formats.sources import Reading, sources_of
from podreduce.inputs.custom import ReaderClass, read_custom
from podreduce.inputs.splits import Split
from podreduce.model.quantity import MIB
from podreduce.model.spec.job import JobSpec
from podreduce.storage import Storage


def read_split(
    spec: JobSpec,
    storage: Storage,
    split: Split,
    *,
    reader: ReaderClass | None = None,
    chunk_bytes: int = MIB,
    reject: Reject | None = None,
    raw: bool = False,
) -> Generator[Chunk]:
    """The split's records in order, in chunks of about `chunk_bytes`, none of them empty.

    A line or row that can't be decoded goes to `reject`, or else fails the job. With `raw`, text
    is left unchecked, for a command: use only the chunks' `lines` and `positions`.
    """
    given = spec.inputs[split.input or 0]
    if reader and split.custom:
        for chunk in filter(None, read_custom(reader(given.path), split.custom, chunk_bytes)):
            chunk.file = given.path
            yield chunk
        return
    read = read_intermediate if split.input is None else _reader_of(given.format)
    reject = reject or fail_job
    total, done = split.size or 1, 0
    with closing(sources_of(storage, split.pieces)) as sources:
        for piece, source in zip(split.pieces, sources, strict=True):
            reading = Reading(given, piece, source, spec.max_record_size, chunk_bytes, reject, raw)
            with named_faults(piece.file.url), source:
                for chunk in read(reading):
                    advance = min(max(source.position - piece.start, 0), piece.size)
                    chunk.file, chunk.piece = piece.file.url, piece
                    chunk.fraction = (done + advance) / total
                    yield chunk
            done += piece.size


def _reader_of(name: str) -> Callable[[Reading], Iterator[Chunk]]:
    """Imported on demand, so that a slot loads only the parser that its job uses."""
    read: Callable[[Reading], Iterator[Chunk]] = getattr(
        import_module(f"podreduce.formats.{name}" + ("" if name == "wholefile" else ".reader")),
        f"read_{name}",
    )
    return read
