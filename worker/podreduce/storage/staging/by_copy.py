"""The commit on an object store, which has no atomic rename to use as a lock.

A copy fails once its source is gone, and that is what stops a late committer. The decision to
publish is a copy of the job's claim, so none is made after the claim is deleted. From the decision
on, the commit only goes forward: any process that finds it, even to discard the job, finishes it.
With several outputs the job's decision comes first, and the prepared commit is what is copied.

A delete has no source, so it expires instead. A committer gives notice before it deletes, and asks
before each delete whether they are all done. Whoever publishes first says that they are, then looks
for notices: either the deleter stops, or its notice is seen and its last delete is waited out.

    RUN/journal-N     what commit attempt N would copy and delete
    RUN.decided-N     that journal is to be carried out
    RUN/marker-N      is copied to the output's `_COMMITTING/`, until the parts are in place
    RUN.deleting-X    a delete request may be in flight
    RUN/deleted       the old files are gone, and no delete may start
"""

import json
import posixpath
import uuid
from collections.abc import Iterable, Mapping
from contextlib import suppress
from functools import partial
from typing import NamedTuple

from podreduce.model.errors import JobError, Reason
from podreduce.model.quantity import describe_bytes
from podreduce.model.spec.output import OutputSpec
from podreduce.storage.filesystem import FileInfo
from podreduce.storage.object_store import ObjectStore
from podreduce.storage.staging import output
from podreduce.storage.staging.decision import Prepared
from podreduce.storage.staging.layout import COMMITTING, JOBS, JOURNAL, SUCCESS, Layout, run_of
from podreduce.storage.staging.manifest import (
    DamagedStagingError,
    Manifest,
    StagedFile,
    locate,
    verified,
)
from podreduce.storage.staging.publisher import Commit
from podreduce.storage.streams import FileChangedError
from podreduce.storage.urls import join

DECIDED = ".decided-"
DELETING = ".deleting-"
DELETED = "deleted"
MARKER = "marker"


class Journal(NamedTuple):
    incoming: dict[str, str]
    """The names of staged files, by their paths in the output."""
    stale: list[str]
    """Paths in the output that are deleted and not replaced."""
    sizes: list[int] | None = None
    """Those of the incoming files. A journal that release 0.1 stored has none."""


