"""Fingerprints of outputs, by which the contenders' results are compared."""

import re
from pathlib import Path

import duckdb
import xxhash


def of_lines(output: Path) -> list[str]:
    """The same for the same lines, in any order."""
    total = 0
    for part in parts_of(output):
        with part.open("rb") as file:
            total += sum(map(xxhash.xxh3_64_intdigest, file))
    return [f"{total % 2**64:016x}"]


def of_bytes(output: Path) -> list[str]:
    """The same for the same bytes, however they are divided between the parts."""
    whole = xxhash.xxh3_64()
    for part in parts_of(output):
        with part.open("rb") as file:
            while block := file.read(1 << 20):
                whole.update(block)
    return [whole.hexdigest()]


def of_rows(output: Path, select: str = "*", inexact: str = "") -> list:
    """The same for the same rows, in any order and whatever their types of number.

    Each column whose name matches `inexact` gives a sum, in which the rest of the row weighs it.
    """
    if (rows := _rows(output, select)) is None or not rows.limit(1).fetchall():
        return ["no rows"]
    exact, sums = ["0"], []
    for name, kind in sorted(zip(rows.columns, map(str, rows.types), strict=True)):
        if re.fullmatch(inexact, name):
            sums.append(f'sum("{name}"::double * (1 + digest % 16))')
        else:
            exact.append(f'"{name}"' if kind in ("VARCHAR", "DATE") else f'"{name}"::double')
    rows = rows.select(f"*, hash({', '.join(exact)}) as digest")
    return [*rows.aggregate(", ".join(["count(*) || ':' || sum(digest)", *sums])).fetchall()[0]]


def of_kept_documents(output: Path) -> list:
    """Near-dedup may miss a copy, but every original must be left in some form."""
    return of_rows(output, "distinct origin")


def of_corpus(output: Path) -> list:
    return [f"{of_kept_documents(output / 'shards')[0]} {of_rows(output / 'rejects')[0]}"]


def recall(documents: Path, kept: Path) -> float:
    """The percentage of the edited copies that were removed."""
    surplus = "count(distinct text) - count(distinct origin)"
    planted, left = (_rows(folder, surplus).fetchall()[0][0] for folder in (documents, kept))
    return 100 * (1 - left / planted)


def parts_of(output: Path) -> list[Path]:
    """Its data files, in the order of the numbers in their names."""
    files = (path for path in output.rglob("[!_.]*") if path.is_file())
    return sorted(files, key=lambda path: [*map(int, re.findall(r"\d+", path.name))])


def _rows(output: Path, select: str) -> duckdb.DuckDBPyRelation | None:
    if not (parts := [*map(str, parts_of(output))]):
        return None
    read = duckdb.read_json if parts[0].endswith(".gz") else duckdb.read_parquet
    rows = read(parts, hive_partitioning=False)
    if "metadata" in rows.columns:  # datatrove's layout.
        rows = rows.select("id as url, text, unnest(metadata)")
    return rows.query("output", f"select {select} from output")
