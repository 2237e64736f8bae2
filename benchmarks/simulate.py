"""The scheduler in virtual time, to check that it is exact under faults."""

import time

import click

from tests.simulator.check import check_seed
from tests.simulator.graph_jobs import check_graph_seed


@click.group()
def main():
    pass


@main.command()
@click.option("--count", default=100_000)
@click.option("--first", default=0)
@click.option("--graphs", is_flag=True, help="Run the real tasks of a graph, with resuming.")
def seeds(count, first, graphs):
    """Run seeded jobs through random faults, checking the invariants after every event."""
    failed = []
    for seed in range(first, first + count):
        try:
            (check_graph_seed if graphs else check_seed)(seed)
        except Exception as error:
            failed.append(seed)
            print(f"seed {seed}: {error!r}", flush=True)
    print(f"{count - len(failed)} passed, {len(failed)} failed in {time.process_time():.0f} CPU s")
    raise SystemExit(bool(failed))


if __name__ == "__main__":
    main()
