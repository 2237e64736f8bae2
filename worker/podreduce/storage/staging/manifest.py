"""Manifests: what an attempt says that it wrote. Only what matches them is read or published."""

import json
from collections.abc import Mapping
from typing import NamedTuple

from podreduce.model.attempts import Attempt, Kind, unpack_attempts
from podreduce.model.errors import JobError, Reason
from podreduce.model.orders import RoundResult
from podreduce.model.totals import Stat
from podreduce.storage.filesystem import FileInfo
from podreduce.storage.staging.layout import Layout
from podreduce.storage.streams import FileChangedError
from podreduce.storage.urls import join

SUFFIX = ".manifest"


class StagedFile(NamedTuple):
    name: str
    """In the run's folder. That of a kept file starts with its own folder in the root."""
    size: int

    @property
    def is_kept(self) -> bool:
        return "/" in self.name

    def url(self, layout: Layout, folder: str) -> str:
        """`folder` is where the run's folder is by now."""
        return join(layout.root if self.is_kept else folder, self.name)


Manifest = dict[str, StagedFile]
"""Files by the paths that they are to have in the output."""


class PublishRefusedError(JobError):
    """This commit can never succeed, so it is given up even after the decision."""


class DamagedStagingError(PublishRefusedError):
    def __init__(self, problem: str) -> None:
        super().__init__(
            Reason.BAD_OUTPUT,
            f"{problem}, so the job's result is incomplete. Something else has changed the "
            "job's staging folder, such as a clean-up script. Run the job again",
        )


def accepted_files(layout: Layout, result: RoundResult) -> Manifest:
    """The files of a round's accepted attempts, checked against the count that they reported."""
    filesystem = layout.filesystem
    wanted = {
        f"{Attempt(result.round, kind, task, number)}{SUFFIX}"
        for kind, packed in ((Kind.MAP, result.maps), (Kind.REDUCE, result.reduces))
        for task, number in unpack_attempts(packed).items()
    }

    def read(file: FileInfo) -> Manifest:
        try:
            listed = json.loads(filesystem.read_listed(file))
            return {path: StagedFile(*staged) for path, staged in listed.items()}
        except ValueError:
            raise DamagedStagingError(f"the list of files in {file.url} is damaged") from None
        except FileChangedError:
            raise FileNotFoundError(file.url) from None

    merged: Manifest = {}
    files = (entry for entry in filesystem.children(layout.plans) if entry.name in wanted)
    for manifest in filesystem.each(read, files):
        if twice := merged.keys() & manifest.keys():
            raise JobError(Reason.BAD_OUTPUT, f"two tasks wrote {min(twice)}")
        merged |= manifest
    if len(merged) != (reported := result.totals.stats.get(Stat.STAGED_FILES, 0)):
        found = f"the manifests in {layout.plans} list {len(merged)}"
        raise DamagedStagingError(f"the tasks wrote {reported} files, but {found}")
    return merged


def verified(manifest: Manifest, found: Mapping[str, FileInfo]) -> dict[str, FileInfo]:
    """The manifest's files among `found`, which is also by path. Each must have its size."""
    for path, staged in manifest.items():
        if path not in found:
            raise DamagedStagingError(f"the staged file {path} is missing")
        if found[path].size != staged.size:
            sizes = f"{found[path].size} bytes, but its task wrote {staged.size}"
            raise DamagedStagingError(f"the staged file {path} has {sizes}")
    return {path: found[path] for path in manifest}


def locate(layout: Layout, folder: str, manifest: Manifest) -> dict[str, FileInfo]:
    """Those of the files that are in staging, by path. The run's folder is at `folder`."""
    urls = {path: file.url(layout, folder) for path, file in manifest.items()}
    folders = {url.rpartition("/")[0] for url in urls.values()}
    found = {entry.url: entry for own in folders for entry in layout.filesystem.children(own)}
    return {path: found[url] for path, url in urls.items() if url in found}
