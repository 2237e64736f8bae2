"""How a reader tells that an output is in the middle of a commit, live or interrupted."""

from collections.abc import Callable, Collection

from podreduce.model.errors import JobError, Reason
from podreduce.storage.filesystem import FileSystem
from podreduce.storage.staging.layout import COMMITTING, JOURNAL, ROOT_PREFIX, root_name
from podreduce.storage.urls import join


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
        # Only a folder that a committer holds has a dot in its name, and may have a journal.
        held = [e for e in filesystem.children(root) if e.is_folder and "." in e.name]
        journals = (join(entry.url, JOURNAL) for entry in held if ".trash-" not in entry.name)
        has_journal = any(map(filesystem.status, journals))
    except JobError as error:
        if error.reason is not Reason.ACCESS_DENIED:
            raise
        raise JobError(
            Reason.BAD_INPUT,
            f"{output} is being written by another user's job, which may be in the middle of a "
            "commit. Wait for that job, or leave the folder out with `exclude`",
        ) from None
    if has_journal:
        raise _refusal(output, "its old files have left and its new ones are not there yet")


def _refusal(output: str, state: str) -> JobError:
    return JobError(
        Reason.BAD_INPUT,
        f"{output} is in the middle of a commit, so {state}. Wait for the job that writes it. If "
        "that job was killed, run it again: it first finishes or undoes the interrupted commit",
    )
