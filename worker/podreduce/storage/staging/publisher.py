"""What the two ways to commit have in common."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass
from typing import Protocol

from podreduce.model.orders import RoundResult
from podreduce.model.spec.output import OutputSpec
from podreduce.storage.filesystem import FileInfo
from podreduce.storage.staging.attempt_folder import AttemptFolder
from podreduce.storage.staging.layout import Layout, is_bad_records
from podreduce.storage.staging.manifest import Manifest, by_path, verified

Finish = Callable[[Mapping[str, FileInfo], AttemptFolder], None]
"""Sees all the parts, by path. What it writes to the folder is published in their place."""


@dataclass(frozen=True, kw_only=True)
class Commit:
    number: int
    """The commit attempt's number. A higher one supersedes a lower."""
    spec: OutputSpec
    result: RoundResult
    earlier: Manifest
    """Files of the rounds before that one."""
    history: bytes
    finish: Finish | None

    def stage_replacements(
        self, layout: Layout, folder: str, entries: list[FileInfo], files: Manifest
    ) -> Manifest:
        """Runs `finish` on the verified parts, and returns what it wrote."""
        if self.finish is None:
            return {}
        found = verified(files, by_path(files, entries))
        parts = {path: file for path, file in found.items() if not is_bad_records(path)}
        replacements = AttemptFolder(layout, folder, f"finisher-{self.number}")
        self.finish(parts, replacements)
        return replacements.written


class Publisher(Protocol):
    def claim(self, content: bytes, *, private: bool) -> None:
        """Makes the job's folder, and its claim, which appears whole or not at all.

        A `private` folder is closed to all other users.
        """

    def check_access(self, spec: OutputSpec, old: Mapping[str, FileInfo]) -> None:
        """Refuses an overwrite that would change who can read the output, whose files are `old`."""

    def publish(self, commit: Commit) -> None:
        """Makes the output, or raises FileNotFoundError if staging was taken away."""

    def clear(self, *, is_abandoned: bool = False) -> None:
        """Removes the job's claim and files, and leaves the output wholly old or wholly new.

        `is_abandoned` says that the job has died, and that another is sweeping its staging.
        """
