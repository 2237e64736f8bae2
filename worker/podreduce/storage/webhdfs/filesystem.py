"""HDFS as a filesystem."""

import time
from contextlib import suppress
from typing import Any

from podreduce.model.errors import JobError, Reason
from podreduce.model.spec.storage import HdfsSpec
from podreduce.storage.context import StorageContext
from podreduce.storage.filesystem import FileSystem, HdfsBlock
from podreduce.storage.streams import FileInfo, Reader, Writer
from podreduce.storage.urls import join, parse
from podreduce.storage.webhdfs.client import Client
from podreduce.storage.webhdfs.configuration import site_configuration
from podreduce.storage.webhdfs.listing import list_statuses
from podreduce.storage.webhdfs.namenode import shared_namenode
from podreduce.storage.webhdfs.permissions import HdfsPermissions
from podreduce.storage.webhdfs.reader import HdfsReader
from podreduce.storage.webhdfs.writer import HdfsWriter

_NANOSECONDS_PER_MILLISECOND = 10**6


class HdfsFileSystem(FileSystem):
    def __init__(
        self, scheme: str, authority: str, spec: HdfsSpec, context: StorageContext
    ) -> None:
        super().__init__(context)
        self._configuration = site_configuration()
        has_keytab = context.in_pod and spec.kerberos_secret is not None
        name = f"{scheme}://{authority}"
        namenode = shared_namenode(name, self._configuration, spec.user, has_keytab=has_keytab)
        self._client = Client(namenode, context)
        self._call = self._client.call
        self.permissions = HdfsPermissions(self._client, self.each)

    def status(self, url: str) -> FileInfo | None:
        with suppress(FileNotFoundError, FileExistsError):
            return _describe(url, self._client.status(url))
        return None

    def list_folder(self, url: str) -> list[FileInfo]:
        statuses = list_statuses(self._client, url)
        return [_describe(join(url, status["pathSuffix"]), status) for status in statuses]

    def blocks(self, file: FileInfo) -> list[HdfsBlock]:
        return [
            HdfsBlock(
                block.start,
                block.end - block.start,
                () if block.striped else tuple(each.replica for each in block.datanodes),
            )
            for block in self._client.locate(file, 0, file.size)
        ]

    def open(self, file: FileInfo, start: int = 0, length: int | None = None) -> Reader:
        return HdfsReader(self._client, file, start, length, self.status)

    def create(self, url: str) -> Writer:
        options = self._mode_options(0o666) | self._configuration.file_layout
        return HdfsWriter(self._client, url, options)

    def make_folders(self, url: str, mode: int = 0o777) -> None:
        self._call("PUT", url, op="MKDIRS", **self._mode_options(mode))

    def _mode_options(self, mode: int) -> dict[str, str]:
        """WebHDFS ignores the site's umask, and needs the unmasked mode to honour a default ACL."""
        masked = mode & ~self._configuration.umask
        return {"permission": f"{masked:o}", "unmaskedpermission": f"{mode:o}"}

    def rename(self, source: str, target: str) -> None:
        # Without renameoptions, a failure is silent and a folder moves into an existing one.
        self._call("PUT", source, op="RENAME", destination=parse(target).path, renameoptions="NONE")

    def replace(self, source: str, target: str) -> None:
        path = parse(target).path
        self._call("PUT", source, op="RENAME", destination=path, renameoptions="OVERWRITE")

    def delete(self, url: str) -> None:
        self._call("DELETE", url, op="DELETE", recursive="true")

    def delete_if_empty(self, url: str) -> None:
        with suppress(FileExistsError, JobError):
            self._call("DELETE", url, op="DELETE", recursive="false")

    def touch(self, url: str) -> None:
        now = time.time_ns() // _NANOSECONDS_PER_MILLISECOND
        with suppress(FileNotFoundError):
            self._call("PUT", url, op="SETTIMES", modificationtime=now)

    def is_foreign(self, url: str) -> bool:
        with suppress(FileNotFoundError, FileExistsError):
            owner: str = self._client.status(url)["owner"]
            return owner != self._client.namenode.user_name(self.context.patience)
        return False

    def check_writable(self) -> None:
        if self._client.is_gateway:
            self.status(self._client.namenode.name)  # Refused credentials would look the same.
            raise JobError(
                Reason.BAD_OUTPUT,
                f"{self._client.namenode.name} is a gateway, which lacks the calls that make a "
                "commit safe: write to the NameNode's own address",
            )


def _describe(url: str, status: dict[str, Any]) -> FileInfo:
    modified = status["modificationTime"] * _NANOSECONDS_PER_MILLISECOND
    return FileInfo(url, status["length"], modified, status["type"] == "DIRECTORY")
