"""The scheduler of one job, as its drivers see it: `observe` events, then `decide`."""

from collections.abc import Callable, Iterable, Mapping

from podreduce.model.errors import Reason
from podreduce.model.orders import Orders
from podreduce.model.reports import Report
from podreduce.model.spec.job import JobSpec
from podreduce_operator.scheduler import events
from podreduce_operator.scheduler.checkpoint import Checkpoint
from podreduce_operator.scheduler.evictions import (
    begin_eviction,
    drain_leaving_workers,
    end_eviction,
    mark_leaving,
)
from podreduce_operator.scheduler.failures import (
    give_up_on_abort,
    lose_unreachable_worker,
    lose_worker,
)
from podreduce_operator.scheduler.fleet import Worker, is_silent
from podreduce_operator.scheduler.instructions import AttemptEnded, Instructions, Verdict
from podreduce_operator.scheduler.orders import next_orders
from podreduce_operator.scheduler.placement import Placement
from podreduce_operator.scheduler.restore import restore_workers
from podreduce_operator.scheduler.results import advance, handle_result
from podreduce_operator.scheduler.round import ABORT
from podreduce_operator.scheduler.staffing import Staffing
from podreduce_operator.scheduler.state import JobState
from podreduce_operator.scheduler.steps import with_suspension
from podreduce_operator.scheduler.topology import Topology

# Timers are checked by a sweep over all workers, so large fleets are swept less often.
MIN_SWEEP_SECONDS = 0.25
SWEEP_SECONDS_PER_WORKER = 0.002
# How long a failed job waits for a worker that can remove its staging.
ABORT_WAIT_SECONDS = 15.0


