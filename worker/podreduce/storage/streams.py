"""Open files, with the checks that every storage shares."""

import io
from abc import abstractmethod
from collections.abc import Callable
from types import TracebackType
from typing import Any, NamedTuple

from podreduce.model.errors import JobError, Reason, StorageError
from podreduce.model.totals import Stat
from podreduce.storage.context import Traffic


class FileInfo(NamedTuple):
    url: str
    size: int
    modified: int
    """Nanoseconds since the epoch."""
    is_folder: bool = False
    version: bytes = b""
    """Tells contents apart, where size and time may not."""
    is_broken: bool = False
    """It was listed but can't be examined, as with a dangling link. It may stand for a folder."""

    @property
    def name(self) -> str:
        return self.url.rpartition("/")[2]


class FileChangedError(JobError):
    def __init__(self, url: str, change: str) -> None:
        super().__init__(Reason.BAD_INPUT, f"{url} {change} while the job was running")


class Reader(io.BufferedIOBase):
    """A file as it was when it was listed. `read(n)` gives n bytes, unless the file ends first.

    Close it, since the last check for a change may come then.
    """

    def __init__(
        self, file: FileInfo, start: int, status: Callable[[str], FileInfo | None], traffic: Traffic
    ) -> None:
        self.file = file
        self.traffic: Traffic | None = traffic
        self._position = start
        self._status = status

    @abstractmethod
    def _read_at(self, position: int, size: int) -> bytes:
        """Up to `size` bytes, all within the listed size. Empty if the storage has none."""

    def read(self, size: int | None = -1) -> bytes:
        left = self.file.size - self._position
        missing = left if size is None or size < 0 else min(size, left)
        pieces = []
        while missing > 0:
            piece = self._read_at(self._position, missing)
            if not piece:
                self._check_unchanged()
                raise StorageError(
                    f"{self.file.url} ended at byte {self._position} of {self.file.size}"
                )
            self._count(Stat.INPUT_BYTES, len(piece))
            self._position += len(piece)
            missing -= len(piece)
            pieces.append(piece)
        return b"".join(pieces)

    read1 = read

    def seek(self, offset: int, whence: int = io.SEEK_SET) -> int:
        position = (0, self._position, self.file.size)[whence] + offset
        if position < 0:
            raise OSError(f"{self.file.url}: can't seek before the start")
        self._position = position
        return position

    def tell(self) -> int:
        return self._position

    def readable(self) -> bool:
        return True

    def seekable(self) -> bool:
        return True

    def _count(self, stat: Stat, size: int, datanode: str | None = None) -> None:
        if self.traffic:
            self.traffic.count(stat, size, datanode)

    def _check_unchanged(self) -> None:
        now = self._status(self.file.url)
        if now is None:
            raise FileChangedError(self.file.url, "was removed")
        if now != self.file:
            raise FileChangedError(self.file.url, "changed")


class Writer(io.BufferedIOBase):
    """A file being written. Leaving its `with` block by an exception abandons it."""

    def __init__(self, url: str) -> None:
        self.url = url
        self._size = 0

    @abstractmethod
    def _send(self, data: memoryview) -> None: ...

    @abstractmethod
    def _finish(self) -> None:
        """Returns only once the whole file is stored."""

    @abstractmethod
    def _release(self) -> None:
        """Frees what the writer holds, whether it finished or not."""

    def write(self, data: Any) -> int:
        view = memoryview(data)
        if view.nbytes:
            self._send(view.cast("B"))
            self._size += view.nbytes
        return view.nbytes

    def tell(self) -> int:
        """Bytes written so far. It can be asked after closing too."""
        return self._size

    def writable(self) -> bool:
        return True

    def close(self) -> None:
        if not self.closed:
            try:
                self._finish()
            finally:
                self.abandon()

    def abandon(self) -> None:
        """Stops writing. A part of the file may remain."""
        if not self.closed:
            super().close()
            self._release()

    def __exit__(
        self,
        kind: type[BaseException] | None,
        error: BaseException | None,
        traceback: TracebackType | None,
    ) -> None:
        if error:
            self.abandon()
        self.close()

    def __del__(self) -> None:
        self.abandon()
