"""How a worker's CPUs and memory are divided into slots."""

from typing import NamedTuple

from podreduce.model.quantity import MIB
from podreduce.model.spec.workers import MAX_SLOTS

MIN_SLOT_MEMORY = 256 * MIB
TRACKER_MEMORY = 128 * MIB


class SlotSize(NamedTuple):
    slots: int
    memory: int
    cpus: int = 1


def size_slots(*, cpus: float, memory: int, slots: int | None, slot_memory: int | None) -> SlotSize:
    """One slot for each CPU, as far as the memory goes round, unless the job says otherwise."""
    available = memory - TRACKER_MEMORY
    fitting = available // (slot_memory or MIN_SLOT_MEMORY)
    slots = slots or max(1, min(round(cpus), fitting, MAX_SLOTS))
    share = slot_memory or max(available // slots, MIN_SLOT_MEMORY // 2)
    return SlotSize(slots, share, max(1, int(cpus // slots)))
