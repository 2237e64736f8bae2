"""Seeded inputs. Each is a folder of files, generated on first use and then kept."""

import json
import mmap
import string
import subprocess
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.csv
import pyarrow.parquet
from isal import igzip
from numpy.random import Generator

from benchmarks.machine import PODREDUCE, WORK, scratch_folder

FILES = 8
"""At scale 1. Some peers can't share one file between cores."""
VOCABULARY = 200_000
WORDS_PER_LINE = 12
CLICKS_PER_USER = 25
SALES_PER_CUSTOMER = 10
DAY = 86_400


def write_lines(table: pa.Table, stem: Path) -> None:
    options = pa.csv.WriteOptions(include_header=False, delimiter="\t", quoting_style="none")
    pa.csv.write_csv(table, stem.with_suffix(".txt"), options)


def write_csv(table: pa.Table, stem: Path) -> None:
    options = pa.csv.WriteOptions(quoting_style="none", quoting_header="none")
    pa.csv.write_csv(table, stem.with_suffix(".csv"), options)


def write_parquet(table: pa.Table, stem: Path) -> None:
    pa.parquet.write_table(table, stem.with_suffix(".parquet"))


def write_gzip_json(table: pa.Table, stem: Path) -> None:
    lines = "".join(f"{json.dumps(row)}\n" for row in table.to_pylist())
    stem.with_suffix(".jsonl.gz").write_bytes(igzip.compress(lines.encode()))


@dataclass(frozen=True)
class Dataset:
    name: str
    rows: int
    """At scale 1."""
    generate: Callable[[Generator, np.ndarray, int], pa.Table]
    """Takes the numbers of one file's rows, and how many rows all the files have."""
    write: Callable[[pa.Table, Path], None] = write_lines

    def at(self, scale: float) -> Path:
        rows = max(100, round(self.rows * scale))

        def fill(folder: Path) -> None:
            files = np.array_split(np.arange(rows), max(2, round(FILES * scale)))
            for seed, numbers in enumerate(files):
                table = self.generate(np.random.default_rng(seed), numbers, rows)
                self.write(table, folder / f"{seed:03}")

        return _kept(f"{self.name}-{rows}", fill)


def tpch(scale: float) -> Path:
    """TPC-H's tables at that scale factor, each in one Parquet file."""

    def fill(folder: Path) -> None:
        generator = PODREDUCE.with_name("tpchgen-cli")
        subprocess.run([generator, "parquet", "-q", "-s", str(scale), "-o", folder], check=True)
        for table in folder.iterdir():
            _hide_arrow_schema(table)

    return _kept(f"tpch-{scale:g}", fill)


def _hide_arrow_schema(parquet: Path) -> None:
    """It declares the text columns as `string_view`, which Daft can't read."""
    with parquet.open("r+b") as file, mmap.mmap(file.fileno(), 0) as content:
        content.seek(content.rfind(b"ARROW:schema"))
        content.write(b"OTHER")


def _kept(name: str, fill: Callable[[Path], object]) -> Path:
    folder = WORK / "data" / name
    if not folder.exists():
        with scratch_folder() as scratch:
            (draft := scratch / name).mkdir()
            fill(draft)
            folder.parent.mkdir(exist_ok=True)
            draft.rename(folder)
    return folder


def size_of(folder: Path) -> int:
    return sum(path.stat().st_size for path in folder.rglob("*") if path.is_file())


def _zipf(random: Generator, ranks: int, count: int) -> np.ndarray:
    return _zipf_ranks(random.random(count), ranks)


def _zipf_ranks(chances: np.ndarray, ranks: int) -> np.ndarray:
    """Ranks from 0, each about as likely as 1 / (rank + 1)."""
    return np.exp(chances * np.log(ranks + 1)).astype(np.int64) - 1


def _letters(random: Generator, lengths: np.ndarray, alphabet: str) -> pa.Array:
    offsets = np.concatenate([[0], lengths.cumsum()]).astype(np.int32)
    picks = random.integers(len(alphabet), size=offsets[-1], dtype=np.uint8)
    data = picks.tobytes().translate(alphabet.encode().ljust(256))
    return pa.StringArray.from_buffers(len(lengths), pa.py_buffer(offsets), pa.py_buffer(data))


def _labelled(prefix: str, numbers: np.ndarray) -> pa.Array:
    return pc.binary_join_element_wise(prefix, pa.array(numbers).cast(pa.string()), "")


def _scrambled(numbers: np.ndarray) -> np.ndarray:
    """64 bits that look random, and are the same for the same number."""
    bits = numbers.astype(np.uint64)
    for _ in range(3):
        bits = (bits ^ bits >> np.uint64(31)) * np.uint64(0x9E3779B97F4A7C15)
    return bits


