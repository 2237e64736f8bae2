"""Faults on the test cluster, each in a job of its own whose answer is checked."""

import itertools
import random
import statistics
import tempfile
import time
import traceback
from collections import Counter, defaultdict
from contextlib import nullcontext
from pathlib import Path

import click

from tests.cluster.commit_faults import DAMAGES, CommitTrial
from tests.cluster.faults import FAULTS, PHASES, Trial
from tests.testbed import cluster, release, s3
from tests.testbed.jobs import Namespace


@click.group()
def main():
    cluster.up()
    release.deploy(release.build_image())


@main.command()
@click.option("--storage", type=click.Choice(["hdfs", "s3"]), default="hdfs")
@click.option("--damage", type=click.Choice(DAMAGES), default="none")
@click.option("--every", default=1, help="Try only every n-th step.")
def commits(storage, damage, every):
    """Kill a partitioned overwrite at each step of its commit, after damaging a staged part."""
    namespace, endings = Namespace.create(), Counter()
    with s3.on_cluster(namespace) if storage == "s3" else nullcontext() as access:
        trial = CommitTrial.prepare(namespace, access)
        for step in itertools.count(0, every):
            if not (ending := trial.run(f"step-{step}", step, damage)):
                break
            endings[ending] += 1
            print(f"step {step}: {ending}", flush=True)
    namespace.delete()
    print(dict(endings))


@main.command()
@click.option("--count", default=50)
@click.option("--first", default=0, help="The first seed.")
@click.option("--fault", "kinds", type=click.Choice(FAULTS), multiple=True, default=FAULTS)
@click.option("--speculation/--no-speculation", default=True, help="It can hide a silent node.")
def faults(count, first, kinds, speculation):
    """Strike a job with a random fault in a random phase."""
    namespace = Namespace.create()
    with tempfile.TemporaryDirectory() as folder:
        trial = Trial.prepare(namespace, Path(folder))
    resumed, failed = defaultdict(list), 0
    for seed in range(first, first + count):
        rng, started = random.Random(seed), time.monotonic()
        fault, phase = rng.choice(kinds), rng.choice(PHASES)
        try:
            seconds = trial.run(f"chaos-{seed}", fault, phase, speculation)
        except Exception:
            failed += 1
            print(
                f"{seed}: {fault} in {phase} FAILED\n{traceback.format_exc()}{namespace.report()}"
            )
            continue
        finally:
            namespace.kubectl("delete", "mapreducejobs", "--all")
        resumed[fault].append(seconds)
        resumption = f", work resumed after {seconds:.1f} s" if seconds else ""
        took = time.monotonic() - started
        print(f"{seed}: {fault} in {phase}: exact in {took:.0f} s{resumption}", flush=True)
    namespace.delete()

    for fault, times in resumed.items():
        spread = (
            times[0] and f", resumed in {statistics.median(times):.1f} s, at worst {max(times):.1f}"
        )
        print(f"{fault}: {len(times)} exact{spread or ''}")
    print(f"{count - failed} passed, {failed} failed")
    raise SystemExit(bool(failed))


if __name__ == "__main__":
    main()
