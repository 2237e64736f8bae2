"""A job's figures in words, the same on a terminal and on a page."""

import time

from podreduce.model.quantity import describe_bytes
from podreduce.model.status import JobStatus, StepState, StepStatus
from podreduce.model.totals import Stat

_FLOWS = {
    "read": (Stat.INPUT_RECORDS, Stat.INPUT_BYTES),
    "shuffled": (Stat.SHUFFLE_RECORDS_READ, Stat.SHUFFLE_BYTES),
    "written": (Stat.OUTPUT_RECORDS, Stat.OUTPUT_BYTES),
}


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
    is_running = step.state is StepState.RUNNING or step.ended_at is None
    return (time.time() if is_running else step.ended_at or 0) - step.started_at


def count_of(count: int, noun: str) -> str:
    return f"{count:,} {noun}" + ("" if count == 1 else "s")


def flows(status: JobStatus) -> dict[str, tuple[str, str]]:
    """The records and the bytes that were read, shuffled and written."""
    stats = status.stats
    return {
        flow: (count_of(stats.get(records, 0), "record"), describe_bytes(stats.get(size, 0)))
        for flow, (records, size) in _FLOWS.items()
    }


def headline(message: str) -> str:
    """The line of an error that says most: its first, or a bare traceback's last."""
    lines = message.strip().splitlines() or [""]
    return lines[-1 if lines[0].startswith("Traceback") else 0][:300]
