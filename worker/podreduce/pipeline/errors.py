"""What building and running a pipeline raise, and the user's line that they point at."""

import linecache
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from typing import NamedTuple

from podreduce.model.errors import JobError, Reason


class PipelineError(JobError, ValueError):
    """Raised for an error in a pipeline that is found before any data is read."""

    def __init__(self, message: str) -> None:
        super().__init__(Reason.INVALID_JOB, message)


class JobFailed(Exception):  # noqa: N818
    """Raised when a job fails. For an error in your code, the message has the traceback.

    `reason` is the failure's reason, such as `TaskFailed` or `OutputExists`. `log` holds the last
    lines that the failed attempt printed.
    """

    def __init__(self, message: str, reason: str = "", log: str = "") -> None:
        super().__init__(message)
        self.reason = reason
        self.log = log


class CallSite(NamedTuple):
    file: str
    line: int
    module: str

    @classmethod
    def of_caller(cls) -> "CallSite":
        frame = sys._getframe()
        while frame.f_back and frame.f_globals.get("__name__", "").startswith("podreduce."):
            frame = frame.f_back
        return cls(frame.f_code.co_filename, frame.f_lineno, frame.f_globals.get("__name__", ""))

    @contextmanager
    def blamed(self) -> Iterator[None]:
        try:
            yield
        except PipelineError:
            raise
        except (JobError, ValueError) as error:
            source = linecache.getline(self.file, self.line).strip()
            message = f"{self.file}, line {self.line}: {error}\n    {source}".rstrip()
            mistake = PipelineError(message)
            mistake.reason = error.reason if isinstance(error, JobError) else mistake.reason
            raise mistake from None
