"""What a job's attempts did, kept within fixed bounds whatever its workers report."""

import re
from collections import Counter
from collections.abc import Mapping, Sequence
from heapq import nlargest
from itertools import islice
from typing import Any

from podreduce.model.attempts import Kind
from podreduce.model.quantity import KIB
from podreduce.model.reports import MAX_MESSAGE, Failure, Outcome
from podreduce.model.totals import Stat
from podreduce_operator.monitor.record import (
    RUNNING,
    Bar,
    DatanodeBytes,
    Error,
    NodeWork,
    Partitions,
    Record,
    pack,
)
from podreduce_operator.monitor.thinning import thin
from podreduce_operator.monitor.wording import headline
from podreduce_operator.scheduler.instructions import AttemptEnded, Verdict

MAX_BARS = 4000
MAX_ERRORS = 24
MAX_VARIANTS = 3
MAX_DESCRIBED_BARS = 40
"""Once packed, only the longest attempts keep their file and status text."""
MAX_HOSTS = 1000
MAX_ROUNDS = 8
MAX_PARTITION_SIZES = 128
# The first passes through a TaskTracker's spec. The second stays in etcd as long as the job does.
FULL_BYTES = 128 * KIB
SUMMARY_BYTES = 24 * KIB

_SHRINKABLE = ("timeline", "errors", "partitions", "nodes", "datanodes")
_DETAILS = re.compile(r"\d+|'[^']*'|\"[^\"]*\"")
"""What differs between errors that have one cause: offsets and values."""
_FRAME = re.compile(r'File "(?:[^"]*/)?([^"/]*)", line (\d+)')


