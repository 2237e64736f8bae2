"""The interface of a storage that has no folders and no atomic rename."""

from abc import abstractmethod
from collections.abc import Callable
from contextlib import suppress

from podreduce.storage.filesystem import FileInfo, FileSystem

TOUCHED = ".touched"
"""The suffix of a copy whose modification time counts as the original's."""


class ObjectStore(FileSystem):
    """A file appears whole or not at all, and a folder is only the start of some names."""

    has_real_folders = False

    @abstractmethod
    def copy(self, source: str, target: str) -> None:
        """Makes or replaces `target` in one step, unless `source` is gone."""

    def rename(self, source: str, target: str) -> None:
        self.copy(source, target)
        self.delete(source)

    def write_whole(self, url: str, data: bytes) -> None:
        self.write_bytes(url, data)

    @abstractmethod
    def put_if_absent(self, url: str, data: bytes) -> None: ...

    @abstractmethod
    def delete_if(self, url: str, is_wanted: Callable[[], bool]) -> None:
        """Deletes a file. The store refuses a delete that arrives long after `is_wanted` was asked.

        Once this has returned, nothing that it sent can still take effect.
        """

    @abstractmethod
    def outlast_deletes(self) -> None:
        """Waits until every `delete_if` that has had its answer, in any process, has expired."""

    def encryption_key(self, url: str) -> str | None:
        """The key that a reader of the object needs a right to, if the store has such keys."""
        return None

    def make_folders(self, url: str, mode: int = 0o777) -> None:
        """There are none to make."""

    def touch(self, url: str) -> None:
        # Writing the file again could bring it back after it was deleted.
        with suppress(FileNotFoundError):
            self.copy(url, url + TOUCHED)

    def last_touched(self, file: FileInfo) -> int:
        return max(file.modified, (self.status(file.url + TOUCHED) or file).modified)
