"""A job on a terminal: bars while it runs, and a summary at its end."""

import sys
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, contextmanager, nullcontext

from podreduce.model.errors import Reason
from podreduce.model.quantity import GIB, describe_bytes
from podreduce.model.status import JobStatus, StepState, StepStatus
from podreduce.model.terminal import aligned, plain
from podreduce.model.totals import Stat
from podreduce.model.usage import Usage
from podreduce_operator.monitor.facts import JobFacts, Times
from podreduce_operator.monitor.findings import findings
from podreduce_operator.monitor.view import JobView
from podreduce_operator.monitor.wording import (
    count_of,
    describe_seconds,
    flows,
    had_no_tasks,
    slow_paths,
    step_figures,
    step_seconds,
)

OnProgress = Callable[[JobView], None]

MAX_BARS = 12
QUIET_SECONDS = 2
"""A local run that ends sooner prints only its summary."""


def show_progress(*, on_cluster: bool = False) -> AbstractContextManager[OnProgress]:
    if sys.stderr.isatty():
        return _bars()
    return nullcontext(_lines(quiet_seconds=0 if on_cluster else QUIET_SECONDS))


@contextmanager
def _bars() -> Iterator[OnProgress]:
    from rich.console import Console, Group
    from rich.live import Live
    from rich.progress_bar import ProgressBar
    from rich.table import Table
    from rich.text import Text

    with Live(console=Console(stderr=True), transient=True) as live:

        def update(view: JobView) -> None:
            rows, status = Table.grid(padding=(0, 2)), view.status
            first = max(0, min(status.step - MAX_BARS // 2, len(status.steps) - MAX_BARS))
            for step in status.steps[first : first + MAX_BARS]:
                done = 1 if step.state is StepState.KEPT else step.progress
                bar = ProgressBar(total=1, completed=done, width=24)
                rows.add_row(Text(plain(step.name)[:40]), bar, Text(describe_step(step)))
            live.update(Group(rows, Text(plain(status.message)[:200])))

        yield update


def _lines(quiet_seconds: float) -> OnProgress:
    """For a log: a line when the step or the activity changes, and one for each tenth."""
    last: object = None

    def update(view: JobView) -> None:
        nonlocal last
        status = view.status
        step = next((step for step in status.steps if step.state is StepState.RUNNING), None)
        activity = status.message or status.phase
        now = (activity, step and (step.name, step.runs, int(10 * step.progress)))
        if now != last and view.seconds >= quiet_seconds:
            last = now
            line = f"{activity}, step {step.name}: {describe_step(step)}" if step else activity
            print(plain(line), file=sys.stderr)

    return update


def describe_step(step: StepStatus) -> str:
    """Its progress, rate and time left, or what became of it."""
    if step.state in (StepState.WAITING, StepState.KEPT):
        return "waiting" if step.state is StepState.WAITING else "kept from an earlier run"
    seconds, records = step_seconds(step), step.stats.get(Stat.INPUT_RECORDS, 0)
    if had_no_tasks(step):
        return "needed no tasks"
    if step.state is not StepState.RUNNING:
        ending = "failed after" if step.state is StepState.FAILED else "took"
        runs = f"{step.runs} runs" if step.runs > 1 else ""
        return ", ".join(filter(None, [f"{ending} {describe_seconds(seconds)}", runs]))
    notes = [f"{step.progress:.0%}" + (f" of run {step.runs}" if step.runs > 1 else "")]
    if records and seconds > 0:
        notes.append(f"{records / seconds:,.0f} records/s")
    if step.progress and seconds >= 1:
        left = seconds / (step.runs - 1 + step.progress) * (1 - step.progress)
        notes.append(f"about {describe_seconds(max(1, round(left)))} left")
    return ", ".join(notes)


def step_rows(status: JobStatus) -> list[tuple[str, ...]]:
    """None for a job of one step, whose figures are the job's."""
    steps = status.steps if len(status.steps) > 1 else ()
    return [(f"step {step.name}", "; ".join(_step_notes(step))) for step in steps]


def _step_notes(step: StepStatus) -> Iterator[str]:
    yield describe_step(step)
    yield from (f"{name} {figure}" for name, figure in step_figures(step).items())
    yield from filter(None, [step.strategy])


def describe_times(times: Times) -> list[str]:
    parts = {name: seconds for name, seconds in times._asdict().items() if seconds >= 0.05}
    return [f"{describe_seconds(seconds)} {name}" for name, seconds in parts.items()]


def closing_summary(view: JobView) -> str:
    status = view.status
    if status.failure:
        return f"{plain(view.name)} {describe_failure(view)}"
    job = JobFacts(view)
    ending = f"{view.name} succeeded in {describe_seconds(job.seconds)}"
    tasks = ("tasks", f"{status.maps.total:,} map, {status.reduces.total:,} reduce")
    lines = aligned([*step_rows(status), tasks, *figures(status)], "  ")
    lines += [plain(str(finding)) for finding in findings(job)]
    return "\n".join([plain(f"{ending}. {status.conditions[0].message}"), *lines])


def describe_failure(view: JobView) -> str:
    failure = view.status.failure
    assert failure
    text = f"failed ({failure.reason}): {failure.message}"
    if failure.task and view.namespace:
        command = f"podreduce rerun {view.name} --namespace {view.namespace} --debug"
        text = f"{text.rstrip()}\nTo run the failed task on this machine: {command}"
    return plain(text)


def figures(status: JobStatus) -> list[tuple[str, ...]]:
    rows: list[tuple[str, ...]] = []
    rows += ((flow, ", ".join(sums)) for flow, sums in flows(status.stats).items())
    if status.locality.summary:
        rows.append(("locality", f"{status.locality.summary} of the bytes were read on their node"))
    if bad := status.stats.get(Stat.BAD_RECORDS):
        rows.append(("set aside", f"{count_of(bad, 'bad record')}, in _bad_records"))
    rows += [("slow path", text) for text in slow_paths(status.stats).values()]
    if status.failed_attempts:
        rows.append(("failed", count_of(status.failed_attempts, "attempt")))
    if status.evictions:
        rows.append(("evicted", count_of(status.evictions, "worker")))
    if status.redone_attempts:
        rows.append(("redone", f"{count_of(status.redone_attempts, 'attempt')} lost with a worker"))
    rows += usage_rows(status.usage)
    return rows + [(name, f"{count:,}") for name, count in status.counters.items()]


def usage_rows(usage: Usage) -> list[tuple[str, ...]]:
    if not usage.worker_seconds:
        return []
    cpu = f"{usage.cpu_seconds_used:,.0f} s used of {usage.cpu_seconds_reserved:,.0f} reserved"
    used, reserved = usage.memory_byte_seconds_used / GIB, usage.memory_byte_seconds_reserved / GIB
    peak = f"a slot peaked at {describe_bytes(usage.peak_slot_memory)}"
    return [("cpu", cpu), ("memory", f"{used:,.0f} GiB-s used of {reserved:,.0f} reserved; {peak}")]


def exit_code(status: JobStatus) -> int:
    if status.failure is None:
        return 0
    return 2 if status.failure.reason is Reason.INVALID_JOB else 1
