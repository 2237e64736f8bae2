"""Decodes one row group, as `memory.py` plans it."""

from collections.abc import Collection, Iterator
from contextlib import ExitStack
from functools import partial
from io import BufferedIOBase
from itertools import islice
from tempfile import TemporaryFile

import pyarrow as pa
import pyarrow.parquet as pq

from podreduce.formats.chunks import batch_bytes, resized
from podreduce.formats.input_file import InputFile
from podreduce.formats.parquet.memory import BUFFER_BYTES, Leaf, plan_decoding, surely_fits
from podreduce.formats.parquet.pages import byte_range
from podreduce.formats.passes import read_in_passes
from podreduce.formats.scan import ReadOptions
from podreduce.storage.urls import parse

SAMPLE_BATCHES = 8


def open_parquet(stream: BufferedIOBase, **more: object) -> pq.ParquetFile:
    """INT96 is read in microseconds, as in Spark. In nanoseconds, the year 9999 would wrap."""
    return pq.ParquetFile(
        stream,
        buffer_size=BUFFER_BYTES,
        pre_buffer=False,
        coerce_int96_timestamp_unit="us",
        page_checksum_verification=True,
        **more,
    )


def group_batches(
    file: InputFile,
    parquet: pq.ParquetFile,
    number: int,
    names: Collection[str],
    max_rows: int,
    options: ReadOptions,
) -> Iterator[pa.RecordBatch]:
    group = parquet.metadata.row_group(number)
    leaves = [
        Leaf(index, path, parquet.schema.column(index), group.column(index))
        for index, path in enumerate(parquet.reader.column_paths)
        if path[0] in names
    ]
    size = batch_bytes(options.chunk_bytes, len(leaves))
    with ExitStack() as stack:
        stream = file.stream
        if parse(file.url).scheme and not (options.is_sample or surely_fits(leaves, options)):
            # Fetching each page's header would take far longer than fetching the columns whole.
            stream = stack.enter_context(TemporaryFile(dir=options.scratch))
            for span in (byte_range(leaf.chunk) for leaf in leaves):
                file.copy_range(span, stream)
        dictionary_of = partial(_dictionary, stream, parquet.metadata, number)
        rows, encoded, passes = plan_decoding(
            stream, leaves, group.num_rows, size, options, dictionary_of
        )
        if encoded or stream is not file.stream:
            parquet = open_parquet(stream, metadata=parquet.metadata, read_dictionary=encoded)

        def decode(indices: list[int]) -> Iterator[pa.RecordBatch]:
            batches = parquet.reader.iter_batches(
                min(rows, max_rows), [number], indices, use_threads=False
            )
            missing = group.num_rows
            for batch in islice(batches, SAMPLE_BATCHES if options.is_sample else None):
                missing -= len(batch)
                yield batch
            if missing and not options.is_sample:  # Arrow stops at an empty page without a word.
                raise OSError(f"{missing} rows of row group {number} can't be decoded")

        passes = passes or [[leaf.number for leaf in leaves]]
        batches = read_in_passes(list(map(decode, passes)), file, options.scratch)
        for batch in resized(batches, size, options.keeps_dictionaries):
            yield from (batch.slice(start, max_rows) for start in range(0, len(batch), max_rows))


def _dictionary(
    stream: BufferedIOBase, footer: pq.FileMetaData, group: int, leaf: Leaf
) -> pa.Array:
    """Arrow gives all of it with the first row. It is empty if Arrow can't."""
    reader = open_parquet(stream, metadata=footer, read_dictionary=[leaf.number]).reader
    column = next(reader.iter_batches(1, [group], [leaf.number], use_threads=False)).column(0)
    while column.type.num_fields:
        column = column.field(0) if pa.types.is_struct(column.type) else column.values
    return column.dictionary if pa.types.is_dictionary(column.type) else pa.array([], pa.binary())
