"""Fetches `spec.files` into a worker's working folder."""

import base64
import binascii
import io
import shutil
import tarfile
import tempfile
import zipfile
import zlib
from collections.abc import Callable, Iterator
from functools import partial
from pathlib import Path, PurePosixPath
from typing import Any

from podreduce.model import mounts
from podreduce.model.errors import JobError, Reason
from podreduce.model.spec.shipping import FileSpec
from podreduce.stages.blame import invalid_job
from podreduce.storage import Storage, StorageContext
from podreduce.storage.urls import join, parse, relative_to
from podreduce.tasks.host import Worker

Source = tuple[str, Callable[[], Any]]
"""A file's path in the working folder, and how to open its content."""

LEFT_BEHIND = ("__pycache__", ".git")


def fetch_files(worker: Worker) -> None:
    folder, spec = worker.working_folder, worker.spec
    for leftover in folder.iterdir():  # Of a slot that was killed while it fetched.
        if leftover.is_dir():
            shutil.rmtree(leftover)
        else:
            leftover.unlink()
    context = StorageContext(in_pod=worker.in_pod, local_datanodes=worker.node_names)
    storage = Storage(spec.hdfs, spec.s3, context)
    for file in spec.files:
        for name, open_content in _sources(file, worker, storage):
            target = _inside(folder, name)
            try:
                if file.unpack and name != ".":
                    target.mkdir(parents=True)
                with open_content() as content:
                    (_unpack if file.unpack else _save)(content, target)
            except (FileExistsError, NotADirectoryError):
                raise invalid_job(f"files: two are named {name!r}. Give one a `name`") from None


def import_folders(worker: Worker) -> list[Path]:
    archives = (_name(file) for file in worker.spec.files if file.unpack)
    return [worker.working_folder / name for name in ("", *archives)]


def _name(file: FileSpec) -> str:
    return file.name or (PurePosixPath(parse(file.path).path).name if file.path else "")


def _sources(file: FileSpec, worker: Worker, storage: Storage) -> Iterator[Source]:
    name = _name(file)
    if file.path:
        yield from _stored(file.path, name, storage)
    elif file.config_map:
        yield from _mounted(file.config_map, name, worker)
    else:
        yield name, partial(io.BytesIO, _inline(file))


def _stored(path: str, name: str, storage: Storage) -> Iterator[Source]:
    url = str(parse(path))
    filesystem = storage.filesystem(url)
    found = filesystem.status(url)
    if found is None:
        raise JobError(Reason.INPUT_NOT_FOUND, f"files: {url} does not exist")
    files = filesystem.walk(url, lambda n: n not in LEFT_BEHIND) if found.is_folder else [found]
    for file in files:
        yield join(name, relative_to(url, file.url)), partial(storage.open, file)


def _mounted(config_map: str, name: str, worker: Worker) -> Iterator[Source]:
    if not worker.in_pod:
        raise invalid_job(
            f"files: ConfigMap {config_map} exists only on a cluster. For a local run, ship the "
            "files by their `path`"
        )
    for key in sorted(Path(mounts.CONFIG_MAPS, config_map).iterdir()):
        if not key.name.startswith(".."):  # The kubelet's own folders.
            yield str(PurePosixPath(name, key.name)), partial(key.open, "rb")


def _inline(file: FileSpec) -> bytes:
    if file.base64 is None:
        return (file.text or "").encode()
    try:
        return base64.b64decode("".join(file.base64.split()), validate=True)
    except (binascii.Error, ValueError) as error:
        raise invalid_job(f"files: {file.name} is not in base64: {error}") from None


def _inside(folder: Path, name: str) -> Path:
    path = PurePosixPath(name)
    if path.is_absolute() or ".." in path.parts:
        raise invalid_job(f"files: {name!r} would be outside the working folder")
    return folder / path


def _save(content: Any, target: Path) -> None:
    target.parent.mkdir(parents=True, exist_ok=True)
    with target.open("xb") as saved:
        shutil.copyfileobj(content, saved)
    target.chmod(0o755)  # Storage keeps no modes, and any file may be a command's script.


def _unpack(content: Any, target: Path) -> None:
    with tempfile.TemporaryFile(dir=target) as archive:
        shutil.copyfileobj(content, archive)
        archive.seek(0)
        try:
            (_unpack_tar if tarfile.is_tarfile(archive) else _unpack_zip)(archive, target)
        except (tarfile.TarError, zipfile.BadZipFile, zlib.error, EOFError) as error:
            message = f"files: {target.name} can't be unpacked as a tar or zip archive: {error}"
            raise invalid_job(message) from None


def _unpack_tar(archive: Any, target: Path) -> None:
    """By hand, since Debian 12's Python has no safe `extractall`."""
    with tarfile.open(fileobj=archive) as members:
        for member in members:
            if member.isfile() or member.islnk():
                _save(members.extractfile(member), _inside(target, member.name))
        # Last, so that nothing is written through one.
        for link in filter(tarfile.TarInfo.issym, members):
            path = _inside(target, link.name)
            if not (path.parent / link.linkname).resolve().is_relative_to(target.resolve()):
                raise invalid_job(f"files: the link {link.name!r} would lead outside its folder")
            path.parent.mkdir(parents=True, exist_ok=True)
            path.symlink_to(link.linkname)


def _unpack_zip(archive: Any, target: Path) -> None:
    with zipfile.ZipFile(archive) as members:
        for member in members.infolist():
            if not member.is_dir():
                with members.open(member) as content:
                    _save(content, _inside(target, member.filename))
