"""A round's plan, which is written to staging once and then read by all of the round's tasks."""

import pickle
from dataclasses import dataclass
from typing import Any

from podreduce.inputs.splits import Split
from podreduce.records.shape import Shape
from podreduce.stages.context import EarlierRound
from podreduce.storage import Staging
from podreduce.tasks.host import Worker


@dataclass(frozen=True, kw_only=True)
class Plan:
    step: int
    splits: list[Split]
    reducers: int
    boundaries: list[Any]
    """For a total order."""
    shapes: dict[int, Shape]
    """Of the job's inputs, by index, as the first round resolved them. A reader class has none."""
    result: Shape
    """Of the job's output."""
    last: bool
    earlier: tuple[EarlierRound, ...]


_last_read: dict[tuple[str, int, int], Plan] = {}


def read_plan(worker: Worker, staging: Staging, round_number: int, number: int | None) -> Plan:
    assert number is not None, "a round's tasks start once its plan is accepted"
    name = (worker.job_uid, round_number, number)
    if name not in _last_read:
        _last_read.clear()
        _last_read[name] = pickle.loads(staging.read_plan(round_number, number))
    return _last_read[name]
