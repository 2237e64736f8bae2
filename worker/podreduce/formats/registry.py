"""Every format and its capabilities. Other code reads these, and never tests a format's name.

Readers and writers are named by import path, so that a job loads only those that it uses.
"""

from dataclasses import dataclass, replace
from enum import Enum, auto
from functools import cache
from pkgutil import resolve_name
from typing import Any

from podreduce.formats.compression import codec_of

TITLE_HINT = "If there are lines above the header, set `csv.skipRows` to their number"


class Splitting(Enum):
    """Where a file can be cut."""

    AT_LINES = auto()
    """At any byte, unless the file is compressed or not in UTF-8."""
    AT_QUOTED_ROWS = auto()
    """The same, but a task may have to scan ahead to find out whether it starts inside quotes."""
    AT_BLOCKS = auto()
    """Between row groups or sync marks. Compression is inside them, whatever the file's name."""
    NEVER = auto()


@dataclass(frozen=True, kw_only=True)
class Format:
    name: str
    title: str
    extensions: tuple[str, ...] = ()
    magic: bytes | None = None
    """A regular expression for the first bytes of a file."""
    splitting: Splitting
    reader: str
    """A function that takes a `FileScan` and yields chunks."""
    schema_reader: str | None = None
    """A function that takes a `FileScan` and gives a `StoredSchema`, if the file has one."""
    statistics_reader: str | None = None
    """A function that takes a `FileScan` and gives `pruning.Statistics`."""
    plain_reader: str | None = None
    """A function that takes a `FileScan` and a path, and gives a `PlainPiece` for DuckDB."""
    missing_column_hint: str = ""
    writer: str | None = None
    """A subclass of `LineWriter` or `TableWriter`, in `formats.writer`."""
    table: str | None = None
    """A subclass of `lake.table.Table`, where a log says which files count."""
    committer: str | None = None
    """A subclass of `lake.committer.Committer`, which adds files to such a log."""
    is_pairs: bool = False
    has_columns: bool = False
    """Records have named fields, so the input takes `columns`, `types` and partition folders."""
    has_objects: bool = False
    """Each record has its own fields."""
    is_untyped: bool = False
    """Cells are text unless `types` says otherwise, and an empty one stands for no value."""
    has_header: bool = False
    """A file starts with a line of column names, unless the spec says otherwise."""
    has_writables: bool = False
    """Hadoop reads it as keys and values, which commands get unescaped, as Java prints them."""

    @property
    def has_schema(self) -> bool:
        """Each file names its columns, and those that a step doesn't need are left unread."""
        return self.schema_reader is not None

    @property
    def article(self) -> str:
        return "an" if self.title[0] in "AEIOU" else "a"

    @property
    def advice(self) -> str:
        return f"set `format: {self.name}` (--input-format {self.name})"


TEXT = Format(
    name="text",
    title="text",
    splitting=Splitting.AT_LINES,
    reader="text.reader:read_text",
    writer="text.writer:TextWriter",
    has_writables=True,
)
FORMATS = {
    entry.name: entry
    for entry in (
        TEXT,
        Format(
            name="csv",
            title="CSV",
            extensions=(".csv", ".tsv"),
            splitting=Splitting.AT_QUOTED_ROWS,
            reader="csv.reader:read_csv",
            schema_reader="csv.reader:read_csv_schema",
            missing_column_hint=TITLE_HINT,
            writer="csv.writer:CsvWriter",
            has_header=True,
            has_columns=True,
            is_untyped=True,
        ),
        Format(
            name="jsonl",
            title="JSON Lines",
            extensions=(".jsonl", ".ndjson", ".json"),
            splitting=Splitting.AT_LINES,
            reader="jsonl.reader:read_jsonl",
            writer="jsonl.writer:JsonLinesWriter",
            has_columns=True,
            has_objects=True,
        ),
        Format(
            name="parquet",
            title="Parquet",
            extensions=(".parquet", ".parq"),
            magic=rb"PAR1\x15[\x00-\x06]",
            splitting=Splitting.AT_BLOCKS,
            reader="parquet.reader:read_parquet",
            schema_reader="parquet.reader:read_parquet_schema",
            statistics_reader="parquet.statistics:read_parquet_statistics",
            plain_reader="parquet.plain:plain_piece",
            writer="parquet.writer:ParquetWriter",
            has_columns=True,
        ),
        Format(
            name="orc",
            title="ORC",
            extensions=(".orc",),
            magic=rb"ORC.{0,12}\0",
            splitting=Splitting.AT_BLOCKS,
            reader="orc.reader:read_orc",
            schema_reader="orc.reader:read_orc_schema",
            statistics_reader="orc.statistics:read_orc_statistics",
            missing_column_hint="If Hive named them _col0 and so on, list their names in `names`",
            writer="orc.writer:OrcWriter",
            has_columns=True,
        ),
        Format(
            name="avro",
            title="Avro",
            extensions=(".avro",),
            magic=rb"Obj\x01[\x01-\x1f].{1,4}[\w.]{4}",
            splitting=Splitting.AT_BLOCKS,
            reader="avro.reader:read_avro",
            schema_reader="avro.reader:read_avro_schema",
            writer="avro.writer:AvroWriter",
            has_columns=True,
        ),
        Format(
            name="hivetext",
            title="Hive text",
            splitting=Splitting.AT_LINES,
            reader="hivetext.reader:read_hivetext",
            schema_reader="hivetext.reader:read_hivetext_schema",
            writer="hivetext.writer:HiveTextWriter",
            has_columns=True,
            is_untyped=True,
        ),
        Format(
            name="sequencefile",
            title="SequenceFile",
            extensions=(".seq",),
            magic=rb"SEQ[\x04-\x06]",
            splitting=Splitting.AT_BLOCKS,
            reader="sequencefile.reader:read_sequencefile",
            is_pairs=True,
            has_writables=True,
        ),
        Format(
            name="wholefile",
            title="whole files",
            splitting=Splitting.NEVER,
            reader="wholefile:read_wholefile",
            is_pairs=True,
        ),
    )
}
FORMATS |= {
    name: replace(
        FORMATS["parquet"],
        name=name,
        title=title,
        extensions=(),
        magic=None,
        table=f"{name}.table:{title}Snapshot",
        committer=f"{name}.committer:{title}Committer",
    )
    for name, title in (("delta", "Delta"), ("iceberg", "Iceberg"))
}


COLLECTED = replace(FORMATS["parquet"], name="collected", writer="collected:CollectedWriter")
"""What `Dataset.collect` writes, on this machine's disk. No manifest can name it."""


def format_named(name: str | None) -> Format:
    """An input that names no format is text."""
    return COLLECTED if name == COLLECTED.name else FORMATS[name] if name else TEXT


def format_by_extension(url: str) -> Format | None:
    name = (url.rpartition(".")[0] if codec_of(url) else url).lower()
    return next((entry for entry in FORMATS.values() if name.endswith(entry.extensions)), None)


@cache
def load(path: str) -> Any:
    """What an entry names as one of its readers, or as its writer."""
    return resolve_name(f"podreduce.formats.{path}")
