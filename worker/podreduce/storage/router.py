"""Chooses the filesystem for each location, by its scheme."""

from collections.abc import Hashable, Sequence
from itertools import groupby
from typing import Any

from podreduce.model.errors import JobError, Reason
from podreduce.model.spec.storage import HdfsSpec, S3Spec
from podreduce.storage.context import StorageContext
from podreduce.storage.filesystem import FileInfo, FileSystem, HdfsBlock
from podreduce.storage.globs import find_files
from podreduce.storage.local import LocalFileSystem
from podreduce.storage.streams import Reader
from podreduce.storage.urls import parse


class Storage:
    """Cheap to make: one serves one attempt, and connections are shared by the process."""

    def __init__(
        self,
        hdfs: HdfsSpec | None = None,
        s3: S3Spec | None = None,
        context: StorageContext | None = None,
    ) -> None:
        self.context = context or StorageContext()
        self.traffic = self.context.traffic
        self.snapshots: dict[Hashable, Any] = {}
        """The tables, listings and schemas that have been read through it."""
        self._hdfs = hdfs
        self._s3 = s3
        self._filesystems: dict[tuple[str, str], FileSystem] = {
            ("", ""): LocalFileSystem(self.context)
        }

    def filesystem(self, url: str) -> FileSystem:
        key = ("", "") if url.startswith("/") else parse(url)[:2]
        if key not in self._filesystems:
            self._filesystems[key] = self._connect(*key)
        return self._filesystems[key]

    def find(self, path: str) -> list[FileInfo]:
        """The visible files of a file, folder or glob, in order. An empty folder has none."""
        return find_files(self.filesystem(path), str(parse(path)))

    def locate(self, files: Sequence[FileInfo]) -> list[list[HdfsBlock]]:
        """Each file's blocks. A file that is still being written fails the job."""
        blocks: list[list[HdfsBlock]] = []
        for filesystem, run in groupby(files, lambda file: self.filesystem(file.url)):
            blocks += filesystem.each(filesystem.blocks, run)
        return blocks

    def open(self, file: FileInfo, start: int = 0, length: int | None = None) -> Reader:
        """A reader placed at `start`. It fetches `length` bytes in one go, but can go anywhere."""
        return self.filesystem(file.url).open(file, start, length)

    def _connect(self, scheme: str, authority: str) -> FileSystem:
        # Imported here, so that a job pays only for the storages that it uses.
        if scheme in ("hdfs", "webhdfs", "swebhdfs"):
            from podreduce.storage.webhdfs.filesystem import HdfsFileSystem

            return HdfsFileSystem(scheme, authority, self._hdfs or HdfsSpec(), self.context)
        if scheme in ("s3", "s3a"):
            from podreduce.storage.s3.filesystem import S3FileSystem

            return S3FileSystem(scheme, authority, self._s3 or S3Spec(), self.context)
        raise JobError(
            Reason.INVALID_JOB,
            f"{scheme}://{authority.rpartition('@')[2]} is not a supported storage: use hdfs://, "
            "webhdfs://, swebhdfs://, s3://, s3a:// or a plain path",
        )
