"""What is wrong with a job's result, why it waits, and where it lost time: causes and remedies."""

from collections.abc import Iterator
from typing import NamedTuple

from podreduce.model.attempts import Kind
from podreduce.model.quantity import MIB, describe_bytes
from podreduce.model.status import JobPhase, StepStatus
from podreduce.model.totals import Stat
from podreduce_operator.monitor.facts import JobFacts, StepFacts, median_seconds, slots_of
from podreduce_operator.monitor.record import RUNNING
from podreduce_operator.monitor.wording import (
    count_of,
    describe_seconds,
    headline,
    slow_paths,
    step_seconds,
)
from podreduce_operator.scheduler.instructions import Verdict

UNCLAIMED_SECONDS = 10
NOTICEABLE_SECONDS = 2
NOTICEABLE_SHARE = 0.1
"""A loss is reported if it is at least that long, and this share of the job's running time."""
HOT_SHARE = 0.2
"""Of a step's records, and of its time."""
MANY_RECORDS = 1000
LOW_LOCALITY = 0.8
# These costs aren't timed, so they are estimated.
NETWORK_BYTES_A_SECOND = 100 * MIB
DISK_BYTES_A_SECOND = 100 * MIB


class Finding(NamedTuple):
    title: str
    cause: str
    remedy: str = ""
    lost: float = 0
    """The seconds that it cost the job, where that is known."""

    def __str__(self) -> str:
        return f"{self.title}: {self.cause} {self.remedy}".rstrip()


def findings(job: JobFacts) -> list[Finding]:
    """Warnings about the result come first, then waits, then lost time, the largest first."""
    least = max(NOTICEABLE_SECONDS, NOTICEABLE_SHARE * job.times.running)
    losses, is_held_up = [*_repeats(job)], False
    for step in (*job.steps, job.rest):
        hot = hot_key(step.status) if step.status else None
        slow = [each for each in _straggler(step, has_hot_key=bool(hot)) if each.lost >= least]
        is_held_up |= bool(slow) and any(bar.outcome == RUNNING for bar in step.bars)
        losses += [*filter(None, [hot]), *slow]
    estimated = [*_slow_paths(job), *_traffic(job), *(() if is_held_up else _backlog(job))]
    losses += [each for each in estimated if each.lost >= least]
    if job.status.suggestion:
        cause = "their resource requests are far from what they use."
        losses.append(Finding("The pods have the wrong size", cause, f"{job.status.suggestion}."))
    return [*_doubts(job), *_waits(job), *sorted(losses, key=lambda each: -each.lost)]


def _doubts(job: JobFacts) -> Iterator[Finding]:
    status = job.status
    yield from (Finding("Warning", warning) for warning in status.warnings)
    if not (bad := status.stats.get(Stat.BAD_RECORDS)):
        return
    samples = [f"Step {s.name} gave {s.bad_record}." for s in status.steps if s.bad_record][:3]
    outputs = status.outputs or job.view.outputs or ("OUTPUT",)
    folder = f"{outputs[0].rstrip('/')}/_bad_records"
    is_published = status.phase is JobPhase.SUCCEEDED
    yield Finding(
        f"{count_of(bad, 'bad record')} set aside",
        " ".join([f"the result lacks {'it' if bad == 1 else 'them'}.", *samples]),
        f"Each {'is' if is_published else 'will be'} listed with its error in {folder}"
        f"{'' if is_published else ' if the job succeeds'}. Fix the code or the data, "
        "and lower maxBadRecords if this many should fail the job.",
    )


def _waits(job: JobFacts) -> Iterator[Finding]:
    status, namespace = job.status, job.view.namespace
    is_unclaimed = namespace and not status.revision and status.phase is JobPhase.PENDING
    if is_unclaimed and job.seconds > UNCLAIMED_SECONDS:
        yield Finding(
            "No operator has picked the job up",
            "it has no status yet.",
            f"Check that one is running, and that its jobNamespaces include {namespace}.",
        )
    if status.phase is JobPhase.SUSPENDED:
        yield Finding(
            "The job is suspended", "it has no workers.", "Set spec.suspend to false to resume it."
        )


def hot_key(step: StepStatus) -> Finding | None:
    """A key with most of the data is named even while it costs little, as that grows with it."""
    if not (hot := step.hot_key):
        return None
    share = hot.records / max(1, hot.records, step.stats.get(Stat.SHUFFLE_RECORDS_WRITTEN, 0))
    seconds = step_seconds(step)
    is_slow = share >= HOT_SHARE and hot.seconds >= HOT_SHARE * seconds
    if not (is_slow or (share > 1 / 2 and hot.records >= MANY_RECORDS)):
        return None
    return Finding(
        f"One key {'held up' if is_slow else 'dominates'} step {step.name}",
        f"{hot.key} has {share:.0%} of its shuffled records, and took "
        f"{describe_seconds(hot.seconds)} of its {describe_seconds(seconds)}.",
        "A key goes to a single reducer, so more reducers won't help. Filter the key out if it "
        "represents a missing value, use an aggregate or a combiner, or group by a finer key.",
        hot.seconds,
    )


