"""Keeps the status's list of steps up to date. No decision depends on it."""

from typing import Any

from podreduce.model.reports import Outcome, RoundShape
from podreduce.model.status import StepState, StepStatus
from podreduce.model.totals import COUNTER_RANGE, Totals, add_totals
from podreduce_operator.scheduler.checkpoint import Checkpoint

Steps = tuple[StepStatus, ...]

MAX_STEP_COUNTERS = 500
"""Over all steps. It keeps the job's object small."""


def when_planned(steps: Steps, outcome: Outcome, shape: RoundShape, now: float) -> Steps:
    """The first plan lists the steps."""
    steps = steps or tuple(StepStatus(**dict(outline)) for outline in outcome.steps)
    steps = tuple(
        step.model_copy(update={"state": StepState.KEPT}) if number in outcome.kept else step
        for number, step in enumerate(steps)
    )
    ending = {"state": StepState.SUCCEEDED, "started_at": now, "ended_at": now, "progress": 1}
    for number in outcome.skipped.keys() & range(len(steps)):
        steps = _changed(steps, number, ending | {"strategy": outcome.skipped[number]})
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
    earlier = Totals.model_validate({"stats": step.stats, "counters": step.counters})
    sums = add_totals([earlier, totals])
    room = MAX_STEP_COUNTERS - sum(len(other.counters) for other in steps if other is not step)
    counters = sums.counters if len(sums.counters) <= room else {}
    changes: dict[str, Any] = {
        "runs": step.runs + (not shape.only_rewrites),
        "maps": step.maps + shape.maps,
        "reduces": step.reduces + shape.reduces,
        "stats": {str(stat): count for stat, count in sums.stats.items() if count in COUNTER_RANGE},
        "counters": {name: count for name, count in counters.items() if count in COUNTER_RANGE},
    }
    ending = {"state": StepState.SUCCEEDED, "ended_at": now, "progress": 1}
    changes |= ending if progress is None else {"progress": round(progress, 4)}
    return _changed(steps, shape.step, changes)


def with_remarks(checkpoint: Checkpoint, outcome: Outcome) -> Steps | None:
    """Keeps a step's slowest key and its first bad record. None if the outcome adds neither."""
    steps, number, key = checkpoint.steps, checkpoint.last_step, outcome.hot_key
    if number >= len(steps):
        return None
    changes: dict[str, Any] = {}
    if key and not ((known := steps[number].hot_key) and known.seconds >= key.seconds):
        changes["hot_key"] = key
    if outcome.bad_record and not steps[number].bad_record:
        changes["bad_record"] = outcome.bad_record
    return _changed(steps, number, changes) if changes else None


def with_suspension(steps: Steps, seconds: float) -> Steps:
    return tuple(
        step.model_copy(update={"suspended_seconds": step.suspended_seconds + seconds})
        if step.state is StepState.RUNNING
        else step
        for step in steps
    )


def _changed(steps: Steps, number: int, changes: dict[str, Any]) -> Steps:
    return (*steps[:number], steps[number].model_copy(update=changes), *steps[number + 1 :])
