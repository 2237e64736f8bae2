"""The renames that put a new output in the place of the old one, and those that undo them.

Each is into or out of the folder that the committer holds, which tells how far they have got:

    new/PATH       has yet to go into the output
    old-N          has left the output
    back-N         has been taken out of the output again
    _COMMITTING/   is in the output while its partitions are being swapped
"""

import json
import posixpath
from collections.abc import Collection, Iterable
from functools import cache
from pathlib import PurePosixPath
from typing import NamedTuple, Self

from podreduce.model.errors import JobError, Reason
from podreduce.storage.filesystem import FileInfo
from podreduce.storage.staging import output
from podreduce.storage.staging.layout import (
    BAD_RECORDS,
    COMMITTING,
    HISTORY,
    JOURNAL,
    SUCCESS,
    Layout,
)
from podreduce.storage.urls import join, parent_of

NEW = "new"
WHOLE = ""
"""The path of the output itself."""


class Journal(NamedTuple):
    """Paths in the output. A path that is replaced stands in both lists."""

    outgoing: list[str]
    incoming: list[str]


def arrivals_of(layout: Layout, folders: Iterable[str]) -> dict[str, bool]:
    """The folders to move in, and whether each exists. A missing parent is moved in whole."""
    filesystem = layout.filesystem

    def list_names(folder: str) -> set[str]:
        return {entry.name for entry in filesystem.children(join(layout.output, folder))}

    names_in = cache(list_names)

    def arrival(partition: str) -> tuple[str, bool]:
        parent = WHOLE
        for name in partition.split("/"):
            path = posixpath.join(parent, name)
            if name not in names_in(parent):
                if not filesystem.status(join(layout.output, path)):
                    return path, False
                if name not in (names := list_names(parent)):  # Or an append has just made it.
                    others = (posixpath.join(parent, other) for other in names)
                    raise output.confused_names(layout, path, others)
            parent = path
        return parent, True

    names_in(WHOLE)  # Listed once, before the threads would each ask.
    return dict(filesystem.each(arrival, sorted(set(folders) - {WHOLE})))


def plan_partition_swap(layout: Layout, old: Iterable[str], new: Collection[str]) -> Journal:
    arrivals = arrivals_of(layout, set(map(posixpath.dirname, new)) - {BAD_RECORDS})
    old_tops = {path.partition("/")[0] for path in old}
    new_tops = {HISTORY, SUCCESS, *(path.partition("/")[0] for path in new)}
    return Journal(
        [*(m for m in output.MARKERS if m in old_tops), *filter(arrivals.get, arrivals)],
        [*arrivals, *(marker for marker in output.MARKERS if marker in new_tops)],
    )


class Swap:
    def __init__(self, layout: Layout, held: str, journal: Journal) -> None:
        self._layout = layout
        self._filesystem = layout.filesystem
        self._held = held
        self._old = {path: join(held, f"old-{n}") for n, path in enumerate(journal.outgoing)}
        self._back = {path: join(held, f"back-{n}") for n, path in enumerate(journal.incoming)}
        self._departed: set[str] = set()
        self._arrived: set[str] = set()

    @classmethod
    def resume(cls, layout: Layout, held: str) -> Self:
        """Recovers the state of a swap that another committer began."""
        filesystem = layout.filesystem
        journal = Journal(*json.loads(filesystem.read_bytes(join(held, JOURNAL))))
        swap = cls(layout, held, journal)
        entries = {entry.url for entry in filesystem.children(held)}
        swap._departed = {path for path, url in swap._old.items() if url in entries}
        waiting = filesystem.each(filesystem.status, map(swap._new, journal.incoming))
        # If the old files haven't left, then new ones that aren't waiting were lost, not moved.
        swap._arrived = {
            path
            for path, is_waiting in zip(journal.incoming, waiting, strict=True)
            if not is_waiting
            and swap._back[path] not in entries
            and (path in swap._departed or path not in swap._old)
        }
        return swap

    @property
    def has_begun(self) -> bool:
        """Only meaningful after `resume`."""
        is_marked = self._filesystem.status(self._published(self._layout.marker))
        return bool(self._departed or self._arrived or is_marked)

    def arrived_files(self) -> dict[str, FileInfo]:
        if not (self._arrived and self._filesystem.status(self._layout.output)):
            return {}
        return {
            path: file
            for path, file in self._filesystem.tree(self._layout.output).items()
            if path in self._arrived
            or any(str(folder) in self._arrived for folder in PurePosixPath(path).parents)
        }

    def carry_out(self) -> None:
        try:
            if WHOLE in self._back:
                self._replace(WHOLE)
                return
            self._move_out(SUCCESS)
            self._mark()
            self._filesystem.each(self._replace, self._all_but_success())
            self._unmark()
            self._replace(SUCCESS)
        except FileExistsError:
            raise output.already_exists(self._layout) from None

    def is_unfinished(self, *, is_abandoned: bool) -> bool:
        """Needs positive evidence, since a finished swap's output may have been replaced since.

        Once its job is gone, the output may have been deleted too, and must then stay deleted.
        """
        status = self._filesystem.status
        if status(self._new(SUCCESS)):
            return True
        if WHOLE in self._back:
            return not (is_abandoned or status(self._layout.output))
        return bool(status(self._published(self._layout.marker)))

    def undo(self) -> None:
        if WHOLE in self._back:
            self._restore(WHOLE)
            return
        moved = self._departed | self._arrived
        paths = [path for path in self._all_but_success() if path in moved]
        if paths and self._filesystem.status(self._layout.output):
            self._mark()
            self._filesystem.each(self._restore, paths)
        self._unmark()
        self._restore(SUCCESS)

    def _all_but_success(self) -> list[str]:
        return [path for path in self._back | self._old if path != SUCCESS]

    def _new(self, path: str) -> str:
        return join(join(self._held, NEW), path)

    def _published(self, path: str) -> str:
        return join(self._layout.output, path)

    def _move_out(self, path: str) -> None:
        if path in self._old and path not in self._departed:
            self._filesystem.rename(self._published(path), self._old[path])
            self._departed.add(path)

    def _replace(self, path: str) -> None:
        self._move_out(path)
        if path in self._back and path not in self._arrived:
            self._filesystem.rename(self._new(path), self._published(path))

    def _restore(self, path: str) -> None:
        filesystem, published = self._filesystem, self._published(path)
        if path in self._arrived and filesystem.status(published):
            filesystem.rename(published, self._back[path])
        # If someone has deleted the folder that it was in, then it goes too.
        if path in self._departed and filesystem.status(parent_of(published)):
            if filesystem.status(published) and filesystem.status(self._old[path]):
                raise JobError(
                    Reason.OUTPUT_EXISTS,
                    f"an interrupted commit left earlier output at {self._old[path]}, and "
                    f"{published} has been made since: remove one of the two",
                )
            filesystem.rename(self._old[path], published)

    def _mark(self) -> None:
        if self._filesystem.status(marker := join(self._held, COMMITTING)):
            self._filesystem.rename(marker, self._published(COMMITTING))

    def _unmark(self) -> None:
        if self._filesystem.status(self._published(self._layout.marker)):
            self._filesystem.rename(self._published(COMMITTING), join(self._held, COMMITTING))
