"""The folder in which a resumable job keeps its work, beyond the end of a run."""

from dataclasses import dataclass

from podreduce.storage.filesystem import FileInfo
from podreduce.storage.staging import manifest
from podreduce.storage.staging.layout import KEPT_PREFIX, Layout
from podreduce.storage.staging.manifest import Manifest
from podreduce.storage.urls import join

RECORD = "job.json"
"""A kept folder without this file is removed with the rest of staging."""


@dataclass(frozen=True)
class Kept:
    layout: Layout
    key: str

    @property
    def url(self) -> str:
        return join(self.layout.root, KEPT_PREFIX + self.key)

    def list(self) -> list[FileInfo]:
        return self.layout.filesystem.children(self.url)

    def read(self, name: str) -> bytes:
        return self.layout.filesystem.read_bytes(join(self.url, name))

    def write(self, name: str, content: bytes) -> None:
        self.layout.filesystem.write_whole(join(self.url, name), content)

    def delete(self, name: str) -> None:
        self.layout.filesystem.delete(join(self.url, name))

    def exists(self, files: Manifest) -> bool:
        """Whether every file is there at its size."""
        found = manifest.locate(self.layout, self.layout.folder, files)
        return all(path in found and found[path].size == files[path].size for path in files)

    def remove_all(self) -> None:
        self.delete(RECORD)  # First, so that no run resumes from what is half deleted.
        self.layout.filesystem.delete(self.url)


def kept_folders(layout: Layout) -> list[Kept]:
    names = (entry.name for entry in layout.filesystem.children(layout.root))
    return [Kept(layout, n.removeprefix(KEPT_PREFIX)) for n in names if n.startswith(KEPT_PREFIX)]
