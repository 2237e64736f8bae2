"""What running and submitting a job return."""

from dataclasses import dataclass
from pathlib import Path
from typing import Protocol


@dataclass(frozen=True)
class JobResult:
    """What a successful job returns."""

    counters: dict[str, int]
    """The sums of `podreduce.counters` over all tasks."""
    stats: dict[str, int]
    """Records and bytes read, shuffled and written."""
    warnings: tuple[str, ...]
    """The warnings that the job's status shows."""
    seconds: float
    """How long the job took."""
    sample: Path | None = None
    """After a run on a sample, the folder that holds its results."""


class SubmittedJob(Protocol):
    """A job on the cluster. It keeps running whether or not you wait for it."""

    name: str
    """The name of the MapReduceJob object."""
    namespace: str
    """Its namespace."""

    def wait(self) -> JobResult:
        """Waits for the job to end, and returns a `JobResult` or raises `JobFailed`.

        It survives outages of the API server.
        """
