"""How a reader tells that an output is in the middle of a commit, live or interrupted."""

from collections.abc import Collection

from podreduce.model.errors import JobError, Reason
from podreduce.storage.filesystem import FileSystem
from podreduce.storage.staging.layout import COMMITTING, JOURNAL, ROOT_PREFIX, root_name
from podreduce.storage.urls import join


def refuse_unfinished_commit(filesystem: FileSystem, folder: str, names: Collection[str]) -> None:
    """`names` are those in `folder`, hidden ones included."""
    # An object store may go on showing a folder whose files were all deleted.
    if COMMITTING in names and filesystem.children(join(folder, COMMITTING)):
        raise _refusal(folder, "some of its partitions are old and some new")
    if roots := {name for name in names if name.startswith(ROOT_PREFIX)}:
        for root in sorted(roots - set(map(root_name, names))):
            if _has_journal(filesystem, join(folder, root)):
                output = join(folder, root.removeprefix(ROOT_PREFIX))
                raise _refusal(output, "its old files have left and its new ones are not there yet")


def _has_journal(filesystem: FileSystem, root: str) -> bool:
    """Only a folder that a committer holds has a dot in its name, and so may have a journal."""
    held = [entry for entry in filesystem.children(root) if entry.is_folder and "." in entry.name]
    try:
        return any(filesystem.status(join(entry.url, JOURNAL)) for entry in held)
    except JobError as error:
        if error.reason is Reason.ACCESS_DENIED:  # It is another user's overwrite.
            return True
        raise


def _refusal(output: str, state: str) -> JobError:
    return JobError(
        Reason.BAD_INPUT,
        f"{output} is in the middle of a commit, so {state}. Wait for the job that writes it. If "
        "that job was killed, run it again: it first finishes or undoes the interrupted commit",
    )
