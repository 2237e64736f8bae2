"""How readers and writers say that the data is at fault."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import NamedTuple

from podreduce.model.errors import JobError, Reason
from podreduce.model.quantity import describe_bytes


class MalformedError(Exception):
    """The bytes aren't what their format says. `named_faults` adds the file's name."""

    def __init__(self, message: str, offset: int | None = None) -> None:
        super().__init__(message)
        self.offset = offset


class TooLongError(MalformedError):
    def __init__(self, limit: int, offset: int | None = None, what: str = "a record") -> None:
        super().__init__(f"{what} is longer than maxRecordSize ({describe_bytes(limit)})", offset)
        self.what = what


@contextmanager
def named_faults(file: str) -> Iterator[None]:
    try:
        yield
    except MalformedError as error:
        raise bad_input(file, str(error), error.offset) from None


class BadRecord(NamedTuple):
    """One record that can't be decoded, in a file that can be read on past it."""

    file: str
    position: int
    data: bytes
    error: str


Reject = Callable[[BadRecord], None]


def fail_job(record: BadRecord) -> None:
    shown = f". The record: {record.data[:200]!r}" if record.data else ""
    raise bad_input(record.file, record.error + shown, record.position)


def bad_input(file: str, message: str, offset: int | None = None) -> JobError:
    place = file if offset is None else f"{file}, offset {offset}"
    return JobError(Reason.BAD_INPUT, f"{place}: {message}")


def bad_output(error: ValueError) -> JobError:
    return JobError(Reason.BAD_OUTPUT, f"can't write the output: {error}")
