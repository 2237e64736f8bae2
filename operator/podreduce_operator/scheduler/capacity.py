"""How many workers a job should have, where, and how each is divided into slots."""

from typing import NamedTuple

from podreduce.model.quantity import MIB
from podreduce.model.spec.workers import MAX_SLOTS
from podreduce_operator.scheduler.fleet import Fleet, Worker
from podreduce_operator.scheduler.round import Round

MIN_SLOT_MEMORY = 256 * MIB
TRACKER_MEMORY = 128 * MIB
# A round this small is likely over before another pod could start, so it first gets a moment.
SMALL_ROUND_BYTES = 4 * MIB
SMALL_ROUND_SECONDS = 1.5
IDLE_SECONDS = 5.0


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


def is_small(current: Round, now: float) -> bool:
    small = current.shape.input_bytes <= SMALL_ROUND_BYTES
    return small and now - current.planned_at < SMALL_ROUND_SECONDS


def workers_wanted(current: Round, fleet: Fleet, slots: int, now: float) -> int:
    """Enough for every open task, and for each waiting split to be read where it lies."""
    if not current.planned or current.abandoned or is_small(current, now):
        return max(1, len(fleet))
    open_maps = current.open_maps if current.needs_map_outputs() else 0
    for_tasks = -(-max(open_maps, current.open_reduces) // slots)
    for_places = min(len(current.splits.waiting), len(current.splits.waiting_on_node))
    return max(1, for_tasks, for_places)


def misplaced(current: Round, fleet: Fleet, now: float) -> list[Worker]:
    """Idle workers that started before the plan, on nodes that turned out to hold no input."""
    nodes = current.splits.waiting_on_node
    if not nodes or is_small(current, now):
        return []
    return [
        worker
        for worker in fleet.ready.values()
        if worker.created_at <= current.planned_at
        and not (worker.preferred_node or worker.node in nodes or worker.runs or worker.maps)
    ]


def best_node(current: Round, fleet: Fleet, avoided: set[str]) -> str | None:
    """The node with the most waiting splits for each of its workers. Nodes with none come first."""
    waiting = current.splits.waiting_on_node
    return max(
        (node for node in waiting if node not in avoided),
        key=lambda node: (not fleet.at_site[node], waiting[node] / (1 + fleet.at_site[node])),
        default=None,
    )


def surplus(current: Round, fleet: Fleet, *, wanted: int, allowed: int, now: float) -> list[Worker]:
    """The workers that can go now. Others over the allowance are drained, and go later.

    A worker that holds map outputs stays, and keeps working: to let it go would undo tasks.
    """
    free = [worker for worker in fleet.live if not current.holds_outputs(worker)]
    free.sort(key=lambda worker: (bool(worker.slots), len(worker.runs), -worker.number))
    over_allowance = free[: max(0, len(fleet) - allowed)]
    for worker in fleet.live:
        worker.draining = False
    for worker in over_allowance:
        worker.draining = True
    idle = [worker for worker in free if now - worker.busy_at > IDLE_SECONDS]
    unneeded = idle[: max(0, len(fleet) - wanted)]
    return [worker for worker in dict.fromkeys(over_allowance + unneeded) if not worker.runs]