class CopyPublisher:
    def __init__(self, layout: Layout, store: ObjectStore) -> None:
        self._layout = layout
        self._store = store
        self._verified: set[int] = set()
        """The attempts whose files this publisher has verified itself."""

    def claim(self, content: bytes) -> None:
        self._store.write_bytes(self._layout.claim, content)

    def check_access(self, spec: OutputSpec, old: Mapping[str, FileInfo]) -> None:
        """The partitions to replace aren't known yet, so only the newest part is checked."""
        by_age = sorted(old, key=lambda path: old[path].modified)
        parts = [path for path in by_age if output.is_part(posixpath.basename(path))]
        self._refuse_other_keys(parts[-1:] if spec.partition_by else parts)

    def _refuse_other_keys(self, replaced: Iterable[str]) -> None:
        """New objects get the bucket's default encryption. One part of each folder is looked at."""
        store, layout = self._store, self._layout
        parts = [path for path in replaced if output.is_part(posixpath.basename(path))]
        samples = [
            join(layout.output, p) for p in {posixpath.dirname(p): p for p in parts}.values()
        ]
        for url, key in zip(samples, store.each(store.encryption_key, samples), strict=True):
            if key and key != store.encryption_key(layout.claim):
                raise JobError(
                    Reason.ACCESS_DENIED,
                    f"output {layout.output} can't be overwritten: {url} is encrypted with the "
                    f"key {key}, and the new parts would not be. Make that key the bucket's "
                    "default, or remove the old output first",
                )

    def publish(self, commit: Commit) -> None:
        try:
            decision = self._decision() or self._decide(self.prepare(commit), self._layout.claim)
        except JobError:
            # What is in the way may be the work of an earlier committer, who decided meanwhile.
            if not (earlier := self._decision()):
                raise
            decision = earlier
        self._carry_out(decision)

    def replace(self, prepared: Prepared) -> None:
        self._carry_out(self._decision() or self._decide(prepared, self._layout.prepared))

    def add(self, prepared: Prepared) -> None:
        journal = self._read_journal(prepared.number)
        first = [path for path in journal.incoming if path.startswith(JOBS + "/")]
        last = journal.incoming.keys() & {SUCCESS}
        for paths in (first, journal.incoming.keys() - {*first, *last}, last):
            self._store.each(partial(self._copy, journal), sorted(paths))

    def clear(self, *, is_abandoned: bool = False) -> None:
        store, layout = self._store, self._layout
        store.delete(layout.claim)
        store.delete(layout.plans)
        entries = self._entries()
        decisions = [entry.url for entry in entries if _is_decision(entry)]
        if decisions:
            # Someone else was faster, or else nobody can finish it, and the output stays marked.
            with suppress(FileNotFoundError, FileChangedError, DamagedStagingError):
                self._carry_out(decisions[0])
        for url in decisions + [entry.url for entry in entries if not _is_decision(entry)]:
            store.delete(url)

    def _entries(self) -> list[FileInfo]:
        entries = self._store.children(self._layout.root)
        return [entry for entry in entries if run_of(entry) == self._layout.run]

    def _decision(self) -> str | None:
        return next((entry.url for entry in self._entries() if _is_decision(entry)), None)

    def prepare(self, commit: Commit) -> Prepared:
        store, layout, number = self._store, self._layout, commit.number
        prepared = commit.finished(
            layout.folder, locate(layout, layout.folder, commit.record.files)
        )
        files = dict(prepared.files)
        self._refuse_too_large(files)
        for path, content in commit.markers.items():
            files[path] = StagedFile(f"{posixpath.basename(path)}-{number}", len(content))
            store.write_bytes(join(layout.folder, files[path].name), content)
        old = list(output.replaceable_files(layout, commit.spec) or ())
        if old:
            self._rehearse_delete(join(layout.folder, f"rehearsal-{number}"))
        replaced = old
        if commit.spec.partition_by:
            output.refuse_other_spellings(layout, old, files)
            replaced = output.replaced_paths(old, files)
        self._refuse_other_keys(replaced)
        journal = Journal(
            incoming={path: file.name for path, file in files.items()},
            stale=[path for path in replaced if path not in files],
            sizes=[file.size for file in files.values()],
        )
        store.write_bytes(join(layout.folder, f"{MARKER}-{number}"), b"")
        store.write_bytes(join(layout.folder, f"{JOURNAL}-{number}"), json.dumps(journal).encode())
        self._verified.add(number)
        return prepared

    def _decide(self, prepared: Prepared, source: str) -> str:
        decision = f"{self._layout.folder}{DECIDED}{prepared.number}"
        self._store.copy(source, decision)
        return decision

    def _read_journal(self, number: int) -> Journal:
        layout = self._layout
        content = self._store.read_bytes(join(layout.folder, f"{JOURNAL}-{number}"))
        journal = Journal(*json.loads(content))
        if journal.sizes and number not in self._verified:
            staged = map(StagedFile, journal.incoming.values(), journal.sizes)
            files = dict(zip(journal.incoming, staged, strict=True))
            verified(files, locate(layout, layout.folder, files))
        return journal

    def _refuse_too_large(self, files: Manifest) -> None:
        for path, file in files.items():
            if file.size > self._store.largest_part:
                raise JobError(
                    Reason.BAD_OUTPUT,
                    f"{path} has grown past the {describe_bytes(self._store.largest_part)} that "
                    "the store can copy: use more reducers, or declare output.columns and types",
                )

    def _rehearse_delete(self, url: str) -> None:
        """Finds out before the decision whether the store accepts presigned deletes."""
        self._store.write_bytes(url, b"")
        self._store.delete_if(url, lambda: True)

    def _file_of(self, decision: str, kind: str) -> str:
        return join(self._layout.folder, f"{kind}-{_number_of(decision)}")

    def _carry_out(self, decision: str) -> None:
        store, layout = self._store, self._layout
        if output.is_committed(layout, layout.job_uid):
            return
        journal = self._read_journal(_number_of(decision))
        self._replace_files(journal, decision)
        store.copy(decision, join(layout.folder, DELETED))
        if any(DELETING in entry.name for entry in self._entries()):
            store.outlast_deletes()
        # Its source goes first, so that no late committer can bring the marker back.
        store.delete(self._file_of(decision, MARKER))
        store.delete(join(layout.output, layout.marker))
        store.delete_if_empty(join(layout.output, COMMITTING))
        self._copy(journal, SUCCESS)

    def _copy(self, journal: Journal, path: str) -> None:
        layout = self._layout
        source = StagedFile(journal.incoming[path], 0).url(layout, layout.folder)
        self._store.copy(source, join(layout.output, path))

    def _replace_files(self, journal: Journal, decision: str) -> None:
        """Replaces the partitions in order. If it is interrupted, its notice stays."""
        store, layout = self._store, self._layout

        def is_wanted() -> bool:
            # In this order, since `clear` removes the decision first.
            return not store.status(join(layout.folder, DELETED)) and bool(store.status(decision))

        def delete(path: str) -> None:
            store.delete_if(join(layout.output, path), is_wanted)

        def replace(path: str) -> None:
            if path in journal.incoming:
                self._copy(journal, path)
            else:
                delete(path)

        notice = f"{layout.folder}{DELETING}{uuid.uuid4().hex}"
        if deletes := bool(journal.stale or store.status(join(layout.output, SUCCESS))):
            store.copy(decision, notice)
            delete(SUCCESS)
        with suppress(FileNotFoundError):  # An earlier committer has put every part in place.
            store.copy(self._file_of(decision, MARKER), join(layout.output, layout.marker))
        store.each(replace, sorted({*journal.incoming, *journal.stale} - {SUCCESS}))
        if deletes:
            store.delete(notice)


def _number_of(decision: str) -> int:
    return int(decision.rpartition(DECIDED)[2])


def _is_decision(entry: FileInfo) -> bool:
    return DECIDED in entry.name
