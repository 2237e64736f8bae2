"""Which step runs next, given how the earlier runs ended."""

import logging
from collections.abc import Sequence

from podreduce.model.errors import JobError, Reason
from podreduce.stages.context import EarlierRound
from podreduce.stages.declarations import Step


def next_step(steps: Sequence[Step], earlier: Sequence[EarlierRound]) -> int:
    if not earlier:
        return 0
    index, counters = earlier[-1]
    step = steps[index]
    runs = sum(run.step == index for run in earlier)
    if runs == 1 and step.while_counter and step.while_counter not in counters:
        logging.getLogger(__name__).warning(
            "steps[%d] ends after one run, which never touched its counter %r. It counted %s",
            index,
            step.while_counter,
            sorted(counters) or "nothing",
        )
    goes_on = step.while_counter is None or counters.get(step.while_counter, 0) > 0
    return index if goes_on and runs < step.repeat else index + 1


def convergence_warning(steps: Sequence[Step], earlier: Sequence[EarlierRound]) -> str:
    """Says so if a repeated step has just ended at its maximum with its counter above zero."""
    if not earlier:
        return ""
    index, counters = earlier[-1]
    step = steps[index]
    left = counters.get(step.while_counter, 0) if step.while_counter else 0
    if left <= 0 or next_step(steps, earlier) == index:
        return ""
    warning = (
        f"Step {index + 1} has not converged: after its maximum of {step.repeat} runs, the "
        f"counter {step.while_counter!r} was still {left:,}. Raise the step's repeat.max."
    )
    if step.must_converge:
        raise JobError(Reason.NOT_CONVERGED, warning)
    return warning
