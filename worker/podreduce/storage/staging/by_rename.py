"""The commit where folders can be renamed: plain paths and HDFS.

Whoever acts on a job's folder first renames it to a name of their own. Every change to the output
is a rename into or out of that folder, so once someone else has taken it, each of them fails.

    RUN/            attempts are writing
    RUN.N/          held by commit attempt N
    RUN.taken-X/    held by someone who is finishing or undoing its commit
    RUN.trash-X/    means nothing any more, and anyone may delete it

The committer assembles the new output in `new/` inside it, verifies that, and then swaps it in.
An append merges `new/` into the output instead.
"""

import json
import posixpath
import random
import secrets
import time
from collections.abc import Callable, Iterable, Mapping
from contextlib import suppress
from functools import partial

from podreduce.model.errors import Reason, StorageError
from podreduce.model.spec.output import OutputSpec
from podreduce.storage.filesystem import FileInfo
from podreduce.storage.staging import appends, output
from podreduce.storage.staging.decision import Prepared
from podreduce.storage.staging.layout import (
    COMMITTING,
    HISTORY,
    JOURNAL,
    SUCCESS,
    Layout,
    run_of,
)
from podreduce.storage.staging.manifest import (
    DamagedStagingError,
    Manifest,
    PublishRefusedError,
    locate,
    verified,
)
from podreduce.storage.staging.merge import find_anywhere, merge
from podreduce.storage.staging.publisher import Commit
from podreduce.storage.staging.same_access import SameAccess
from podreduce.storage.staging.swap import (
    NEW,
    WHOLE,
    Journal,
    Swap,
    arrivals_of,
    plan_partition_swap,
)
from podreduce.storage.streams import FileChangedError
from podreduce.storage.urls import join

FINISHED = "finished"
"""Lists the files to publish, including rewritten ones. It is written before any is moved."""
ASSEMBLED = "assembled"
"""`new/` is complete, and a decision may rest on that, so no later attempt writes it again."""


