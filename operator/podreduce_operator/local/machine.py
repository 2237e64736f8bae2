"""This machine as a job's only worker."""

import os
import secrets
import shutil
import socket
import tempfile
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path

from podreduce.model.quantity import GIB
from podreduce.model.slots import SlotSize, size_slots
from podreduce.model.spec.job import JobSpec
from podreduce.model.spec.workers import GPU_VARIABLE, WorkersSpec
from podreduce.tasks.host import Sample, Worker
from podreduce.tracker.claim import keep_claim
from podreduce.tracker.slot import MakeSlot, Slot
from podreduce.tracker.tracker import Tracker
from podreduce_operator.monitor.view import JobView

# More buys little speed, and the machine has other uses.
MAX_SLOT_MEMORY = 1 * GIB


def size_machine(spec: JobSpec, slots: int | None) -> SlotSize:
    """Every core, within half of the memory. `workers.slots` is about pods, and is passed over."""
    cores = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count()
    memory = os.sysconf("SC_PHYS_PAGES") * os.sysconf("SC_PAGE_SIZE") // 2
    asked = spec.workers.slot_memory
    slots = slots or _slots_for_gpus(spec.workers)
    size = size_slots(cpus=cores or 1, memory=memory, slots=slots, slot_memory=asked)
    return size._replace(memory=asked or min(size.memory, MAX_SLOT_MEMORY))


def _slots_for_gpus(workers: WorkersSpec) -> int | None:
    """As many on each GPU as in a pod. This machine has one, unless the variable lists more."""
    if not workers.gpus:
        return None
    here = len(os.environ.get(GPU_VARIABLE, "").split(","))
    return max(1, here * (workers.slots or workers.gpus) // workers.gpus)


@contextmanager
def local_tracker(
    spec: JobSpec,
    view: JobView,
    size: SlotSize,
    on_news: Callable[[], None],
    sample: Sample | None = None,
    make_slot: MakeSlot = Slot,
) -> Iterator[Tracker]:
    worker = Worker(
        spec=spec,
        job_name=view.name,
        job_uid=view.uid,
        in_pod=False,
        node_names=frozenset({socket.gethostname()}),
        slots=size.slots,
        job_slots=size.slots,
        slot_memory=size.memory,
        slot_cpus=size.cpus,
        scratch=Path(tempfile.mkdtemp(prefix="podreduce-")),
        shuffle_token=secrets.token_hex(16),
        sample=sample,
    )
    tracker = Tracker(worker, "127.0.0.1", 0, on_news, make_slot)
    try:
        with keep_claim(worker, lambda: tracker.orders.briefing):
            yield tracker
    finally:
        tracker.close()
        shutil.rmtree(worker.scratch, ignore_errors=True)
