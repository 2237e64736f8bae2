"""Writes down what a worker should be doing. `restore` reads it back."""

from collections.abc import Callable

from podreduce.model.attempts import Kind
from podreduce.model.orders import Briefing, Orders
from podreduce.model.totals import Stat
from podreduce_operator.scheduler.fleet import Worker
from podreduce_operator.scheduler.state import JobState


def next_orders(state: JobState, worker: Worker, packed_history: Callable[[], str]) -> Orders:
    worker.serial += 1
    # It never shrinks, since the worker may be in the middle of the longer wait.
    worker.heartbeat_seconds = max(worker.heartbeat_seconds, state.fleet.heartbeat_seconds)
    kinds = {run.task.kind for run in worker.runs.values()}
    local, in_rack = state.round.splits.datanodes_near(worker.node)
    briefing = Briefing(
        plan=state.checkpoint.plan,
        outputs=state.checkpoint.outputs,
        commit_id=state.checkpoint.commit_id,
        previous=state.checkpoint.previous
        if kinds & {Kind.PLAN, Kind.COMMIT, Kind.ABORT}
        else None,
        failed_attempt=failure.attempt if (failure := state.checkpoint.failure) else "",
        history=packed_history() if Kind.COMMIT in kinds else "",
        may_have_committed=state.may_be_publishing,
        local_datanodes=local,
        rack_datanodes=in_rack,
    )
    return Orders(
        serial=worker.serial,
        worker=worker.number,
        round=state.round.number,
        partitions=state.round.shape.reduces,
        attempts=" ".join(worker.runs),
        distant={
            name: run.locality
            for name, run in worker.runs.items()
            if run.locality and run.locality is not Stat.NODE_LOCAL
        },
        briefing=briefing,
        sources=state.sources if Kind.REDUCE in kinds else "",
        maps=worker.maps.written,
        stores=worker.draining or state.checkpoint.stores_outputs,
        handovers=worker.handovers,
        reduces=worker.reduces.written,
        usage=worker.usage_at(state.now),
        heartbeat_seconds=worker.heartbeat_seconds,
        preferred_node=worker.preferred_node,
        leaving=worker.leave_by is not None,
        eviction=worker.eviction,
        retired=worker.retired,
    )
