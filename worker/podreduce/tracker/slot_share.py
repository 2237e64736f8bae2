"""Gives a slot its share of the CPUs and GPUs, through the variables that libraries read."""

import os

import pyarrow as pa

from podreduce.model.spec.workers import GPU_VARIABLE
from podreduce.tasks.host import Worker

_THREAD_VARIABLES = (
    *("OMP_NUM_THREADS", "OPENBLAS_NUM_THREADS", "MKL_NUM_THREADS", "VECLIB_MAXIMUM_THREADS"),
    *("NUMEXPR_NUM_THREADS", "RAYON_NUM_THREADS", "POLARS_MAX_THREADS", "ORT_INTRA_OP_NUM_THREADS"),
)


def take_share(worker: Worker, index: int) -> None:
    """A thread count that the user has set stays. OMP_NUM_THREADS is the default for the others."""
    threads = _count("OMP_NUM_THREADS") or worker.slot_cpus
    for name in _THREAD_VARIABLES:
        os.environ.setdefault(name, str(threads))
    pa.set_cpu_count(threads)
    if (blas_threads := _count("OPENBLAS_NUM_THREADS")) > 1:  # The fork server loaded it with one.
        from threadpoolctl import threadpool_limits

        threadpool_limits(blas_threads, "blas")
    if gpus := worker.spec.workers.gpus:
        listed = os.environ.get(GPU_VARIABLE)
        present = range(gpus if worker.in_pod else 1)
        devices = list(map(str, present)) if listed is None else listed.split(",")
        os.environ[GPU_VARIABLE] = ",".join(_gpus_of_slot(devices, index, worker.slots))


def _gpus_of_slot(devices: list[str], index: int, slots: int) -> list[str]:
    """With more slots than GPUs, neighbours share one."""
    first, end = (number * len(devices) // slots for number in (index, index + 1))
    return devices[first : max(end, first + 1)]


def _count(variable: str) -> int:
    text = os.environ.get(variable, "")
    return int(text) if text.isdecimal() else 0
