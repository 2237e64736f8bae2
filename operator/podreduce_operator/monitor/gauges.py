"""Metrics that are read off the jobs at each scrape, so that a job's series end when it does."""

import time
from collections import Counter
from collections.abc import Callable, Iterable, Iterator

from prometheus_client.core import GaugeMetricFamily
from prometheus_client.registry import Collector

from podreduce.model.status import JobPhase
from podreduce.model.totals import Stat
from podreduce_operator.monitor.view import JobView
from podreduce_operator.scheduler.state import JobState
from podreduce_operator.scheduler.summary import all_stats

Sample = tuple[str, tuple[str, ...], float]
"""A gauge's name, its labels' values, and its value."""

FLOWS = {
    Stat.INPUT_BYTES: "read",
    Stat.LOCAL_BYTES: "read_local",
    Stat.REMOTE_BYTES: "read_remote",
    Stat.SPILLED_BYTES: "spilled",
    Stat.SHUFFLE_BYTES: "shuffled",
    Stat.OUTPUT_BYTES: "written",
}
# Prometheus has its own use for a label named `job`.
_JOB = ("namespace", "job_name")
_GAUGES: dict[str, tuple[tuple[str, ...], str]] = {
    "jobs": (("namespace", "phase"), "Job objects, by phase."),
    "workers": (("state",), "Worker pods of all jobs: ready, starting and wanted."),
    "slots": (("state",), "Slots of all ready workers: busy and free."),
    "job_pending_seconds": (_JOB, "How long a Pending job has waited for its first worker."),
    "job_tasks": ((*_JOB, "kind", "state"), "A running job's tasks, over all steps so far."),
    "job_progress_ratio": ((*_JOB, "kind"), "The fraction of a running job's tasks that is done."),
    "job_workers": ((*_JOB, "state"), "A running job's worker pods."),
    "job_slots": ((*_JOB, "state"), "The slots of a running job's ready workers."),
    "job_data_bytes": ((*_JOB, "flow"), "A running job's bytes read, shuffled and written."),
    "job_failed_attempts": (_JOB, "A running job's failed attempts."),
    "job_peak_slot_memory_bytes": (_JOB, "The most memory that a running job's slots have held."),
    "job_heartbeat_age_seconds": (_JOB, "The age of a running job's oldest heartbeat."),
    "job_progress_age_seconds": (_JOB, "The time since a running job last finished a new task."),
}


class JobGauges(Collector):
    def __init__(self, views: Callable[[], Iterable[JobView]]) -> None:
        self._views = views

    def collect(self) -> Iterable[GaugeMetricFamily]:
        gauges = {
            name: GaugeMetricFamily(f"podreduce_{name}", text, labels=labels)
            for name, (labels, text) in _GAUGES.items()
        }
        for name, labels, value in _samples(list(self._views())):
            gauges[name].add_metric(labels, value)
        return gauges.values()


def _samples(views: list[JobView]) -> Iterator[Sample]:
    phases = Counter((view.namespace, view.status.phase) for view in views)
    for namespace in {view.namespace for view in views}:
        for phase in JobPhase:
            yield "jobs", (namespace, phase.value), phases[namespace, phase]

    active = [view for view in views if not view.status.phase.finished]
    yield from _capacity(active)

    # A job that was deleted unseen shares its name with its successor, until the next resync.
    for job, view in {(view.namespace, view.name): view for view in active}.items():
        state = view.scheduler and view.scheduler.state
        if state and view.status.phase is JobPhase.PENDING:
            yield "job_pending_seconds", job, view.seconds_since_start
        elif state and view.status.phase is JobPhase.RUNNING:
            for name, labels, value in (*_capacity([view]), *_work(view, state)):
                yield f"job_{name}", (*job, *labels), value


def _capacity(views: list[JobView]) -> Iterator[Sample]:
    counts = [view.status.workers for view in views]
    yield "workers", ("ready",), sum(count.ready for count in counts)
    yield "workers", ("starting",), sum(count.starting for count in counts)
    yield "workers", ("wanted",), sum(count.wanted for count in counts)
    yield "slots", ("busy",), sum(count.busy_slots for count in counts)
    yield "slots", ("free",), sum(count.slots - count.busy_slots for count in counts)


def _work(view: JobView, state: JobState) -> Iterator[Sample]:
    status, now = view.status, time.time()
    for kind, tasks in (("map", status.maps), ("reduce", status.reduces)):
        yield "tasks", (kind, "succeeded"), tasks.succeeded
        yield "tasks", (kind, "running"), tasks.running
        yield "tasks", (kind, "waiting"), tasks.total - tasks.succeeded - tasks.running
        yield "progress_ratio", (kind,), tasks.progress / (tasks.total or 1)
    stats = all_stats(status)
    yield from (("data_bytes", (flow,), stats.get(stat, 0)) for stat, flow in FLOWS.items())
    yield "failed_attempts", (), status.failed_attempts
    yield "peak_slot_memory_bytes", (), status.usage.peak_slot_memory
    heard_at = min((worker.heard_at for worker in state.fleet.ready.values()), default=now)
    yield "heartbeat_age_seconds", (), now - heard_at
    yield "progress_age_seconds", (), now - state.progressed_at
