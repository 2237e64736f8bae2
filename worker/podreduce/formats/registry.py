"""The formats, by name."""

from podreduce.formats.tables import TableFormat
from podreduce.model.spec.output import OutputSpec


def table_format(spec: OutputSpec) -> TableFormat | None:
    # Imported here, so that a job pays only for the format that it writes.
    if spec.format == "csv":
        from podreduce.formats.csv.writer import CsvFormat

        return CsvFormat(spec)
    if spec.format == "parquet":
        from podreduce.formats.parquet.writer import ParquetFormat

        return ParquetFormat(spec)
    return None
