"""Reads `format: orc`. A piece owns the stripes whose middle lies in it."""

import re
from collections.abc import Iterator, Sequence
from contextlib import ExitStack
from tempfile import TemporaryFile

import pyarrow as pa
import pyarrow.orc

from podreduce.formats.chunks import Chunk, batch_bytes, resized
from podreduce.formats.columns import InputColumns
from podreduce.formats.faults import MalformedError
from podreduce.formats.input_file import SMALL_FILE
from podreduce.formats.orc.columns import OrcColumns
from podreduce.formats.orc.footer import Stripe
from podreduce.formats.orc.memory import plan_stripe
from podreduce.formats.passes import read_in_passes
from podreduce.formats.scan import FileScan, StoredSchema
from podreduce.formats.typed_rows import named_damage, typed_chunks
from podreduce.storage.urls import parse


def read_orc_schema(scan: FileScan) -> StoredSchema:
    with named_damage("ORC"):
        stored = OrcColumns(scan)
        return StoredSchema(stored.schema, not stored.orc.nrows, stored.orc.schema)


def read_orc(scan: FileScan) -> Iterator[Chunk]:
    if not scan.file.size or scan.schema is None:
        return
    with named_damage("ORC"):
        stored, columns = OrcColumns(scan), InputColumns(scan)
        for stripe in stored.footer.stripes:
            if stripe.rows and scan.piece.owns(stripe.span):
                row = stripe.rows.start
                for batch in _batches(scan, stored, stripe, columns.max_rows):
                    scan.file.position = scan.file.size * row // stored.footer.stripes[-1].rows.stop
                    numbers = range(row, row + len(batch))
                    yield from typed_chunks(scan, columns, batch, numbers, stored.corrected)
                    row += len(batch)


def _batches(
    scan: FileScan, stored: OrcColumns, stripe: Stripe, max_rows: int
) -> Iterator[pa.RecordBatch]:
    file, orc = scan.file, stored.orc
    size = batch_bytes(scan.options.chunk_bytes, len(stored.chosen))
    rows, passes, spans = plan_stripe(stored, stripe, size, scan.options)
    # Arrow takes a name with a dot for a path into a struct.
    has_dots = any("." in name for names in passes for name in names)

    def decode(names: Sequence[str]) -> Iterator[pa.RecordBatch]:
        try:
            chosen = None if has_dots else names
            for batch in orc.iter_batches(min(rows, max_rows), [stripe.number], chosen):
                yield batch.select(names)
        except pa.ArrowException as error:
            if zone := re.search(r"zoneinfo/(\S+) does not exist", str(error)):
                raise MalformedError(f"its writer's time zone, {zone[1]}, is unknown") from None
            if "out of range for nanosecond" not in str(error):
                raise
            raise MalformedError(
                "it holds a timestamp outside the years 1677 to 2262, which Arrow's ORC reader "
                "can't read. Leave its column out of `columns`"
            ) from None

    with ExitStack() as stack:
        if parse(file.url).scheme and file.size > SMALL_FILE and not scan.options.is_sample:
            # Arrow would fetch each block of each stream in a request of its own.
            copy = stack.enter_context(TemporaryFile(dir=scan.options.scratch))
            tail = range(stored.footer.stripes[-1].span.stop, file.size)
            for span in (*([stripe.span] if has_dots else spans), tail):
                file.copy_range(span, copy)
            orc = pyarrow.orc.ORCFile(copy)
        batches = read_in_passes(list(map(decode, passes)), file, scan.options.scratch)
        for batch in resized(batches, size):
            yield from (batch.slice(start, max_rows) for start in range(0, len(batch), max_rows))
