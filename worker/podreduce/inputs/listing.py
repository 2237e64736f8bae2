"""Lists an input's files, and refuses a folder whose files alone would give a wrong result."""

import re
from collections import defaultdict
from collections.abc import Callable, Collection, Iterator
from contextlib import contextmanager
from fnmatch import fnmatchcase
from functools import partial
from itertools import compress, takewhile
from operator import eq

from podreduce.formats.faults import bad_input
from podreduce.formats.registry import format_named
from podreduce.inputs.databricks import uncommitted_files
from podreduce.model.errors import JobError, Reason, StorageError
from podreduce.model.spec.inputs import InputSpec
from podreduce.storage import FileInfo, Storage
from podreduce.storage.filesystem import FileSystem
from podreduce.storage.globs import ChooseFolders, find_files
from podreduce.storage.staging.appends import without_unfinished_appends
from podreduce.storage.staging.layout import COMMITTING, JOBS, root_name
from podreduce.storage.staging.unfinished import refuse_unfinished_commit
from podreduce.storage.urls import join, parent_of, parse

_LOGS = {
    "_delta_log": "a Delta table",
    ".hoodie": "a Hudi table",
    "_spark_metadata": "the output of a Spark streaming query",
}
_ICEBERG_FOLDER = "metadata"
_ICEBERG_FILE = re.compile(r"(v\d+|\d+-[0-9a-f-]{36})(\.gz)?\.metadata\.json(\.gz)?")
_HIVE_FOLDER = re.compile(r"(base|(delete_)?delta_\d{7,})_(\d{7}|\d{8,}_(\d{4}|v\d+))(_\w+)?")
"""Eight digits with nothing after them are more likely a date."""


def list_files(
    given: InputSpec, storage: Storage, choose: ChooseFolders | None = None
) -> list[FileInfo]:
    """A listing that left no folder out is kept for the attempt's later calls that want it all."""
    key, is_whole = ("listing", given.path, given.exclude), True

    def choose_and_note(folders: list[str]) -> list[str]:
        nonlocal is_whole
        chosen = choose(folders) if choose else folders
        is_whole &= len(chosen) == len(folders)
        return chosen

    if files := storage.snapshots.get(key):
        choose_and_note(sorted({file.url.rpartition("/")[0] for file in files}))
    if not (files and is_whole):
        files = _list(given, storage, choose and choose_and_note)
    if is_whole:
        storage.snapshots[key] = files
    return list(files)


def _list(given: InputSpec, storage: Storage, choose: ChooseFolders | None) -> list[FileInfo]:
    filesystem, url = storage.filesystem(given.path), str(parse(given.path))
    listed: dict[str, str | None] = {}
    dropped: set[str] = set()
    appended_to: set[str] = set()
    is_excluded = exclusion(given)

    def inspect(folder: str, names: Collection[str], selects: Callable[[str], bool]) -> None:
        def would_read(name: str) -> bool:
            return selects(name) and not is_excluded(join(folder, name))

        refuse_unfinished_commit(filesystem, folder, names, would_read)
        listed[folder] = _kind_of_table(filesystem, folder, names)
        dropped.update(uncommitted_files(filesystem, folder, names))
        appended_to.update([folder] if JOBS in names else [])

    def on_missing(missing: str) -> None:
        """An overwrite takes a folder away for a moment, or for good if it is killed."""
        if filesystem.has_real_folders and not is_excluded(missing):
            path = missing
            while not filesystem.status(parent := parent_of(path)) and parent != path:
                path = parent
            refuse_unfinished_commit(filesystem, parent, [root_name(path.rpartition("/")[2])])
            if filesystem.status(missing):
                raise StorageError(f"{missing} appeared while the input was being listed")

    find = partial(find_files, filesystem, url, inspect, on_missing, choose)
    files = _not_excluded(given, without_unfinished_appends(filesystem, url, find, appended_to))
    files = [file for file in files if file.url not in dropped]
    if _LOGS.keys() & url.split("/"):  # A log itself is ordinary data.
        return files
    # One file stands for each folder, since parsing a location takes time.
    examples = {file.url.rpartition("/")[0]: file.url for file in files}
    parents = _with_ancestors(set(map(parent_of, examples.values())))
    # The path may lead into a table, also through a link.
    entrances = {_real(filesystem, own) for own in parents if parent_of(own) not in listed}
    above = _with_ancestors(entrances | listed.keys()) - listed.keys()
    for folder, names in _names_of_note(filesystem, above, parents | above).items():
        inspect(folder, names, lambda name: False)
    for folder in sorted(parents | above):
        if kind := listed.get(folder):
            remedy = "podreduce can't read this table format. Export it as plain files"
            if name := table_format(filesystem, folder):
                remedy = f"Give that folder as an input's path and {format_named(name).advice}"
            raise bad_input(
                folder,
                f"it is {kind}. Reading it as plain files would return rows that were deleted or "
                f"never committed. {remedy}, or leave it out with `exclude`",
            )
    return files


