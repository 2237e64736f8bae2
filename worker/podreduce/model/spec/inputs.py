"""`spec.inputs`: what a job reads."""

from itertools import combinations
from typing import Annotated, ClassVar, Literal

from pydantic import Field
from pydantic.alias_generators import to_camel

from podreduce.model.base import Location, Model, Name, Rule, Text
from podreduce.model.spec.steps import StageSpec
from podreduce.model.spec.tables import TABLE_FORMATS, CatalogSpec

MAX_COLUMNS = 2000
COLUMN_FORMATS = ("csv", "jsonl", "parquet", "orc", "avro", "hivetext", "delta", "iceberg")

InputFormat = Literal[
    "text",
    "csv",
    "jsonl",
    "parquet",
    "orc",
    "avro",
    "hivetext",
    "sequencefile",
    "wholefile",
    "delta",
    "iceberg",
]
Delimiter = Annotated[str, Field(max_length=1, pattern=r"^[\x01-\t\x0b\x0c\x0e-!#-~]$")]
Separator = Annotated[str, Field(max_length=1, pattern=r"^[\x01-\x03\t\x0e-/:-@\[-`{-~]$")]
_HIVE_CHARACTERS = ("field_delimiter", "collection_delimiter", "map_key_delimiter", "escape")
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
    """The cell delimiter. By default a comma, semicolon, tab, `|` or Ctrl-A is detected."""
    quote: Annotated[str, Field(max_length=1, pattern=r"^[!-/:-@\[-`{-~]?$")] | None = None
    """The quote character, by default `"`. An empty string turns quoting off."""
    escape: Annotated[str, Field(max_length=1, pattern=r"^[!-/:-@\[-`{-~]$")] | None = None
    """The character that escapes a quote inside a quoted cell, such as Spark's backslash. With
    quoting off, it escapes the delimiter. By default there is none."""
    skip_rows: int = Field(default=0, ge=0, le=10_000)
    """The number of lines to skip above the header. Empty lines count."""
    header: bool = True
    """The first row names the columns. Without it they are `c0`, `c1` and so on, or `names`."""
    names: tuple[Name, ...] = Field(default=(), max_length=MAX_COLUMNS)
    """Names for all of the columns, replacing those in the header."""
    null_values: tuple[Name, ...] = Field(default=(), max_length=32)
    """Cell values that mean null, such as `NA`. An empty cell is null in a typed column."""
    keep_blank_rows: bool = False
    """Keep rows that have only delimiters. By default they are skipped."""
    multiline: bool = True
    """Whether quoted cells may contain line breaks. `false` makes splitting a file cheaper, and
    fails the job if a cell does contain one."""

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


class HiveTextSpec(Model):
    field_delimiter: Separator = "\x01"
    """As `FIELDS TERMINATED BY`. By default Ctrl-A."""
    collection_delimiter: Separator = "\x02"
    """As `COLLECTION ITEMS TERMINATED BY`. By default Ctrl-B."""
    map_key_delimiter: Separator = "\x03"
    """As `MAP KEYS TERMINATED BY`. By default Ctrl-C."""
    escape: Separator | None = None
    """As `ESCAPED BY`, which is usually a backslash. By default there is none."""
    null_value: str = Field(default="\\N", max_length=64)
    """As `NULL DEFINED AS`."""

    rules: ClassVar[tuple[Rule, ...]] = (
        Rule(
            "the delimiters and escape must all differ",
            " && ".join(
                f"(!has(self.{one}) || !has(self.{other}) || self.{one} != self.{other})"
                for one, other in combinations(map(to_camel, _HIVE_CHARACTERS), 2)
            ),
            lambda hive: len({getattr(hive, name) for name in _HIVE_CHARACTERS}) == 4,
        ),
        Rule(
            "nullValue can't hold fieldDelimiter",
            "!has(self.nullValue) || !has(self.fieldDelimiter)"
            " || !self.nullValue.contains(self.fieldDelimiter)",
            lambda hive: hive.field_delimiter not in hive.null_value,
        ),
    )


