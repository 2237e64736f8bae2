"""What a job's status and history say together. The pages and the terminal both show these."""

from collections import defaultdict
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field
from functools import cached_property
from typing import NamedTuple

from podreduce.model.attempts import Kind
from podreduce.model.status import JobPhase, StepStatus
from podreduce_operator.monitor.record import RUNNING, Bar, Error, Partitions
from podreduce_operator.monitor.view import JobView
from podreduce_operator.scheduler.instructions import Verdict
from podreduce_operator.scheduler.summary import seconds_of

SLOW_FACTOR = 3
"""Times the median, past which a task is a straggler."""


class Times(NamedTuple):
    """They add up to the job's duration."""

    running: float
    """With at least one attempt under way."""
    waiting: float
    suspended: float


class Straggler(NamedTuple):
    bar: Bar
    seconds: float
    """Without a reducer's wait for the maps, as is `median`."""
    median: float
    lost: float
    """How much sooner the job would have got on without it."""


@dataclass
class StepFacts:
    """With no `status`, it holds what belongs to no step."""

    number: int | None
    status: StepStatus | None
    bars: list[Bar] = field(default_factory=list)
    errors: list[Error] = field(default_factory=list)
    partitions: list[Partitions] = field(default_factory=list)

    @cached_property
    def runs(self) -> dict[int, int]:
        """Each run's number, from 1, by the number that its attempts' names start with."""
        rounds = {each.round for each in self.bars} | {each.round for each in self.partitions}
        return {number: run for run, number in enumerate(sorted(rounds), 1)}

    @property
    def tasks(self) -> list[Bar]:
        """The attempts that have a bar of their own, the longest first."""
        own = (b for b in self.bars if b.attempts == 1 and b.kind in (Kind.MAP, Kind.REDUCE))
        return sorted(own, key=lambda bar: -bar.seconds)

    def straggler(self) -> Straggler | None:
        runs = defaultdict(list)
        for bar in self.bars:
            if bar.outcome in (Verdict.ACCEPTED, RUNNING):
                runs[bar.round].append(bar)
        found = (each for bars in runs.values() for each in _stragglers(bars))
        return max(found, key=lambda each: each.lost, default=None)


class JobFacts:
    def __init__(self, view: JobView) -> None:
        self.view, self.status, self.record = view, view.status, view.record()
        self.steps = [StepFacts(*numbered) for numbered in enumerate(self.status.steps)]
        self.rest = StepFacts(None, None)
        by_number = {step.number: step for step in self.steps}
        for bar in self.record.timeline:
            by_number.get(bar.step, self.rest).bars.append(bar)
        for error in self.record.errors:
            by_number.get(error.step, self.rest).errors.append(error)
        for sizes in self.record.partitions:
            by_number.get(sizes.step, self.rest).partitions.append(sizes)
        # A status gives its times in whole seconds.
        self.seconds = max([view.seconds, *(bar.end for bar in self.record.timeline)])

    @cached_property
    def times(self) -> Times:
        status, running, reached = self.status, 0.0, 0.0
        for start, end in sorted((bar.start, bar.end) for bar in self.record.timeline):
            running += max(0, end - max(start, reached))
            reached = max(reached, end)
        suspended = status.suspended_seconds
        if status.phase is JobPhase.SUSPENDED and status.conditions:
            since = seconds_of(status.conditions[0].last_transition_time) - self.view.created_at
            suspended += self.seconds - since
        suspended = max(0, min(suspended, self.seconds - running))
        return Times(running, self.seconds - running - suspended, suspended)

    @property
    def lacks_attempts(self) -> bool:
        """The operator restarted before it had saved them."""
        bars, status = self.record.timeline, self.status
        accepted = sum(bar.attempts for bar in bars if bar.outcome == Verdict.ACCEPTED)
        is_whole = status.phase.finished and sum(b.attempts for b in bars) >= self.record.attempts
        return is_whole and accepted < status.maps.succeeded + status.reduces.succeeded


def slots_of(bars: Iterable[Bar]) -> int:
    return len({(bar.worker, bar.slot) for bar in bars}) or 1


def median_seconds(bars: Iterable[Bar]) -> float | None:
    """Of the accepted attempts. A joined bar stands for several of equal length."""
    lengths = sorted(
        (bar.seconds / bar.attempts, bar.attempts)
        for bar in bars
        if bar.outcome == Verdict.ACCEPTED
    )
    before = sum(count for _, count in lengths) / 2
    return next((seconds for seconds, count in lengths if (before := before - count) <= 0), None)


def _stragglers(run: list[Bar]) -> Iterator[Straggler]:
    """The slowest map and the slowest reducer of one run of a step, if they are far behind."""
    maps = [bar for bar in run if bar.kind == Kind.MAP]
    maps_end = max((bar.end for bar in maps), default=0)
    reduces = [
        bar._replace(start=min(bar.end, max(bar.start, maps_end)))
        for bar in run
        if bar.kind == Kind.REDUCE
    ]
    for bars in (maps, reduces):
        slowest = max((b for b in bars if b.attempts == 1), key=lambda b: b.seconds, default=None)
        median = median_seconds(bars)
        if slowest and median is not None and slowest.seconds > SLOW_FACTOR * median:
            ends = (bar.end for bar in bars if bar.seconds / bar.attempts <= SLOW_FACTOR * median)
            excess = slowest.seconds - median
            # It holds its slot throughout, and every slot once the other tasks have ended.
            lost = max(excess / slots_of(bars), min(excess, slowest.end - max(ends)))
            yield Straggler(slowest, slowest.seconds, median, lost)
