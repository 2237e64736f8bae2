"""Plain paths as a filesystem."""

import os
import shutil
import stat
import tempfile
from contextlib import suppress
from io import BufferedWriter
from pathlib import Path

from podreduce.model.errors import JobError, Reason
from podreduce.storage.filesystem import FileSystem
from podreduce.storage.local.errors import errors_named
from podreduce.storage.local.permissions import LocalPermissions
from podreduce.storage.streams import FileChangedError, FileInfo, Reader, Writer

DELETE_PASSES = 5
"""Another worker may be removing the same folder, or a late attempt adding to it."""


def _describe(path: str, found: os.stat_result) -> FileInfo:
    return FileInfo(path, found.st_size, found.st_mtime_ns, stat.S_ISDIR(found.st_mode))


def _describe_entry(entry: os.DirEntry[str]) -> FileInfo:
    """An entry that has just vanished, or a broken link, fails the job only if it is read."""
    try:
        return _describe(entry.path, entry.stat())
    except OSError as error:
        if not (isinstance(error, FileNotFoundError) or entry.is_symlink()):
            raise
    # With a size of 0, it would never be opened.
    return FileInfo(entry.path, 1, 0, is_broken=True)


def _refuse_broken_link(missing: str) -> None:
    """A link whose target is gone, such as an unmounted disk, doesn't show that a path is free."""
    path = Path(missing)
    while not os.path.lexists(path) and path != path.parent:
        path = path.parent
    if path.is_symlink() and not path.exists():
        message = f"{path} is a link to {path.readlink()}, which does not exist"
        raise JobError(Reason.INPUT_NOT_FOUND, message)


class LocalFileSystem(FileSystem):
    parallel_calls = 1
    permissions = LocalPermissions()

    def status(self, url: str) -> FileInfo | None:
        with errors_named(url), suppress(FileNotFoundError, NotADirectoryError):
            found = os.stat(url)  # noqa: PTH116 (a Path costs more than the call)
            if stat.S_ISREG(found.st_mode) or stat.S_ISDIR(found.st_mode):
                return _describe(url, found)
            raise JobError(Reason.BAD_INPUT, f"{url} is a pipe or a device, not a file or a folder")
        _refuse_broken_link(url)
        return None

    def list_folder(self, url: str) -> list[FileInfo]:
        folder = Path(url)
        with errors_named(url), suppress(FileNotFoundError, NotADirectoryError):
            with os.scandir(url) as entries:
                children = list(map(_describe_entry, entries))
            if folder.is_symlink() and folder.resolve() in map(Path.resolve, folder.parents):
                message = f"{url} is a symbolic link to one of its own parent folders"
                raise JobError(Reason.BAD_INPUT, message)
            return children
        _refuse_broken_link(url)
        raise FileChangedError(url, "was removed")

    def open(self, file: FileInfo, start: int = 0, length: int | None = None) -> Reader:
        return _LocalReader(file, start, self)

    def create(self, url: str) -> Writer:
        with errors_named(url):
            # A pod's node can lose power while the job goes on without it.
            return _LocalWriter(url, Path(url).open("wb"), durable=self.context.in_pod)

    def make_folders(self, url: str, mode: int = 0o777) -> None:
        with errors_named(url):
            Path(url).mkdir(mode, parents=True, exist_ok=True)

    def rename(self, source: str, target: str) -> None:
        with errors_named(source):
            Path(source).rename(target)

    def _move_if_absent(self, source: str, target: str) -> None:
        with errors_named(target):
            os.link(source, target)  # A rename would replace the target.

    def delete(self, url: str) -> None:
        path = Path(url)
        with errors_named(url):
            if path.is_symlink() or not path.is_dir():
                path.unlink(missing_ok=True)
                return
            for _ in range(DELETE_PASSES):
                shutil.rmtree(path, ignore_errors=True)
                if not path.exists():
                    return
            with suppress(FileNotFoundError):
                shutil.rmtree(path)

    def delete_if_empty(self, url: str) -> None:
        with suppress(OSError):
            Path(url).rmdir()

    def touch(self, url: str) -> None:
        with errors_named(url), suppress(FileNotFoundError):
            os.utime(url)

    def is_foreign(self, url: str) -> bool:
        with errors_named(url), suppress(FileNotFoundError, NotADirectoryError):
            owner = os.lstat(url).st_uid
            if owner == os.geteuid():
                return False
            # A network filesystem may give this user's files to another id.
            with tempfile.TemporaryFile(dir=Path(url).parent) as own:
                return owner != os.fstat(own.fileno()).st_uid
        return False

    def real_path(self, url: str) -> str:
        return os.path.realpath(url)


class _LocalReader(Reader):
    def __init__(self, file: FileInfo, start: int, filesystem: LocalFileSystem) -> None:
        super().__init__(file, start, filesystem.status, filesystem.context.traffic)
        self._descriptor: int | None = None
        self._check_unchanged()

    def _read_at(self, position: int, size: int) -> bytes:
        try:
            with errors_named(self.file.url):
                if self._descriptor is None:
                    self._descriptor = os.open(self.file.url, os.O_RDONLY)
                data = os.pread(self._descriptor, size, position)
        except FileNotFoundError:
            raise FileChangedError(self.file.url, "was removed") from None
        self._check_unchanged()
        return data

    def close(self) -> None:
        if self._descriptor is not None:
            os.close(self._descriptor)
            self._descriptor = None
        super().close()


class _LocalWriter(Writer):
    def __init__(self, url: str, file: BufferedWriter, *, durable: bool) -> None:
        super().__init__(url)
        self._file = file
        self._durable = durable

    def _send(self, data: memoryview) -> None:
        with errors_named(self.url):
            self._file.write(data)

    def _finish(self) -> None:
        with errors_named(self.url):
            self._file.flush()
            if self._durable:
                os.fsync(self._file.fileno())
            self._file.close()

    def _release(self) -> None:
        with suppress(OSError):
            self._file.close()
