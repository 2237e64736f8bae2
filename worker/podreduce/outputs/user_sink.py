"""`podreduce.Sink`: what a job's own output is made of."""

from abc import ABC, abstractmethod
from collections.abc import Iterator
from typing import Generic, TypeVar

import pyarrow as pa

Part = TypeVar("Part")


class Sink(ABC, Generic[Part]):
    """The base class for a custom exactly-once output, passed as `write(path, sink=MySink)`.

    Each task creates its own instance, with no arguments.
    """

    def check(self) -> None:
        """Raise an exception here to fail the job before any work is done."""

    @abstractmethod
    def write(self, name: str, batches: Iterator[pa.RecordBatch]) -> Part:
        """Stores one attempt's rows, hidden from readers, and returns a JSON value that says where.

        A task can have several attempts, even at the same time. `name` is unique to this attempt.
        It has at most 40 lower-case letters, digits and underscores, and starts with the job's
        `prefix`. This method isn't called for a task with no rows.
        """

    @abstractmethod
    def commit(self, commit_id: str, parts: list[Part]) -> None:
        """Publishes `parts`: what `write` returned in each task's accepted attempt, in task order.

        It must be idempotent. It can be called again with the same `commit_id`, even at the same
        time or after `clean_up`, so record the id in the transaction that publishes the rows.
        """

    def clean_up(self, prefix: str) -> None:
        """Removes what is stored under names that start with `prefix`, once the job has ended."""
