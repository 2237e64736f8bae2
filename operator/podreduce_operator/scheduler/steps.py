"""Keeps the status's list of steps up to date. No decision depends on it."""

from typing import Any

from podreduce.model.reports import Outcome, RoundShape
from podreduce.model.status import HotKey, StepState, StepStatus
from podreduce.model.totals import COUNTER_RANGE, Totals, add_totals
from podreduce_operator.scheduler.checkpoint import Checkpoint

Steps = tuple[StepStatus, ...]


def when_planned(steps: Steps, outcome: Outcome, shape: RoundShape, now: float) -> Steps:
    """The first plan lists the steps."""
    steps = steps or tuple(StepStatus(**dict(outline)) for outline in outcome.steps)
    steps = tuple(
        step.model_copy(update={"state": StepState.KEPT}) if number in outcome.kept else step
        for number, step in enumerate(steps)
    )
    if shape.step >= len(steps) or shape.only_commits:
        return steps
    started_at = steps[shape.step].started_at or now
    strategy = steps[shape.step].strategy if shape.only_rewrites else shape.strategy
    changes = {"state": StepState.RUNNING, "strategy": strategy, "started_at": started_at}
    return _changed(steps, shape.step, changes)


def with_round(
    checkpoint: Checkpoint, totals: Totals, now: float, progress: float | None = None
) -> Steps:
    """Adds the current round's figures to those of its step's earlier runs.

    `progress` is given for a round that has not ended.
    """
    steps, shape = checkpoint.steps, checkpoint.shape
    if shape is None or shape.step >= len(steps) or shape.only_commits:
        return steps
    step = steps[shape.step]
    stats = add_totals([Totals.model_validate({"stats": step.stats}), totals]).stats
    changes: dict[str, Any] = {
        "runs": step.runs + (not shape.only_rewrites),
        "maps": step.maps + shape.maps,
        "reduces": step.reduces + shape.reduces,
        "stats": {stat: count for stat, count in stats.items() if count in COUNTER_RANGE},
    }
    ending = {"state": StepState.SUCCEEDED, "ended_at": now, "progress": 1}
    changes |= ending if progress is None else {"progress": round(progress, 4)}
    return _changed(steps, shape.step, changes)


def with_hot_key(checkpoint: Checkpoint, key: HotKey) -> Steps:
    steps, number = checkpoint.steps, checkpoint.last_step
    if number >= len(steps) or ((known := steps[number].hot_key) and known.seconds >= key.seconds):
        return steps
    return _changed(steps, number, {"hot_key": key})


def _changed(steps: Steps, number: int, changes: dict[str, Any]) -> Steps:
    return (*steps[:number], steps[number].model_copy(update=changes), *steps[number + 1 :])
