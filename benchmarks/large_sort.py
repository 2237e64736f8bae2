"""A model of a sort that is too large to run here, with default settings.

The plan, the sample, the schedule and the commit come from the product's own code. The shuffle's
CPU is measured on a little data, in pieces of the size that the large job has, and multiplied up.
"""

import math
import os
import pickle
import random
import resource
import tempfile
import time
from collections import Counter
from concurrent.futures import ProcessPoolExecutor
from contextlib import contextmanager
from pathlib import Path
from types import SimpleNamespace

import click
import numpy as np
import pyarrow as pa
import yaml

from podreduce.inputs.source import plan_splits
from podreduce.model.quantity import GIB, MIB, describe_bytes
from podreduce.model.spec.workers import Resources, WorkersSpec
from podreduce.records.shape import pairs
from podreduce.shuffle.budget import shuffle_memory, weight_of_rows
from podreduce.shuffle.index import read_listing
from podreduce.shuffle.partitioners import by_range, choose_boundaries
from podreduce.shuffle.scheme import KeyScheme
from podreduce.shuffle.sorter import _MAX_FAN_IN, Sorter
from podreduce.stages.declarations import Step
from podreduce.storage import FileInfo, Storage
from podreduce.storage.s3.filesystem import S3FileSystem
from podreduce.storage.webhdfs.datanodes import LocatedBlock
from podreduce.storage.webhdfs.filesystem import HdfsFileSystem
from podreduce.tasks import sampling
from podreduce.tasks.rounds import count_reducers
from podreduce_operator.cluster.resources import worker_size
from podreduce_operator.monitor.wording import describe_seconds
from tests.formats.helpers import job, source_of
from tests.shuffle.conftest import Worker
from tests.simulator.scenario import Scenario
from tests.simulator.world import World
from tests.storage.jobs import Place

KEY_BYTES, VALUE_BYTES = 10, 90
RECORD_BYTES = KEY_BYTES + VALUE_BYTES
FILE_BYTES, BLOCK_BYTES, REPLICAS, NODES_PER_RACK = 10 * GIB, 128 * MIB, 3, 40
READ_BYTES_A_SECOND = 100 * MIB
"""Assumed for a map's input, and for each of the copies that publish an output on S3."""
READS_A_SECOND = {"an SSD": 20_000, "a spinning disk": 100}
SIMULATED_SHARE_OF_MAPS = 0.1
"""The rates of API writes are the same in every wave of maps."""
CRASH_AT_SECONDS, WINDOW_SECONDS = 60, 10
VALUES = Path(__file__).parents[1] / "charts/podreduce/values.yaml"


@contextmanager
def cpu_time():
    clock, started = SimpleNamespace(), time.process_time()
    yield clock
    clock.seconds = time.process_time() - started


class NameNode:
    """It stands in for the storage, and puts each block on random nodes."""

    def __init__(self, nodes):
        self._client, self._nodes, self._random = self, range(nodes), random.Random(0)

    def locate(self, file, start=None, length=None):
        if isinstance(file, list):
            return [HdfsFileSystem.blocks(self, each) for each in file]
        return [self._block(at, length - at) for at in range(start, length, BLOCK_BYTES)]

    def _block(self, start, left):
        locations = [
            {"ipAddr": f"10.0.{n // 250}.{n % 250}", "hostName": f"node{n}", "infoPort": 9864}
            for n in self._random.sample(self._nodes, REPLICAS)
        ]
        block = {"blockId": 1, "numBytes": min(left, BLOCK_BYTES)}
        located = {"startOffset": start, "block": block, "locations": locations}
        return LocatedBlock.parse(located, tls=False)


def plan(size, workers, slots, path):
    """Runs in a process of its own, whose peak memory is then the plan task's."""
    source = source_of(job("/input"), NameNode(workers))
    source.files = [
        FileInfo(f"hdfs://namenode/input/part-{start}", min(FILE_BYTES, size - start), 0)
        for start in range(0, size, FILE_BYTES)
    ]
    splits = plan_splits([source], None, slots=slots, job_slots=slots * workers)
    path.write_bytes(pickle.dumps(splits))
    hosts = [[int(node.host.removeprefix("node")) for node in each.replicas] for each in splits]
    return hosts, peak_memory()


def memory_to_load(path):
    before = peak_memory()
    pickle.loads(path.read_bytes())
    return peak_memory() - before


def peak_memory():
    return 1024 * resource.getrusage(resource.RUSAGE_SELF).ru_maxrss


def in_new_process(function, *arguments):
    with ProcessPoolExecutor(1) as pool:
        return pool.submit(function, *arguments).result()


def records(count, rng):
    def column(width):
        text = rng.integers(32, 127, count * width, np.uint8)
        offsets = np.arange(0, (count + 1) * width, width, np.int32)
        return pa.StringArray.from_buffers(count, pa.py_buffer(offsets), pa.py_buffer(text))

    return pairs(column(KEY_BYTES), column(VALUE_BYTES))


