"""Drives one job's scheduler against the API server, from its first status to its cleanup."""

import asyncio
import contextlib
import logging
import time
from http import HTTPStatus

from pydantic import ValidationError

from podreduce.model.attempts import Attempt
from podreduce.model.errors import Reason
from podreduce.model.kube import JOBS, ApiError, Body
from podreduce.model.spec.job import JobSpec
from podreduce.model.status import JobStatus
from podreduce_operator.cluster.api import gather
from podreduce_operator.cluster.cleanup import has_workers, remove_workers
from podreduce_operator.cluster.cleanup_pod import start_cleanup
from podreduce_operator.cluster.context import Context
from podreduce_operator.cluster.inbox import Inbox
from podreduce_operator.cluster.names import JobRef
from podreduce_operator.cluster.pods import refusal
from podreduce_operator.cluster.resources import worker_size
from podreduce_operator.cluster.status import StatusWriter
from podreduce_operator.cluster.workers import Workers
from podreduce_operator.monitor.history import History
from podreduce_operator.monitor.record import unpack
from podreduce_operator.monitor.view import JobView
from podreduce_operator.scheduler.checkpoint import Checkpoint
from podreduce_operator.scheduler.events import Event, Granted, SpecChanged, Stopped, WorkerReported
from podreduce_operator.scheduler.instructions import AttemptEnded, Notice
from podreduce_operator.scheduler.job import JobScheduler
from podreduce_operator.scheduler.sharing import Demand
from podreduce_operator.scheduler.summary import seconds_of, summarise
from podreduce_operator.scheduler.upgrade import is_of_another_version, restart_checkpoint

PROGRESS_SECONDS = 1.0
RETRY_SECONDS = 1.0
# A long history takes a while to pack, so saving it gets only this share of the time.
HISTORY_SHARE = 0.01
# Stands in for a spec that can't be read, so that its job fails in the ordinary way.
_NO_SPEC = {"inputs": [{"path": "-"}], "output": {"path": "-"}}

log = logging.getLogger(__name__)