class RenamePublisher:
    def __init__(self, layout: Layout) -> None:
        self._layout = layout
        self._filesystem = layout.filesystem

    def claim(self, content: bytes) -> None:
        draft = join(self._layout.folder, f"claim-{secrets.token_hex(8)}")
        # Other users' readers list the root, to see whether a commit is under way.
        self._filesystem.make_folders(self._layout.root, 0o755)
        self._filesystem.make_folders(self._layout.folder, 0o700)
        self._filesystem.make_folders(join(self._layout.folder, NEW))
        self._filesystem.write_bytes(draft, content)
        with suppress(FileExistsError):  # Another attempt of this job was faster.
            self._filesystem.rename(draft, self._layout.claim)

    def check_access(self, spec: OutputSpec, old: Mapping[str, FileInfo]) -> None:
        rehearsal = join(self._layout.folder, f"rehearsal-{secrets.token_hex(8)}")
        self._filesystem.write_bytes(rehearsal, b"")
        self._same_access(self._layout.folder, spec, old).check(rehearsal)

    def _same_access(self, held: str, spec: OutputSpec, old: Iterable[str]) -> SameAccess:
        is_whole = not (spec.partition_by or spec.adds)
        return SameAccess(self._layout, join(held, NEW), old, is_whole=is_whole)

    def publish(self, commit: Commit) -> None:
        held = self._take_for_commit(commit.number)
        if not (commit.number and output.is_committed(self._layout, self._layout.job_uid)):
            _, swap = self._prepare(held, commit)
            assert swap
            swap.carry_out()
        self._throw_away(held)

    def prepare(self, commit: Commit) -> Prepared:
        held = self._take_for_commit(commit.number)
        prepared, _ = self._prepare(held, commit)
        self._filesystem.write_whole(join(held, ASSEMBLED), b"")
        return prepared

    def replace(self, prepared: Prepared) -> None:
        def finish(held: str) -> None:
            if output.is_committed(self._layout, self._layout.job_uid):
                return
            swap = self._resume(held, prepared.files)
            if not swap.has_begun:  # It may have been prepared long ago.
                output.replaceable_files(self._layout, prepared.spec)
            try:
                swap.carry_out()
            except FileNotFoundError:
                if not self._filesystem.status(held):
                    raise
                problem = f"files were removed from {self._layout.output} during its commit"
                raise PublishRefusedError(Reason.BAD_OUTPUT, problem) from None

        self._settle(finish)

    def add(self, prepared: Prepared) -> None:
        pending = appends.pending_path(appends.tag_of(self._layout, prepared.commit_id))
        seen: list[str] = []
        while (folders := self._folders()) != seen:  # Someone may take the folder meanwhile.
            seen = folders
            for new in (join(folder, NEW) for folder in folders if not self._is_trash(folder)):
                found = find_anywhere(self._layout, new, [*prepared.files, pending])
                if self._folders() == folders:
                    verified(prepared.files, found)
                    if pending not in found:
                        raise DamagedStagingError(f"{pending} is missing")
                    merge(self._layout, new)

    def clear(self, *, is_abandoned: bool = False) -> None:
        self._settle(partial(self._undo, is_abandoned))
        self._filesystem.delete(self._layout.plans)
        self._filesystem.delete(self._layout.claim)

    def _folders(self) -> list[str]:
        layout, entries = self._layout, self._filesystem.children(self._layout.root)
        return sorted(
            {e.url for e in entries if e.is_folder and run_of(e) == layout.run} - {layout.plans}
        )

    def _take_for_commit(self, number: int) -> str:
        folder, held = self._layout.folder, f"{self._layout.folder}.{number}"
        # A superseded committer may take the folder between two tries, but only towards us.
        for _ in range(number + 1):
            holders = [url.removeprefix(folder + ".") for url in self._folders()] if number else []
            earlier = [int(holder) for holder in holders if holder.isdigit()]
            if max(earlier, default=-1) > number:
                break
            with suppress(FileNotFoundError):
                self._filesystem.rename(f"{folder}.{max(earlier)}" if earlier else folder, held)
                return held
        raise FileNotFoundError(folder)

    def _prepare(self, held: str, commit: Commit) -> tuple[Prepared, Swap | None]:
        """Verifies every file, whatever an earlier attempt has done. It leaves the output alone."""
        filesystem, layout = self._filesystem, self._layout
        names = {entry.name for entry in filesystem.children(held)}
        if NEW not in names:
            raise FileNotFoundError(join(held, NEW))
        prepared = commit.record
        if FINISHED in names:
            prepared = Prepared.decode(filesystem.read_bytes(join(held, FINISHED)))
        elif commit.finish or commit.spec.adds or prepared.kept:
            prepared = commit.finished(held, locate(layout, held, prepared.files))
            filesystem.write_whole(join(held, FINISHED), prepared.encode())
        if JOURNAL in names:
            return prepared, self._resume(held, prepared.files)
        if ASSEMBLED in names:
            verified(prepared.files, filesystem.tree(join(held, NEW)))
            return prepared, None
        self._assemble(held, prepared.files, commit)
        paths = [*prepared.files, *commit.markers]
        if commit.spec.adds:
            self._plan_addition(held, paths, commit.spec)
            return prepared, None
        return prepared, Swap(layout, held, self._plan_swap(held, paths, commit.spec))

    def _resume(self, held: str, files: Manifest) -> Swap:
        new, swap = join(held, NEW), Swap(self._layout, held, Journal([], [WHOLE]))
        if self._filesystem.status(join(held, JOURNAL)):  # None is written for a path that is free.
            swap = Swap.resume(self._layout, held)
        waiting = self._filesystem.tree(new) if self._filesystem.status(new) else {}
        found = swap.arrived_files() | waiting
        if not self._filesystem.status(held):
            raise FileNotFoundError(held)
        verified(files, found)
        if not {HISTORY, SUCCESS} <= found.keys():
            raise DamagedStagingError(f"{HISTORY} or {SUCCESS} is missing from {new}")
        return swap

    def _assemble(self, held: str, files: Manifest, commit: Commit) -> None:
        filesystem, new = self._filesystem, join(held, NEW)
        waiting = locate(self._layout, held, files)
        folders = sorted(set(map(posixpath.dirname, [*files, *commit.markers])) - {WHOLE})
        filesystem.each(filesystem.make_folders, [join(new, folder) for folder in folders])
        if commit.spec.partition_by and commit.spec.overwrite:
            filesystem.make_folders(join(held, COMMITTING))
        # If someone else has taken `held`, that made it again, but without FINISHED.
        needs_proof = folders and (commit.record.kept or not files)  # Else the renames are proof.
        if needs_proof and not filesystem.status(join(held, FINISHED)):
            raise FileNotFoundError(held)
        filesystem.each(lambda path: filesystem.rename(waiting[path].url, join(new, path)), waiting)
        found = filesystem.tree(new)
        for path in files.keys() - found.keys():
            if filesystem.status(join(new, path)):
                raise output.confused_names(self._layout, path, found)
        verified(files, found)
        for path, content in commit.markers.items():
            if commit.number:  # An earlier committer may still have it open.
                filesystem.delete(join(new, path))
            filesystem.write_bytes(join(new, path), content)

    def _plan_swap(self, held: str, paths: list[str], spec: OutputSpec) -> Journal:
        old = output.replaceable_files(self._layout, spec)
        if old is None:
            return Journal([], [WHOLE])
        journal = Journal([WHOLE], [WHOLE])
        if spec.partition_by:
            output.refuse_other_spellings(self._layout, old, paths)
            journal = plan_partition_swap(self._layout, old, paths)
            self._filesystem.write_bytes(join(held, self._layout.marker), b"")
        self._same_access(held, spec, old).give(journal.incoming, paths)
        self._filesystem.write_whole(join(held, JOURNAL), json.dumps(journal).encode())
        return journal

    def _plan_addition(self, held: str, paths: list[str], spec: OutputSpec) -> None:
        if output.replaceable_files(self._layout, spec) is not None:
            arrivals = arrivals_of(self._layout, map(posixpath.dirname, paths))
            missing = [folder for folder, exists in arrivals.items() if not exists]
            access = self._same_access(held, spec, ())
            entered = (f if exists else posixpath.dirname(f) for f, exists in arrivals.items())
            access.refuse_closed({WHOLE, *entered})
            access.give(missing, paths)

    def _settle(self, act: Callable[[str], None]) -> None:
        """Takes the job's folder from whoever holds it, acts on it, and throws it away."""
        while folders := self._folders():
            try:
                for folder in folders:
                    if self._is_trash(folder):
                        self._filesystem.delete(folder)
                        continue
                    held = f"{self._layout.folder}.taken-{secrets.token_hex(8)}"
                    self._filesystem.rename(folder, held)
                    try:
                        act(held)
                    except (FileNotFoundError, FileChangedError) as error:
                        if self._filesystem.status(held):  # Trying at once would not help.
                            raise StorageError(f"the commit in {held} is stuck: {error}") from None
                    self._throw_away(held)
            except FileNotFoundError:  # Someone else took it. Give them time, then make sure.
                time.sleep(random.uniform(0, 0.1))

    def _undo(self, is_abandoned: bool, held: str) -> None:
        filesystem = self._filesystem
        if filesystem.status(join(held, JOURNAL)):
            swap = Swap.resume(self._layout, held)
            if swap.is_unfinished(is_abandoned=is_abandoned):
                swap.undo()
        if record := filesystem.status(join(held, FINISHED)):
            files = Prepared.decode(filesystem.read_listed(record)).files

            def give_back(path: str) -> None:
                with suppress(FileNotFoundError):
                    filesystem.rename(
                        join(held, f"{NEW}/{path}"), files[path].url(self._layout, held)
                    )

            filesystem.each(give_back, [path for path in files if files[path].is_kept])

    def _is_trash(self, folder: str) -> bool:
        return folder.startswith(f"{self._layout.folder}.trash-")

    def _throw_away(self, held: str) -> None:
        """Renames first, because a half-deleted folder would look like an unfinished commit."""
        trash = f"{self._layout.folder}.trash-{secrets.token_hex(8)}"
        self._filesystem.rename(held, trash)
        self._filesystem.delete(trash)
