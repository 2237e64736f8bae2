"""What a slot's process gives to code that runs a model."""

import json
import os

import pytest

from podreduce.model.spec.workers import Resources, WorkersSpec
from podreduce.tracker.slot_share import _gpus_of_slot
from podreduce_operator.cluster.resources import worker_size


@pytest.mark.parametrize(
    ("slots", "size", "shares"),
    [
        (None, (2, 4), ["a", "b"]),
        (1, (1, 8), ["ab"]),
        (4, (4, 2), ["a", "a", "b", "b"]),
        (3, (3, 2), ["a", "a", "b"]),
    ],
)
def test_a_pods_slots_share_its_gpus_and_cpus(slots, size, shares):
    resources = Resources(limits={"nvidia.com/gpu": "2", "cpu": "8", "memory": "16Gi"})
    sized = worker_size(WorkersSpec(slots=slots, resources=resources), Resources())
    assert (sized.slots, sized.cpus) == size
    assert ["".join(_gpus_of_slot(["a", "b"], n, sized.slots)) for n in range(size[0])] == shares


def test_each_slot_has_its_own_gpu_and_loads_once_however_slowly(laptop, monkeypatch):
    monkeypatch.setenv("CUDA_VISIBLE_DEVICES", "3,5")
    code = """
        import ctypes, os, podreduce

        @podreduce.per_slot
        def model():
            ctypes.PyDLL(None).sleep(4)  # It holds the GIL.
            podreduce.counters["loads"] += 1
            return os.environ["CUDA_VISIBLE_DEVICES"]

        def mapper(offset, line):
            yield model(), None
    """
    workers = {"resources": {"limits": {"nvidia.com/gpu": 1}}}
    (laptop.folder / "in").write_text("a\n" * 6)
    limits = {"taskTimeoutSeconds": 3, "maxAttempts": 1, "speculation": False}
    laptop.write_job(code, workers=workers, splitSize=2, **limits)
    status, printed = laptop.run()
    assert (status, set(laptop.output())) == (0, {"3", "5"})
    assert ["loads", "2"] in [line.split() for line in printed.splitlines()]


def test_thread_pools_get_the_slots_cpus_unless_the_job_says_otherwise(laptop, monkeypatch):
    for name in [name for name in os.environ if name.endswith("_THREADS")]:
        monkeypatch.delenv(name)
    code = """
        import json, os, pyarrow, threadpoolctl

        def mapper(offset, line):
            pools = [pyarrow.cpu_count(), threadpoolctl.threadpool_info()[0]["num_threads"]]
            named = [int(os.environ[f"{n}_NUM_THREADS"]) for n in ("OMP", "ORT_INTRA_OP", "MKL")]
            yield json.dumps(pools + named), None
    """
    laptop.write_job(code, workers={"env": [{"name": "MKL_NUM_THREADS", "value": "77"}]})
    assert laptop.run("job.yaml", "--slots", "1")[0] == 0
    *shares, own = json.loads(laptop.output()[0])
    cores = len(os.sched_getaffinity(0))
    assert (shares[0], shares[1] > 1, *shares[2:], own) == (cores, cores > 1, cores, cores, 77)


def test_processes_that_a_task_leaves_end_with_it(laptop):
    code = """
        import os, pathlib, sys, time
        from concurrent.futures import ProcessPoolExecutor

        def process_id():
            return os.getpid()

        def is_running(process):
            for _ in range(1000):  # A killed process takes a moment to end.
                try:
                    if pathlib.Path(f"/proc/{process}/stat").read_text().split()[2] == "Z":
                        return False
                except OSError:
                    return False
                time.sleep(0.02)
            return True

        def mapper(offset, line):
            sys.pools = [*getattr(sys, "pools", []), ProcessPoolExecutor(1)]
            yield sys.pools[-1].submit(process_id).result(), None

        def reducer(process, _):
            yield is_running(process), None
    """
    laptop.write_job(code)
    assert (laptop.run()[0], laptop.output()) == (0, ["False"] * 3)


def test_a_small_input_fills_the_slots_of_a_job_that_runs_a_model(laptop):
    (laptop.folder / "in").write_text(("a" * 999 + "\n") * 300)
    laptop.write_job("import podreduce\nmapper = podreduce.batch(size=8)(lambda batch: None)")
    status, printed = laptop.run("job.yaml", "--slots", "2")
    assert (status, "2 map, 0 reduce" in printed) == (0, True)