class Reconciler:
    def __init__(self, context: Context, job: Body) -> None:
        self.job = JobRef.of(job)
        self.inbox = Inbox()
        self._context = context
        self._body, self._path = job, JOBS.at(self.job.namespace, self.job.name)
        self.view = JobView.of(job)
        self._writer = StatusWriter(context.api, self.job, self.view.status)
        # Its pods count against the budget even before its scheduler is restored.
        held = self.view.status.workers.ready + self.view.status.workers.starting
        self.demand = self._demand_for(wanted=held, held=held) if held else None
        self._granted: int | None = None
        self._progress_due = 0.0
        self._history_due = self._running_due = 0.0
        self._history_has_grown = False
        self._edited = asyncio.Event()
        self._unwritten: set[Attempt] = set()
        """In the history already, from a pass that hasn't been written down."""

    def update(self, job: Body) -> None:
        if job["metadata"]["generation"] > self._body["metadata"]["generation"]:
            self._body = job
            self._edited.set()
            if not self.view.status.phase.finished:
                self.inbox.put(SpecChanged(self._read_spec()[0]))

    def grant(self, workers: int) -> None:
        if workers != self._granted:
            self._granted = workers
            self.inbox.put(Granted(workers))
            # Counted as held from now, or the same worker could be granted to another job too.
            if self.demand and workers > self.demand.held:
                self.demand = self.demand._replace(held=workers)

    async def run(self) -> None:
        """After any error, the scheduler is restored from the API server's objects."""
        while True:
            try:
                await self._reconcile()
                return
            except ApiError as error:
                log.warning("%s/%s: %s", self.job.namespace, self.job.name, error)
                if error.code == HTTPStatus.FORBIDDEN:  # By a quota or a webhook, for example.
                    await self._writer.announce(Notice("RequestRefused", str(error), warning=True))
            except Exception:
                log.exception("%s/%s: the pass failed", self.job.namespace, self.job.name)
            if not await self._read_job_again():
                return

    async def _read_job_again(self) -> bool:
        while True:
            await asyncio.sleep(RETRY_SECONDS)
            try:
                job = await self._context.api.get(self._path)
            except ApiError:
                continue
            if job is None or JobRef.of(job) != self.job:
                return False
            self._body = job
            return True

    async def _reconcile(self) -> None:
        api, writer = self._context.api, self._writer
        self.view.status = writer.written = JobView.of(self._body).status
        if was_running := not writer.written.phase.finished:
            await self._drive()
        self.view.scheduler = self.view.history = self.demand = None
        self.inbox.clear()
        self._context.on_demand_changed()
        has_leftovers = was_running or await self._has_leftovers()
        await gather([self.clean_up(), *([remove_workers(api, self.job)] if has_leftovers else [])])
        await writer.write(writer.written.model_copy(update={"checkpoint": ""}))
        self.view.status = writer.written
        await self._wait_for_ttl()
        await api.delete(self._path, {"preconditions": {"uid": self.job.uid}})

    async def clean_up(self) -> None:
        """For a deleted or finished job. A finished one has a checkpoint only if files remain."""
        status, last = self.view.status, Checkpoint()
        if is_of_another_version(status):
            last = Checkpoint(began=True)
        elif status.checkpoint:
            last = Checkpoint.model_validate_json(status.checkpoint)
        if status.checkpoint or not status.phase.finished:
            await start_cleanup(self._context, self.job, self._read_spec()[0], last)

    async def _has_leftovers(self) -> bool:
        async with self._context.looking_for_leftovers:
            return await has_workers(self._context.api, self.job)

    async def _wait_for_ttl(self) -> None:
        """The TTL may be set, changed or removed at any time."""
        ended_at = seconds_of(self.view.status.completion_time or "")
        while True:
            ttl = self._body["spec"].get("ttlSecondsAfterFinished")
            if ttl is not None and time.time() >= ended_at + ttl:
                return
            self._edited.clear()
            with contextlib.suppress(TimeoutError):
                async with asyncio.timeout(None if ttl is None else ended_at + ttl - time.time()):
                    await self._edited.wait()

    async def _drive(self) -> None:
        writer = self._writer
        if is_of_another_version(writer.written):
            # Its workers can't be driven by this version, so they are removed first.
            await remove_workers(self._context.api, self.job)
            checkpoint = restart_checkpoint(writer.written).pack()
            await writer.write(writer.written.model_copy(update={"checkpoint": checkpoint}))
            await writer.announce(Notice("Restarted", "The job restarts after an upgrade"))
        settings, saved = self._context.settings, writer.written.checkpoint
        # What is left from an earlier scheduler is older than what is about to be read.
        self.inbox.clear()
        spec, fault = self._read_spec()
        workers = Workers(self._context, self.job, spec, self.inbox)
        orders = await workers.recover() if saved else {}
        if self.view.history is None:
            self.view.history = History(self.view.created_at)
            if saved and writer.written.history:
                self.view.history.restore(unpack(writer.written.history))
        scheduler = self.view.scheduler = JobScheduler(
            spec,
            time.time(),
            slots_per_worker=worker_size(spec.workers, settings.worker_resources).slots,
            topology=self._context.nodes.topology,
            worker_timeout=settings.worker_timeout_seconds,
            on_attempt_ended=self._record,
            packed_history=self.view.pack_full,
            checkpoint=Checkpoint.model_validate_json(saved) if saved else None,
            orders=orders,
        )
        if fault:
            self.inbox.put(Stopped(Reason.INVALID_JOB, fault))
        self._granted = None
        self._context.on_demand_changed()
        await self._pass(scheduler, workers, [])
        while scheduler.state.ended_at is None:
            events = await self.inbox.take(scheduler.next_sweep - time.time())
            await self._pass(scheduler, workers, events)

        [ending] = self.view.status.conditions
        await writer.announce(Notice(ending.type, ending.message, warning=ending.type == "Failed"))

    async def _pass(self, scheduler: JobScheduler, workers: Workers, events: list[Event]) -> None:
        writer, started = self._writer, time.monotonic()
        if any(map(_names_datanodes, events)):
            await self._context.nodes.refresh()
        for event in events:
            scheduler.observe(event, time.time())
        instructions = scheduler.decide(time.time())

        if instructions.checkpoint or started >= self._progress_due:
            self._progress_due = started + PROGRESS_SECONDS
            await writer.write(self._status(scheduler))
            self._context.metrics.record_status(self.view, writer.written)
            self.view.status = writer.written
        self._context.metrics.record_decisions(self.view, instructions)
        if scheduler.state.ended_at is None:
            await workers.carry_out(instructions, scheduler.state)
            self._update_demand(scheduler)
        self._unwritten -= {ended.attempt for ended in instructions.ended}
        await asyncio.gather(*map(writer.announce, instructions.notices))
        if events:
            self._context.metrics.record_pass(time.monotonic() - started)

    def _record(self, ended: AttemptEnded) -> None:
        assert self.view.history
        if ended.attempt not in self._unwritten:
            self._unwritten.add(ended.attempt)
            self.view.history.record(ended)
            self._history_has_grown = True

    def _status(self, scheduler: JobScheduler) -> JobStatus:
        state, status, written = scheduler.state, summarise(scheduler), self.view.status
        has_ended, history = state.ended_at is not None, written.history
        started = time.monotonic()
        has_grown = self._history_has_grown and started >= self._history_due
        if has_ended or has_grown or (state.round.runs and started >= self._running_due):
            history, self._history_has_grown = self.view.pack_summary(), False
            self._running_due = started + (time.monotonic() - started) / HISTORY_SHARE
            if has_grown:  # Showing the running attempts never delays saving those that ended.
                self._history_due = self._running_due
        is_needed = not has_ended or state.checkpoint.needs_cleanup
        return status.model_copy(
            update={
                "checkpoint": state.checkpoint.pack() if is_needed else "",
                "history": history,
                # A restored scheduler has yet to hear from its workers.
                "usage": status.usage.at_least(written.usage),
            }
        )

    def _update_demand(self, scheduler: JobScheduler) -> None:
        fleet, wanted = scheduler.state.fleet, scheduler.staffing.wanted
        held = len(fleet)
        if fleet.is_held_up:
            wanted = min(wanted, held)  # Others can use the rest of its share.
        if self._granted != scheduler.staffing.granted:
            held = max(held, self._granted or 0)  # The grant is still in the inbox.
        demand = self._demand_for(wanted=wanted, held=held)
        if demand != self.demand:
            self.demand = demand
            self._context.on_demand_changed()

    def _demand_for(self, *, wanted: int, held: int) -> Demand:
        priority = self._body["spec"].get("priority", 0)
        created = self._body["metadata"]["creationTimestamp"]
        return Demand(self.job.namespace, priority, created, wanted, held)

    def _read_spec(self) -> tuple[JobSpec, str | None]:
        """The spec, and why the job can't be run, if it can't."""
        try:
            spec = JobSpec.model_validate(self._body["spec"])
        except ValidationError as error:
            first = error.errors()[0]
            field = ".".join(map(str, ("spec", *first["loc"])))
            return JobSpec.model_validate(_NO_SPEC), f"{field}: {first['msg']}"
        return spec, refusal(spec, self._context.settings)


def _names_datanodes(event: Event) -> bool:
    results = event.report.results if isinstance(event, WorkerReported) else ()
    return any(result.outcome.page and result.outcome.page.datanodes for result in results)
