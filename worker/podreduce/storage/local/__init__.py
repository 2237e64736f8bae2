"""Plain paths: a local disk, or a volume mounted in every pod."""

from podreduce.storage.local.filesystem import LocalFileSystem

__all__ = ["LocalFileSystem"]
