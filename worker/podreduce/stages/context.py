"""What a job's code can ask about the attempt that runs it.

A slot runs one attempt at a time, so this is module state, which `enter` resets.
"""

import copy
import operator
from collections import Counter, defaultdict
from collections.abc import Callable, Mapping, Sequence
from contextvars import ContextVar
from dataclasses import dataclass
from typing import Any, NamedTuple, NoReturn

from podreduce.model.errors import JobError, Reason


class _Params(dict[str, Any]):
    def __missing__(self, name: str) -> NoReturn:
        raise KeyError(f"the job has no parameter {name!r}; it has {sorted(self) or 'none'}")


class EarlierRound(NamedTuple):
    step: int
    counters: Mapping[str, int]


@dataclass
class _Current:
    step: int = 0
    earlier: Sequence[EarlierRound] = ()
    report_status: Callable[[str], object] = len
    input_file: str | None = None


params: dict[str, Any] = _Params()
"""The job's `params`."""

counters: dict[str, int] = defaultdict(int)
"""This task's counters: `podreduce.counters["skipped"] += 1`. The job shows their sums."""

current = _Current()
file_of_call: ContextVar[str | None] = ContextVar("file_of_call")
"""Takes the place of `current.input_file` in async calls, which overlap."""


def input_file() -> str | None:
    """The path of the file that the mapper's record came from. None in a reducer."""
    return file_of_call.get(current.input_file)


def earlier_counters(step: int | None = None) -> Counter[str]:
    """The counters of the run just before this one, or of the last run of `step` (from 0).

    A counter that was not counted reads as 0.
    """
    runs = [run for run in current.earlier if step in (None, run.step)]
    if step is not None and not runs:
        raise LookupError(f"step {step} has not run yet")
    return Counter(runs[-1].counters if runs else {})


def iteration() -> int:
    """How many times this step has run before. Always 0, unless it repeats."""
    return sum(run.step == current.step for run in current.earlier)


def status(text: str) -> None:
    """Shows `text` beside the task, and tells the JobTracker that slow code is still alive."""
    current.report_status(str(text)[:200])


def enter(
    job_params: Mapping[str, Any],
    step: int,
    earlier: Sequence[EarlierRound],
    report_status: Callable[[str], object],
) -> None:
    params.clear()
    params.update(copy.deepcopy(job_params))
    counters.clear()
    current.step, current.earlier = step, earlier
    current.report_status, current.input_file = report_status, None


def checked_counters() -> dict[str, int]:
    for name, count in counters.items():
        if not isinstance(name, str) or not hasattr(count, "__index__"):
            raise JobError(
                Reason.INVALID_JOB,
                f"a counter has a text name and a whole number, but {name!r} is {count!r}",
            )
    return {name: operator.index(count) for name, count in counters.items()}
