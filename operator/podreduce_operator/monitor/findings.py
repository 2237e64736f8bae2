"""Why a job waits, or is slower than it could be, in sentences."""

from collections.abc import Iterator

from podreduce.model.quantity import MIB, describe_bytes
from podreduce.model.status import JobPhase, JobStatus
from podreduce.model.totals import Stat
from podreduce_operator.monitor.record import Record
from podreduce_operator.monitor.view import JobView
from podreduce_operator.monitor.wording import count_of, describe_seconds, step_seconds
from podreduce_operator.scheduler.instructions import Verdict

UNCLAIMED_SECONDS = 10
SKEW_FACTOR = 4
HOT_SHARE = 0.2
"""Of a step's records, and of its time."""
LOW_LOCALITY = 0.8
# Below this, neither skew nor the network costs a noticeable time.
NOTICEABLE_BYTES = 8 * MIB


def findings(view: JobView, record: Record) -> list[str]:
    status = view.status
    return [*status.warnings, *_waits(view), *hot_keys(status), *_costs(status), *_patterns(record)]


def hot_keys(status: JobStatus) -> Iterator[str]:
    for step in status.steps:
        hot, records = step.hot_key, step.stats.get(Stat.SHUFFLE_RECORDS_WRITTEN, 0)
        if not hot or hot.records < HOT_SHARE * records:
            continue
        seconds = step_seconds(step)
        if hot.seconds >= HOT_SHARE * seconds:
            yield (
                f"One key held up step {step.name}: {hot.key} has "
                f"{hot.records / max(records, hot.records):.0%} of its shuffled records, and took "
                f"{describe_seconds(hot.seconds)} of its {describe_seconds(seconds)}. A key goes "
                "to a single reducer, so more reducers won't help. Filter the key out if it stands "
                "for a missing value, use an aggregate or a combiner, or group by a finer key."
            )


def _waits(view: JobView) -> Iterator[str]:
    status, workers = view.status, view.status.workers
    if (
        view.namespace
        and not status.revision
        and status.phase is JobPhase.PENDING
        and view.seconds > UNCLAIMED_SECONDS
    ):
        yield (
            "No operator has picked the job up. Check that one is running, and that "
            f"its jobNamespaces include {view.namespace}."
        )
    if status.phase is JobPhase.SUSPENDED:
        yield "The job is suspended. Set spec.suspend to false to resume it."
    waiting = sum(t.total - t.succeeded - t.running for t in (status.maps, status.reduces))
    at_its_limit = workers.ready >= workers.wanted and workers.busy_slots == workers.slots > 0
    if view.namespace and at_its_limit and waiting > workers.slots:
        yield (
            f"Every slot is busy and {waiting:,} tasks are waiting. "
            "A higher spec.workers.max takes effect at once."
        )


def _costs(status: JobStatus) -> Iterator[str]:
    local, remote = status.locality.local_bytes, status.locality.remote_bytes
    if remote > NOTICEABLE_BYTES and local < LOW_LOCALITY * (local + remote):
        yield (
            f"{describe_bytes(remote)} of the input crossed the network: the workers are not on "
            "the nodes that hold its blocks."
        )
    # Map output goes to disk once in any case, and its size is known once it has all been read.
    again = status.stats.get(Stat.SPILLED_BYTES, 0) - status.stats.get(Stat.SHUFFLE_BYTES, 0)
    if status.phase is JobPhase.SUCCEEDED and again > NOTICEABLE_BYTES:
        yield (
            f"Reducers spilled {describe_bytes(again)} or more to disk. More reducers, or more "
            "workers.slotMemory, would keep their partitions in memory."
        )
    if status.failed_attempts and not status.failure:
        yield f"{count_of(status.failed_attempts, 'attempt')} failed and had to be repeated."
    if status.suggestion:
        yield f"The pods don't fit the work. {status.suggestion}."


def _patterns(record: Record) -> Iterator[str]:
    if lost := sum(bar.attempts for bar in record.timeline if bar.outcome == Verdict.LOST):
        yield f"Lost workers or map outputs cost {count_of(lost, 'attempt')}."
    worst = max(record.partitions, key=lambda sizes: sizes.largest - sizes.median, default=None)
    if worst and worst.largest > max(NOTICEABLE_BYTES, SKEW_FACTOR * worst.median):
        yield (
            f"The keys are skewed: reducer {worst.largest_task} got {describe_bytes(worst.largest)}"
            f" and the median one {describe_bytes(worst.median)}. A combiner, or a finer key, "
            "would even that out."
        )
