"""The renames that add a commit's files to an output.

What is still in `new/` is what is left to do. Nothing is ever undone, and each rename happens once,
so several committers can do it at the same time.
"""

from collections.abc import Iterable
from contextlib import suppress
from itertools import chain

from podreduce.storage.filesystem import FileInfo
from podreduce.storage.staging.layout import JOBS, SUCCESS, Layout
from podreduce.storage.urls import join, relative_to


def find_anywhere(layout: Layout, new: str, paths: Iterable[str]) -> dict[str, FileInfo]:
    """Those of the files that are waiting or have arrived. It looks in the order of their moves."""
    status, paths = layout.filesystem.status, list(paths)
    found = layout.filesystem.each(
        lambda p: status(join(new, p)) or status(join(layout.output, p)), paths
    )
    return {path: file for path, file in zip(paths, found, strict=True) if file}


def merge(layout: Layout, new: str) -> None:
    """`_jobs` goes first, since it hides the parts from readers, and `_SUCCESS` goes last."""
    filesystem = layout.filesystem

    def move_in(entry: FileInfo) -> list[FileInfo]:
        """If the output has such a folder already, it returns what has to move into that."""
        target = join(layout.output, relative_to(new, entry.url))
        with suppress(FileNotFoundError):
            if not entry.is_folder:
                filesystem.replace(entry.url, target)
                return []
            if not filesystem.status(target):
                with suppress(FileExistsError):
                    filesystem.rename(entry.url, target)
        return filesystem.children(entry.url)

    top = move_in(FileInfo(new, 0, 0, is_folder=True))
    first, last = ([entry for entry in top if entry.name == name] for name in (JOBS, SUCCESS))
    for entries in (first, [entry for entry in top if entry.name not in (JOBS, SUCCESS)], last):
        while entries:
            entries = list(chain.from_iterable(filesystem.each(move_in, entries)))
