"""How the installation's worker budget is shared between namespaces and their jobs."""

import heapq
from collections import defaultdict
from collections.abc import Mapping
from typing import NamedTuple


class Demand(NamedTuple):
    namespace: str
    priority: int
    created: str
    wanted: int
    held: int


def share(demands: Mapping[str, Demand], budget: int, headroom: int) -> dict[str, int]:
    """How many workers each job may have now.

    A job over its fair share is told to shrink, but a worker is only granted to another once it
    has really gone. `headroom` workers are kept for jobs that have none.
    """
    fair = _fair_shares(demands, budget, headroom)
    granted = {job: min(fair[job], demand.held) for job, demand in demands.items()}
    free = budget - sum(demand.held for demand in demands.values())
    for job in sorted(demands, key=lambda job: (-demands[job].priority, demands[job].created)):
        if free > 0 and fair[job] and not demands[job].held:
            granted[job], free = 1, free - 1
    growing = [job for job in demands if granted[job]]
    while free > headroom and (growing := [job for job in growing if granted[job] < fair[job]]):
        granted[min(growing, key=granted.__getitem__)] += 1
        free -= 1
    return granted


def _fair_shares(demands: Mapping[str, Demand], budget: int, headroom: int) -> dict[str, int]:
    """Deals out the budget one worker at a time, always to the namespace that has fewest.

    Within it, every job gets a first worker, and the rest go by priority and then evenly.
    A job keeps its last worker, without which it could not finish.
    """
    shares = {job: min(1, demand.held, demand.wanted) for job, demand in demands.items()}

    def rank(job: str) -> tuple[bool, int, int, str, str]:
        return shares[job] > 0, -demands[job].priority, shares[job], demands[job].created, job

    queues: defaultdict[str, list[tuple[bool, int, int, str, str]]] = defaultdict(list)
    held: defaultdict[str, int] = defaultdict(int)
    for job, demand in demands.items():
        held[demand.namespace] += shares[job]
        if shares[job] < demand.wanted:
            heapq.heappush(queues[demand.namespace], rank(job))

    left = budget - sum(shares.values())
    while left > 0:
        eligible = [name for name, queue in queues.items() if queue]
        if left <= headroom:
            eligible = [name for name in eligible if not shares[queues[name][0][-1]]]
        if not eligible:
            break
        namespace = min(eligible, key=lambda name: (held[name], queues[name][0]))
        job = heapq.heappop(queues[namespace])[-1]
        shares[job] += 1
        held[namespace] += 1
        left -= 1
        if shares[job] < demands[job].wanted:
            heapq.heappush(queues[namespace], rank(job))
    return shares
