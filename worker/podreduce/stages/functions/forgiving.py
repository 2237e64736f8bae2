"""Calls whose failure costs only their own record, as `maxBadRecords` allows."""

import pickle
from bdb import BdbQuit
from collections.abc import Callable, Iterator
from itertools import islice
from pathlib import Path
from tempfile import SpooledTemporaryFile
from typing import Any

from podreduce.model.errors import AttemptError
from podreduce.model.quantity import MIB
from podreduce.shuffle.scratch import writing_to
from podreduce.stages.blame import UsageError
from podreduce.stages.functions.collector import snapshot

Generator = Callable[..., Iterator[Any]]

_OUTPUTS_PER_PAGE = 32


def forgiving(
    function: Generator, set_aside: Callable[[Exception], None], scratch: Path
) -> Generator:
    """Holds back each record's outputs until it is through, so that a bad one leaves none."""

    def guarded(*arguments: Any) -> Iterator[Any]:
        try:
            outputs = map(snapshot, function(*arguments))
            first = list(islice(outputs, _OUTPUTS_PER_PAGE))
            rest = _stored(outputs, scratch) if len(first) == _OUTPUTS_PER_PAGE else ()
        except (AttemptError, UsageError, MemoryError, BdbQuit):  # Not the record's fault.
            raise
        except Exception as error:
            set_aside(error)
        else:
            yield from first
            yield from rest

    return guarded


def _stored(outputs: Iterator[Any], scratch: Path) -> Iterator[Any]:
    """Takes all of the outputs now, and keeps them on disk if they are many."""

    def read_back(pages: int) -> Iterator[Any]:
        with file:
            file.seek(0)
            for _ in range(pages):
                yield from pickle.load(file)

    file = SpooledTemporaryFile(4 * MIB, dir=str(scratch))  # noqa: SIM115 (read_back closes it)
    pages = 0
    while page := list(islice(outputs, _OUTPUTS_PER_PAGE)):
        with writing_to(scratch):
            file.write(pickle.dumps(page, pickle.HIGHEST_PROTOCOL))
        pages += 1
    return read_back(pages)
