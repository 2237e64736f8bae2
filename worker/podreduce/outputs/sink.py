"""Where a step's result goes. Tasks stage parts, and the commit publishes the accepted ones."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Iterable, Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import pyarrow as pa

from podreduce.formats.faults import bad_output
from podreduce.formats.intermediate import Written
from podreduce.model.spec.output import OutputSpec
from podreduce.records.batches import decoded_slices
from podreduce.records.shape import Shape
from podreduce.storage import AttemptFolder, FileInfo, Storage
from podreduce.storage.staging.publishing import Decided


@dataclass(frozen=True)
class Resources:
    """What a sink may use of the task that runs it."""

    storage: Storage
    scratch: Path
    memory: int
    tasks: int = 1
    """How many tasks write the output."""


class Sink(ABC):
    """Each task creates its own instance. The methods are listed in the order of their calls."""

    data_folder = ""
    """The folder under the output's path into which the parts go."""
    needs_finish = True

    def __init__(self, spec: OutputSpec, resources: Resources, target: Any = None) -> None:
        self.spec = spec
        self.resources = resources
        self.target = target
        """What `check` returned. It is None in `publish`."""

    def check(self, shape: Shape) -> Any:
        """Refuses what can't work, before any work is done. Its result is kept in the plan."""
        return None

    @abstractmethod
    def write(
        self, folder: AttemptFolder, task: int, batches: Iterable[pa.RecordBatch], shape: Shape
    ) -> Written:
        """Stages one attempt's parts. Nobody sees them unless the attempt is accepted."""

    @abstractmethod
    def finish(
        self, shape: Shape, parts: Mapping[str, FileInfo], folder: AttemptFolder
    ) -> bytes | None:
        """Checks the parts together, as the last chance to refuse them.

        What it writes to `folder` is published in their place. It returns a note for `publish`.
        """

    def publish(self, decided: Decided) -> None:
        """Commits to an output that isn't a plain folder. A repeat must change nothing.

        It may run twice at once, or in a later job that finds the commit interrupted. It raises
        PublishRefusedError for a commit that must never be tried again.
        """
        raise NotImplementedError

    def clean_up(self) -> None:  # noqa: B027
        """Removes what the tasks of a job that has failed stored outside staging."""


@contextmanager
def as_bad_output(unless: Callable[[ValueError], bool] = lambda error: False) -> Iterator[None]:
    try:
        yield
    except ValueError as error:
        if unless(error):
            raise
        raise bad_output(error) from None


class Records:
    """Counts the records, and tells an error of the job's code from one of the writer's."""

    def __init__(self, batches: Iterable[pa.RecordBatch], size: Callable[[int], int]) -> None:
        """`size` gives the bytes of a batch, from its number of columns."""
        self._batches, self._size = batches, size
        self.count = 0
        self.error: ValueError | None = None

    def __iter__(self) -> Iterator[pa.RecordBatch]:
        try:
            for batch in filter(len, self._batches):
                self.count += len(batch)
                yield from decoded_slices(batch, self._size(batch.num_columns))
                del batch  # It may be huge, and so may the next.
        except ValueError as error:
            self.error = error
            raise