def table_format(filesystem: FileSystem, url: str) -> str | None:
    """The format of the table whose folder or metadata file this is."""
    if _ICEBERG_FILE.fullmatch(url.rpartition("/")[2]):
        return "iceberg"
    if not (folder := filesystem.status(url)) or not folder.is_folder:
        return None
    if filesystem.status(join(url, "_delta_log")):
        return "delta"
    return "iceberg" if _iceberg_file(filesystem, url) else None


def table_around(filesystem: FileSystem, url: str) -> tuple[str, str] | None:
    """The folder and a description of the table with a log that is at this path, or above it."""
    folders = _with_ancestors({url, _real(filesystem, url)})
    for folder, names in _names_of_note(filesystem, folders, folders).items():
        if kind := _kind_of_table(filesystem, folder, names):
            return folder, kind
    return None


def _kind_of_table(filesystem: FileSystem, folder: str, names: Collection[str]) -> str | None:
    """Where a log decides which of the folder's files count."""
    for name in names:
        if name in _LOGS:
            return f"{_LOGS[name]} (it has {name})"
        if _HIVE_FOLDER.fullmatch(name) or name == "_orc_acid_version":
            return f"a transactional Hive table (it has {name})"
    if _ICEBERG_FOLDER in names and (file := _iceberg_file(filesystem, folder)):
        return f"an Iceberg table (it has {_ICEBERG_FOLDER}/{file})"
    return None


def _iceberg_file(filesystem: FileSystem, folder: str) -> str | None:
    with _unless_out_of_reach():
        log = filesystem.status(join(folder, _ICEBERG_FOLDER))
        for file in filesystem.children(log.url) if log and log.is_folder else ():
            if _ICEBERG_FILE.fullmatch(file.name):
                return file.name
    return None


@contextmanager
def _unless_out_of_reach() -> Iterator[None]:
    """What lies beside the input may be closed to the job, or be a broken link or a device."""
    try:
        yield
    except JobError as error:
        if error.reason not in (Reason.ACCESS_DENIED, Reason.INPUT_NOT_FOUND, Reason.BAD_INPUT):
            raise


def _real(filesystem: FileSystem, url: str) -> str:
    return str(parse(url)._replace(path=filesystem.real_path(url)))


def _with_ancestors(folders: set[str]) -> set[str]:
    found: set[str] = set()
    while folders:
        found |= folders
        folders = set(map(parent_of, folders)) - found
    return found


def _names_of_note(
    filesystem: FileSystem, folders: set[str], known: set[str]
) -> dict[str, list[str]]:
    """Asks for each name by itself, since a folder above the input may be huge or forbidden."""

    def exists(url: str) -> bool:
        with _unless_out_of_reach():
            return filesystem.status(url) is not None
        return False

    urls = [join(folder, n) for folder in folders for n in (*_LOGS, _ICEBERG_FOLDER, COMMITTING)]
    names = defaultdict(list)
    for url in (*compress(urls, filesystem.each(exists, urls)), *known):
        names[parent_of(url)].append(url.rpartition("/")[2])
    return {folder: names[folder] for folder in sorted(folders)}


def exclusion(given: InputSpec) -> Callable[[str], bool]:
    """A pattern is tried on the names of a file and its folders below the input's own path."""
    root = str(parse(given.path)).split("/")

    def is_excluded(url: str) -> bool:
        *folders, name = url.split("/")
        shared = sum(takewhile(bool, map(eq, folders, root)))
        return any(_matches([*folders[shared:], name], pattern) for pattern in given.exclude)

    return is_excluded if given.exclude else lambda url: False


def _not_excluded(given: InputSpec, found: list[FileInfo]) -> list[FileInfo]:
    is_excluded = exclusion(given)
    kept = [file for file in found if not is_excluded(file.url)]
    if found and not kept:
        raise JobError(Reason.INPUT_NOT_FOUND, f"`exclude` matches all files of {given.path}")
    return kept


def _matches(names: list[str], pattern: str) -> bool:
    wanted = pattern.strip("/").split("/")
    return any(
        all(map(fnmatchcase, names[start:], wanted))
        for start in range(len(names) - len(wanted) + 1)
    )
