"""Carries out a decided commit on one output, for whichever run decided it."""

from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass
from typing import NamedTuple

from podreduce.model.errors import JobError
from podreduce.model.spec.output import OutputSpec
from podreduce.storage.filesystem import FileInfo
from podreduce.storage.object_store import ObjectStore
from podreduce.storage.router import Storage
from podreduce.storage.staging import appends, output
from podreduce.storage.staging.by_copy import CopyPublisher
from podreduce.storage.staging.by_rename import RenamePublisher
from podreduce.storage.staging.decision import Prepared
from podreduce.storage.staging.kept import Kept
from podreduce.storage.staging.layout import Layout, is_bad_records
from podreduce.storage.staging.manifest import DamagedStagingError, verified
from podreduce.storage.staging.publisher import Publisher
from podreduce.storage.streams import FileChangedError
from podreduce.storage.urls import join


class Decided(NamedTuple):
    """What a table's own commit is given."""

    id: str
    """The same in every repeat, and in a rerun of the job."""
    note: bytes
    """What the sink's `finish` returned."""
    parts: dict[str, FileInfo]
    """They lie under the output's folder by now, at these paths."""


CommitTable = Callable[[OutputSpec, Decided], None]


def publisher_for(layout: Layout) -> Publisher:
    if isinstance(layout.filesystem, ObjectStore):
        return CopyPublisher(layout, layout.filesystem)
    return RenamePublisher(layout)


def is_committed(layout: Layout, commit_id: str) -> bool:
    return output.is_committed(layout, commit_id) or appends.is_complete(layout, commit_id)


@dataclass(frozen=True)
class Publishing:
    storage: Storage
    layout: Layout
    commit_table: CommitTable

    def decided(self) -> Prepared | None:
        """The run's prepared commit, if that has been decided and isn't cleared away yet."""
        with suppress(FileNotFoundError, FileChangedError):
            prepared = Prepared.decode(self.layout.filesystem.read_bytes(self.layout.prepared))
            if self.storage.filesystem(prepared.decision).status(prepared.decision):
                return prepared
        return None

    def carry_out(self, prepared: Prepared) -> None:
        layout, commit_id = self.layout, prepared.commit_id
        try:
            if prepared.spec.adds:
                self._add(prepared)
            else:
                publisher_for(layout).replace(prepared)
        except JobError:
            if not is_committed(layout, commit_id):  # Or someone else was faster, and cleared up.
                raise
        except FileNotFoundError:
            pass
        if not is_committed(layout, commit_id):
            raise DamagedStagingError(f"the commit of {layout.output} lost its files")
        if prepared.spec.adds:  # An object store renames it in two steps.
            tag = appends.tag_of(layout, commit_id)
            layout.filesystem.delete(join(layout.output, appends.pending_path(tag)))
        if prepared.kept:
            Kept(layout, prepared.kept).remove_all()

    def _add(self, prepared: Prepared) -> None:
        layout, files = self.layout, prepared.files
        if appends.is_complete(layout, prepared.commit_id):
            return
        publisher_for(layout).add(prepared)
        found = layout.filesystem.each(
            layout.filesystem.status, [join(layout.output, p) for p in files]
        )
        arrived = verified(files, {p: file for p, file in zip(files, found, strict=True) if file})
        if not prepared.spec.is_folder:
            parts = {path: file for path, file in arrived.items() if not is_bad_records(path)}
            self.commit_table(prepared.spec, Decided(prepared.commit_id, prepared.note, parts))
        appends.complete(layout, appends.tag_of(layout, prepared.commit_id))
