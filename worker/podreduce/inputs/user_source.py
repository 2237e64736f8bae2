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
    """The part of a custom source that one map task reads."""

    value: Any
    """The argument for `read`. It must be picklable."""
    size: int = 0
    """Its approximate size in bytes, used to choose the number of reducers and to show progress."""
    hosts: Sequence[str] = ()
    """Names or addresses of the nodes that hold its data. Its task prefers them."""
    version: str | None = None
    """A string that changes whenever its rows do, such as an ETag. Resuming compares it."""


class Source(ABC):
    """The base class for a custom input, passed as `read(path, reader=MySource)`.

    One instance plans the job, and each map task creates another. `self.path` is the input's path.
    """

    may_be_empty: ClassVar[bool] = False
    """Allows a job with no splits to overwrite an existing output."""
    _storage: Storage
    _given: InputSpec

    def __init__(self, path: str) -> None:
        self.path = path

    def schema(self) -> Mapping[str, str] | pa.Schema | None:
        """Returns a dict like `types`, or a `pyarrow.Schema`. By default, types are inferred."""
        return None

    def splits(self) -> Iterable[Any]:
        """Returns a `Split`, a file or any picklable value for each task. By default, `files()`."""
        return self.files()

    @abstractmethod
    def read(self, split: Any) -> Iterable[dict[str, Any] | pa.RecordBatch | pa.Table]:
        """Yields a split's rows as dicts or Arrow batches. A retry must yield the same rows."""

    def files(self) -> list[FileInfo]:
        """Returns the files that `path` and `exclude` select. Each has a `url` and a `size`."""
        return list_files(self._given, self._storage)

    def open(self, file: FileInfo) -> io.BufferedReader:
        """Opens one of those files for reading bytes, with the job's credentials."""
        return io.BufferedReader(self._storage.open(file), MIB)
