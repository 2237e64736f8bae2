"""What running and submitting a job return."""

from dataclasses import dataclass
from pathlib import Path
from typing import Protocol


@dataclass(frozen=True)
class JobResult:
    """Of a job that has succeeded."""

    counters: dict[str, int]
    """The sums of `podreduce.counters` over all tasks."""
    stats: dict[str, int]
    """Records and bytes read, shuffled and written."""
    warnings: tuple[str, ...]
    seconds: float
    sample: Path | None = None
    """After a run on a sample, the folder that holds its results."""


class SubmittedJob(Protocol):
    """A job on the cluster. It goes on whether or not anyone waits for it."""

    name: str
    namespace: str

    def wait(self) -> JobResult:
        """Until the job ends, through any outage of the API server. Raises JobFailed."""
