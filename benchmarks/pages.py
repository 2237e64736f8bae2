"""The CPU time of the web pages, for a list of 5,000 jobs and a job of 100,000 attempts.

Run it as `python -m benchmarks.pages`.
"""

import random
import time

from podreduce.model.status import StepStatus
from podreduce_operator.monitor.listing import Query
from podreduce_operator.monitor.pages import job_list, job_page
from tests.monitor.samples import ended, history_of, job

JOBS, ATTEMPTS, SLOTS, STEPS = 5000, 100_000, 256, 10


def measure(what, work):
    seconds = []
    for _ in range(3):
        started = time.process_time()
        result = work()
        seconds.append(time.process_time() - started)
    print(f"{what}: {1000 * min(seconds):.0f} ms, {len(result) / 1024:.0f} KiB")
    return result


def attempts():
    rng, clocks = random.Random(0), [0.0] * SLOTS
    for task in range(ATTEMPTS):
        lane, step, seconds = task % SLOTS, task * STEPS // ATTEMPTS, rng.uniform(1, 3)
        place = {"worker": lane // 4, "slot": lane % 4, "round": step, "step": step}
        yield ended(task, start=clocks[lane], seconds=seconds, file=f"/data/{task}", **place)
        clocks[lane] += seconds


def main():
    steps = [StepStatus(name=f"step {n}", inputs=["/data"], maps=1) for n in range(STEPS)]
    jobs = [job(f"job-{n}", f"team-{n % 20}", steps=steps) for n in range(JOBS)]
    measure("the list", lambda: job_list(jobs, Query()))
    measure("a search", lambda: job_list(jobs, Query(q="job-1", sort="duration")))
    view = job(history=history_of(attempts()), steps=steps)
    measure("a local job's page", lambda: job_page(view))
    packed = measure("packing its history for the status", view.pack_summary)
    on_cluster = job(steps=steps)
    on_cluster.status = on_cluster.status.model_copy(update={"history": packed})
    measure("a cluster job's page", lambda: job_page(on_cluster))


if __name__ == "__main__":
    main()
