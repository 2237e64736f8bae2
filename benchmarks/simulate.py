"""The scheduler in virtual time: `seeds` for its exactness under faults, `scale` for its cost."""

import time

import click

from tests.simulator.check import check_seed
from tests.simulator.graph_jobs import check_graph_seed
from tests.simulator.scenario import Scenario
from tests.simulator.world import World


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


@main.command()
@click.option("--maps", default=100_000)
@click.option("--reduces", default=2000)
@click.option("--workers", default=1000)
def scale(maps, reduces, workers):
    """Schedule one large job at replication 3, with a worker on each node."""
    scenario = Scenario(
        rounds=[(maps, reduces)],
        nodes=workers,
        nodes_per_rack=40,
        workers=workers,
        replication=3,
        task_seconds=10,
        at_scale=True,
    )
    world = World(scenario)
    status = world.run()
    print(f"{status.phase} after {world.now:.0f} virtual s and {world.events} events")
    print(f"scheduler time per event: {1e6 * world.scheduler_seconds / world.events:.0f} µs")
    print(f"largest API object: {world.largest_object / 1024:.0f} KiB")
    print(f"node-local maps: {100 * status.locality.node_local / maps:.1f}%")


if __name__ == "__main__":
    main()