class History:
    def __init__(self, created_at: float) -> None:
        self._created_at = created_at
        self._attempts = 0
        self._bars: list[Bar] = []
        self._errors: dict[str, Error] = {}
        self._nodes: dict[str, NodeWork] = {}
        self._datanode_bytes: dict[str, int] = {}
        self._datanode_hosts: dict[str, str] = {}
        self._earlier_partitions: list[Partitions] = []
        self._round = 0
        self._step: int | None = None
        self._restored: set[tuple[int, str, int, int]] = set()
        """Their workers may report them once more, to this operator."""
        self._tasks_run: dict[int, set[tuple[str, int]]] = {}
        """In the latest round. A task that runs again after that is being redone."""
        self._partition_sizes: dict[int, int] = {}

    def restore(self, record: Record) -> None:
        """Goes on from what an earlier operator had saved."""
        self._attempts = record.attempts
        self._bars = [bar for bar in record.timeline if bar.outcome != RUNNING]
        for bar in sorted(self._bars, key=lambda bar: bar.round):
            self._note_run(bar)
            self._restored.add((bar.round, bar.kind, bar.task, bar.number))
        self._errors = {_cause_of(error.step, error.message): error for error in record.errors}
        self._nodes = {work.node: work for work in record.nodes}
        self._datanode_bytes = {served.datanode: served.bytes for served in record.datanodes}
        self._earlier_partitions = list(record.partitions)
        for last in record.partitions[-1:]:
            self._round, self._step = last.round, last.step
            if last.per_size == 1:
                self._partition_sizes = {task: size for task, size in enumerate(last.sizes) if size}

    def record(self, ended: AttemptEnded) -> None:
        if not ended.has_run or ended.attempt in self._restored:
            return
        result, bar = ended.result, self.bar_of(ended)
        self._note_run(bar)
        self._attempts += 1
        self._bars.append(bar)
        if len(self._bars) > 2 * MAX_BARS:
            self._bars = thin(self._bars, MAX_BARS)
        outcome = result.outcome if result and ended.verdict is Verdict.ACCEPTED else None
        self._count_work(bar, outcome.totals.stats if outcome else {})
        if outcome:
            self._read_outcome(bar, outcome)
        elif result and result.failure:
            self._keep_error(ended, result.failure)

    def bar_of(self, ended: AttemptEnded) -> Bar:
        round_number, kind, task, _ = ended.attempt
        has_run = (kind, task) in self._tasks_run.get(round_number, ())
        return Bar(
            ended.node,
            ended.worker,
            ended.slot,
            *ended.attempt,
            ended.verdict,
            round(max(0, ended.started_at - self._created_at), 3),
            round(max(0, ended.ended_at - self._created_at), 3),
            ended.locality or "",
            ended.speculative,
            step=ended.step,
            redone=has_run and ended.verdict is not Verdict.REVOKED,
            file=ended.file,
            status=ended.status,
        )

    def _note_run(self, bar: Bar) -> None:
        if bar.outcome in (Verdict.ACCEPTED, Verdict.LOST):
            if bar.round not in self._tasks_run:
                self._tasks_run = {bar.round: set()}
            self._tasks_run[bar.round].add((bar.kind, bar.task))

    def _count_work(self, bar: Bar, stats: Mapping[Any, int]) -> None:
        if bar.node in self._nodes or len(self._nodes) < MAX_HOSTS:
            work = self._nodes.get(bar.node, NodeWork(bar.node))
            self._nodes[bar.node] = NodeWork(
                bar.node,
                work.attempts + 1,
                work.failed + (bar.outcome == Verdict.FAILED),
                round(work.seconds + bar.end - bar.start, 3),
                work.local_bytes + max(0, stats.get(Stat.LOCAL_BYTES, 0)),
                work.remote_bytes + max(0, stats.get(Stat.REMOTE_BYTES, 0)),
            )

    def _read_outcome(self, bar: Bar, outcome: Outcome) -> None:
        served, hosts = self._datanode_bytes, self._datanode_hosts
        for address, size in outcome.datanode_bytes.items():
            if address in served or len(served) < MAX_HOSTS:
                served[address] = served.get(address, 0) + max(0, size)
        if outcome.page:
            named = islice(outcome.page.datanodes, MAX_HOSTS - len(hosts))
            hosts |= {datanode.address: datanode.host for datanode in named}
        if bar.kind == Kind.REDUCE:
            if bar.round != self._round:
                self._earlier_partitions = self._partitions()
                self._round, self._partition_sizes = bar.round, {}
            size = outcome.totals.stats.get(Stat.SHUFFLE_BYTES, 0)
            self._step, self._partition_sizes[bar.task] = bar.step, max(0, size)

    def _keep_error(self, ended: AttemptEnded, failure: Failure) -> None:
        cause = _cause_of(ended.step, failure.message)
        if error := self._errors.get(cause):
            lines = [headline(error.message), *error.variants, headline(failure.message)]
            variants = tuple(dict.fromkeys(lines))[1 : MAX_VARIANTS + 1]
            self._errors[cause] = error._replace(attempts=error.attempts + 1, variants=variants)
            return
        if len(self._errors) == MAX_ERRORS:
            self._errors.popitem()  # The earliest stay, and the latest always has a place.
        self._errors[cause] = Error(
            str(ended.attempt), ended.node, failure.message, failure.log, step=ended.step
        )

    def _partitions(self) -> list[Partitions]:
        sizes = self._partition_sizes
        if not sizes:
            return self._earlier_partitions
        per_size = max(sizes) // MAX_PARTITION_SIZES + 1
        peaks = [0] * (max(sizes) // per_size + 1)
        for task, size in sizes.items():
            peaks[task // per_size] = max(peaks[task // per_size], size)
        ranked = sorted(sizes, key=sizes.__getitem__)
        median, largest = sizes[ranked[(len(ranked) - 1) // 2]], ranked[-1]
        latest = Partitions(
            self._round, len(sizes), median, sizes[largest], largest, peaks, per_size, self._step
        )
        earlier = [each for each in self._earlier_partitions if each.round != self._round]
        return [*earlier, latest][-MAX_ROUNDS:]

    def snapshot(self, running: Sequence[Bar] = ()) -> Record:
        """Everything that is kept, with the busiest nodes and datanodes first."""
        by_host: Counter[str] = Counter()
        for address, size in self._datanode_bytes.items():
            by_host[self._datanode_hosts.get(address) or address] += size
        return Record(
            self._attempts,
            (*self._bars, *running),
            tuple(self._errors.values()),
            tuple(self._partitions()),
            tuple(sorted(self._nodes.values(), key=lambda work: -work.seconds)),
            tuple(DatanodeBytes(*served) for served in by_host.most_common()),
        )


def _cause_of(step: int | None, message: str) -> str:
    """Errors are alike if one line of code raised them, with the same words."""
    return f"{step} {_DETAILS.sub('', headline(message))} {_FRAME.findall(message)[-1:]}"


def pack_within(size: int, record: Record, **about_the_job: Any) -> str:
    """Cuts whichever part takes the most room, so that no part can crowd out the others."""
    bars = thin(record.timeline, size // 32)
    described = set(nlargest(MAX_DESCRIBED_BARS, bars, key=lambda bar: bar.seconds / bar.attempts))
    bars = [bar if bar in described else bar._replace(file="", status="") for bar in bars]
    record = record._replace(timeline=_in_order(bars))
    while len(packed := pack(record, **about_the_job)) > size:
        parts: dict[str, Any] = {name: getattr(record, name) for name in _SHRINKABLE}
        sizes = {
            name: len(pack(Record()._replace(**{name: part})))
            for name, part in parts.items()
            if part
        }
        if not sizes:
            break
        record = _halve(record, max(sizes, key=sizes.__getitem__))
    return packed


def _halve(record: Record, part: str) -> Record:
    rows = getattr(record, part)
    if part == "timeline":
        rows = _in_order(thin(rows, len(rows) // 2))
    elif part == "partitions":
        rows = rows[(len(rows) + 1) // 2 :]
    elif part == "errors":
        rows = _halve_errors(rows)
    else:
        rows = rows[: len(rows) // 2]
    return record._replace(**{part: rows})


def _halve_errors(errors: tuple[Error, ...]) -> tuple[Error, ...]:
    length = max(max(len(error.message), len(error.log)) for error in errors) // 2
    if length < MAX_MESSAGE // 8:
        return errors[: len(errors) // 2]

    def ends_of(text: str) -> str:
        return f"{text[: length // 2]}\n…\n{text[-length // 2 :]}" if len(text) > length else text

    return tuple(e._replace(message=ends_of(e.message), log=e.log[-length:]) for e in errors)


def _in_order(bars: list[Bar]) -> tuple[Bar, ...]:
    """By slot and time, which also compresses best."""
    return tuple(sorted(bars, key=lambda bar: (bar.worker, bar.slot, bar.start)))
