"""Why an attempt failed, in the terms that decide what the JobTracker does next."""

from enum import StrEnum


class Reason(StrEnum):
    """The reason on a job's `Failed` condition."""

    INVALID_JOB = "InvalidJob"
    INPUT_NOT_FOUND = "InputNotFound"
    BAD_INPUT = "BadInput"
    OUTPUT_EXISTS = "OutputExists"
    BAD_OUTPUT = "BadOutput"
    ACCESS_DENIED = "AccessDenied"
    TASK_FAILED = "TaskFailed"
    NOT_CONVERGED = "NotConverged"
    WORKERS_LOST = "WorkersLost"
    WORKERS_NOT_STARTED = "WorkersNotStarted"
    DEADLINE_EXCEEDED = "DeadlineExceeded"
    CANCELLED = "Cancelled"


class AttemptError(Exception):
    """Fails the attempt, which is retried. The message is shown as it is, with no traceback."""


class JobError(AttemptError):
    """Fails the job at once, because no other attempt could do better."""

    def __init__(self, reason: Reason, message: str) -> None:
        super().__init__(message)
        self.reason = reason


class StorageError(AttemptError):
    """The storage is in trouble, which is no fault of the worker's node."""


class FetchError(AttemptError):
    """Another worker can't deliver its map outputs. It is replaced, at no cost to this task."""

    def __init__(self, source: str, message: str) -> None:
        super().__init__(message)
        self.source = source
