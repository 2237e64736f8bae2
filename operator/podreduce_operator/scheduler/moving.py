"""Brings workers to nodes that hold their data, but had no room when the workers were started.

Only a new pod can show that there is room. So one worker at a time is replaced, with a growing
pause between tries. Once a pod is scheduled on the node, the other workers are moved too.
"""

import math
from collections import defaultdict

from podreduce.model.attempts import Kind
from podreduce_operator.scheduler.capacity import cheapest_first
from podreduce_operator.scheduler.fleet import Worker
from podreduce_operator.scheduler.state import JobState

# About what it costs to replace a pod.
MOVE_SECONDS = 3.0
MAX_PAUSE_SECONDS = 300.0
# At first, nobody reads a full node's splits remotely, in case the node soon has room.
ROOM_WAIT_SECONDS = 9.0


def awaits_room(state: JobState) -> bool:
    seconds = min(ROOM_WAIT_SECONDS, 3 * state.spec.locality_wait_seconds)
    if state.now - state.round.planned_at >= seconds:
        return False
    return bool(_full_nodes(state).keys() - {worker.node for worker in state.fleet.counted})


def worth_moving(state: JobState) -> list[Worker]:
    current, fleet, now = state.round, state.fleet, state.now
    if fleet.is_held_up:  # The pending pod would take the freed room.
        return []
    waiting = current.splits.waiting_on_node
    task_seconds = current.pace[Kind.MAP].seconds or now - current.planned_at
    tried_at = max((worker.created_at for worker in fleet.counted), default=now)
    may_try = now - tried_at > _pause(tried_at - current.planned_at)
    movers: list[Worker] = []
    for node, workers in _full_nodes(state).items():
        elsewhere = [worker for worker in workers if worker.slots and worker.site != node]
        had_room_at = max((w.created_at for w in workers if w.node == node), default=-math.inf)
        there = fleet.at_site[node]
        for worker in reversed(elsewhere):
            gain = waiting[node] / (there + 1) - waiting[worker.site] / fleet.at_site[worker.site]
            pays = gain >= 1 and gain * task_seconds / worker.slots > MOVE_SECONDS
            if pays and ((may_try and not movers) or worker.created_at < had_room_at):
                # Of the workers on its node, the one that is cheapest to stop is moved.
                beside = [w for w in fleet.ready.values() if w.site == worker.site]
                movers += cheapest_first(current, [w for w in beside if w not in movers])[:1]
                there += 1
    return movers


def _pause(tried_for: float) -> float:
    return min(max(MOVE_SECONDS, tried_for - ROOM_WAIT_SECONDS + MOVE_SECONDS), MAX_PAUSE_SECONDS)


def _full_nodes(state: JobState) -> dict[str, list[Worker]]:
    """Nodes with waiting splits that a pod failed to get on, with the workers meant for them."""
    waiting = state.round.splits.waiting_on_node
    closed = state.health.bad_for_pods | state.topology.cordoned
    meant_for: defaultdict[str, list[Worker]] = defaultdict(list)
    for worker in state.fleet.counted:
        if (node := worker.preferred_node) and node in waiting and node not in closed:
            meant_for[node].append(worker)
    full = {
        node: workers
        for node, workers in meant_for.items()
        if any(w.site != node or (w.stuck and w.stuck.needs_node) for w in workers)
    }
    # If no pod got onto most of the data's nodes, the job is probably not allowed on them.
    reached = {worker.node for worker in state.fleet.counted} & state.round.splits.nodes
    return full if len(full.keys() - reached) <= max(1, 2 * len(reached)) else {}
