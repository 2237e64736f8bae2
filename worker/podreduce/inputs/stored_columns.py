"""The columns of a CSV or Parquet input, which its files name even if they have no rows."""

from collections.abc import Sequence

import pyarrow as pa

from podreduce.formats.csv.header import UNNAMED, read_header
from podreduce.formats.faults import fail_job, named_faults
from podreduce.formats.parquet.reader import open_parquet
from podreduce.formats.pieces import Piece
from podreduce.formats.selection import Selection
from podreduce.formats.sources import Reading, Source
from podreduce.inputs.planning import list_files
from podreduce.model.quantity import MIB
from podreduce.model.spec.inputs import CsvInputSpec
from podreduce.model.spec.job import JobSpec
from podreduce.storage import Storage


def stored_columns(spec: JobSpec, storage: Storage) -> pa.Schema | None:
    """As the first file that names any would give them."""
    files = ((given, file) for given in spec.inputs for file in list_files(given, storage))
    for given, file in files:
        piece = Piece(file, 0, file.size)
        with named_faults(file.url), Source(storage, file) as source:
            reading = Reading(given, piece, source, spec.max_record_size, MIB, fail_job, False)
            if schema := _of_file(reading):
                no_rows = pa.RecordBatch.from_pylist([], schema)
                return Selection(given, reading.url).apply(no_rows).schema
        storage.site.pulse()
    return None


def _of_file(reading: Reading) -> pa.Schema | None:
    given = reading.spec
    if given.format == "parquet" and reading.piece.file.size:
        return open_parquet(reading.source).schema_arrow
    names: Sequence[str] = given.columns or ()
    if given.format == "csv" and (header := read_header(reading, given.csv or CsvInputSpec())):
        names = [name for name in header.names if not name.startswith(UNNAMED)]
    return pa.schema([(name, pa.null()) for name in names])
