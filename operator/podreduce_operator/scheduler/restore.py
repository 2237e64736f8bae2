"""Rebuilds a job's state from its checkpoint and its workers' orders.

A pass may have been cut short, so the checkpoint can be ahead of any of the orders.
"""

import math
from collections.abc import Mapping

from podreduce.model.attempts import Kind
from podreduce.model.orders import Orders
from podreduce.model.totals import Stat
from podreduce_operator.scheduler.evictions import begin_eviction
from podreduce_operator.scheduler.fleet import Task, Worker
from podreduce_operator.scheduler.ledger import Ledger
from podreduce_operator.scheduler.state import JobState


def restore_workers(state: JobState, written: Mapping[int, Orders], now: float) -> None:
    for number, orders in sorted(written.items()):
        worker = Worker(
            number,
            created_at=-math.inf,
            busy_at=now,
            preferred_node=orders.preferred_node,
            serial=orders.serial,
            heartbeat_seconds=orders.heartbeat_seconds,
            usage=orders.usage,
            retired=orders.retired,
        )
        state.fleet.add(worker)
        if orders.eviction and not worker.retired:
            begin_eviction(state, worker, orders.eviction, None)
        # Rewriting the orders makes any late write of the previous operator fail its condition.
        if not worker.retired or orders.reduces.attempts or orders.handovers:
            state.fleet.touch(worker)
        if orders.round == state.round.number:
            _restore_ledgers(state, worker, orders)

    for number, orders in sorted(written.items()):
        for attempt in orders.assigned():
            task = Task(attempt.kind, attempt.task)
            if attempt.round == state.round.number and _is_open(state, task):
                run = state.round.adopt(attempt, state.fleet.all[number], now)
                if task.kind is Kind.MAP:
                    run.locality = orders.distant.get(str(attempt), Stat.NODE_LOCAL)
    state.update_sources()
    state.furthest = len(state.round.done)
    if state.checkpoint.failure:
        state.round.abandon(now)


def _restore_ledgers(state: JobState, worker: Worker, orders: Orders) -> None:
    seal = state.checkpoint.seal
    worker.maps, worker.handovers = Ledger(orders.maps), orders.handovers
    if seal and orders.reduces.digest == seal.digest:
        worker.reduces = Ledger(orders.reduces)
    for kind, ledger in ((Kind.MAP, worker.maps), (Kind.REDUCE, worker.reduces)):
        for index in ledger.numbers:
            state.round.mark_done(Task(kind, index))


def _is_open(state: JobState, task: Task) -> bool:
    if task.kind is Kind.RESET:
        return state.checkpoint.resetting
    return task not in state.round.done and not (task.kind is Kind.PLAN and state.round.planned)
