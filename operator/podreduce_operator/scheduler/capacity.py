"""How many workers a job should have, where, and which of them should go."""

import math
from collections import defaultdict

from podreduce.model.attempts import Kind
from podreduce.model.quantity import MIB
from podreduce_operator.scheduler.fleet import Fleet, Worker
from podreduce_operator.scheduler.round import Round

# A round this small is likely over before another pod could start, so it first gets a moment.
SMALL_ROUND_BYTES = 4 * MIB
SMALL_ROUND_SECONDS = 1.5
IDLE_SECONDS = 5.0
# To release a worker with map outputs costs a copy of them, so it waits longer.
HOLDER_IDLE_SECONDS = 30.0
# About what it costs to replace a pod.
MOVE_SECONDS = 3.0
MAX_MOVE_PAUSE = 300.0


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


def worth_moving(current: Round, fleet: Fleet, avoided: set[str], now: float) -> list[Worker]:
    """Workers that found no room on the node with their data, and should try again.

    Only a new pod can show that there is room, so one worker at a time tries, ever less often.
    Once a pod gets there, the others follow.
    """
    waiting = current.splits.waiting_on_node
    meant_for: defaultdict[str, list[Worker]] = defaultdict(list)
    for worker in fleet.counted:
        if (node := worker.preferred_node) and node in waiting and node not in avoided:
            meant_for[node].append(worker)
    task_seconds = current.pace[Kind.MAP].seconds or now - current.planned_at
    movers = []
    for node, workers in meant_for.items():
        astray = [worker for worker in workers if worker.slots and worker.site != node]
        had_room_at = max((w.created_at for w in workers if w.node == node), default=-math.inf)
        there = fleet.at_site[node]
        for worker in reversed(astray):
            pause = min(max(MOVE_SECONDS, worker.created_at - current.planned_at), MAX_MOVE_PAUSE)
            is_next = worker is astray[-1] and all(w.slots for w in workers)
            may_try = worker.created_at < had_room_at or (
                is_next and now - worker.created_at > pause
            )
            gain = waiting[node] / (there + 1) - waiting[worker.site] / fleet.at_site[worker.site]
            if may_try and gain >= 1 and gain * task_seconds / worker.slots > MOVE_SECONDS:
                movers.append(worker)
                there += 1
    return movers


def over_share(current: Round, fleet: Fleet, allowed: int) -> list[Worker]:
    return _cheapest_first(current, fleet.counted)[: max(0, len(fleet) - allowed)]


def unneeded(current: Round, fleet: Fleet, wanted: int, now: float) -> list[Worker]:
    idle = [
        worker
        for worker in fleet.counted
        if not worker.runs
        and now - worker.busy_at
        > (HOLDER_IDLE_SECONDS if current.has_unstored_outputs(worker) else IDLE_SECONDS)
    ]
    return _cheapest_first(current, idle)[: max(0, len(fleet) - wanted)]


def _cheapest_first(current: Round, workers: list[Worker]) -> list[Worker]:
    def cost(worker: Worker) -> tuple[int, ...]:
        must_store = current.has_unstored_outputs(worker)
        return not worker.draining, bool(worker.slots), must_store, len(worker.runs), -worker.number

    return sorted(workers, key=cost)
