"""The commit where folders can be renamed: plain paths and HDFS.

Whoever acts on a job's folder first renames it to a name of their own. Every change to the output
is a rename into or out of that folder, so once someone else has taken it, each of them fails.

    RUN/            attempts are writing
    RUN.N/          held by commit attempt N
    RUN.undo-X/     held by someone who is discarding it
    RUN.trash-X/    means nothing any more, and anyone may delete it

The committer assembles the new output in `new/` inside it, verifies that, and then swaps it in.
"""

import json
import posixpath
import random
import secrets
import time
from collections.abc import Iterable, Mapping
from contextlib import suppress

from podreduce.model.errors import StorageError
from podreduce.model.spec.output import OutputSpec
from podreduce.storage.filesystem import FileInfo
from podreduce.storage.staging import manifest, output
from podreduce.storage.staging.accepted import accepted_files
from podreduce.storage.staging.layout import COMMITTING, HISTORY, JOURNAL, SUCCESS, Layout, run_of
from podreduce.storage.staging.manifest import Manifest, by_path, read_manifests, verified
from podreduce.storage.staging.publisher import Commit
from podreduce.storage.staging.same_access import SameAccess
from podreduce.storage.staging.swap import NEW, WHOLE, Journal, Swap, plan_partition_swap
from podreduce.storage.urls import join

REPLACEMENTS = "replacements"
"""The manifest of the parts that the commit wrote again. Once it is there, they are complete."""


class RenamePublisher:
    def __init__(self, layout: Layout) -> None:
        self._layout = layout
        self._filesystem = layout.filesystem

    def claim(self, content: bytes, *, private: bool) -> None:
        draft = join(self._layout.folder, f"claim-{secrets.token_hex(8)}")
        if private:
            self._filesystem.make_folders(self._layout.root)  # HDFS gives parents the same mode.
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
        return SameAccess(self._layout, join(held, NEW), old, is_whole=not spec.partition_by)

    def publish(self, commit: Commit) -> None:
        held = self._take_for_commit(commit.number)
        if not (commit.number and output.is_committed(self._layout)):
            self._prepare(held, commit).carry_out()
        self._throw_away(held)

    def clear(self, *, is_abandoned: bool = False) -> None:
        while folders := self._folders():
            try:
                for folder in folders:
                    self._discard(folder, is_abandoned)
            except FileNotFoundError:  # Someone else took it. Give them time, then make sure.
                time.sleep(random.uniform(0, 0.1))
        self._filesystem.delete(self._layout.claim)

    def _folders(self) -> list[str]:
        entries = self._filesystem.children(self._layout.root)
        return [e.url for e in entries if e.is_folder and run_of(e) == self._layout.run]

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

    def _prepare(self, held: str, commit: Commit) -> Swap:
        """Verifies every file, whatever an earlier attempt has done. It leaves the output alone."""
        filesystem, new = self._filesystem, join(held, NEW)
        entries = filesystem.children(held)
        names = {entry.name for entry in entries}
        if NEW not in names:
            raise FileNotFoundError(new)
        files = commit.earlier | accepted_files(filesystem, held, entries, commit.result)
        if REPLACEMENTS in names:
            files |= read_manifests(
                filesystem, (e for e in entries if e.name == REPLACEMENTS and e.size)
            )
        elif replacements := commit.stage_replacements(self._layout, held, entries, files):
            self._write_whole(join(held, REPLACEMENTS), manifest.encode(replacements), commit)
            files, entries = files | replacements, filesystem.children(held)
        elif commit.finish:  # A repeat could not ask again, once the parts have begun to move.
            filesystem.write_bytes(join(held, REPLACEMENTS), b"")
        if JOURNAL in names:
            swap = Swap.resume(self._layout, held)
            found = swap.arrived_files() | filesystem.tree(new)
            verified(files, found)
            if not {HISTORY, SUCCESS} <= found.keys():
                raise FileNotFoundError(new)
            return swap
        self._assemble(held, files, entries, commit)
        return Swap(self._layout, held, self._decide(held, files, commit))

    def _assemble(
        self, held: str, files: Manifest, entries: list[FileInfo], commit: Commit
    ) -> None:
        filesystem, new, waiting = self._filesystem, join(held, NEW), by_path(files, entries)
        folders = sorted({posixpath.dirname(path) for path in files} - {WHOLE})
        filesystem.each(filesystem.make_folders, [join(new, folder) for folder in folders])
        if commit.spec.partition_by and commit.spec.overwrite:
            filesystem.make_folders(join(held, COMMITTING))
        # If that brought a taken folder back, it came back without these files, and this fails.
        filesystem.each(lambda path: filesystem.rename(waiting[path].url, join(new, path)), waiting)
        found = filesystem.tree(new)
        for path in files.keys() - found.keys():
            if filesystem.status(join(new, path)):
                raise output.confused_names(self._layout, path, found)
        verified(files, found)
        if commit.number:  # An earlier committer may still have it open.
            filesystem.delete(join(new, HISTORY))
        filesystem.write_bytes(join(new, HISTORY), commit.history)
        filesystem.write_bytes(join(new, SUCCESS), b"")

    def _decide(self, held: str, files: Manifest, commit: Commit) -> Journal:
        old = output.replaceable_files(self._layout, commit.spec)
        if old is None:
            return Journal([], [WHOLE])
        journal = Journal([WHOLE], [WHOLE])
        if commit.spec.partition_by:
            journal = plan_partition_swap(self._layout, old, files)
            self._filesystem.write_bytes(join(held, self._layout.marker), b"")
        self._same_access(held, commit.spec, old).give(journal.incoming, [*files, HISTORY, SUCCESS])
        self._write_whole(join(held, JOURNAL), json.dumps(journal).encode(), commit)
        return journal

    def _write_whole(self, url: str, content: bytes, commit: Commit) -> None:
        draft = f"{url}-{commit.number}"
        self._filesystem.write_bytes(draft, content)
        self._filesystem.rename(draft, url)

    def _discard(self, folder: str, is_abandoned: bool) -> None:
        if folder.startswith(f"{self._layout.folder}.trash-"):
            self._filesystem.delete(folder)
            return
        held = f"{self._layout.folder}.undo-{secrets.token_hex(8)}"
        self._filesystem.rename(folder, held)
        try:
            if self._filesystem.status(join(held, JOURNAL)):
                swap = Swap.resume(self._layout, held)
                if swap.is_unfinished(is_abandoned=is_abandoned):
                    swap.undo()
        except FileNotFoundError as error:
            if self._filesystem.status(held):  # Nobody took it, so trying at once would not help.
                raise StorageError(f"the commit in {held} can't be undone: {error}") from None
            raise
        self._throw_away(held)

    def _throw_away(self, held: str) -> None:
        """Renames first, because a half-deleted folder would tell a false story."""
        trash = f"{self._layout.folder}.trash-{secrets.token_hex(8)}"
        self._filesystem.rename(held, trash)
        self._filesystem.delete(trash)
