"""The map side of a step whose records are bytes: a command, or no mapper at all."""

import shutil
import tempfile
from collections.abc import Iterable, Iterator
from itertools import groupby
from pathlib import Path, PurePosixPath

import pyarrow as pa

from podreduce.formats.chunks import Chunk
from podreduce.formats.compression import codec_of
from podreduce.formats.pieces import Piece
from podreduce.formats.registry import Format, Splitting, format_named
from podreduce.formats.text.lines import split_lines
from podreduce.formats.text.reader import LineChunk
from podreduce.model.spec.streaming import StreamingSpec
from podreduce.records.arrays import is_bytes
from podreduce.records.shape import KEY, VALUE, is_pairs, pairs
from podreduce.records.types.rendering import render
from podreduce.stages.blame import invalid_job
from podreduce.stages.commands.child import Child
from podreduce.stages.commands.copies import count_copies
from podreduce.stages.commands.lines import as_bytes, as_lines, as_whole_lines, cut_lines
from podreduce.stages.declarations import Command
from podreduce.stages.stage import Batches, TaskContext

_SLOT_MEMORY_PER_COUNTED_BYTE = 32
"""Short lines that are all different take some ten times their size in a hash table."""


def map_command(
    command: Command,
    options: StreamingSpec,
    task: TaskContext,
    counts_copies: bool,
    chunks: Iterator[Chunk],
) -> Batches:
    child = Child("mapper", command, options.mapper, options, task)
    blocks = _map_pieces(child, chunks)
    if counts_copies:
        return count_copies(blocks, child.cut, task.memory // _SLOT_MEMORY_PER_COUNTED_BYTE)
    return map(child.cut, blocks)


def _map_pieces(child: Child, chunks: Iterator[Chunk]) -> Iterator[bytes]:
    """Each piece of the split gets a process of its own, as it would get a task in Hadoop."""
    task = child.task
    for piece, its_chunks in _by_piece(task, chunks):
        if piece and _takes_whole_files(task):
            yield from _map_file(child, piece, its_chunks)
        else:
            yield from child.run((_lines(child, chunk) for chunk in its_chunks), piece)


def map_identity(options: StreamingSpec, task: TaskContext, chunks: Iterator[Chunk]) -> Batches:
    """Records keep their keys. Lines, rows and a command's output are cut as after `cat`."""
    if _takes_whole_files(task):
        raise invalid_job("a wholefile input needs a mapper before a command")
    lines = options.mapper
    for chunk in chunks:
        records = _records(options, chunk)
        if records is None:
            data = chunk.lines()
        elif _has_writables(task):
            keys = records[KEY]  # As in Hadoop, numbers are sorted as numbers.
            yield pairs(keys if keys.type == pa.int64() else render(keys), render(records[VALUE]))
            continue
        elif is_pairs(records) and not is_bytes(records[VALUE].type):
            yield as_bytes(records)
            continue
        else:
            data = as_whole_lines(records, lines.input_separator)
        yield cut_lines(data, lines.output_separator, lines.key_fields, bare_keys=options.bare_keys)


def _format(task: TaskContext) -> Format | None:
    """Of the split's files. None for a reader class, and for an earlier round's result."""
    source = task.source
    return format_named(source.format) if source and not source.reader else None


def _takes_whole_files(task: TaskContext) -> bool:
    return (form := _format(task)) is not None and form.splitting is Splitting.NEVER


def _has_writables(task: TaskContext) -> bool:
    return (form := _format(task)) is not None and form.has_writables


def _by_piece(
    task: TaskContext, chunks: Iterator[Chunk]
) -> Iterator[tuple[Piece | None, Iterable[Chunk]]]:
    """Pieces with no records come last. A mapper runs for those too."""
    empty = dict.fromkeys(task.split.pieces if task.split else ())
    for piece, its_chunks in groupby(chunks, lambda chunk: chunk.piece):
        if piece:
            empty.pop(piece, None)
        yield piece, its_chunks
    for piece in empty:
        yield piece, ()


def _records(options: StreamingSpec, chunk: Chunk) -> pa.RecordBatch | None:
    """None for lines that have no keys."""
    if not isinstance(chunk, LineChunk):
        return chunk.batch()
    if options.input_key == "offset":
        return pairs(pa.array(chunk.positions(), pa.int64()), split_lines(chunk.lines()))
    if options.input_key == "prefix":
        return cut_lines(chunk.lines(), options.input_key_separator)
    return None


def _lines(child: Child, chunk: Chunk) -> bytes:
    options = child.options
    records = _records(options, chunk)
    if records is None:
        return chunk.lines()
    if options.values_only and is_pairs(records):
        records = records.select([VALUE])
    # Hadoop sends a SequenceFile's bytes unescaped, and scripts expect that.
    spell = as_lines if _has_writables(child.task) and chunk.is_pairs else as_whole_lines
    return spell(records, options.mapper.input_separator)


def _map_file(child: Child, piece: Piece, chunks: Iterable[Chunk]) -> Iterator[bytes]:
    """The command's last two arguments are an unpacked copy of the file, and where it is from."""
    url = piece.file.url
    name = PurePosixPath(url).stem if codec_of(url) else PurePosixPath(url).name
    folder = Path(tempfile.mkdtemp(dir=child.task.scratch))
    with (folder / name).open("wb") as copy:
        for chunk in chunks:
            copy.writelines(chunk.values())
    yield from child.run((), piece, [str(folder / name), url])
    shutil.rmtree(folder)
