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
    """What stands between cells."""
    header: bool = True
    """Each part starts with the columns' names."""
    for_spreadsheets: bool | None = None
    """What to do with text that a spreadsheet would run as a formula, which by default fails the
    job. `true` puts an apostrophe before it, and a BOM at the start. `false` writes it exactly."""


class OutputSpec(Model):
    step: Name | None = None
    """The name of the step whose result is written. By default the last step."""
    path: Location
    """The folder for the parts and `_SUCCESS`. On a cluster, a plain path must be on a volume."""
    format: Literal[
        "text", "csv", "jsonl", "parquet", "orc", "avro", "hivetext", "delta", "iceberg"
    ] = "text"
    """How the parts are written."""
    overwrite: bool = False
    """Replace an earlier job's output, once the new output is complete. With `partitionBy`, only
    the partitions that this job writes are replaced."""
    append: bool = False
    """Add to what is there, exactly once. Several jobs may append at the same time."""
    file_size: Size | None = None
    """Cut parts at about this size. By default a task writes one part, and small partitions
    are merged."""
    compression: Literal["none", "gzip", "bzip2", "zstd", "lz4", "xz", "snappy"] | None = None
    """By default `snappy` for Parquet, ORC and Avro, and `none` for the rest."""
    columns: tuple[Name, ...] = Field(default=(), max_length=MAX_COLUMNS)
    """Names for the key's fields and then the value's. A dict's fields are matched by name."""
    types: dict[Name, ColumnType] = Field(default={}, max_length=MAX_COLUMNS)
    """Types by column, named as for an input. By default they follow the data."""
    partition_by: tuple[Name, ...] = Field(default=(), max_length=16)
    """Columns that become `column=value` folders."""
    separator: Name | None = None
    """What stands between the fields of a line of text. By default a tab."""
    allow_line_breaks: bool = False
    """Write text that holds line breaks as it is. By default that fails the job, because one
    record would read back as several."""
    skip_empty_parts: bool = False
    """Write no file for a task that has no records. CSV and Parquet never do."""
    csv: CsvOutputSpec | None = None
    """How CSV parts are laid out."""
    hivetext: HiveTextSpec | None = None
    """The table's `ROW FORMAT DELIMITED` clause."""
    catalog: CatalogSpec | None = None
    """The catalog that has the Iceberg table, or is to get it."""
    table: Name | None = None
    """Its name in that catalog, such as `sales.orders`. `path` is its location."""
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
            "catalog and table go together",
            "has(self.catalog) == has(self.table)",
            lambda output: (output.catalog is None) == (output.table is None),
        ),
        only_for("hivetext", "hivetext"),
        Rule(
            "format hivetext needs columns, which fixes their order",
            "!has(self.format) || self.format != 'hivetext'"
            " || has(self.columns) && size(self.columns) > 0",
            lambda output: output.format != "hivetext" or output.columns,
        ),
        Rule(
            "append and overwrite exclude each other",
            "!(has(self.append) && self.append && has(self.overwrite) && self.overwrite)",
            lambda output: not (output.append and output.overwrite),
        ),
        Rule(
            "csv.header false needs columns, which fixes their order",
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
