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
"""A dict of the job's parameters, from `-p NAME=VALUE` or the job's `params` field."""

counters: dict[str, int] = defaultdict(int)
"""Integer counters, summed over all tasks. Write `podreduce.counters["skipped"] += 1`."""

current = _Current()
file_of_call: ContextVar[str | None] = ContextVar("file_of_call")
"""Takes the place of `current.input_file` in async calls, which overlap."""


def input_file() -> str | None:
    """Returns the path of the file that the mapper's record came from, or None in a reducer.

    In a later step it returns a description, such as `the input of steps[1]`.
    """
    return file_of_call.get(current.input_file)


def earlier_counters(step: int | None = None) -> Counter[str]:
    """Returns the counter totals of the previous step, or of this step's previous repeat.

    With `step`, an index from 0, returns those of that step's last run. Missing counters are 0.
    """
    runs = [run for run in current.earlier if step in (None, run.step)]
    if step is not None and not runs:
        raise LookupError(f"step {step} has not run yet")
    return Counter(runs[-1].counters if runs else {})


def iteration() -> int:
    """Returns how many times this step has already run. It is 0 unless the step repeats."""
    return sum(run.step == current.step for run in current.earlier)


def status(text: str) -> None:
    """Shows `text` next to the task in the job's status, and resets the task's timeout."""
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
                f"a counter needs a string name and an integer value, but {name!r} is {count!r}",
            )
    return {name: operator.index(count) for name, count in counters.items()}
