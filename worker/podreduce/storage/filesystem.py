"""What podreduce needs of a storage.

Every method takes whole locations. A missing path is a FileNotFoundError and one in the way is a
FileExistsError; any other trouble is an AttemptError that names the path.
"""

import math
import secrets
from abc import ABC, abstractmethod
from collections.abc import Callable, Collection, Iterable
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from typing import ClassVar, NamedTuple, TypeVar

from podreduce.storage.access import Permissions
from podreduce.storage.context import StorageContext
from podreduce.storage.streams import FileChangedError, FileInfo, Reader, Writer
from podreduce.storage.urls import join, parent_of, parse, relative_to

__all__ = ["FileInfo", "FileSystem", "HdfsBlock", "Replica"]

Item = TypeVar("Item")
Answer = TypeVar("Answer")
Inspect = Callable[[str, Collection[str]], None]
"""Called with each folder that a walk visits and all of the names in it, even unwanted ones."""


def ignore_names(folder: str, names: Collection[str]) -> None:
    pass


class Replica(NamedTuple):
    """A datanode, with the fields of `model.reports.Datanode`."""

    address: str
    host: str
    rack: str


class HdfsBlock(NamedTuple):
    start: int
    length: int
    replicas: tuple[Replica, ...]
    """Empty for an erasure-coded block, which no one datanode holds."""


class FileSystem(ABC):
    parallel_calls: ClassVar[int] = 16
    """Enough to hide a server's latency, and few enough to leave it to others too."""
    has_real_folders: ClassVar[bool] = True
    """Whether a folder can be renamed in one step, and a file needs its folder to exist."""
    largest_part: ClassVar[float] = math.inf
    """The bytes that a commit can publish as one file."""
    permissions: Permissions
    """Only where there are real folders."""

    def __init__(self, context: StorageContext) -> None:
        self.context = context

    @abstractmethod
    def status(self, url: str) -> FileInfo | None:
        """None only if the storage itself has said that nothing is there."""

    @abstractmethod
    def list_folder(self, url: str) -> list[FileInfo]:
        """Lists a folder that is known to exist, hidden names included.

        If it is gone, that is a FileChangedError, and never an empty list.
        """

    @abstractmethod
    def open(self, file: FileInfo, start: int = 0, length: int | None = None) -> Reader:
        """A reader placed at `start`. It fetches `length` bytes in one go, but can go anywhere."""

    @abstractmethod
    def create(self, url: str) -> Writer:
        """Makes or replaces a file in a folder that exists. It is whole once it is closed."""

    @abstractmethod
    def make_folders(self, url: str, mode: int = 0o777) -> None:
        """Makes a folder and its parents, where they are missing. The umask applies to `mode`."""

    @abstractmethod
    def rename(self, source: str, target: str) -> None:
        """`target` must be a free name in a folder that exists."""

    @abstractmethod
    def delete(self, url: str) -> None:
        """Removes a file or a whole folder, if it is there."""

    @abstractmethod
    def delete_if_empty(self, url: str) -> None:
        """Removes a folder, if it is there and holds nothing."""

    @abstractmethod
    def touch(self, url: str) -> None:
        """Moves `last_touched` to now. It never creates the file."""

    def check_writable(self) -> None:  # noqa: B027
        """Refuses a storage on which a commit can't be made safe."""

    def is_foreign(self, url: str) -> bool:
        """Whether something is there that another user made. False where files have no owners."""
        return False

    def last_touched(self, file: FileInfo) -> int:
        return file.modified

    def blocks(self, file: FileInfo) -> list[HdfsBlock]:
        """Empty where the storage has no blocks."""
        return []

    def real_path(self, url: str) -> str:
        """The path from the storage's root, with links followed."""
        return parse(url).path

    def children(self, url: str) -> list[FileInfo]:
        """Lists a folder that need not exist, such as one in staging. If missing, it is empty."""
        with suppress(FileChangedError):
            return self.list_folder(url)
        return []

    def walk(
        self,
        url: str,
        wanted: Callable[[str], bool] = lambda _: True,
        inspect: Inspect = ignore_names,
    ) -> list[FileInfo]:
        """The sorted files under a folder that exists. `wanted` filters entries by name."""
        files: list[FileInfo] = []
        folders = [url]
        while folders:
            listings = self.each(self.list_folder, folders)
            for folder, listing in zip(folders, listings, strict=True):
                inspect(folder, [entry.name for entry in listing])
            entries = [entry for listing in listings for entry in listing if wanted(entry.name)]
            files += [entry for entry in entries if not entry.is_folder]
            folders = [entry.url for entry in entries if entry.is_folder]
        return sorted(files)

    def tree(self, url: str) -> dict[str, FileInfo]:
        """All files under a folder, by their paths inside it."""
        return {relative_to(url, file.url): file for file in self.walk(url)}

    def read_bytes(self, url: str) -> bytes:
        """A small file of podreduce's own. It doesn't count as input."""
        file = self.status(url)
        if file is None:
            raise FileNotFoundError(url)
        return self.read_listed(file)

    def read_listed(self, file: FileInfo) -> bytes:
        """As `read_bytes`, for a file whose status is known already."""
        with self.open(file) as reader:
            reader.traffic = None
            return reader.read()

    def write_bytes(self, url: str, data: bytes) -> None:
        with self.create(url) as writer:
            writer.write(data)

    def write_whole(self, url: str, data: bytes) -> None:
        """Makes or replaces a file in one step, so that no reader sees a part of it."""
        self.replace(self._draft(url, data), url)

    def put_if_absent(self, url: str, data: bytes) -> None:
        """Makes a whole file in one step, or raises FileExistsError.

        If the storage's reply was lost, the file in the way may be the caller's own.
        """
        draft = self._draft(url, data)
        try:
            self._move_if_absent(draft, url)
        finally:
            self.delete(draft)

    def replace(self, source: str, target: str) -> None:
        """As `rename`, for a file that may take the place of another."""
        self.rename(source, target)

    def _move_if_absent(self, source: str, target: str) -> None:
        self.rename(source, target)

    def _draft(self, url: str, data: bytes) -> str:
        draft = join(parent_of(url), f".{secrets.token_hex(8)}.tmp")
        self.write_bytes(draft, data)
        return draft

    def each(self, call: Callable[[Item], Answer], items: Iterable[Item]) -> list[Answer]:
        """Maps `call` over the items in parallel. All have ended when it returns or raises."""
        items = list(items)
        if min(len(items), self.parallel_calls) <= 1:
            return self._collect(map(call, items))
        with ThreadPoolExecutor(self.parallel_calls) as pool:
            return self._collect(pool.map(call, items))

    def _collect(self, answers: Iterable[Answer]) -> list[Answer]:
        collected = []
        for answer in answers:
            collected.append(answer)
            self.context.pulse()
        return collected
