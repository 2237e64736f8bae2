"""Prometheus counters and histograms. Their labels are namespaces, or come from fixed sets."""

from collections.abc import Callable, Iterable
from http import HTTPStatus
from itertools import product
from operator import attrgetter

from prometheus_client import (
    CollectorRegistry,
    Counter,
    Gauge,
    Histogram,
    ProcessCollector,
    disable_created_metrics,
)

from podreduce.model.attempts import Kind
from podreduce.model.errors import Reason
from podreduce.model.status import JobPhase, JobStatus
from podreduce.model.totals import Stat
from podreduce_operator.monitor.gauges import FLOWS, JobGauges
from podreduce_operator.monitor.view import JobView
from podreduce_operator.scheduler.instructions import AttemptEnded, Instructions, Verdict

# A forged report must not run up a shared counter until real amounts are lost in its rounding.
MAX_ATTEMPT_BYTES = 2**40

_WORK_SECONDS = (0.1, 0.3, 1, 3, 10, 30, 60, 180, 600, 1800, 3600, 4 * 3600, 24 * 3600)
_PASS_SECONDS = (0.001, 0.003, 0.01, 0.03, 0.1, 0.3, 1, 3, 10)
_LOCALITIES = {Stat.NODE_LOCAL: "node", Stat.RACK_LOCAL: "rack", Stat.OFF_RACK: "off_rack"}
_BY_NAMESPACE = {
    "cpu_reserved_seconds": ("CPU that workers requested.", "usage.cpu_seconds_reserved"),
    "cpu_used_seconds": ("CPU that workers used.", "usage.cpu_seconds_used"),
    "memory_reserved_byte_seconds": (
        "Memory that workers requested.",
        "usage.memory_byte_seconds_reserved",
    ),
    "memory_used_byte_seconds": ("Memory that workers held.", "usage.memory_byte_seconds_used"),
    "evictions": ("Workers that the cluster evicted, preempted or deleted.", "evictions"),
    "redone_attempts": ("Attempts repeated after a worker was lost.", "redone_attempts"),
}
"""Each counter's help, and the field of a job's status that it follows."""
_RETRIED = (Verdict.FAILED, Verdict.LOST)


class Metrics:
    def __init__(self, views: Callable[[], Iterable[JobView]]) -> None:
        disable_created_metrics()  # type: ignore[no-untyped-call]
        self.registry = CollectorRegistry()
        self.registry.register(JobGauges(views))
        ProcessCollector("podreduce", registry=self.registry)
        self._leader = Gauge(
            "podreduce_leader", "1 while this operator is the leader.", registry=self.registry
        )

        count, observe = self._counter, self._histogram
        self._jobs = count("ended_jobs", "Jobs that ended.", result=(JobPhase.SUCCEEDED, *Reason))
        self._job_seconds = observe("run_duration", "From a job's creation to its end.")
        self._queue_seconds = observe("queue_wait", "From a job's start to its first task.")
        self._attempts = count("attempts", "Attempts that ended.", kind=Kind, outcome=Verdict)
        self._attempt_seconds = observe("attempt_duration", "Of accepted attempts.", "kind")
        self._retries = count("retries", "Attempts after which a task ran again.", cause=_RETRIED)
        self._speculation = count("speculative_attempts", "Speculative attempts.", outcome=Verdict)
        self._maps = count(
            "hdfs_map_tasks", "Accepted map tasks that read HDFS.", locality=_LOCALITIES.values()
        )
        self._bytes = count("data_bytes", "Bytes read and written.", flow=FLOWS.values())
        self._lost_workers = count("lost_workers", "Workers that crashed or timed out.")
        self._by_namespace = {
            name: count(name, text, namespace=()) for name, (text, _) in _BY_NAMESPACE.items()
        }
        self._passes = observe("reconcile", "One reconcile pass.", buckets=_PASS_SECONDS)
        self._requests = count("api_requests", "Calls to the API server.", method=(), code=())
        self._api_errors = count("api_errors", "API calls that got no response, 401, 429 or 5xx.")

    def _counter(self, name: str, text: str, **labels: Iterable[str]) -> Counter:
        counter = Counter(f"podreduce_{name}", text, list(labels), registry=self.registry)
        # `increase` can't see the first event of a series that didn't start at zero.
        for values in product(*labels.values()) if labels else ():
            counter.labels(*values)
        return counter

    def _histogram(
        self, name: str, text: str, *labels: str, buckets: tuple[float, ...] = _WORK_SECONDS
    ) -> Histogram:
        name = f"podreduce_{name}_seconds"
        return Histogram(name, text, labels, buckets=buckets, registry=self.registry)

    def record_leadership(self) -> None:
        self._leader.set(1)

    def record_request(self, method: str, code: int) -> None:
        """The code is 0 when there was no answer."""
        self._requests.labels(method, code).inc()
        refused = code in (0, HTTPStatus.UNAUTHORIZED, HTTPStatus.TOO_MANY_REQUESTS)
        if refused or code >= HTTPStatus.INTERNAL_SERVER_ERROR:
            self._api_errors.inc()

    def record_pass(self, seconds: float) -> None:
        self._passes.observe(seconds)

    def record_status(self, view: JobView, written: JobStatus) -> None:
        """Called with each status that is written, while the view still has the one before."""
        for name, (_, field) in _BY_NAMESPACE.items():
            growth = attrgetter(field)(written) - attrgetter(field)(view.status)
            self._by_namespace[name].labels(view.namespace).inc(max(0, growth))
        before, after = view.status.phase, written.phase
        if before is JobPhase.PENDING and after is JobPhase.RUNNING:
            self._queue_seconds.observe(view.seconds_since_start)
        elif after.finished and not before.finished:
            self._jobs.labels(written.failure.reason if written.failure else after).inc()
            self._job_seconds.observe(view.seconds)

    def record_decisions(self, view: JobView, instructions: Instructions) -> None:
        self._lost_workers.inc(sum(n.reason == "WorkerLost" for n in instructions.notices))
        for ended in instructions.ended:
            self._attempts.labels(ended.attempt.kind, ended.verdict).inc()
            if ended.speculative:
                self._speculation.labels(ended.verdict).inc()
            if ended.verdict is Verdict.ACCEPTED:
                self._record_accepted(ended, view)
            elif ended.verdict in _RETRIED and not view.status.failure:
                self._retries.labels(ended.verdict).inc()

    def _record_accepted(self, ended: AttemptEnded, view: JobView) -> None:
        seconds = min(ended.ended_at - ended.started_at, view.seconds)
        self._attempt_seconds.labels(ended.attempt.kind).observe(seconds)
        stats = ended.result.outcome.totals.stats if ended.result else {}
        for stat in FLOWS.keys() & stats.keys():
            self._bytes.labels(FLOWS[stat]).inc(min(max(0, stats[stat]), MAX_ATTEMPT_BYTES))
        if ended.locality and (stats.get(Stat.LOCAL_BYTES) or stats.get(Stat.REMOTE_BYTES)):
            self._maps.labels(_LOCALITIES[ended.locality]).inc()
