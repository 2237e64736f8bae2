"""Files, time and memory of a write in which every task has rows for every partition."""

import json

import click
import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq

from benchmarks.machine import PODREDUCE, measure, scratch_folder
from podreduce.model.quantity import MIB

JOB = """
import podreduce

output = podreduce.read("{scratch}/in").write("{scratch}/out", format="{form}", partition_by="day")
job = podreduce.Job(output, split_size={split_size})
"""


@click.command()
@click.option("--tasks", default=100, show_default=True)
@click.option("--partitions", default=1000, show_default=True)
@click.option("--rows", default=50_000, show_default=True, help="For each task.")
@click.option("--huge", default=0.0, help="The share of the rows that are all in one partition.")
@click.option("--format", "form", default="parquet", show_default=True)
def main(tasks, partitions, rows, huge, form):
    random = np.random.default_rng(0)
    with scratch_folder() as scratch:
        (scratch / "in").mkdir()
        for task in range(tasks):
            day = random.integers(0, partitions, rows) * (random.random(rows) >= huge)
            columns = {"day": day, "id": np.arange(rows) + task * rows, "x": random.random(rows)}
            pq.write_table(pa.table(columns), scratch / f"in/{task}.parquet")
        split_size = max(file.stat().st_size for file in scratch.glob("in/*"))
        code = JOB.format(scratch=scratch, form=form, split_size=split_size)
        (scratch / "job.py").write_text(code)
        usage = measure([PODREDUCE, "run", scratch / "job.py"])
        parts = list(scratch.glob("out/*/part-*"))
        first = len(list(scratch.glob("out/day=0/part-*")))
        history = json.loads((scratch / "out/_history.json").read_text())
    print(f"{history['status']['maps']['total']} map tasks, with those that merged")
    print(f"{len(parts)} files, {first} of them in the first partition")
    print(f"{usage.seconds:.1f} s, and {usage.peak_bytes / MIB:.0f} MiB in all processes")


if __name__ == "__main__":
    main()
