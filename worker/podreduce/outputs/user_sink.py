"""`podreduce.Sink`: what a job's own output is made of."""

from abc import ABC, abstractmethod
from collections.abc import Iterator
from typing import Generic, TypeVar

import pyarrow as pa

Part = TypeVar("Part")


class Sink(ABC, Generic[Part]):
    """Rows to anywhere, exactly once. Each task makes its own instance, with no arguments."""

    def check(self) -> None:
        """Raise here to fail the job before any work is done."""

    @abstractmethod
    def write(self, name: str, batches: Iterator[pa.RecordBatch]) -> Part:
        """Stores one attempt's rows where no reader sees them, and says where, as a JSON value.

        A task may be attempted several times, even at once. `name` is this attempt's alone: at
        most 40 lower-case letters, digits and underscores, which start with the job's `prefix`.
        It isn't called for a task with no rows.
        """

    @abstractmethod
    def commit(self, commit_id: str, parts: list[Part]) -> None:
        """Publishes what `write` returned in the accepted attempts, in the order of their tasks.

        It must be idempotent. It can be called again with the same `commit_id`, even at the same
        time or after `clean_up`, so record the id in the transaction that publishes the rows.
        """

    def clean_up(self, prefix: str) -> None:
        """Removes what is stored under names that start so, after a commit or a failed job."""