def _phrases(ranks: np.ndarray, lengths: np.ndarray) -> pa.Array:
    """The words of those ranks, in texts of those lengths."""
    # As in a real language, the commoner words are the shorter.
    letters = 3 + np.log10(np.arange(1, VOCABULARY + 1)).astype(np.int64) * 3 // 2
    vocabulary = _letters(np.random.default_rng(VOCABULARY), letters, string.ascii_lowercase)
    texts = pa.ListArray.from_arrays(np.append(0, lengths.cumsum()), vocabulary.take(ranks))
    return pc.binary_join(texts, " ")


def _prose(random: Generator, numbers: np.ndarray, _: int) -> pa.Table:
    ranks = _zipf(random, VOCABULARY, len(numbers) * WORDS_PER_LINE)
    return pa.table({"line": _phrases(ranks, np.full(len(numbers), WORDS_PER_LINE))})


def _records(random: Generator, numbers: np.ndarray, _: int) -> pa.Table:
    """With its line feed, each is a TeraSort record: 100 bytes, of which ten are the key."""
    alphabet = string.ascii_letters + string.digits
    return pa.table({"line": _letters(random, np.full(len(numbers), 99), alphabet)})


def _clicks(random: Generator, numbers: np.ndarray, rows: int) -> pa.Table:
    count = len(numbers)
    return pa.table(
        {
            "user": _labelled("user", random.integers(rows // CLICKS_PER_USER, size=count)),
            "time": 1_700_000_000 + random.integers(DAY, size=count),
            "page": _labelled("/page/", _zipf(random, 10_000, count)),
        }
    )


def _payments(random: Generator, numbers: np.ndarray, rows: int) -> pa.Table:
    """Every account has two payments."""
    accounts = _scrambled(numbers % (rows // 2)) >> np.uint64(16)
    amounts = random.integers(1, 10_000, size=len(numbers))
    payments = pa.table({"account": _labelled("acct-", accounts), "amount": amounts})
    return payments.take(random.permutation(len(numbers)))


def _sales(random: Generator, numbers: np.ndarray, rows: int) -> pa.Table:
    count, capitals = len(numbers), string.ascii_uppercase
    return pa.table(
        {
            "id": numbers,
            "day": pa.array(random.integers(19_000, 20_000, size=count, dtype=np.int32), "date32"),
            "reference": _letters(random, np.full(count, 14), capitals),
            "customer": random.integers(rows // SALES_PER_CUSTOMER, size=count),
            "product": _zipf(random, 100_000, count),
            "channel": pa.array(["web", "shop", "app"]).take(random.integers(3, size=count)),
            "city": _labelled("city-", _zipf(random, 5000, count)),
            "quantity": random.integers(1, 50, size=count),
            "price": random.integers(100, 100_000, size=count) / 100,
            "note": _phrases(_zipf(random, VOCABULARY, 5 * count), np.full(count, 5)),
        }
    )


def _documents(random: Generator, numbers: np.ndarray, rows: int) -> pa.Table:
    """Of every ten, one is a copy of a document in any file, one a copy with about 1% of its
    words changed, and one too short to be prose. `origin` is the id of the original."""
    count, kinds = len(numbers), numbers % 10
    origins = np.where(kinds < 2, 10 * random.integers(rows // 10, size=count) + 9, numbers)
    lengths = np.where(kinds == 2, 15, 100 + _scrambled(origins).astype(np.int64) % 340)
    # A word follows from its original and its place, so any file can hold a copy.
    places = np.arange(lengths.sum()) - np.repeat(lengths.cumsum() - lengths, lengths)
    chances = _scrambled(np.repeat(origins, lengths) << 10 | places) / 2.0**64
    changed = np.repeat(kinds == 1, lengths) & (random.random(len(places)) < 0.01)
    chances[changed] = random.random(changed.sum())
    return pa.table(
        {
            "id": numbers,
            "origin": origins,
            "url": _labelled("https://example.com/page/", numbers),
            "language": pa.array(["en", "en", "en", "de", "fr", "es", "en"]).take(origins % 7),
            "text": _phrases(_zipf_ranks(chances, VOCABULARY), lengths),
        }
    )


PAGE = Dataset("page", 0, _prose)
"""A hundred lines, at any scale."""
PROSE = Dataset("prose", 3_030_000, _prose)
RECORDS = Dataset("records", 5_000_000, _records)
CLICKS = Dataset("clicks", 5_000_000, _clicks)
PAYMENTS = Dataset("payments", 10_000_000, _payments, write_parquet)
SALES = Dataset("sales", 6_000_000, _sales, write_parquet)
DOCUMENTS = Dataset("documents", 80_000, _documents, write_gzip_json)
