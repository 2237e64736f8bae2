"""The whole comparison with the peers, in stages, with the most important first."""

import compileall
import sys
import time

import click

from benchmarks import contenders, options
from benchmarks.machine import PROJECT, read_into_cache
from benchmarks.peers import CONTENDERS, Stage, run_stage
from benchmarks.results import Results
from benchmarks.workloads import WORKLOADS

TPCH = [name for name, workload in WORKLOADS.items() if workload.queries]
OTHERS = [name for name in WORKLOADS if name not in TPCH]
HALVED = ["exact-dedup", "text-keys", "wide-sort", "python-filter", "python-reducer"]
"""These grow from scale 0.5 to 5, which saves time and disk."""

OURS = [name for name in CONTENDERS if name not in contenders.PEERS]
SLOW = ["spark", "dask", "ray"]
CLOSE = [name for name in CONTENDERS if name not in SLOW]

STAGES = {
    "standard": [Stage(OTHERS, CLOSE, 1), Stage(["wordcount"], ["dask"], 1)],
    "tpch-2": [Stage(TPCH, CLOSE, 2)],
    "tpch-10": [Stage(TPCH, CLOSE, 10, limit=15), Stage(TPCH, OURS, 1, check=False)],
    "growth": [
        *(Stage(HALVED, OURS, scale, check=False) for scale in (0.5, 5)),
        Stage(["near-dedup", "corpus", "sort"], OURS, 10, check=False),
        Stage(["wordcount"], [*OURS, "duckdb", "polars", "daft", "sail", "dask"], 10, limit=20),
    ],
    "slow-peers": [
        Stage(OTHERS, SLOW, 1, limit=12),
        Stage(["tpch-01", "tpch-03", "tpch-06"], SLOW, 2, limit=12),
    ],
    "repeats": [Stage(OTHERS, CLOSE, 1, rounds=3), Stage(TPCH, CLOSE, 2, rounds=3)],
    "spark-tpch": [Stage(TPCH, ["spark"], 2)],
}


@click.command()
@options.some_of("stage", STAGES)
@click.option("--prepare", is_flag=True, help="Only install the peers and generate the data.")
def main(stages, prepare):
    """Stop it at any time. Run again, it skips whatever is measured already on this code."""
    for stage in (stage for name in stages for stage in STAGES[name]):
        for workload in stage.workloads:
            WORKLOADS[workload].data(stage.scale)
    for source in ("worker", "operator"):
        compileall.compile_dir(PROJECT / source, quiet=1)
    read_into_cache(contenders.environment())
    problems = []
    for name in () if prepare else stages:
        started = time.monotonic()
        for stage in STAGES[name]:
            problems += run_stage(stage, resume=True)
        print(f"The stage {name} took {time.monotonic() - started:.0f} s")
    sys.exit("\n".join(problems + Results().disagreements()) or 0)


if __name__ == "__main__":
    main()
