"""Copies the part of a table's log that one version needs to a local folder, for deltalake.

deltalake can't be handed a filesystem, and its own would bypass the job's storage settings.
"""

import json
import re
import shutil
from collections import Counter
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from tempfile import TemporaryDirectory
from urllib.parse import unquote

import pyarrow.parquet as pq
from deltalake import DeltaTable
from deltalake.exceptions import DeltaError

from podreduce.formats.faults import bad_input
from podreduce.formats.lake.data_files import listed
from podreduce.formats.lake.table import NoTableError
from podreduce.model.errors import JobError, Reason
from podreduce.storage import FileInfo, Storage
from podreduce.storage.urls import join

LOG = "_delta_log"
_SIDECARS = "_sidecars"
_COMMIT = re.compile(r"\d{20}\.json")
_CHECKPOINT = re.compile(r"(\d{20})\.checkpoint(?:\.\d{10}\.(\d{10})|(\.[\w-]+))?\.(parquet|json)")


@contextmanager
def local_log(
    storage: Storage, root: str, version: int | None
) -> Iterator[tuple[DeltaTable, Path]]:
    """The table as deltalake sees it, and the copy of its log."""
    filesystem, log = storage.filesystem(root), join(root, LOG)
    needed = _needed(root, filesystem.children(log), version)
    with TemporaryDirectory(prefix="podreduce-delta-") as folder:
        copy = Path(folder, LOG)
        (copy / _SIDECARS).mkdir(parents=True)

        def fetch(file: FileInfo, to: Path = copy) -> None:
            with filesystem.open(file) as reader, (to / file.name).open("wb") as writer:
                reader.traffic = None
                shutil.copyfileobj(reader, writer)

        filesystem.each(fetch, needed)
        try:
            names = [name for file in needed for name in _sidecars_of(copy / file.name)]
            urls = [join(log, f"{_SIDECARS}/{unquote(name)}") for name in names]
            filesystem.each(lambda url: fetch(listed(storage, url), copy / _SIDECARS), urls)
            yield DeltaTable(folder), copy
        except (DeltaError, ValueError) as error:
            problem = str(error).partition("\n")[0]  # A Rust backtrace may follow.
            problem = problem.replace(f"file://{folder}", root).replace(folder, root)
            raise bad_input(root, f"its Delta log can't be read: {problem:.1000}") from None


def _needed(root: str, files: list[FileInfo], version: int | None) -> list[FileInfo]:
    """The latest whole checkpoint that is not past the version, and the commits from there on."""
    commits = {int(file.name[:20]): file for file in files if _COMMIT.fullmatch(file.name)}
    parts = {file: match.groups() for file in files if (match := _CHECKPOINT.fullmatch(file.name))}
    counts = Counter(parts.values())
    whole = {int(key[0]): key for key, count in counts.items() if count == int(key[1] or 1)}
    if not commits and not whole:
        raise NoTableError(f"there is no Delta log at {join(root, LOG)}")
    latest = max([*commits, *whole])
    version = latest if version is None else version
    start = max((number for number in whole if number <= version), default=-1)
    if version > latest or not all(n in commits for n in range(start + 1, version + 1)):
        problem = f"the latest is {latest}" if version > latest else ("log files are missing")
        raise JobError(Reason.INPUT_NOT_FOUND, f"{root} has no version {version}: {problem}")
    checkpoint = [file for file, key in parts.items() if key == whole.get(start)]
    return checkpoint + [file for number, file in commits.items() if start <= number <= version]


def _sidecars_of(file: Path) -> list[str]:
    """A V2 checkpoint may keep its list of data files in other files."""
    if not _CHECKPOINT.fullmatch(file.name):
        return []
    if file.suffix == ".json":
        actions = list(map(json.loads, file.read_bytes().splitlines()))
    else:
        actions = pq.ParquetFile(file).read(["sidecar"]).drop_null().to_pylist()
    return [action["sidecar"]["path"] for action in actions if "sidecar" in action]
