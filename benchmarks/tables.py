"""Each table operation as a pipeline, at two sizes, beside DuckDB on the same TPC-H files."""

import statistics
import subprocess
import sys
from pathlib import Path

import click
import duckdb

from benchmarks import options
from benchmarks.machine import PODREDUCE, WORK, RunError, Usage, measure, scratch_folder
from podreduce.model.quantity import MIB

PRICE = "l_extendedprice * (1 - l_discount)"
NARROW = "l_orderkey, l_linenumber, l_shipdate, l_extendedprice, l_comment"
OPERATIONS = {
    "where and select": (
        f"items.where('l_quantity < 5').select('l_orderkey', price='{PRICE}')",
        f"select l_orderkey, {PRICE} from items where l_quantity < 5",
    ),
    "aggregate, few keys": (
        f"items.aggregate(['l_returnflag', 'l_linestatus'], a='sum({PRICE})', n='count(*)')",
        f"select l_returnflag, l_linestatus, sum({PRICE}), count(*) from items group by all",
    ),
    "aggregate, many text keys": (
        "items.aggregate('l_comment', a='sum(l_quantity)', n='count(*)')",
        "select l_comment, sum(l_quantity), count(*) from items group by all",
    ),
    "median": (
        "items.aggregate('l_shipmode', a='median(l_partkey)')",
        "select l_shipmode, median(l_partkey) from items group by all",
    ),
    "count_distinct": (
        "items.aggregate('l_shipdate', a='count_distinct(l_suppkey)')",
        "select l_shipdate, count(distinct l_suppkey) from items group by all",
    ),
    "join, one side small": (
        "items.join(parts.where('p_size < 5'), {'l_partkey': 'p_partkey'})"
        f".aggregate('p_brand', a='sum({PRICE})')",
        f"select p_brand, sum({PRICE}) from items join parts on l_partkey = p_partkey"
        " where p_size < 5 group by all",
    ),
    "join, both large": (
        "items.join(orders, {'l_orderkey': 'o_orderkey'})"
        f".aggregate('o_orderpriority', a='sum({PRICE})')",
        f"select o_orderpriority, sum({PRICE}) from items join orders on l_orderkey = o_orderkey"
        " group by all",
    ),
    "distinct": (
        "items.select('l_partkey', 'l_suppkey').distinct()",
        "select distinct l_partkey, l_suppkey from items",
    ),
    "sort": (
        "narrow.sort('l_shipdate desc, l_orderkey')",
        f"select {NARROW} from items order by l_shipdate desc, l_orderkey",
    ),
    "top": (
        "narrow.top(100, 'l_extendedprice desc, l_orderkey, l_linenumber')",
        f"select {NARROW} from items order by l_extendedprice desc, 1, 2 limit 100",
    ),
    "shuffle": ("narrow.shuffle()", f"select {NARROW} from items order by random()"),
}
TABLES = {"items": "lineitem", "orders": "orders", "parts": "part"}


def tables_at(scale: float) -> Path:
    folder = WORK / f"tables-{scale:g}"
    if not folder.exists():
        unfinished = folder.with_name(f"{folder.name}.part")
        arguments = ["--scale-factor", str(scale), "--tables", ",".join(TABLES.values())]
        generator = PODREDUCE.with_name("tpchgen-cli")
        subprocess.run([generator, "parquet", *arguments, "--output-dir", unfinished], check=True)
        unfinished.rename(folder)
    return folder


def commands(name: str, data: Path, scratch: Path) -> dict[str, list[object]]:
    pipeline, query = OPERATIONS[name]
    paths = {alias: str(data / f"{table}.parquet") for alias, table in TABLES.items()}
    ours = [
        "import podreduce",
        *(f"{alias} = podreduce.read({path!r})" for alias, path in paths.items()),
        f"narrow = items.select(*{NARROW.split(', ')})",
        f"job = podreduce.Job({pipeline}.write('{scratch}/ours', format='parquet'))",
    ]
    (scratch / "job.py").write_text("\n".join(ours))
    views = "".join(f"create view {alias} as from {path!r};" for alias, path in paths.items())
    script = f"{views} copy ({query}) to '{scratch}/theirs.parquet'"
    return {
        "podreduce": [PODREDUCE, "run", scratch / "job.py"],
        "duckdb": [sys.executable, "-c", f"import duckdb; duckdb.execute({script!r})"],
    }


def check_same(scratch: Path) -> None:
    """By a sum of the rows' hashes, which ignores their order."""
    query = "select count(*), sum(hash(concat_ws('|', *columns(*)))) from read_parquet('{}')"
    paths = f"{scratch}/ours/part-*", f"{scratch}/theirs.parquet"
    ours, theirs = (duckdb.sql(query.format(path)).fetchall() for path in paths)
    if ours != theirs:
        raise RunError(f"podreduce gave the count and checksum {ours}, and DuckDB {theirs}")


def describe(runs: list[Usage]) -> list[str]:
    seconds = statistics.median(usage.seconds for usage in runs)
    return [f"{seconds:.2f}", str(max(usage.peak_bytes for usage in runs) // MIB)]


@click.command()
@click.option("--scale", "scales", default=[0.2, 2.0], multiple=True, help="TPC-H's scale factor.")
@options.some_of("operation", OPERATIONS)
@options.runs(1)
def main(scales, operations, runs):
    """Print each whole command's median seconds and peak MiB. The runs take turns."""
    print("| Operation | Scale | Seconds | MiB | DuckDB's seconds | MiB |")
    print("|---" * 6 + "|")
    for name in operations:
        for scale in scales:
            measured: dict[str, list[Usage]] = {"podreduce": [], "duckdb": []}
            for _ in range(runs):
                with scratch_folder() as scratch:
                    for engine, command in commands(name, tables_at(scale), scratch).items():
                        measured[engine].append(measure(command))
                    check_same(scratch)
            cells = [cell for own in measured.values() for cell in describe(own)]
            print(f"| {name} | {scale:g} | {' | '.join(cells)} |", flush=True)


if __name__ == "__main__":
    main()
