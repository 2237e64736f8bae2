"""A job's figures in words, the same on a terminal and on a page."""

import time
from collections import Counter
from collections.abc import Mapping

from podreduce.model.quantity import describe_bytes
from podreduce.model.slow_paths import SlowPath
from podreduce.model.status import StepState, StepStatus
from podreduce.model.totals import Stat

Stats = Mapping[str, int]


def describe_seconds(seconds: float) -> str:
    if seconds < 1:
        return f"{round(max(0, seconds), 3 if seconds < 0.1 else 2):g} s"
    if seconds < 60:
        return f"{seconds:.1f}".removesuffix(".0") + " s"
    minutes, hours, days = (int(seconds // unit) for unit in (60, 3600, 86_400))
    amounts = ((days, "d"), (hours % 24, "h"), (minutes % 60, "min"), (int(seconds % 60), "s"))
    largest = 0 if days else 1 if hours else 2
    return " ".join(f"{amount} {unit}" for amount, unit in amounts[largest:][:2] if amount)


def step_seconds(step: StepStatus) -> float:
    if step.started_at is None:
        return 0
    ended_at = None if step.state is StepState.RUNNING else step.ended_at
    return (ended_at or time.time()) - step.started_at - step.suspended_seconds


def had_no_tasks(step: StepStatus) -> bool:
    return step.state is StepState.SUCCEEDED and not (step.maps or step.reduces)


def count_of(count: int, noun: str) -> str:
    return f"{count:,} {noun}" + ("" if count == 1 else "s")


def flows(stats: Stats) -> dict[str, tuple[str, str]]:
    """A job's records and bytes. What its steps pass to each other is neither read nor written."""
    count = Counter(stats)
    amounts = {
        "read": (
            count[Stat.INPUT_RECORDS] - count[Stat.INTERMEDIATE_RECORDS_READ],
            count[Stat.INPUT_BYTES] - count[Stat.INTERMEDIATE_BYTES_READ],
        ),
        "shuffled": (count[Stat.SHUFFLE_RECORDS_READ], count[Stat.SHUFFLE_BYTES]),
        "between steps": (
            count[Stat.INTERMEDIATE_RECORDS_WRITTEN],
            count[Stat.INTERMEDIATE_BYTES_WRITTEN],
        ),
        "written": (count[Stat.OUTPUT_RECORDS], count[Stat.OUTPUT_BYTES]),
    }
    if not any(amounts["between steps"]):
        del amounts["between steps"]
    return {flow: _amount(*amount) for flow, amount in amounts.items()}


def slow_paths(stats: Stats) -> dict[SlowPath, str]:
    """Says how many records took each, and why."""
    counts = {path: stats[path] for path in SlowPath if stats.get(path)}
    return {path: f"{count_of(count, 'record')} {path.reason}" for path, count in counts.items()}


def step_figures(step: StepStatus) -> dict[str, str]:
    """Those that it has, by name."""
    count, figures = Counter(step.stats), {}
    if not step.maps:
        return {}
    out = (
        (Stat.OUTPUT_RECORDS, Stat.OUTPUT_BYTES)
        if step.output
        else (Stat.INTERMEDIATE_RECORDS_WRITTEN, Stat.INTERMEDIATE_BYTES_WRITTEN)
    )
    shuffled = (Stat.SHUFFLE_RECORDS_READ, Stat.SHUFFLE_BYTES)
    for name, (records, size) in {
        "in": (Stat.INPUT_RECORDS, Stat.INPUT_BYTES),
        "shuffled": shuffled,
        "out": out,
    }.items():
        if name != "shuffled" or step.reduces:
            figures[name] = ", ".join(_amount(count[records], count[size]))
    if count[Stat.SPILLED_BYTES]:
        figures["spilled"] = describe_bytes(count[Stat.SPILLED_BYTES])
    if from_hdfs := count[Stat.LOCAL_BYTES] + count[Stat.REMOTE_BYTES]:
        figures["locality"] = f"{100 * count[Stat.LOCAL_BYTES] // from_hdfs}%"
    if count[Stat.BAD_RECORDS]:
        figures["set aside"] = count_of(count[Stat.BAD_RECORDS], "bad record")
    return figures


def _amount(records: int, size: int) -> tuple[str, str]:
    return count_of(records, "record"), describe_bytes(size)


def headline(message: str) -> str:
    """The line of an error that says most: its first, or a bare traceback's last."""
    lines = message.strip().splitlines() or [""]
    return lines[-1 if lines[0].startswith("Traceback") else 0][:300]
