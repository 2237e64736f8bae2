"""How a reader tells that an output is in the middle of a commit, live or interrupted."""

import re
from collections.abc import Callable, Collection

from podreduce.model.errors import JobError, Reason
from podreduce.storage.filesystem import FileSystem
from podreduce.storage.staging.layout import COMMITTING, JOURNAL, ROOT_PREFIX, root_name
from podreduce.storage.urls import join

_HELD = re.compile(r"(?!kept\.)[^.]+\.(\d+|taken-\w+)")
"""A run's folder that a committer holds. No other has a journal."""


def refuse_unfinished_commit(
    filesystem: FileSystem,
    folder: str,
    names: Collection[str],
    would_read: Callable[[str], bool] = lambda name: True,
) -> None:
    """`names` are those in `folder`, hidden ones included. `would_read` judges missing ones."""
    # An object store may go on showing a folder whose files were all deleted.
    if COMMITTING in names and filesystem.children(join(folder, COMMITTING)):
        raise _refusal(folder, "some of its partitions are old and some new")
    if roots := {name for name in names if name.startswith(ROOT_PREFIX)}:
        for root in sorted(roots - set(map(root_name, names))):
            name = root.removeprefix(ROOT_PREFIX)
            if would_read(name):
                _refuse_swapped_out(filesystem, join(folder, root), join(folder, name))


def _refuse_swapped_out(filesystem: FileSystem, root: str, output: str) -> None:
    try:
        folders = (entry for entry in filesystem.children(root) if entry.is_folder)
        held = (entry.url for entry in folders if _HELD.fullmatch(entry.name))
        has_journal = any(filesystem.status(join(folder, JOURNAL)) for folder in held)
    except JobError as error:
        if error.reason is not Reason.ACCESS_DENIED:
            raise
        raise JobError(
            Reason.BAD_INPUT,
            f"{output} is being written by another user's job, which may be in the middle of a "
            "commit. Wait for that job, or leave the folder out with `exclude`",
        ) from None
    if has_journal:
        raise _refusal(output, "its old files are moved out and the new ones are not there yet")


def _refusal(output: str, state: str) -> JobError:
    return JobError(
        Reason.BAD_INPUT,
        f"{output} is in the middle of a commit, so {state}. Wait for the job that writes it. If "
        "that job was killed, run it again: it first finishes or undoes the interrupted commit",
    )
