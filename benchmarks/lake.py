"""Delta and Iceberg tables in and out, beside deltalake and pyiceberg alone on the same files."""

import ctypes
import json
import os
import resource
import shutil
import statistics
import subprocess
import sys
from contextlib import suppress

import click
import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq

from benchmarks import options
from benchmarks.machine import PODREDUCE, RunError, scratch_folder
from benchmarks.workloads import manifest_of

PR_SET_CHILD_SUBREAPER = 36
ROWS_PER_FILE = 1_000_000
PRELUDE = """
import sys
source, folder = sys.argv[1:]
"""
ROWS = """
import pyarrow.dataset
rows = pyarrow.dataset.dataset(source).scanner().to_reader()
"""
CATALOG = """
from pyiceberg.catalog import load_catalog
catalog = load_catalog("default", uri=f"sqlite:///{folder}/catalog.db")
catalog.create_namespace_if_not_exists("db")
"""
LIBRARY = {
    ("delta", "write"): "import deltalake; deltalake.write_deltalake(f'{folder}/table', rows)",
    ("delta", "read"): """import deltalake
print(sum(map(len, deltalake.DeltaTable(f"{folder}/table").to_pyarrow_dataset().to_batches())))""",
    ("iceberg", "write"): CATALOG
    + """snappy = {"write.parquet.compression-codec": "snappy"}
table = catalog.create_table("db.t", rows.schema, f"{folder}/table", properties=snappy)
table.append(rows.read_all())""",
    ("iceberg", "read"): CATALOG
    + 'print(sum(map(len, catalog.load_table("db.t").scan().to_arrow_batch_reader())))',
}
COUNT_ROWS = """
import podreduce

@podreduce.batch
def mapper(batch):
    return {"rows": [len(batch)]}
"""


def write_orders(folder, rows):
    folder.mkdir()
    for start in range(0, rows, ROWS_PER_FILE):
        random, size = np.random.default_rng(start), min(ROWS_PER_FILE, rows - start)
        customers = pa.array(random.integers(100_000, size=size))
        columns = {
            "id": np.arange(start, start + size),
            "customer": customers.cast(pa.string()),
            "amount": random.random(size),
            "items": random.integers(20, size=size, dtype=np.int32),
            "at": pa.array(random.integers(10**15, 2 * 10**15, size), pa.timestamp("us", "UTC")),
        }
        pq.write_table(pa.table(columns), folder / f"{start}.parquet")


def cpu_seconds(*command):
    """Of the command and all that it starts, on one core."""
    before = resource.getrusage(resource.RUSAGE_CHILDREN)
    core = str(min(os.sched_getaffinity(0)))
    done = subprocess.run(["taskset", "-c", core, *command], capture_output=True, text=True)
    if done.returncode:
        raise RunError(done.stderr[-2000:])
    with suppress(ChildProcessError):
        while True:
            os.wait()
    after = resource.getrusage(resource.RUSAGE_CHILDREN)
    return after.ru_utime + after.ru_stime - before.ru_utime - before.ru_stime


def run_job(folder, **spec):
    (folder / "job.yaml").write_text(json.dumps(manifest_of(spec)))
    return cpu_seconds(PODREDUCE, "run", folder / "job.yaml", "--slots", "1")


def one_run(form, source, folder, rows):
    """Each writes a table, and both then read the library's. Yields their seconds in pairs."""
    ours, theirs = folder / "ours", folder / "theirs"
    ours.mkdir(), theirs.mkdir()

    def library(direction):
        code = PRELUDE + (ROWS if direction == "write" else "") + LIBRARY[form, direction]
        return cpu_seconds(sys.executable, "-c", code, source, theirs)

    output, table = {"path": f"{ours}/table"}, {"path": f"{theirs}/table"}
    if form == "iceberg":
        cpu_seconds(sys.executable, "-c", PRELUDE + CATALOG, source, ours)
        output |= {"table": "db.t", "catalog": {"uri": f"sqlite:///{ours}/catalog.db"}}
        table = {"path": "db.t", "catalog": {"uri": f"sqlite:///{theirs}/catalog.db"}}
    files, kind = {"path": str(source), "format": "parquet"}, {"format": form}
    yield run_job(ours, inputs=[files], output=output | kind), library("write")
    counts = {"path": f"{ours}/counts", "format": "parquet"}
    yield run_job(ours, inputs=[table | kind], output=counts, code=COUNT_ROWS), library("read")
    if sum(pq.read_table(counts["path"])["rows"].to_pylist()) != rows:
        raise RunError("podreduce read another number of rows")
    shutil.rmtree(ours), shutil.rmtree(theirs)


@click.command()
@options.scale
@options.runs(3)
def main(scale, runs):
    """Print the median CPU seconds of each whole command, start-up included, on one core."""
    ctypes.CDLL(None).prctl(PR_SET_CHILD_SUBREAPER, 1)  # So that orphans' time is counted too.
    print("| Table | Rows | podreduce | Library | Ratio |", "|---|---|---|---|---|", sep="\n")
    for rows in (int(scale * 2_000_000), int(scale * 20_000_000)):
        with scratch_folder() as folder:
            write_orders(folder / "orders", rows)
            for form in ("delta", "iceberg"):
                found = [list(one_run(form, folder / "orders", folder, rows)) for _ in range(runs)]
                for direction, pairs in zip(("out", "in"), zip(*found, strict=True), strict=True):
                    ours, theirs = map(statistics.median, zip(*pairs, strict=True))
                    cells = f"{rows:,} | {ours:.2f} | {theirs:.2f} | {ours / theirs:.2f}"
                    print(f"| {form.title()} {direction} | {cells} |", flush=True)


if __name__ == "__main__":
    main()