class JobScheduler:
    """After a restore, the first instructions must be carried out before any event is observed."""

    def __init__(
        self,
        spec: JobSpec,
        now: float,
        *,
        slots_per_worker: int,
        topology: Topology | None = None,
        worker_timeout: float = 15.0,
        on_attempt_ended: Callable[[AttemptEnded], None] = lambda ended: None,
        packed_history: Callable[[], str] = str,
        checkpoint: Checkpoint | None = None,
        orders: Mapping[int, Orders] | None = None,
    ) -> None:
        self.state = JobState(spec, topology or Topology(), checkpoint or Checkpoint(), now)
        restore_workers(self.state, orders or {}, now)
        self.staffing = Staffing(self.state, slots_per_worker)
        self.next_sweep = now
        """`decide` should be called by then, even if nothing happens."""
        self._worker_timeout = worker_timeout
        self._on_attempt_ended = on_attempt_ended
        self._packed_history = packed_history
        self._heard: dict[int, Worker] = {}

    def observe(self, event: events.Event, now: float) -> None:
        state = self.state
        state.now = now
        if state.ended_at is not None:
            return
        match event:
            case events.ContactRestored():
                for worker in state.fleet.live:
                    worker.heard_at = now
            case events.SpecChanged(spec):
                state.spec, state.needs_staffing = spec, True
            case events.Granted(workers):
                state.needs_staffing |= workers != self.staffing.granted
                self.staffing.granted = workers
            case events.Stopped(reason, message):
                if not state.may_be_publishing:
                    state.fail(reason, message)
            case _:
                if (subject := state.fleet.all.get(event.worker)) and not subject.retired:
                    self._observe_worker(subject, event)

    def _observe_worker(self, worker: Worker, event: events.Event) -> None:
        state = self.state
        match event:
            case events.WorkerReported(report=report):
                self._read_report(worker, report)
            case events.WorkerPlaced(node=node):
                worker.unanswered, worker.reservation = event.unanswered, event.reservation
                if node != worker.node:
                    state.fleet.place(worker, node)
                    worker.stuck, worker.heard_at = None, state.now
            case events.NodeExpected():
                worker.node_expected = True
            case events.WorkerUnstuck():
                worker.stuck = None
            case events.WorkerStuck(why=why) if not worker.slots and event != worker.stuck:
                worker.stuck = event
                state.notify("WorkerWaiting", f"Worker {worker.number}: {why}", warning=True)
            case events.WorkerEvicted(why=why, deadline=deadline):
                begin_eviction(state, worker, why, deadline)
            case events.WorkerLost(why=why, evicted=True):
                end_eviction(state, worker, worker.eviction or why)
            case events.WorkerLost(why=why, crashed=crashed):
                lose_worker(state, worker, why, crashed=crashed)
            case events.WorkerChecked() if is_silent(worker, state.now, self._worker_timeout):
                silence = state.now - worker.heard_at
                lose_unreachable_worker(state, worker, f"no heartbeat for {silence:.0f} s")

    def _read_report(self, worker: Worker, report: Report) -> None:
        state = self.state
        if report.heartbeat <= worker.heartbeat:
            return
        worker.heartbeat, worker.heard_at = report.heartbeat, state.now
        self._heard[worker.number] = worker
        if not worker.slots:
            worker.slots, worker.address = report.slots, report.address
            worker.busy_at = state.now
            state.fleet.mark_ready(worker)
            state.health.unreachable.discard(worker.node)
            if worker.maps:
                state.update_sources()
        if report.leaving:
            mark_leaving(state, worker)
        if report.stored.failure and not worker.stored.failure:
            why = f"Worker {worker.number} can't store map outputs: {report.stored.failure}"
            state.notify("HandOverFailed", why, warning=True)
        worker.stored, worker.usage = report.stored, worker.usage.at_least(report.usage)
        for progress in report.running:
            if run := worker.runs.get(progress.attempt):
                run.progress = progress
        for result in report.results:
            if run := worker.runs.get(result.attempt):
                handle_result(state, run, result)

    def decide(self, now: float) -> Instructions:
        state = self.state
        state.now = now
        sweeping = now >= self.next_sweep
        if sweeping:
            pause = max(MIN_SWEEP_SECONDS, SWEEP_SECONDS_PER_WORKER * len(state.fleet))
            self.next_sweep = now + pause
        new_workers: list[Worker] = []
        if state.ended_at is None and (sweeping or state.needs_staffing):
            advance(state)
            drain_leaving_workers(state)
            self._check_timers()
            state.needs_staffing = False
            new_workers = self.staffing.adjust()
        if state.ended_at is None:
            self._assign(sweeping=sweeping)
        return self._collect_instructions(new_workers)

    def _check_timers(self) -> None:
        state, now = self.state, self.state.now
        self._count_suspension()
        started_at, deadline = state.checkpoint.started_at, state.spec.active_deadline_seconds
        if state.suspended != (started_at is None):
            state.record(started_at=None if state.suspended else now)
            if state.suspended:
                state.notify("Suspended", "The workers were released; finished steps are kept")
        elif started_at is not None and deadline and now - started_at > deadline:
            message = f"the job ran for longer than activeDeadlineSeconds ({deadline} s)"
            self.observe(events.Stopped(Reason.DEADLINE_EXCEEDED, message), now)

        is_overdue = ABORT in state.round.urgent and now - state.failed_at > ABORT_WAIT_SECONDS
        if is_overdue and all(worker.draining for worker in state.fleet.ready.values()):
            state.record(needs_cleanup=True)
            give_up_on_abort(state, "No worker is left, so a cleanup pod removes the staging files")
        state.outbox.check = [
            worker.number
            for worker in state.fleet.live
            if worker.slots and is_silent(worker, now, self._worker_timeout)
        ]

    def _count_suspension(self) -> None:
        state, checkpoint = self.state, self.state.checkpoint
        if checkpoint.suspended_at is None:
            if state.suspended:
                state.record(suspended_at=state.now)
        elif not state.suspended:
            seconds, state.progressed_at = round(state.now - checkpoint.suspended_at, 3), state.now
            state.record(
                suspended_at=None,
                suspended_seconds=checkpoint.suspended_seconds + seconds,
                steps=with_suspension(checkpoint.steps, seconds),
            )

    def _assign(self, *, sweeping: bool) -> None:
        state = self.state
        everyone = sweeping or state.round.has_new_work
        state.round.has_new_work = False
        placement = Placement(state, more_workers_asked_for=self.staffing.asks_for_more)
        placement.fill(
            (state.fleet.ready if everyone else self._heard | state.fleet.changed).values()
        )
        self._heard.clear()
        if sweeping and state.spec.speculation:
            placement.speculate()
        if placement.started:
            ceiling = 1 + max(run.attempt.number for run in placement.started)
            if ceiling > state.checkpoint.attempt_ceiling or not state.checkpoint.began:
                state.record(attempt_ceiling=ceiling, began=True)

    def _collect_instructions(self, new_workers: list[Worker]) -> Instructions:
        state = self.state
        if failed := [str(e.attempt) for e in state.ended if e.verdict is Verdict.FAILED]:
            state.record(last_counted=tuple(failed))
        if lost := sum(e.verdict is Verdict.LOST and e.has_run for e in state.ended):
            state.record(redone_attempts=state.checkpoint.redone_attempts + lost)
        instructions, state.outbox = state.outbox, Instructions()
        instructions.ended = state.ended.copy()
        state.ended.clear()
        # Before the orders, since the commit's hold the history up to the last reducer.
        for ended in instructions.ended:
            self._on_attempt_ended(ended)
        instructions.start = self._orders_for(new_workers)
        if state.ended_at is None:
            instructions.orders = self._orders_for(state.fleet.changed.values())
        state.fleet.changed.clear()
        return instructions

    def _orders_for(self, workers: Iterable[Worker]) -> dict[int, Orders]:
        return {w.number: next_orders(self.state, w, self._packed_history) for w in workers}
