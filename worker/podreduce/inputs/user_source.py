"""`podreduce.Source` and `podreduce.Split`: what a job's own source of rows is made of."""

import io
from abc import ABC, abstractmethod
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any, ClassVar

import pyarrow as pa

from podreduce.inputs.listing import list_files
from podreduce.model.quantity import MIB
from podreduce.model.spec.inputs import InputSpec
from podreduce.storage import FileInfo, Storage


@dataclass(frozen=True)
class Split:
    """One task's share of a source, with what is known about it."""

    value: Any
    """What `read` gets. It must be picklable."""
    size: int = 0
    """About how many bytes it has. It decides the number of reducers, and shows in progress."""
    hosts: Sequence[str] = ()
    """Names or addresses of the nodes that hold its data. Its task prefers them."""
    version: str | None = None
    """Text that changes whenever its rows do, so that a resumed job reads it again."""


class Source(ABC):
    """Rows from anywhere. One instance plans the job, and each map task makes another."""

    may_be_empty: ClassVar[bool] = False
    """Whether a job for which there are no splits may replace an existing output."""
    _storage: Storage
    _given: InputSpec

    def __init__(self, path: str) -> None:
        self.path = path

    def schema(self) -> Mapping[str, str] | pa.Schema | None:
        """The rows' columns, as in `types` or as Arrow's. By default they follow the data."""
        return None

    def splits(self) -> Iterable[Any]:
        """Each is a `Split`, a file from `files`, or any picklable value. By default the files."""
        return self.files()

    @abstractmethod
    def read(self, split: Any) -> Iterable[dict[str, Any] | pa.RecordBatch | pa.Table]:
        """Gives one split's rows: the same ones each time, since a task may run again."""

    def files(self) -> list[FileInfo]:
        """Those that the input's `path` and `exclude` select. Each has a `url` and a `size`."""
        return list_files(self._given, self._storage)

    def open(self, file: FileInfo) -> io.BufferedReader:
        """Through the job's storage, so with its credentials and from a local datanode."""
        return io.BufferedReader(self._storage.open(file), MIB)
