"""Starting and releasing workers, within the job's share of the budget."""

from podreduce.model.errors import Reason
from podreduce_operator.scheduler.capacity import (
    best_node,
    misplaced,
    over_share,
    unneeded,
    workers_wanted,
)
from podreduce_operator.scheduler.fleet import Worker
from podreduce_operator.scheduler.instructions import Verdict
from podreduce_operator.scheduler.moving import worth_moving
from podreduce_operator.scheduler.state import JobState

# More would only add pending pods, and each is a write to the API server.
MAX_STARTING = 50
# A pod that is placed but stays silent is replaced, and the next is given twice the time. It may be
# pulling a large image. If its kubelet hasn't even acknowledged it, its node is probably dead.
PATIENCE_SECONDS = 60
UNANSWERED_SECONDS = 8
# After its last task, a worker that is over the job's share has this long to store its outputs.
HAND_OVER_SECONDS = 25
# Spot capacity can be gone for hours.
NODE_WAIT_SECONDS = 6 * 3600


class Staffing:
    def __init__(self, state: JobState, slots_per_worker: int) -> None:
        self._state = state
        self._slots = slots_per_worker
        self._unstarted_since: float | None = None
        self._awaited_node = False
        self._patience = {False: PATIENCE_SECONDS, True: UNANSWERED_SECONDS}
        """By whether the pod is unanswered."""
        self.granted: int | None = None
        """Until the job is given its share, it keeps what it has."""
        self.wanted = max(1, len(state.fleet))

    @property
    def asks_for_more(self) -> bool:
        fleet = self._state.fleet
        return self.wanted > len(fleet) and not fleet.is_held_up

    def adjust(self) -> list[Worker]:
        """Returns the workers to start."""
        state = self._state
        current, fleet = state.round, state.fleet
        if state.suspended:
            self.wanted = 0
            self._release(fleet.live)
            return []

        self._replace_unstarted_pods()
        most = state.spec.workers.max
        # The cluster may have given the pods other resources than they asked for.
        self._slots = next((worker.slots for worker in fleet.ready.values()), self._slots)
        needed = workers_wanted(current, fleet, self._slots, state.now)
        off_the_data = misplaced(current, fleet, state.now)
        self.wanted = min(most, needed + len(off_the_data))
        if needed + len(off_the_data) > most <= len(fleet):
            self._release(off_the_data)
        # One spare is kept, as a place for a speculative attempt.
        keep = self.wanted + state.spec.speculation
        allowed = min(most, len(fleet) if self.granted is None else self.granted)
        may_go = unneeded(current, fleet, keep, state.now) + worth_moving(state)
        self._drain(must_go=over_share(current, fleet, allowed), may_go=may_go)
        self.wanted = max(self.wanted, min(most, len(fleet)))

        self._enforce_start_deadline()
        room = min(min(self.wanted, allowed) - len(fleet), MAX_STARTING - len(fleet.starting))
        if state.ended_at is not None or fleet.is_held_up:
            return []
        return [self._new_worker() for _ in range(room)]

    def _release(self, workers: list[Worker]) -> None:
        for worker in workers:
            self._state.retire(worker, Verdict.REVOKED)

    def _drain(self, must_go: list[Worker], may_go: list[Worker]) -> None:
        """Each is released once its tasks have ended and its map outputs are in staging."""
        state, now, current = self._state, self._state.now, self._state.round
        forced = set(must_go)
        chosen = forced | {w for w in may_go if not current.stored_by(w).failure}
        for worker in state.fleet.counted:
            if (worker in chosen) != (worker.draining_since is not None):
                worker.draining_since = now if worker in chosen else None
                state.fleet.touch(worker)
            if worker.draining_since is None:
                continue
            for run in list(worker.runs.values()):
                if run.fetching and current.open_maps:  # It could wait for the maps for long.
                    current.end(run, Verdict.REVOKED, now)
            waited = now - max(worker.busy_at, worker.draining_since)
            is_overdue = worker in forced and waited > HAND_OVER_SECONDS
            if not worker.runs and (is_overdue or not current.has_unstored_outputs(worker)):
                self._release([worker])

    def _replace_unstarted_pods(self) -> None:
        """Once any pod has run, the node is the likely cause of an error such as a failed pull."""
        state = self._state
        silent = [
            worker
            for worker in state.fleet.starting.values()
            if worker.node
            and (state.checkpoint.began or not worker.stuck)
            and state.now - worker.heard_at > self._patience[worker.unanswered]
        ]
        for worker in silent:
            message = f"Worker {worker.number} did not start on {worker.node}"
            state.notify("WorkerReplaced", message, warning=True)
            if worker.unanswered or worker.stuck:
                state.health.unreachable.add(worker.node)
        self._release(silent)
        for unanswered in {worker.unanswered for worker in silent}:
            self._patience[unanswered] *= 2

    def _new_worker(self) -> Worker:
        state = self._state
        worker = Worker(
            number=max(state.fleet.all, default=-1) + 1,
            created_at=state.now,
            busy_at=state.now,
            preferred_node=best_node(state.round, state.fleet, state.health.bad_for_pods),
        )
        state.fleet.add(worker)
        return worker

    def _enforce_start_deadline(self) -> None:
        state = self._state
        starting = list(state.fleet.starting.values())
        is_queued = starting and all(worker.stuck and worker.stuck.queued for worker in starting)
        # A pod that has fitted on a node before, or that an autoscaler has noticed, will get one.
        awaits_node = not any(worker.node for worker in starting) and any(
            worker.stuck
            and worker.stuck.needs_node
            and (worker.node_expected or state.checkpoint.began)
            for worker in starting
        )
        seconds = max(state.spec.start_deadline_seconds, NODE_WAIT_SECONDS if awaits_node else 0)
        if state.fleet.ready or is_queued or not self.granted:
            self._unstarted_since = None
        elif self._unstarted_since is None or awaits_node != self._awaited_node:
            self._unstarted_since, self._awaited_node = state.now, awaits_node
        elif state.now - self._unstarted_since > seconds:
            why = next((w.stuck.why for w in starting if w.stuck), "its pod sent no heartbeat")
            state.fail(Reason.WORKERS_NOT_STARTED, f"no worker started in {seconds} s: {why}")
