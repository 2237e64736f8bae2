"""A job's files as this machine has them, and their way into storage."""

import shutil
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

from podreduce.model.errors import AttemptError, JobError, Reason
from podreduce.model.spec.job import JobSpec
from podreduce.model.spec.shipping import FileSpec
from podreduce.model.spec.storage import HdfsSpec
from podreduce.storage import Storage
from podreduce.storage.submitted import new_folder, owner_marker
from podreduce.storage.urls import join, parent_of, parse, relative_to
from podreduce.tracker.shipped_files import LEFT_BEHIND

POD_USER = "podreduce"
"""The login name in the image."""


class LocalFile(NamedTuple):
    path: Path
    name: str
    """Its place in the tasks' working folder."""
    unpack: bool


def is_plain(location: str) -> bool:
    return not parse(location).scheme


def workers_storage(spec: JobSpec) -> Storage:
    return Storage(workers_hdfs(spec), spec.s3)


def workers_hdfs(spec: JobSpec) -> HdfsSpec:
    """As the HDFS user that the job's pods are, so that each can use what the other has made."""
    hdfs = spec.hdfs
    if not (hdfs.user or hdfs.kerberos_secret):
        environment = {variable.name: variable.value for variable in spec.workers.env}
        hdfs = hdfs.model_copy(update={"user": environment.get("HADOOP_USER_NAME") or POD_USER})
    return hdfs


def local_files(entry: FileSpec) -> list[LocalFile]:
    """The file that the entry names, or those in its folder."""
    top = _top(entry)
    filesystem = Storage().filesystem(top)
    found = filesystem.status(top)
    if found is None:
        raise JobError(Reason.INVALID_JOB, f"files: {entry.path} does not exist")
    files = filesystem.walk(top, lambda n: n not in LEFT_BEHIND) if found.is_folder else [found]
    return [
        LocalFile(Path(file.url), join(_name(entry), relative_to(top, file.url)), entry.unpack)
        for file in files
    ]


class StagedFiles:
    """A hidden folder in `staging`. The job's last task removes it."""

    def __init__(self, spec: JobSpec, entries: list[FileSpec], staging: str) -> None:
        self.folder = new_folder(staging)
        self._storage = workers_storage(spec)
        self._files = {
            join(self.folder, str(number)): (entry, local_files(entry))
            for number, entry in enumerate(entries)
        }

    @property
    def entries(self) -> list[FileSpec]:
        return [
            FileSpec(path=url, name=_name(entry), unpack=entry.unpack)
            for url, (entry, files) in self._files.items()
            if files
        ]

    def upload(self) -> None:
        filesystem = self._storage.filesystem(self.folder)
        for top, (entry, files) in self._files.items():
            for file in files:
                url = join(top, relative_to(_name(entry), file.name))
                filesystem.make_folders(parent_of(url))
                with file.path.open("rb") as content, filesystem.create(url) as copy:
                    shutil.copyfileobj(content, copy)

    def give_to(self, job_uid: str) -> None:
        self._storage.filesystem(self.folder).write_bytes(owner_marker(self.folder, job_uid), b"")

    def abandon(self) -> None:
        """The upload broke off, and it is that error that must be shown."""
        with suppress(AttemptError, OSError):
            self._storage.filesystem(self.folder).delete(self.folder)


def _top(entry: FileSpec) -> str:
    path = entry.path or ""
    return str(parse(str(Path(path).expanduser()) if path.startswith("~") else path))


def _name(entry: FileSpec) -> str:
    return entry.name or Path(_top(entry)).name
