"""What the two ways to commit have in common."""

import posixpath
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from typing import Protocol

from podreduce.model.spec.output import OutputSpec
from podreduce.storage.filesystem import FileInfo
from podreduce.storage.staging import appends
from podreduce.storage.staging.attempt_folder import AttemptFolder
from podreduce.storage.staging.decision import Prepared
from podreduce.storage.staging.layout import HISTORY, SUCCESS, Layout, is_bad_records
from podreduce.storage.staging.manifest import Manifest, verified

Finish = Callable[[Mapping[str, FileInfo], AttemptFolder], bytes | None]
"""Sees all the parts, by path. What it writes to the folder is published in their place.
What it returns is kept as a note for whoever publishes them."""


@dataclass(frozen=True, kw_only=True)
class Commit:
    layout: Layout
    record: Prepared
    """Until `finished`, its files have the paths that their tasks gave them."""
    history: bytes
    finish: Finish | None
    data_folder: str

    @property
    def number(self) -> int:
        """The commit attempt's number. A higher one supersedes a lower."""
        return self.record.number

    @property
    def spec(self) -> OutputSpec:
        return self.record.spec

    @property
    def markers(self) -> dict[str, bytes]:
        """The files that are published beside the parts."""
        markers = {HISTORY: self.history, SUCCESS: b""} if self.spec.is_folder else {}
        return markers | ({appends.pending_path(self._tag): self.history} if self.spec.adds else {})

    def finished(self, folder: str, found: Mapping[str, FileInfo]) -> Prepared:
        """Verifies the files that were `found` in `folder`, and runs `finish` on the parts."""
        found = verified(self.record.files, found)
        parts = {path: file for path, file in found.items() if not is_bad_records(path)}
        replacements = AttemptFolder(self.layout, folder, f"finisher-{self.number}")
        note = self.finish and self.finish(parts, replacements)
        files: Manifest = self.record.files | replacements.written
        if self.spec.sink:  # Its parts only tell where the rows are, and the note repeats that.
            files = {path: file for path, file in files.items() if is_bad_records(path)}
        placed = {self._final_path(path): file for path, file in files.items()}
        return self.record._replace(files=placed, note=note or b"")

    @property
    def _tag(self) -> str:
        return appends.tag_of(self.layout, self.record.commit_id)

    def _final_path(self, path: str) -> str:
        path = path if is_bad_records(path) else posixpath.join(self.data_folder, path)
        return appends.tagged(path, self._tag) if self.spec.adds else path


class Publisher(Protocol):
    """Its methods raise FileNotFoundError if staging was taken away."""

    def claim(self, content: bytes) -> None:
        """Makes the job's private folder, and then its claim in one atomic step."""

    def check_access(self, spec: OutputSpec, old: Mapping[str, FileInfo]) -> None:
        """Refuses a commit that would change who can read the output, whose files are `old`."""

    def publish(self, commit: Commit) -> None:
        """Prepares and replaces an output that waits for no decision."""

    def prepare(self, commit: Commit) -> Prepared:
        """Does all that can be refused, and leaves the output alone."""

    def replace(self, prepared: Prepared) -> None:
        """Puts the prepared output in the place of the old one. Anyone can repeat it."""

    def add(self, prepared: Prepared) -> None:
        """Puts the prepared files beside those that are there. Anyone can repeat it."""

    def clear(self, *, is_abandoned: bool = False) -> None:
        """Removes the job's claim and files, and leaves the output wholly old or wholly new.

        `is_abandoned` says that the job has died, and that another is sweeping its staging.
        """
