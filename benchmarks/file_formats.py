"""ORC, Avro and Hive text beside their libraries, and one day of a table beside its folder."""

import statistics
import time
from collections import deque
from collections.abc import Callable
from datetime import date, timedelta
from pathlib import Path

import click
import fastavro
import pyarrow as pa
import pyarrow.csv
import pyarrow.orc
import pyarrow.parquet as pq

import podreduce
from benchmarks import options
from benchmarks.data import tpch
from benchmarks.machine import scratch_folder
from benchmarks.workloads import run_locally
from podreduce.formats.avro.schemas import avro_schema
from podreduce.model.quantity import MIB
from podreduce.testing import run_job

SCALES = {"orc": (0.05, 0.25), "hivetext": (0.05, 0.25), "avro": (0.004, 0.02)}
"""Of TPC-H's line items, which have 6 million rows at scale 1."""
DECLARED = {
    "int32": "int32",
    "int64": "int",
    "date32[day]": "date",
    "decimal128(15, 2)": "decimal(15,2)",
}
CTRL_A = {"delimiter": "\x01"}


def read_alone(format: str, file: Path, schema: pa.Schema) -> None:
    if format == "avro":
        with file.open("rb") as stream:
            deque(fastavro.reader(stream), 0)
    elif format == "orc":
        deque(pa.orc.ORCFile(file).iter_batches(8192), 0)
    else:
        reading = pa.csv.ReadOptions(column_names=schema.names, use_threads=False)
        parsing = pa.csv.ParseOptions(quote_char=False, **CTRL_A)
        converting = pa.csv.ConvertOptions(column_types=schema, null_values=["\\N"])
        deque(pa.csv.open_csv(file, reading, parsing, converting), 0)


def write_alone(format: str, source: Path, file: Path, schema: pa.Schema) -> None:
    batches = pq.ParquetFile(source).iter_batches(8192, use_threads=False)
    if format == "avro":
        rows = (row for batch in batches for row in batch.to_pylist())
        with file.open("wb") as stream:
            fastavro.writer(stream, avro_schema(pa.struct(schema), "row"), rows, "snappy")
        return
    text = pa.csv.WriteOptions(include_header=False, quoting_style="none", **CTRL_A)
    with (
        pa.orc.ORCWriter(file, compression="snappy")
        if format == "orc"
        else pa.csv.CSVWriter(file, schema, write_options=text)
    ) as writer:
        for batch in batches:
            writer.write(pa.table(batch))


def cpu_seconds(runs: int, *contenders: Callable[[], object]) -> list[float]:
    """Medians of runs that take turns, after one that warms up."""
    seconds: list[list[float]] = [[] for _ in contenders]
    for _ in range(runs + 1):
        for own, run in zip(seconds, contenders, strict=True):
            start = time.process_time()
            run()
            own.append(time.process_time() - start)
    return [statistics.median(own[1:]) for own in seconds]


def compare(format: str, scale: float, runs: int, folder: Path) -> None:
    source, file = folder / "source.parquet", folder / "alone"
    pq.write_table(pq.read_table(tpch(scale) / "lineitem.parquet"), source, store_schema=False)
    schema, is_text = pq.read_schema(source), format == "hivetext"
    types = {field.name: DECLARED.get(str(field.type), "string") for field in schema}
    written = podreduce.read(str(source)).write(
        str(folder / "out"), format=format, overwrite=True, columns=schema.names if is_text else ()
    )
    declared = {"names": schema.names, "types": types} if is_text else {}
    rows = podreduce.read(str(file), format, **declared)
    counted = rows.map_batches(lambda batch: pa.record_batch({"rows": [len(batch)]}))
    read = counted.write(str(folder / "counts"), format="jsonl", overwrite=True)
    for direction, output, alone in (
        ("out", written, lambda: write_alone(format, source, file, schema)),
        ("in", read, lambda: read_alone(format, file, schema)),
    ):
        job = podreduce.Job(output)
        ours, theirs = cpu_seconds(runs, lambda job=job: run_job(job, slot_memory=896 * MIB), alone)
        count = pq.read_metadata(source).num_rows
        print(
            f"{format:9}{direction:4}{count:>10,} rows: {ours:5.2f} s, "
            f"library {theirs:5.2f} s, {ours / theirs:.2f} times"
        )


def one_day(rows: int, runs: int, folder: Path) -> None:
    table = pq.read_table(tpch(0.1) / "lineitem.parquet")[:rows]
    pq.write_table(table, first := folder / "day.parquet")
    for day in (date(2024, 1, 1) + timedelta(n) for n in range(1000)):
        (folder / f"table/dt={day}").mkdir(parents=True)
        (folder / f"table/dt={day}/part-0.parquet").hardlink_to(first)
    output = {"path": str(folder / "out"), "format": "parquet", "overwrite": True}
    inputs = (
        {"path": str(folder / "table"), "where": "dt = '2025-06-01'"},
        {"path": str(folder / "table/dt=2025-06-01")},
    )
    specs = [{"inputs": [{"format": "parquet", **own}], "output": output} for own in inputs]
    seconds = [[run_locally(spec, folder).seconds for spec in specs] for _ in range(runs)]
    filtered, direct = map(statistics.median, zip(*seconds, strict=True))
    print(
        f"one day of 1,000, {rows:,} rows: {filtered:.2f} s, its folder {direct:.2f} s, "
        f"{filtered / direct:.2f} times"
    )


@click.command()
@options.some_of("case", [*SCALES, "day"])
@options.runs(2)
def main(cases, runs):
    """Formats are timed in CPU seconds in this process. The day is the whole `podreduce run`."""
    for case in cases:
        for size in SCALES.get(case, (1000, 600_000)):
            with scratch_folder() as folder:
                if case == "day":
                    one_day(size, 2 * runs + 1, folder)
                else:
                    compare(case, size, runs, folder)


if __name__ == "__main__":
    main()
