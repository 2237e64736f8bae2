"""Every format, and what it can do. Other code asks an entry, and never tests a format's name.

Readers and writers are named by import path, so that a job loads only those that it uses.
"""

from dataclasses import dataclass
from enum import Enum, auto
from pkgutil import resolve_name
from typing import Any


class Splitting(Enum):
    """Where a file can be cut."""

    AT_LINES = auto()
    """At any byte, unless the file is compressed or not in UTF-8."""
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
    """A subclass of `formats.reader.FileReader`."""
    writer: str | None = None
    """A subclass of `LineWriter` or `TableWriter`, in `formats.writer`."""
    is_pairs: bool = False
    has_columns: bool = False
    """Records have named fields, so the input takes `columns`, `types` and partition folders."""
    has_schema: bool = False
    """Each file names its columns, and those that a step doesn't need are left unread."""
    has_objects: bool = False
    """Each record has its own fields."""
    is_untyped: bool = False
    """Cells are text unless `types` says otherwise, and an empty one stands for no value."""
    has_writables: bool = False
    """Hadoop reads it as keys and values, which commands get unescaped, as Java prints them."""


TEXT = Format(
    name="text",
    title="text",
    splitting=Splitting.AT_LINES,
    reader="text.reader:TextReader",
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
            splitting=Splitting.AT_LINES,
            reader="csv.reader:CsvReader",
            writer="csv.writer:CsvWriter",
            has_columns=True,
            has_schema=True,
            is_untyped=True,
        ),
        Format(
            name="jsonl",
            title="JSON Lines",
            extensions=(".jsonl", ".ndjson", ".json"),
            splitting=Splitting.AT_LINES,
            reader="jsonl.reader:JsonLinesReader",
            writer="jsonl.writer:JsonLinesWriter",
            has_columns=True,
            has_objects=True,
        ),
        Format(
            name="parquet",
            title="Parquet",
            extensions=(".parquet",),
            magic=rb"PAR1\x15[\x00-\x06]",
            splitting=Splitting.AT_BLOCKS,
            reader="parquet.reader:ParquetReader",
            writer="parquet.writer:ParquetWriter",
            has_columns=True,
            has_schema=True,
        ),
        Format(
            name="sequencefile",
            title="SequenceFile",
            extensions=(".seq",),
            magic=rb"SEQ[\x04-\x06]",
            splitting=Splitting.AT_BLOCKS,
            reader="sequencefile.reader:SequenceFileReader",
            is_pairs=True,
            has_writables=True,
        ),
        Format(
            name="wholefile",
            title="whole files",
            splitting=Splitting.NEVER,
            reader="wholefile:WholeFileReader",
            is_pairs=True,
        ),
    )
}


def format_named(name: str | None) -> Format:
    """An input that names no format is text."""
    return FORMATS[name] if name else TEXT


def load(path: str) -> Any:
    """The class that an entry names as its reader or writer."""
    return resolve_name(f"podreduce.formats.{path}")
