"""Filesystems, replicas and staging."""

from podreduce.storage.context import StorageContext
from podreduce.storage.filesystem import FileInfo, FileSystem, HdfsBlock, Replica
from podreduce.storage.router import Storage
from podreduce.storage.staging import AttemptFolder, Staging
from podreduce.storage.streams import Reader, Writer

__all__ = [
    "AttemptFolder",
    "FileInfo",
    "FileSystem",
    "HdfsBlock",
    "Reader",
    "Replica",
    "Staging",
    "Storage",
    "StorageContext",
    "Writer",
]
