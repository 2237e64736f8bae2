"""How a CSV file quotes and escapes, and how its cells are made fit for Arrow's parser.

With quoting, the escape character matters only before a quote or another escape character inside
a quoted cell, as Spark writes. Without quoting it works anywhere, as in Hive and PostgreSQL.
"""

import csv
import re
from dataclasses import dataclass

import pyarrow as pa
import pyarrow.csv

from podreduce.formats.faults import MalformedError

_LETTERS = {b"n": b"\n", b"r": b"\r", b"t": b"\t", b"b": b"\b", b"f": b"\f", b"v": b"\v"}


@dataclass(frozen=True)
class Dialect:
    delimiters: bytes
    """Several until the header has shown which one the file uses."""
    quote: bytes = b'"'
    escape: bytes = b""

    def has_quotes(self, data: bytes) -> bool:
        return bool(self.quote) and self.quote in data

    def masked(self, data: bytes) -> bytes:
        """With letters in place of each escaped quote, so that the offsets stay the same."""
        if not self.escape or self.escape not in data:
            return data
        return data.replace(2 * self.escape, b"aa").replace(self.escape + self.quote, b"aa")

    def parse_options(self) -> pa.csv.ParseOptions:
        return pa.csv.ParseOptions(
            delimiter=self.delimiters.decode(),
            quote_char=self.quote.decode() or False,
            escape_char=(not self.quote and self.escape.decode()) or False,
            newlines_in_values=True,
        )

    def cells(self, row: bytes) -> list[str]:
        """Of a single row, such as the header."""
        text = self.for_arrow(row).decode()
        csv.field_size_limit(max(csv.field_size_limit(), len(text)))
        delimiter, quote, escape = (b.decode() for b in (self.delimiters, self.quote, self.escape))
        if quote:
            return next(csv.reader([text], delimiter=delimiter, quotechar=quote))
        rows = csv.reader([text], delimiter=delimiter, quotechar=None, escapechar=escape or None)
        return [self.unescaped(cell.encode()).decode() if escape else cell for cell in next(rows)]

    def for_arrow(self, rows: bytes) -> bytes:
        """Arrow would drop the escape character wherever it stands, as in `C:\\temp` and `\\N`."""
        if not self.escape or self.escape not in rows:
            return rows
        quote, escape = re.escape(self.quote), re.escape(self.escape)
        if not quote:
            return re.sub(escape + rb"([^\r\n]?)", self._escaped_again, rows)
        text = rb"(?:[^%s%s]++|%s.|%s%s)*+" % (quote, escape, escape, quote, quote)
        cell = rb"(?s)(?<![^%s\r\n])%s%s%s" % (re.escape(self.delimiters), quote, text, quote)
        pair = re.compile(rb"%s(?:(%s)|(%s))" % (escape, quote, escape))
        return re.sub(cell, lambda match: pair.sub(rb"\1\1\2", match[0]), rows)

    def unescaped(self, cell: bytes) -> bytes:
        """For a cell that was parsed with no quoting, and isn't one of the null values."""
        meanings, pattern = {**_LETTERS, self.escape: self.escape}, re.escape(self.escape) + b"(.)"
        return re.sub(pattern, lambda pair: meanings.get(pair[1], pair[0]), cell)

    def _escaped_again(self, pair: re.Match[bytes]) -> bytes:
        if not pair[1]:
            raise MalformedError("a line ends in `csv.escape`. Escaped line breaks can't be read")
        is_delimiter = pair[1] == self.delimiters
        return pair[0] if is_delimiter else pair[0].replace(self.escape, 2 * self.escape)
