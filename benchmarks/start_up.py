"""The fixed cost: whole commands on inputs so small that their work takes no time."""

import sys
from statistics import median

import click
import duckdb

from benchmarks import options
from benchmarks.machine import PODREDUCE, measure, scratch_folder
from benchmarks.wide_data import CLICKS, EVENTS, USER_TABLE
from benchmarks.workloads import EXAMPLES, START_UP

PIPELINE = """
import podreduce

events = podreduce.read({events!r}).where("amount > 5").join(podreduce.read({users!r}), "n")
totals = events.aggregate(by="name", total="sum(amount * 2)").sort("name")
job = podreduce.Job(totals.write({output!r}, format="parquet", overwrite=True))

if __name__ == "__main__":
    job.run()
"""


@click.command()
@options.runs(9)
def main(runs):
    """Print the medians of interleaved runs."""
    events, users, clicks = (str(dataset.at(0)) for dataset in (EVENTS, USER_TABLE, CLICKS))
    with scratch_folder() as scratch:
        script, output = scratch / "pipeline.py", str(scratch / "totals")
        script.write_text(PIPELINE.format(events=events, users=users, output=output))
        counting = ["-i", clicks, "--output", scratch / "counts", "--overwrite"]
        commands = {
            "Word count, `podreduce run`": [EXAMPLES / "wordcount/wordcount.py", *counting],
            "Filter, join, aggregate and sort, `podreduce run`": [script],
        }
        commands = {name: [PODREDUCE, "run", *words] for name, words in commands.items()}
        commands["The same, `python`"] = [sys.executable, script]
        turns = [[measure(command) for command in commands.values()] for _ in range(runs)]
        total = duckdb.sql(f"select round(sum(total), 2) from '{output}/*.parquet'")
        wanted = f"select round(sum(amount * 2), 2) from '{events}/*.parquet' where amount > 5"
        assert total.fetchall() == duckdb.sql(wanted).fetchall(), "the pipeline's result is wrong"
    print("| Job | Seconds | Aim | CPU seconds |\n|---|---|---|---|")
    for name, usages in zip(commands, zip(*turns, strict=True), strict=True):
        seconds, cpu = median(u.seconds for u in usages), median(u.cpu_seconds for u in usages)
        print(f"| {name} | {seconds:.2f} | {START_UP} | {cpu:.2f} |")


if __name__ == "__main__":
    main()
