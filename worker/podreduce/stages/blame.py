"""Failures of a job's code, told in the job's own terms and without podreduce's frames."""

import re
import reprlib
import sysconfig
import traceback
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from itertools import pairwise
from pathlib import Path

from podreduce.model.errors import AttemptError, JobError, Reason

_OUR_FRAMES = (f"{Path(__file__).parent.parent}/", "<frozen importlib", "pyarrow/")
_CALLERS = f"{Path(__file__).parent}/functions/"
_LIBRARY = re.compile(r".*/(?:site|dist)-packages/([^/]+)")
_MAX_TRACEBACK = 4000
"""Leaves room in a failure's message for the place and the record."""

_shortener = reprlib.Repr()
_shortener.maxstring = _shortener.maxother = 300
_shortener.maxdict = _shortener.maxlist = _shortener.maxtuple = 20


class UsageError(Exception):
    """The job's code broke a rule. The message goes on from "the mapper ..."."""


def show(value: object) -> str:
    return _shortener.repr(value)[:600]


def invalid_job(message: str) -> JobError:
    return JobError(Reason.INVALID_JOB, message)


@contextmanager
def blaming(culprit: str, place: Callable[[], str] = str) -> Iterator[None]:
    """Turns what `culprit` raises into the attempt's failure. `place` says what it was given."""
    try:
        yield
    except AttemptError:
        raise
    except UsageError as error:
        raise JobError(Reason.TASK_FAILED, f"{culprit} {error}\n{place()}".rstrip()) from None
    except (Exception, SystemExit) as error:
        what = f"{culprit} raised {headline(error)}"
        lines = (what, place(), _shipping_hint(error), user_traceback(error))
        raise AttemptError("\n".join(filter(None, lines))) from None


def _shipping_hint(error: BaseException) -> str:
    name = error.filename if isinstance(error, FileNotFoundError) else None
    if name and not Path(str(name)).is_absolute():
        return "Tasks run in their own folder: ship the file with `files` (--file)"
    return ""


def headline(error: BaseException) -> str:
    return f"{type(error).__name__}: {error}".removesuffix(": ").partition("\n")[0][:300]


def own_frames(files: Sequence[str]) -> list[int]:
    """Which frames of a stack, given by their files, are the job's own code and not a library's.

    An installed package is the job's own if podreduce has called it as a stage.
    """
    called = {_package(file) for caller, file in pairwise(files) if caller.startswith(_CALLERS)}
    own = {None, *called} - {"python", "podreduce", "pyarrow", "numpy"}
    ours = (depth for depth, file in enumerate(files) if _package(file) == "podreduce")
    return [n for n in range(next(ours, 0), len(files)) if _package(files[n]) in own]


def _package(file: str) -> str | None:
    if file.startswith(_OUR_FRAMES[0]):
        return "podreduce"
    if installed := _LIBRARY.match(file):
        return installed[1]
    is_built_in = file.startswith((sysconfig.get_path("stdlib"), "<frozen", "<string>"))
    return "python" if is_built_in or file.endswith((".pxi", ".pyx")) else None


def user_traceback(error: BaseException) -> str:
    summary = traceback.TracebackException.from_exception(error)
    links = [summary]
    for link in links:
        link.stack[:] = [f for f in link.stack if not f.filename.startswith(_OUR_FRAMES)]
        links += filter(None, (link.__cause__, link.__context__))
    if not (summary.stack or len(links) > 1 or isinstance(error, SyntaxError)):
        return ""
    text = "".join(line[:1000] for line in summary.format()).rstrip()
    return text if len(text) <= _MAX_TRACEBACK else f"...{text[-_MAX_TRACEBACK:]}"
