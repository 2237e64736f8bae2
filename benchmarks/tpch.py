"""TPC-H's query 1 as a classic job, in exact decimals, beside DuckDB on the same file."""

import math
import statistics
import subprocess
import sys
from decimal import Decimal
from pathlib import Path

import click
import yaml

from benchmarks import options
from benchmarks.machine import PODREDUCE, WORK, RunError, measure, scratch_folder
from benchmarks.workloads import JOBS, run_locally, with_paths

QUERY = """
    select l_returnflag, l_linestatus, sum(l_quantity), sum(l_extendedprice),
        sum(l_extendedprice * (1 - l_discount)),
        sum(l_extendedprice * (1 - l_discount) * (1 + l_tax)),
        avg(l_quantity), avg(l_extendedprice), avg(l_discount), count(*)
    from read_parquet(?) where l_shipdate <= date '1998-09-02' group by all
"""
IN_DUCKDB = f"""
import sys, duckdb
duckdb.execute("set enable_progress_bar = false")
for row in duckdb.execute({QUERY!r}.replace("?", repr(sys.argv[1]))).fetchall():
    print(*row, sep="\\t")
"""
MEANS = slice(6, 9)
"""DuckDB's are floats. Every other column must be equal to the digit."""


def line_items(scale: float) -> Path:
    folder = WORK / f"tpch-{scale:g}"
    if not folder.exists():
        generator = PODREDUCE.with_name("tpchgen-cli")
        unfinished = folder.with_name(f"{folder.name}.part")
        arguments = ["--scale-factor", str(scale), "--tables", "lineitem", "--output-dir"]
        subprocess.run([generator, "parquet", *arguments, unfinished], check=True)
        unfinished.rename(folder)
    return folder / "lineitem.parquet"


def check_same(ours: list[str], theirs: list[str]) -> None:
    for one, other in zip(sorted(ours), sorted(theirs), strict=True):
        fields, wanted = one.split("\t"), other.split("\t")
        means = zip(map(Decimal, fields[MEANS]), map(Decimal, wanted[MEANS]), strict=True)
        del fields[MEANS], wanted[MEANS]
        if fields != wanted or not all(math.isclose(*pair) for pair in means):
            raise RunError(f"podreduce gave {one!r}, and DuckDB {other!r}")


@click.command()
@click.option("--scale", default=2.0, show_default=True, help="TPC-H's scale factor.")
@options.runs(5)
def main(scale, runs):
    """Print the median seconds of each whole process. The runs take turns."""
    data, styles = line_items(scale), yaml.safe_load((JOBS / "tpch_q1.yaml").read_text())
    seconds: dict[str, list[float]] = {name: [] for name in ("duckdb", *styles)}
    for _ in range(runs):
        duckdb = measure([sys.executable, "-c", IN_DUCKDB, data])
        seconds["duckdb"].append(duckdb.seconds)
        for style, spec in styles.items():
            with scratch_folder() as scratch:
                usage = run_locally(with_paths(spec, [data], scratch / "output"), scratch)
                text = "".join(part.read_text() for part in scratch.glob("output/part-*"))
            check_same(text.splitlines(), duckdb.printed.splitlines())
            seconds[style].append(usage.seconds)
    medians = {name: statistics.median(own) for name, own in seconds.items()}
    print("| Job | Seconds | Times DuckDB's |", "|---|---|---|", sep="\n")
    for name, median in medians.items():
        print(f"| {name} | {median:.2f} | {median / medians['duckdb']:.1f} |")


if __name__ == "__main__":
    main()
