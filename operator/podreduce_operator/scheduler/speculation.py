"""Which attempts lag so far behind their peers that a second attempt would overtake them."""

from collections import deque
from statistics import median

from podreduce.model.reports import Phase, Progress

# Below this, reporting and starting take as long as the task.
MIN_SECONDS = 1.0
OVERDUE_FACTOR = 2.0
OVERTAKE_FACTOR = 1.5
_SAMPLES = 25


class Pace:
    """How long the latest tasks of one kind took."""

    def __init__(self) -> None:
        self._seconds: deque[float] = deque(maxlen=_SAMPLES)
        self._sizes: deque[int] = deque(maxlen=_SAMPLES)
        self.seconds: float | None = None
        """The median, once a task has finished."""

    def record(self, seconds: float, size: int) -> None:
        self._seconds.append(seconds)
        self._sizes.append(size)
        self.seconds = median(self._seconds)

    def expected(self, size: int) -> float | None:
        """A smaller task isn't expected sooner, because some of the cost is fixed."""
        if self.seconds is None:
            return None
        return self.seconds * max(1, size / max(1, median(self._sizes)))


def lag(elapsed: float, progress: Progress | None, expected: float) -> float:
    """How many seconds a new attempt is likely to save. 0 if it isn't worth a slot."""
    if elapsed < MIN_SECONDS:
        return 0
    if progress and progress.phase in (Phase.MAP, Phase.REDUCE) and progress.fraction > 0:
        remaining = min(progress.seconds, elapsed) / progress.fraction - elapsed
        if remaining > OVERTAKE_FACTOR * expected:
            return remaining - expected
    return elapsed - expected if elapsed > OVERDUE_FACTOR * expected else 0


def seconds_left(progress: Progress, expected: float | None) -> float:
    """By its peers' pace, or else by its own. 0 if there is no telling."""
    if expected is not None:
        return expected - progress.seconds
    if progress.phase in (Phase.MAP, Phase.REDUCE) and progress.fraction > 0:
        return progress.seconds / progress.fraction - progress.seconds
    return 0
