"""How files are added to a folder exactly once, and hidden from readers until all are there.

part-00003-TAG.parquet    every added file has its commit's tag in its name
_jobs/TAG.pending         arrives before the first of them
_jobs/TAG.json            the same file, renamed after the last. It is the job's history
"""

import hashlib
import posixpath
import re
from collections.abc import Callable, Collection
from contextlib import suppress

from podreduce.model.errors import JobError
from podreduce.storage.filesystem import FileInfo, FileSystem
from podreduce.storage.staging.layout import JOBS, Layout
from podreduce.storage.urls import join

_PENDING, _DONE = ".pending", ".json"
_TAG = re.compile(r"-([0-9a-f]{24})(\.[^/]*)?$")
_PARTITIONS = re.compile(r"(/[^/]+=[^/]*)+$")


def tag_of(layout: Layout, commit_id: str) -> str:
    """Runs that share a commit id still get names of their own."""
    return _digest(commit_id) + _digest(layout.run)[:8]


def tagged(path: str, tag: str) -> str:
    folder, name = posixpath.split(path)
    stem, dot, extensions = name.partition(".")
    return posixpath.join(folder, f"{stem}-{tag}{dot}{extensions}")


def pending_path(tag: str) -> str:
    return f"{JOBS}/{tag}{_PENDING}"


def complete(layout: Layout, tag: str) -> None:
    """The one step that makes the added files count."""
    pending = join(layout.output, pending_path(tag))
    layout.filesystem.replace(pending, pending.removesuffix(_PENDING) + _DONE)


def is_complete(layout: Layout, commit_id: str) -> bool:
    done = _tags(layout.filesystem, layout.output, _DONE)
    return any(tag.startswith(_digest(commit_id)) for tag in done)


def is_under_way(filesystem: FileSystem, output: str) -> bool:
    return bool(_tags(filesystem, output, _PENDING))


def without_unfinished_appends(
    filesystem: FileSystem, url: str, find: Callable[[], list[FileInfo]], roots: Collection[str]
) -> list[FileInfo]:
    """What `find` lists under `url`, less the appends that were not complete before it began.

    `find` adds to `roots` each folder in which it sees `_jobs`.
    """

    def tags_in(folders: Collection[str], *endings: str) -> set[str]:
        def tags(folder: str) -> set[str]:
            with suppress(JobError):  # A job may be allowed to read only a partition.
                return _tags(filesystem, folder, *endings)
            return set()

        return set().union(*filesystem.each(tags, folders))

    def roots_of(files: list[FileInfo]) -> set[str]:
        folders = {file.url.rpartition("/")[0] for file in files if _TAG.search(file.url)}
        return {*roots, *(_PARTITIONS.sub("", folder) for folder in folders)} if folders else set()

    likely = {_PARTITIONS.sub("", url)}
    done, files = tags_in(likely, _DONE), find()
    if others := tags_in(roots_of(files) - likely, _DONE):
        done, files = done | others, find()
    late = tags_in(roots_of(files), _PENDING, _DONE) - done
    return [f for f in files if not (late and (found := _TAG.search(f.url)) and found[1] in late)]


def _tags(filesystem: FileSystem, output: str, *endings: str) -> set[str]:
    entries = filesystem.children(join(output, JOBS))
    return {entry.name.partition(".")[0] for entry in entries if entry.name.endswith(endings)}


def _digest(text: str) -> str:
    return hashlib.sha256(text.encode()).hexdigest()[:16]