def sample(reducers, slot_memory, rng):
    """The boundaries for uniform keys, the sample's size, and the largest partition's excess."""
    limit = min(sampling._KEYS_PER_REDUCER * reducers, sampling._MAX_KEYS)
    kept = sampling._Sample(limit, slot_memory)
    for _ in range(8):
        kept.add(records(limit // 2, rng)["key"])
    boundaries = choose_boundaries(pa.concat_arrays(kept.columns), reducers)
    digits = np.array([list(key.encode()) for key in boundaries.to_pylist()]) - 32
    shares = np.diff([0, *digits @ 95.0 ** -np.arange(1, KEY_BYTES + 1), 1])
    return boundaries, kept.size, shares.max() * reducers - 1


def measure_shuffle(folder, boundaries, memory, maps_a_worker, rng):
    """A frame's size, and the CPU seconds that each part of the shuffle takes for a byte."""
    reducers, scheme = len(boundaries) + 1, KeyScheme(by_range(boundaries))
    batches = [records(10_000, rng) for _ in range(100)]
    size = RECORD_BYTES * sum(map(len, batches))
    source, reducer = Worker(folder / "source"), Worker(folder / "reducer")
    with cpu_time() as writing:
        source.write(0, batches, reducers, scheme=scheme, memory=memory)
    with source.path(0).open("rb") as file:
        frame = np.mean([read_listing(file, each).frames[0][1] for each in range(reducers)])

    for task in range(1, maps_a_worker):
        os.link(source.path(0), source.path(task))
    source.server.offer(0, dict.fromkeys(range(maps_a_worker), 0))
    partitions = range(0, reducers, reducers // 20 or 1)
    with cpu_time() as fetching:
        fetchers = (reducer.fetcher(maps_a_worker, p, lambda: [source.address]) for p in partitions)
        fetched = sum(len(batch) for fetcher in fetchers for batch in fetcher) * RECORD_BYTES
    source.server.close()
    reducer.server.close()

    # With a tenth of the memory, this little data makes several runs.
    sorter, rows = Sorter(scheme, folder, memory // 10, lambda *_: None), int(frame) // RECORD_BYTES
    frames = [batch.slice(at, rows) for batch in batches for at in range(0, len(batch), rows)]
    with cpu_time() as sorting:
        sorter.add_all(frames)
    with cpu_time() as merging:
        merged = sum(groups.size for groups in sorter.groups())
    assert merged * RECORD_BYTES == size
    seconds = {"partition": writing.seconds / size, "fetch": fetching.seconds / fetched}
    return frame, seconds | {"sort": sorting.seconds / size, "merge": merging.seconds / size}


class MeteredWorld(World):
    """Adds up what is written to TaskTrackers. The API server stores all of one for each patch."""

    def __init__(self, scenario, hosts):
        super().__init__(scenario)
        self._replicas[0] = hosts
        self._sizes = Counter()
        self.writes, self.bytes, self.largest, self.noticed_after = Counter(), Counter(), 0, None

    def write_orders(self, number, serial, orders):
        self._count(number, "spec", orders)
        if orders.retired and self.workers[number].disturbed and not self.noticed_after:
            self.noticed_after = self.now - self._last_report_at
        return super().write_orders(number, serial, orders)

    def write_report(self, number, report):
        self._count(number, "status", report)
        super().write_report(number, report)

    def crash_after_a_heartbeat(self):
        victim = self._victim()
        victim.report()
        victim.alive, self._last_report_at = False, self.now

    def _count(self, number, part, model):
        self._sizes[number, part] = len(model.model_dump_json(exclude_defaults=True))
        size = self._sizes[number, "spec"] + self._sizes[number, "status"]
        self.writes[self.now // WINDOW_SECONDS] += 1 / WINDOW_SECONDS
        self.bytes[self.now // WINDOW_SECONDS] += size / WINDOW_SECONDS
        self.largest = max(self.largest, size)


def simulate(hosts, reducers, workers, slots, map_seconds):
    hosts = hosts[:: round(1 / SIMULATED_SHARE_OF_MAPS)]
    scenario = Scenario(
        rounds=[(len(hosts), reducers)],
        nodes=workers,
        nodes_per_rack=NODES_PER_RACK,
        workers=workers,
        slots=slots,
        task_seconds=map_seconds,
        faults=[(CRASH_AT_SECONDS, "crash_after_a_heartbeat")],
        at_scale=True,
    )
    world = MeteredWorld(scenario, hosts)
    status = world.run()
    assert not status.failure and status.counters == {"map": len(hosts), "reduce": reducers}
    return world, status.locality.node_local / len(hosts)


def calls_to_commit(folder, reducers):
    place, calls = Place(Storage().filesystem("/"), str(folder / "commit")), []
    parts = {f"part-{task:05}": "sorted" for task in range(reducers)}
    place.job("sort", parts).commit(before_call=lambda: calls.append(None))
    assert parts.items() <= place.published().items()
    return len(calls)


def rows_of_the_model(size, workers, folder):
    defaults = Resources.model_validate(yaml.safe_load(VALUES.read_text())["workers"]["resources"])
    slots, slot_memory, _ = worker_size(WorkersSpec(max=workers), defaults)
    memory, rng = shuffle_memory(slot_memory), np.random.default_rng(0)

    hosts, peak = in_new_process(plan, size, workers, slots, folder / "plan")
    maps, loaded = len(hosts), in_new_process(memory_to_load, folder / "plan")
    yield "Splits", f"{maps:,} of {describe_bytes(size / maps)}"
    yield (
        "Plan",
        f"{describe_bytes((folder / 'plan').stat().st_size)}. Making it peaks at "
        f"{describe_bytes(peak)}, and reading it takes {describe_bytes(loaded)} in each slot, "
        f"of {describe_bytes(slot_memory)}",
    )

    planner = SimpleNamespace(job_slots=slots * workers, slot_memory=slot_memory)
    reducers = count_reducers(Step(total_order=True), (), size, planner)
    boundaries, keys, excess = sample(reducers, slot_memory, rng)
    yield (
        "Range boundaries",
        f"{len(boundaries):,} ({describe_bytes(boundaries.nbytes)}), from a sample of {keys:,} "
        f"keys. The largest partition is {excess:.0%} over the mean",
    )

    partition = size // reducers
    runs = math.ceil(weight_of_rows(partition // RECORD_BYTES, partition) / memory)
    passes = math.ceil(math.log(runs, _MAX_FAN_IN))
    yield (
        "Reducers",
        f"{reducers:,} of {describe_bytes(partition)}. Each sorts {runs} runs in "
        f"{describe_bytes(memory)}, and merges them in {passes} passes",
    )
    largest = partition * (1 + excess) * (1 + min(1, _MAX_FAN_IN / runs) * (passes > 1))
    yield (
        "Scratch disk",
        f"{describe_bytes(size / workers + slots * largest)} on the fullest worker, "
        f"of which {describe_bytes(size / workers)} is {maps // workers} map outputs",
    )

    frame, seconds = measure_shuffle(folder, boundaries, memory, math.ceil(maps / workers), rng)
    reads = size / workers / frame
    disks = (f"{describe_seconds(reads / rate)} on {disk}" for disk, rate in READS_A_SECOND.items())
    yield (
        "Fetches",
        f"{reducers * workers:,} requests of {describe_bytes(partition / workers)}. A worker "
        f"serves them in {reads:,.0f} reads of {describe_bytes(frame)}: {', '.join(disks)}",
    )
    map_seconds = size / maps * (seconds["partition"] + 1 / READ_BYTES_A_SECOND)
    seconds["merge"] *= passes
    parts = (f"{part} {describe_seconds(each * size / workers)}" for part, each in seconds.items())
    yield "Shuffle CPU of a worker", ", ".join(parts)

    world, local = simulate(hosts, reducers, workers, slots, map_seconds)
    yield (
        "API server",
        f"At most {max(world.writes.values()):.0f} writes and "
        f"{describe_bytes(max(world.bytes.values()))} a second. "
        f"The largest TaskTracker is {describe_bytes(world.largest)}",
    )
    yield (
        "Scheduler",
        f"{1e6 * world.scheduler_seconds / world.events:.0f} µs of CPU an event, and {local:.0%} "
        "of the maps are node-local",
    )
    if world.noticed_after:  # A small job ends sooner.
        yield "A silent node", f"Its work moves after {world.noticed_after:.0f} s"
    objects = reducers * math.ceil(partition / (S3FileSystem.largest_part / 2))
    copying = size / S3FileSystem.parallel_calls / READ_BYTES_A_SECOND
    yield (
        "Commit",
        f"{reducers:,} files, in {calls_to_commit(folder, reducers):,} storage calls. "
        f"On S3, {objects:,} objects, whose copying takes {describe_seconds(copying)}",
    )


@click.command()
@click.option("--terabytes", default=100.0, show_default=True)
@click.option("--workers", default=1000, show_default=True)
def main(terabytes, workers):
    """Model a sort of 100-byte records on HDFS, with a default worker on each datanode."""
    print(f"| A model of {terabytes:g} TB on {workers:,} workers | |\n|---|---|")
    with tempfile.TemporaryDirectory() as folder:
        for name, figures in rows_of_the_model(int(terabytes * 10**12), workers, Path(folder)):
            print(f"| {name} | {figures} |", flush=True)


if __name__ == "__main__":
    main()
