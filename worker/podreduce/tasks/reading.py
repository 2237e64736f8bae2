"""Chooses the source of each input, and reads a split for the job's code."""

from collections.abc import Generator, Iterator, Mapping, Sequence
from contextlib import closing, nullcontext
from itertools import repeat
from pathlib import Path

import pyarrow as pa

from podreduce.formats.chunks import Chunk
from podreduce.formats.faults import bad_input, fail_job
from podreduce.formats.pieces import without_cuts
from podreduce.formats.registry import Format, format_named
from podreduce.formats.scan import PlainPiece, ReadOptions
from podreduce.inputs.custom import ReaderSource
from podreduce.inputs.files import FileSource
from podreduce.inputs.parts import PartsSource
from podreduce.inputs.source import Source
from podreduce.inputs.splits import SAMPLE_BYTES, Split
from podreduce.model.spec.job import JobSpec
from podreduce.records.shape import Shape
from podreduce.records.types.lossless import has_pickle_field
from podreduce.sql.engine import NotInSqlError
from podreduce.stages import context
from podreduce.stages.bad_records import BadRecords
from podreduce.stages.blame import blaming
from podreduce.stages.building import chunk_bytes_for, input_for, takes_dictionaries, takes_records
from podreduce.stages.declarations import Aggregate
from podreduce.stages.functions.collector import snapshot
from podreduce.stages.functions.user_code import is_batch, is_per_record
from podreduce.stages.graph import Graph, Node
from podreduce.stages.operations import Chain
from podreduce.stages.stage import TaskContext
from podreduce.stages.tables.broadcasts import Input
from podreduce.stages.tables.filtering import filtered
from podreduce.storage import Storage
from podreduce.tasks.host import Assignment
from podreduce.tasks.sample_run import head_of, sample_chunk_bytes


def bad_records_for(assignment: Assignment) -> BadRecords | None:
    allowance = assignment.worker.spec.max_bad_records
    return BadRecords(assignment.scratch / "bad-records.jsonl", allowance) if allowance else None


def source_of(spec: JobSpec, graph: Graph, node: Node, index: int, storage: Storage) -> Source:
    """The step's feed with that index."""
    feed, mapper = node.feeds[index], node.mapper_of(index)
    if not feed.external:
        return PartsSource(storage)
    if feed.reader:
        return ReaderSource(feed.reader, feed.external, index, storage, snapshot)
    given = input_for(node.step, mapper, feed.external)
    if format_named(given.format).table:
        from podreduce.inputs.tables import TableSource  # Other jobs shouldn't pay for it.

        return TableSource(given, index, storage, spec.max_record_size)
    later = graph.downstream(node.name)
    only_converts = not any(each.step.mapper or each.step.reducer for each in later)
    to_table = only_converts and any(form.has_columns for form in _written(graph, node))
    return FileSource(
        given,
        index,
        storage,
        spec.max_record_size,
        has_mapper=is_per_record(mapper, "mapper"),
        needs_columns=mapper is None and (to_table or isinstance(node.step.reducer, Aggregate)),
    )


def _written(graph: Graph, node: Node) -> list[Format]:
    """The formats of the outputs that the step leads to."""
    return [format_named(n.output.format) for n in graph.downstream(node.name) if n.output]


def resolve_shapes(node: Node, sources: Mapping[int, Source]) -> dict[int, Shape]:
    """Inputs with no mapper and the same columns all get the first one's order."""
    shapes = {index: shape for index, source in sources.items() if (shape := source.shape())}
    orders: dict[frozenset[str], list[str]] = {}
    for index, shape in shapes.items():
        given = node.feeds[index].external
        if given and shape.schema and has_pickle_field(shape.schema):
            raise bad_input(given.path, "a column is pickled, and loading pickles can run code")
        if (schema := shape.schema) and given and not (node.mapper_of(index) or given.columns):
            order = orders.setdefault(frozenset(schema.names), schema.names)
            shapes[index] = shape._replace(schema=pa.schema(map(schema.field, order)))
    return shapes


def read_chunks(
    graph: Graph,
    storage: Storage,
    task: TaskContext,
    split: Split,
    shape: Shape | None,
    is_sample: bool = False,
) -> Generator[Chunk]:
    node = task.node
    given = node.feeds[split.input].external
    mapper, written = node.mapper_of(split.input), _written(graph, node)
    chunk_bytes = SAMPLE_BYTES if is_sample else chunk_bytes_for(mapper, task)
    options = ReadOptions(
        chunk_bytes=sample_chunk_bytes(split, chunk_bytes),
        memory=task.memory,
        record_copies=_record_copies(node, split.input),
        scratch=task.scratch,
        reject=task.bad_records.add_unreadable if task.bad_records else fail_job,
        for_command=node.reads_bytes(split.input),
        for_records=takes_records(mapper),
        keeps_dictionaries=takes_dictionaries(node.step, mapper),
        keeps_surrogates=all(form.has_objects for form in written),
        is_sample=is_sample,
    )
    source = source_of(task.spec, graph, node, split.input, storage)
    chunks = source.read(split, shape, options)
    with closing(chunks), blaming("the reader") if split.custom else nullcontext():
        wanted = head_of(split, chunks)
        if given and given.where and not isinstance(mapper, Chain):
            wanted = filtered(given, wanted)
        for chunk in wanted:
            if not given:  # A staging file's name would mean nothing to the user.
                chunk.file = f"the input of {_step_label(node)}"
            context.current.input_file = chunk.file
            yield chunk
            del chunk  # It may be a huge record, and the next one is about to be read.


def plain_pieces(
    spec: JobSpec,
    graph: Graph,
    storage: Storage,
    given: Input,
    splits: Sequence[Split],
    links: Iterator[Path] | None,
) -> list[PlainPiece]:
    """For DuckDB to read itself. Raises NotInSqlError. Without `links` it only checks them."""
    source, shape = source_of(spec, graph, graph.node(given.step), given.feed, storage), given.shape
    if not (shape and shape.schema) or shape.schema.metadata or any(s.share < 1 for s in splits):
        raise NotInSqlError
    pieces = without_cuts([piece for split in splits for piece in split.pieces])
    return source.plain_pieces(pieces, shape.schema, links or repeat(None))


def _step_label(node: Node) -> str:
    """A step with no name is known by its place in the spec."""
    return f"steps[{int(node.name) - 1}]" if node.name.isdecimal() else f"step {node.name}"


def _record_copies(node: Node, index: int) -> int:
    """As measured with records of 60 MB. Parsing and batches each make more."""
    mapper, source = node.mapper_of(index), node.feeds[index].external
    is_parsed = bool(source and format_named(source.format).has_columns)
    return 3 + is_parsed + 2 * is_batch(mapper, "mapper")