def _straggler(step: StepFacts, *, has_hot_key: bool) -> Iterator[Finding]:
    slow = step.straggler()
    if not slow or (has_hot_key and slow.bar.kind == Kind.REDUCE):
        return
    bar, is_running = slow.bar, slow.bar.outcome == RUNNING
    cause = (
        f"{'map' if bar.kind == Kind.MAP else 'reducer'} {bar.task} "
        f"{'has run for' if is_running else 'took'} "
        f"{describe_seconds(slow.seconds)} on {bar.node}, against a median of "
        f"{describe_seconds(slow.median)}."
    )
    cause += f" It {'is reading' if is_running else 'read'} {bar.file}." if bar.file else ""
    cause += f" Its status {'is' if is_running else 'was'} {bar.status!r}." if bar.status else ""
    remedy = "Look for a slow record, a large file that can't be split, or a slow node."
    if bar.kind == Kind.REDUCE:
        remedy = "Look for a key that is large or slow, or for a slow node."
        for sizes in step.partitions:
            if (sizes.round, sizes.largest_task) == (bar.round, bar.task):
                cause += f" It got {describe_bytes(sizes.largest)}, and the median reducer "
                cause += f"{describe_bytes(sizes.median)}."
    what = f"step {step.status.name}" if step.status else "the job"
    title = f"One task {'is holding' if is_running else 'held'} up {what}"
    yield Finding(title, cause, f"{remedy} More workers won't help.", slow.lost)


def _repeats(job: JobFacts) -> Iterator[Finding]:
    status, bars = job.status, job.record.timeline
    if count := status.redone_attempts:
        seconds = sum(bar.seconds for bar in bars if bar.redone)
        why = (
            f"the cluster evicted {count_of(status.evictions, 'worker')}"
            if status.evictions
            else "workers or their map outputs were lost"
        )
        yield Finding(
            f"{count_of(count, 'attempt')} had to be redone",
            f"{why}."
            + (f" The repeats took {describe_seconds(seconds)} of slot time." if seconds else ""),
            "The result is not affected. A longer grace period lets a worker hand over "
            "its finished maps."
            if status.evictions
            else "The result is not affected. The job's Events say why each was lost.",
            seconds / slots_of(bars),
        )
    if status.failed_attempts and not status.failure:
        errors = "; ".join(headline(error.message).rstrip(".") for error in job.record.errors[:2])
        yield Finding(
            f"{count_of(status.failed_attempts, 'attempt')} failed",
            f"{errors or 'no error was kept'}.",
            "Each is retried, until one task has failed maxAttempts times. "
            "Fix the cause if it recurs.",
            sum(bar.seconds for bar in bars if bar.outcome == Verdict.FAILED) / slots_of(bars),
        )


def _slow_paths(job: JobFacts) -> Iterator[Finding]:
    for facts, step in zip(job.steps, job.status.steps, strict=True):
        for path, cause in slow_paths(step.stats).items():
            lost = step.stats[path] * path.seconds / slots_of(facts.bars)
            yield Finding(f"Step {step.name} is on a slow path", f"{cause}.", path.remedy, lost)


def _traffic(job: JobFacts) -> Iterator[Finding]:
    status, nodes = job.status, len(job.record.nodes) or 1
    local, remote = status.locality.local_bytes, status.locality.remote_bytes
    if job.view.namespace and local < LOW_LOCALITY * (local + remote):
        yield Finding(
            f"{describe_bytes(remote)} of the input crossed the network",
            "the workers are not on the nodes that hold its blocks.",
            "Check the taints and free capacity of the nodes that run datanodes.",
            remote / NETWORK_BYTES_A_SECOND / nodes,
        )
    # Map output goes to disk once in any case, and its size is known once it has all been read.
    again = status.stats.get(Stat.SPILLED_BYTES, 0) - status.stats.get(Stat.SHUFFLE_BYTES, 0)
    if status.phase is JobPhase.SUCCEEDED and again > 0:
        yield Finding(
            f"Reducers spilled {describe_bytes(again)} or more to disk",
            "their partitions didn't fit in memory.",
            "Use more reducers, or more workers.slotMemory.",
            again / DISK_BYTES_A_SECOND / nodes,
        )


def _backlog(job: JobFacts) -> Iterator[Finding]:
    status, workers, bars = job.status, job.status.workers, job.record.timeline
    at_its_limit = workers.ready >= workers.wanted and workers.busy_slots == workers.slots > 0
    # Reducers that wait for the maps don't wait for a slot.
    is_mapping = status.maps.succeeded < status.maps.total
    kind, tasks = (Kind.MAP, status.maps) if is_mapping else (Kind.REDUCE, status.reduces)
    waiting = tasks.total - tasks.succeeded - tasks.running
    if job.view.namespace and at_its_limit and waiting > workers.slots:
        latest = max((bar.round for bar in bars), default=0)
        peers = [bar for bar in bars if (bar.round, bar.kind) == (latest, kind)]
        each = median_seconds(peers) or max((bar.seconds for bar in peers), default=0)
        yield Finding(
            "The job could use more workers",
            f"every slot is busy and {waiting:,} tasks are waiting.",
            "A higher spec.workers.max takes effect at once.",
            waiting * each / workers.slots,
        )
