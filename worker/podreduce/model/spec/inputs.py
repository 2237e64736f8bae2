"""`spec.inputs`: what a job reads."""

from typing import Annotated, ClassVar, Literal

from pydantic import Field
from pydantic.alias_generators import to_camel

from podreduce.model.base import Location, Model, Name, Rule, Text
from podreduce.model.spec.steps import StageSpec
from podreduce.model.spec.tables import CatalogSpec

MAX_COLUMNS = 2000

Delimiter = Annotated[str, Field(max_length=1, pattern=r"^[\x01-\t\x0b\x0c\x0e-!#-~]$")]
ColumnType = Annotated[
    str,
    Field(
        max_length=1024,
        pattern=r"^(string|binary|bool|int|int8|int16|int32|int64|float|float32|float64"
        r"|date|timestamp|timestamptz|decimal\([0-9]{1,2}, ?[0-9]{1,2}\)|(list|map|struct)<.+>)$",
    ),
]


def only_for(field: str, *formats: str) -> Rule:
    """The rule that an option, which would otherwise be ignored, is set only for these formats."""
    return Rule(
        f"{to_camel(field)} is only for format {' or '.join(formats)}",
        f"!has(self.{to_camel(field)}) || (has(self.format) ? self.format : 'text') in "
        f"{list(formats)}",
        lambda model: getattr(model, field) is None or (model.format or "text") in formats,
    )


class CsvInputSpec(Model):
    delimiter: Delimiter | None = None
    """By default the comma, semicolon, tab, `|` or Ctrl-A that the first row uses."""
    quote: Annotated[str, Field(max_length=1, pattern=r"^[!-/:-@\[-`{-~]?$")] | None = None
    """The character that encloses cells, by default `"`. An empty string turns quoting off."""
    escape: Annotated[str, Field(max_length=1, pattern=r"^[!-/:-@\[-`{-~]$")] | None = None
    """The character before a quote inside a quoted cell, such as Spark's backslash. With quoting
    off, the one before a delimiter inside a cell. By default there is none."""
    skip_rows: int = Field(default=0, ge=0, le=10_000)
    """Lines above the header, such as a title. Empty lines count."""
    header: bool = True
    """The first row names the columns. Without it they are `c0`, `c1` and so on, or `names`."""
    names: tuple[Name, ...] = Field(default=(), max_length=MAX_COLUMNS)
    """Names for all of the columns, in place of the header's."""
    null_values: tuple[Name, ...] = Field(default=(), max_length=32)
    """Cells that stand for null, such as `NA`. An empty cell is null in a typed column."""
    keep_blank_rows: bool = False
    """Read rows that hold nothing but delimiters, which are otherwise skipped."""
    multiline: bool = True
    """Quoted cells may hold line breaks. `false` saves each task from proving where its first
    row starts, and fails the job if a cell does hold one."""

    rules: ClassVar[tuple[Rule, ...]] = (
        Rule(
            "quote and escape must differ from the delimiter",
            "!has(self.delimiter) || ((!has(self.quote) || self.quote != self.delimiter) && "
            "(!has(self.escape) || self.escape != self.delimiter))",
            lambda csv: csv.delimiter is None or csv.delimiter not in (csv.quote, csv.escape),
        ),
    )

    @property
    def has_line_breaks(self) -> bool:
        """Whether a cell may hold one."""
        return self.multiline and self.quote != ""


class InputSpec(Model):
    name: Name | None = None
    """What steps call it in their `inputs`."""
    path: Location
    """A file, a folder (read recursively) or a glob: `hdfs://`, `webhdfs://`, `swebhdfs://`,
    `s3://`, `s3a://` or a plain path. With `reader`, whatever that class takes. With `catalog`, a
    table's name, such as `sales.orders`."""
    format: (
        Literal["text", "csv", "jsonl", "parquet", "sequencefile", "wholefile", "delta", "iceberg"]
        | None
    ) = None
    """How the files are read, by default as text. `.gz`, `.bz2`, `.zst`, `.lz4` and `.xz` files
    are decompressed."""
    mapper: StageSpec | None = None
    """This input's own mapper, in place of the first step's."""
    reader: Name | None = None
    """A class that lists splits and reads one, in place of files: `Name` or `module:Name`."""
    exclude: tuple[Name, ...] = Field(default=(), max_length=64)
    """Patterns of file or folder names to leave out, such as `*.tmp` or `dt=2025-*`."""
    encoding: Name | None = None
    """The text's encoding by its Python name, such as `cp1252` or `utf-16`. By default UTF-8."""
    columns: tuple[Name, ...] | None = Field(default=None, min_length=1, max_length=MAX_COLUMNS)
    """The columns to read. By default all."""
    types: dict[Name, ColumnType] | None = Field(default=None, max_length=MAX_COLUMNS)
    """Types by column: `string`, `binary`, `bool`, `int`, `int8` to `int64`, `float`, `float32`,
    `date`, `timestamp`, `timestamptz`, `decimal(12,2)`, `list<T>`, `map<K,V>` or
    `struct<a:T,b:U>`. CSV cells are otherwise strings."""
    where: Text | None = None
    """A SQL condition on the columns, such as `dt = '2026-01-01'`. Partition folders, files, row
    groups and stripes that can't match it are left unread."""
    lines_per_split: int | None = Field(default=None, ge=1)
    """Give each map task this many lines, as Hadoop's NLineInputFormat does."""
    hex_bytes: bool | None = None
    """Read a BytesWritable as text such as `61 62`, as Hadoop's SequenceFileAsTextInputFormat."""
    csv: CsvInputSpec | None = None
    """How CSV files are laid out."""
    catalog: CatalogSpec | None = None
    """The catalog that has this Iceberg table."""
    version: int | None = None
    """A Delta table's version, or the id of an Iceberg snapshot. By default the current one."""

    rules: ClassVar[tuple[Rule, ...]] = (
        only_for("encoding", "text", "csv", "jsonl", "wholefile"),
        only_for("columns", "csv", "jsonl", "parquet", "delta", "iceberg"),
        only_for("types", "csv", "jsonl", "parquet"),
        only_for("where", "text", "csv", "jsonl", "parquet", "delta", "iceberg"),
        only_for("lines_per_split", "text"),
        only_for("hex_bytes", "sequencefile"),
        only_for("csv", "csv"),
        only_for("catalog", "iceberg"),
        only_for("version", "delta", "iceberg"),
        Rule(
            "exclude is not for a Delta or Iceberg table: use where",
            "!has(self.exclude) || size(self.exclude) == 0 || !has(self.format)"
            " || !(self.format in ['delta', 'iceberg'])",
            lambda given: not (given.exclude and given.format in ("delta", "iceberg")),
        ),
    )
