"""How many workers a job should have, where, and which of them should go."""

from podreduce.model.quantity import MIB
from podreduce.model.totals import Stat
from podreduce_operator.scheduler.fleet import Fleet, Worker
from podreduce_operator.scheduler.round import COMMIT, Round

# A round this small is likely over before another pod could start, so it first gets a moment.
SMALL_ROUND_BYTES = 4 * MIB
SMALL_ROUND_SECONDS = 1.5
IDLE_SECONDS = 5.0
# To release a worker with map outputs costs a copy of them, so it waits about that much longer.
HOLDER_IDLE_SECONDS = 30.0
COPIED_BYTES_A_SECOND = 100 * MIB


def is_small(current: Round, now: float) -> bool:
    small = current.shape.input_bytes <= SMALL_ROUND_BYTES
    return small and now - current.planned_at < SMALL_ROUND_SECONDS


def workers_wanted(current: Round, fleet: Fleet, slots: int, now: float) -> int:
    """Enough for every open task, and for each waiting split to be read where it lies."""
    if COMMIT in current.runs:
        return 1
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


def over_share(current: Round, fleet: Fleet, allowed: int) -> list[Worker]:
    return cheapest_first(current, fleet.counted)[: max(0, len(fleet) - allowed)]


def unneeded(current: Round, fleet: Fleet, wanted: int, now: float) -> list[Worker]:
    idle = [
        worker
        for worker in fleet.counted
        if not worker.runs and now - worker.busy_at > _idle_limit(current, worker)
    ]
    return cheapest_first(current, idle)[: max(0, len(fleet) - wanted)]


def _idle_limit(current: Round, worker: Worker) -> float:
    if not current.has_unstored_outputs(worker):
        return IDLE_SECONDS
    size = worker.maps.written.totals.stats.get(Stat.SPILLED_BYTES, 0)
    return HOLDER_IDLE_SECONDS + size / COPIED_BYTES_A_SECOND


def cheapest_first(current: Round, workers: list[Worker]) -> list[Worker]:
    def cost(worker: Worker) -> tuple[int, ...]:
        must_store = current.has_unstored_outputs(worker)
        return not worker.draining, bool(worker.slots), must_store, len(worker.runs), -worker.number

    return sorted(workers, key=cost)
