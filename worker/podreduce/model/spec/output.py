"""`spec.output`: what a job writes."""

from typing import ClassVar, Literal

from pydantic import Field

from podreduce.model.base import Location, Model, Name, Rule
from podreduce.model.quantity import Size
from podreduce.model.spec.inputs import MAX_COLUMNS, ColumnType, Delimiter, HiveTextSpec, only_for
from podreduce.model.spec.tables import TABLE_FORMATS, CatalogSpec

MAX_OUTPUTS = 32
_TEXT_FORMATS = ("text", "csv", "jsonl", "hivetext")
_FORMATS_BY_CODEC = {
    "snappy": ("parquet", "orc", "avro", *TABLE_FORMATS),
    "lz4": (*_TEXT_FORMATS, "parquet", "orc", *TABLE_FORMATS),
    "bzip2": (*_TEXT_FORMATS, "avro"),
    "xz": (*_TEXT_FORMATS, "avro"),
}
"""Every format has the other codecs."""


def _codec_rule(codec: str) -> Rule:
    formats = _FORMATS_BY_CODEC[codec]
    return Rule(
        f"compression {codec} is only for format {' or '.join(formats)}",
        f"!has(self.compression) || self.compression != '{codec}'"
        f" || (has(self.format) ? self.format : 'text') in {list(formats)}",
        lambda output: output.compression != codec or output.format in formats,
    )


class CsvOutputSpec(Model):
    delimiter: Delimiter = ","
    """The cell delimiter."""
    header: bool = True
    """Start each part with a header row."""
    for_spreadsheets: bool | None = None
    """By default, text that a spreadsheet would run as a formula fails the job. `true` prefixes it
    with an apostrophe, and starts each part with a BOM. `false` writes it unchanged."""


class OutputSpec(Model):
    step: Name | None = None
    """The name of the step whose result is written. By default the last step."""
    path: Location
    """The folder for the parts and `_SUCCESS`. On a cluster, a plain path must be on a volume."""
    format: Literal[
        "text", "csv", "jsonl", "parquet", "orc", "avro", "hivetext", "delta", "iceberg"
    ] = "text"
    """The output's format."""
    overwrite: bool = False
    """Replace an earlier job's output, once the new output is complete. With `partitionBy`, only
    the partitions that this job writes are replaced."""
    append: bool = False
    """Add to the existing output, exactly once. Several jobs may append at the same time."""
    file_size: Size | None = None
    """Start a new part at about this size. By default a task writes one part, and small partitions
    are merged."""
    compression: Literal["none", "gzip", "bzip2", "zstd", "lz4", "xz", "snappy"] | None = None
    """The codec. By default `snappy` for Parquet, ORC and Avro, and `none` for the rest."""
    columns: tuple[Name, ...] = Field(default=(), max_length=MAX_COLUMNS)
    """Names for the key's fields and then the value's. A dict's fields are matched by name."""
    types: dict[Name, ColumnType] = Field(default={}, max_length=MAX_COLUMNS)
    """Column types, as in an input's `types`. By default they are inferred from the data."""
    partition_by: tuple[Name, ...] = Field(default=(), max_length=16)
    """Columns that become `column=value` folders."""
    separator: Name | None = None
    """The field separator for text output. By default a tab."""
    allow_line_breaks: bool = False
    """Allow line breaks in text output, and separators inside its columns. By default they fail
    the job, because one record or column would read back as several."""
    skip_empty_parts: bool = False
    """Write no file for a task that has no records. CSV and Parquet never do."""
    csv: CsvOutputSpec | None = None
    """CSV options."""
    hivetext: HiveTextSpec | None = None
    """The table's `ROW FORMAT DELIMITED` clause."""
    catalog: CatalogSpec | None = None
    """The catalog in which the Iceberg table is, or will be, registered."""
    table: Name | None = None
    """The table's name in the catalog, such as `sales.orders`. `path` is its location."""
    sink: Name | None = None
    """A subclass of `podreduce.Sink` in the job's code, which gets the rows. `path` then holds
    only the job's history and bad records."""

    @property
    def is_folder(self) -> bool:
        """Whether the output is the files in `path`, and not a table with a commit of its own."""
        return self.format not in TABLE_FORMATS and not self.sink

    @property
    def adds(self) -> bool:
        """Whether the commit only adds files to `path`, and moves or deletes none."""
        return self.append or not self.is_folder

    rules: ClassVar[tuple[Rule, ...]] = (
        only_for("separator", "text"),
        only_for("csv", "csv"),
        only_for("catalog", "iceberg"),
        Rule(
            "catalog and table must be set together",
            "has(self.catalog) == has(self.table)",
            lambda output: (output.catalog is None) == (output.table is None),
        ),
        only_for("hivetext", "hivetext"),
        Rule(
            "format hivetext needs columns, to define their order",
            "!has(self.format) || self.format != 'hivetext'"
            " || has(self.columns) && size(self.columns) > 0",
            lambda output: output.format != "hivetext" or output.columns,
        ),
        Rule(
            "set append or overwrite, not both",
            "!(has(self.append) && self.append && has(self.overwrite) && self.overwrite)",
            lambda output: not (output.append and output.overwrite),
        ),
        Rule(
            "csv.header false needs columns, to define their order",
            "!has(self.csv) || !has(self.csv.header) || self.csv.header"
            " || has(self.columns) && size(self.columns) > 0",
            lambda output: output.csv is None or output.csv.header or output.columns,
        ),
        Rule(
            "a sink takes no format, overwrite, partitionBy, fileSize or compression",
            "!has(self.sink) || (!has(self.format) || self.format == 'text')"
            " && !(has(self.overwrite) && self.overwrite) && !has(self.fileSize)"
            " && !(has(self.partitionBy) && size(self.partitionBy) > 0) && !has(self.compression)",
            lambda o: (
                not o.sink
                or (
                    o.format == "text"
                    and not (o.overwrite or o.partition_by or o.file_size or o.compression)
                )
            ),
        ),
        *map(_codec_rule, _FORMATS_BY_CODEC),
    )