class InputSpec(Model):
    name: Name | None = None
    """A name by which steps refer to this input."""
    path: Location
    """A file, a folder (read recursively) or a glob: `hdfs://`, `webhdfs://`, `swebhdfs://`,
    `s3://`, `s3a://` or a plain path. With `reader`, any string for that class. With `catalog`, a
    table's name, such as `sales.orders`."""
    format: InputFormat | None = None
    """The files' format. The default is text. `.gz`, `.bz2`, `.zst`, `.lz4` and `.xz` files
    are decompressed."""
    mapper: StageSpec | None = None
    """A mapper for this input only, used instead of the first step's."""
    reader: Name | None = None
    """A custom source class: `Name` in the job's code, or `module:Name`."""
    exclude: tuple[Name, ...] = Field(default=(), max_length=64)
    """Patterns of file or folder names to leave out, such as `*.tmp` or `dt=2025-*`."""
    encoding: Name | None = None
    """The text's encoding by its Python name, such as `cp1252` or `utf-16`. By default UTF-8."""
    names: tuple[Name, ...] | None = Field(default=None, min_length=1, max_length=MAX_COLUMNS)
    """The column names in order, without partition columns. For Hive text, and for ORC files whose
    columns are named `_col0` and so on."""
    columns: tuple[Name, ...] | None = Field(default=None, min_length=1, max_length=MAX_COLUMNS)
    """The columns to read. By default all."""
    types: dict[Name, ColumnType] | None = Field(default=None, max_length=MAX_COLUMNS)
    """Types by column: `string`, `binary`, `bool`, `int`, `int8` to `int64`, `float`, `float32`,
    `date`, `timestamp`, `timestamptz`, `decimal(12,2)`, `list<T>`, `map<K,V>` or
    `struct<a:T,b:U>`. CSV cells are otherwise strings."""
    where: Text | None = None
    """A SQL condition on the columns, such as `dt = '2026-01-01'`. Partition folders, files, row
    groups and stripes that can't match it are skipped."""
    lines_per_split: int | None = Field(default=None, ge=1)
    """Give each map task this many lines, as Hadoop's NLineInputFormat does."""
    hex_bytes: bool | None = None
    """Read a BytesWritable as text such as `61 62`, as Hadoop's SequenceFileAsTextInputFormat."""
    csv: CsvInputSpec | None = None
    """CSV options."""
    hivetext: HiveTextSpec | None = None
    """The table's `ROW FORMAT DELIMITED` clause."""
    catalog: CatalogSpec | None = None
    """The catalog in which this Iceberg table is registered."""
    version: int | None = None
    """A Delta table's version, or the id of an Iceberg snapshot. By default the current one."""

    rules: ClassVar[tuple[Rule, ...]] = (
        only_for("encoding", "text", "csv", "jsonl", "hivetext", "wholefile"),
        only_for("columns", *COLUMN_FORMATS),
        only_for("types", "csv", "jsonl", "parquet", "orc", "avro", "hivetext"),
        only_for("where", "text", *COLUMN_FORMATS),
        only_for("lines_per_split", "text"),
        only_for("hex_bytes", "sequencefile"),
        only_for("csv", "csv"),
        only_for("hivetext", "hivetext"),
        only_for("names", "hivetext", "orc"),
        Rule(
            "format hivetext needs names, since its files don't name their columns",
            "!has(self.format) || self.format != 'hivetext' || has(self.names)",
            lambda given: given.format != "hivetext" or given.names,
        ),
        only_for("catalog", "iceberg"),
        only_for("version", *TABLE_FORMATS),
        Rule(
            "exclude can't be used with a Delta or Iceberg table: use where",
            "!has(self.exclude) || size(self.exclude) == 0 || !has(self.format)"
            " || !(self.format in ['delta', 'iceberg'])",
            lambda given: not (given.exclude and given.format in TABLE_FORMATS),
        ),
    )
