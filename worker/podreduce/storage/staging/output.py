"""What may be found at the output path, and what a job may replace there."""

import json
import posixpath
import re
import unicodedata
from collections.abc import Callable, Iterable
from contextlib import suppress
from urllib.parse import unquote

from podreduce.model.errors import JobError, Reason
from podreduce.model.spec.output import OutputSpec
from podreduce.storage.filesystem import FileInfo, FileSystem
from podreduce.storage.staging.layout import BAD_RECORDS, COMMITTING, HISTORY, JOBS, SUCCESS, Layout
from podreduce.storage.streams import FileChangedError
from podreduce.storage.urls import join, parse, relative_to

MARKERS = (SUCCESS, HISTORY, BAD_RECORDS)
"""What each job replaces at the top of the output, whichever partitions it writes."""

_ABANDONED_COMMIT = (
    "an earlier commit was interrupted, and its staging is gone, so some partitions may be old, "
    f"new or incomplete. Check them, and then delete the folder {COMMITTING} in the output"
)

_PART = re.compile(r"part-([mr]-)?\d{5,}([-._].*)?|\d{6}_\d+(_copy_\d+)?(\.\w+)?")
"""As podreduce, Hadoop and Spark name them, or as Hive does."""
_PADDING = re.compile(r"(?<==)0+(?=\d+$)|(?<=\d)(\.0+| 00:00:00)$")
"""What doesn't change a partition's value, as in `01`, `1.0` or a date's midnight."""
_BY_PRODUCT = re.compile(r"\..+\.crc|_(common_)?metadata|\.DS_Store")
"""Checksums and metadata that Hadoop, Spark and file browsers leave beside parts."""


def replaceable_files(layout: Layout, spec: OutputSpec) -> dict[str, FileInfo] | None:
    """The files of an earlier output that may go, or None if the path is free. Refuses the rest."""
    found = layout.filesystem.status(layout.output)
    if found is None:
        return None
    if spec.adds:
        if not found.is_folder:
            raise JobError(Reason.OUTPUT_EXISTS, f"output {layout.output} is a file, not a folder")
        return {}
    if found.is_folder and not (layout.filesystem.has_real_folders or _holds_files(layout)):
        return None
    if not spec.overwrite:
        raise already_exists(layout)
    if not found.is_folder:
        raise _refusal(layout, "it is a file, not a job's output")
    files = layout.filesystem.tree(layout.output)
    for path in files:
        if problem := _problem_with(path, spec.partition_by):
            raise _refusal(layout, problem)
    return files


def refuse_inputs_inside(
    layout: Layout,
    files: dict[str, FileInfo],
    inputs: Iterable[str],
    filesystem_of: Callable[[str], FileSystem],
) -> None:
    """One storage can go by several addresses, so a file is known by its path, size and time."""
    top = layout.filesystem.real_path(layout.output)
    for url in inputs:
        filesystem = filesystem_of(url)
        path = filesystem.real_path(url)
        inside = files.get(relative_to(top + "/", path))
        if (filesystem is layout.filesystem and f"{path}/".startswith(top + "/")) or (
            inside and (file := filesystem.status(str(parse(url)))) and file[1:] == inside[1:]
        ):
            raise _refusal(layout, f"it contains the job's own input {url}")


def is_part(name: str) -> bool:
    return bool(_PART.fullmatch(name))


def already_exists(layout: Layout) -> JobError:
    return JobError(
        Reason.OUTPUT_EXISTS,
        f"output {layout.output} already exists: remove it, or set output.overwrite or "
        "output.append",
    )


def confused_names(layout: Layout, path: str, others: Iterable[str]) -> JobError:
    """For a path that the storage finds, though it lists only `others`."""

    def folded(name: str) -> str:
        return unicodedata.normalize("NFC", name).casefold()

    for other in others:
        for ours, theirs in zip(path.split("/"), other.split("/"), strict=False):
            if ours != theirs and folded(ours) == folded(theirs):
                return JobError(
                    Reason.BAD_OUTPUT,
                    f"the disk of output {layout.output} can't tell the partitions {ours} and "
                    f"{theirs} apart: write to a case-sensitive disk, or use one letter case",
                )
            if ours != theirs:
                break
    problem = f"the storage of output {layout.output} keeps {path} under another name"
    return JobError(Reason.BAD_OUTPUT, problem)


def is_committed(layout: Layout, commit_id: str) -> bool:
    """Whether that commit has replaced the output. `commit_id` may also be a job's uid."""
    with suppress(FileNotFoundError, FileChangedError, ValueError, KeyError):
        history = json.loads(layout.filesystem.read_bytes(join(layout.output, HISTORY)))
        is_own = commit_id in (history["uid"], history.get("commit")) and "added" not in history
        return is_own and bool(layout.filesystem.status(join(layout.output, SUCCESS)))
    return False


def replaced_paths(old: Iterable[str], new: Iterable[str]) -> list[str]:
    """The old files that a partitioned job replaces: the markers, and the partitions it wrote."""
    written = {posixpath.dirname(path) for path in new}
    return [
        path
        for path in old
        if path.partition("/")[0] in MARKERS or posixpath.dirname(path) in written
    ]


def refuse_other_spellings(layout: Layout, old: Iterable[str], new: Iterable[str]) -> None:
    """A partition whose value is spelt differently would stay beside its replacement."""

    def meaning(folder: str) -> tuple[str, ...]:
        names = (_PADDING.sub("", unquote(name)) for name in folder.split("/"))
        return tuple(re.sub(r"=(True|False)$", lambda found: found[0].lower(), n) for n in names)

    written = set(map(posixpath.dirname, new))
    by_meaning = {meaning(folder): folder for folder in written}
    for folder in sorted(set(map(posixpath.dirname, old)) - written):
        if ours := by_meaning.get(meaning(folder)):
            problem = f"it has the partition {folder}, which this job names {ours}"
            raise _refusal(layout, f"{problem}. Remove the old folder, or rename it")


def _holds_files(layout: Layout) -> bool:
    """An object store may go on showing a folder whose files were all deleted."""
    return bool(layout.filesystem.walk(layout.output))


def _problem_with(path: str, partition_by: tuple[str, ...]) -> str | None:
    *folders, name = path.split("/")
    # A job may have appended to one partition's folder, which then has a `_jobs` of its own.
    if path in MARKERS or folders == [BAD_RECORDS] or folders[-1:] == [JOBS]:
        return None
    if folders == [COMMITTING]:
        return _ABANDONED_COMMIT if partition_by else None
    is_known = is_part(name) or _BY_PRODUCT.fullmatch(name) or (partition_by and name in MARKERS)
    if not is_known or not all("=" in folder[1:] and folder[0] != "." for folder in folders):
        return f"it holds {path}, which is not part of a job's output"
    columns = tuple(unquote(folder.partition("=")[0]) for folder in folders)
    if is_part(name) and partition_by and columns != partition_by:
        return f"it holds {path}, which is not partitioned by {', '.join(partition_by)}"
    return None


def _refusal(layout: Layout, problem: str) -> JobError:
    return JobError(Reason.OUTPUT_EXISTS, f"output {layout.output} can't be overwritten: {problem}")
