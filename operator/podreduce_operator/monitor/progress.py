"""A job on a terminal: bars while it runs, and a summary at its end."""

import sys
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, contextmanager, nullcontext

from podreduce.model.errors import Reason
from podreduce.model.status import JobFailure, JobStatus
from podreduce.model.terminal import aligned, plain
from podreduce.model.totals import Stat
from podreduce_operator.monitor.view import JobView
from podreduce_operator.monitor.wording import count_of, describe_seconds, flows

OnProgress = Callable[[JobView], None]


def show_progress(*, lines_when_piped: bool = False) -> AbstractContextManager[OnProgress]:
    if sys.stderr.isatty():
        return _bars()
    return nullcontext(_lines() if lines_when_piped else lambda view: None)


@contextmanager
def _bars() -> Iterator[OnProgress]:
    from rich.console import Console
    from rich.progress import BarColumn, Progress, TaskProgressColumn, TextColumn

    note = TextColumn("{task.fields[note]}", markup=False)
    columns = ("{task.description}", BarColumn(), TaskProgressColumn(), note)
    with Progress(*columns, console=Console(stderr=True), transient=True) as bars:
        maps, reduces = (bars.add_task(name, total=None, note="") for name in ("map", "reduce"))

        def update(view: JobView) -> None:
            status = view.status
            for row, tasks, activity in (
                (maps, status.maps, plain(status.message)[:200]),
                (reduces, status.reduces, ""),
            ):
                note = f"{tasks.summary if tasks.total else ''}  {activity}"
                bars.update(row, total=tasks.total or None, completed=tasks.progress, note=note)

        yield update


def _lines() -> OnProgress:
    """For a scheduler's log: a line when the activity changes, and one for each tenth."""
    last: object = None

    def update(view: JobView) -> None:
        nonlocal last
        status = view.status
        tenths = [10 * t.succeeded // (t.total or 1) for t in (status.maps, status.reduces)]
        activity = status.message or status.phase
        if last != (activity, tenths):
            last = (activity, tenths)
            counts = f" (maps {status.maps.summary}, reduces {status.reduces.summary})"
            print(plain(activity + (counts if status.maps.total else "")), file=sys.stderr)

    return update


def closing_summary(view: JobView) -> str:
    status = view.status
    if status.failure:
        return f"{plain(view.name)} {describe_failure(status.failure)}"
    ending = f"{view.name} succeeded in {describe_seconds(view.seconds)}"
    tasks = ("tasks", f"{status.maps.total:,} map, {status.reduces.total:,} reduce")
    lines = aligned([tasks, *figures(status)], "  ")
    warnings = [plain(f"Warning: {warning}") for warning in status.warnings]
    return "\n".join([plain(f"{ending}. {status.conditions[0].message}"), *lines, *warnings])


def describe_failure(failure: JobFailure) -> str:
    return plain(f"failed ({failure.reason}): {failure.message}")


def figures(status: JobStatus) -> list[tuple[str, ...]]:
    rows: list[tuple[str, ...]] = [(flow, ", ".join(sums)) for flow, sums in flows(status).items()]
    if status.locality.summary:
        rows.append(("locality", f"{status.locality.summary} of the bytes were read on their node"))
    if bad := status.stats.get(Stat.BAD_RECORDS):
        rows.append(("set aside", f"{count_of(bad, 'bad record')}, in _bad_records"))
    if status.failed_attempts:
        rows.append(("failed", count_of(status.failed_attempts, "attempt")))
    return rows + [(name, f"{count:,}") for name, count in status.counters.items()]


def exit_code(status: JobStatus) -> int:
    if status.failure is None:
        return 0
    return 2 if status.failure.reason is Reason.INVALID_JOB else 1
