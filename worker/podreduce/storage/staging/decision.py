"""The decision to publish: one file in the first output's staging, for all of a job's outputs.

Each output is first prepared, and records what is left to do. Once the decision is there, whoever
finds such a record carries it out: a repeat of the commit, the job's abort, or a later job.

The file outlives a run that fails. From it, a rerun of the same job learns the commit's id, and
so doesn't publish a second time.
"""

import base64
import json
import secrets
import time
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import replace
from typing import NamedTuple, Self

from podreduce.model.spec.output import OutputSpec
from podreduce.storage.filesystem import FileInfo
from podreduce.storage.staging import claims
from podreduce.storage.staging.layout import DECISION_PREFIX, Layout
from podreduce.storage.staging.manifest import Manifest, StagedFile
from podreduce.storage.streams import FileChangedError
from podreduce.storage.urls import join

KEEP_SECONDS = 30 * 24 * 3600
"""How long a decision waits for the rerun of its job."""
_PROPOSAL = ".proposal-"


class Prepared(NamedTuple):
    """All that it takes to publish one output."""

    spec: OutputSpec
    number: int
    """Of the commit attempt that prepared it."""
    commit_id: str
    decision: str
    """Where the decision is to be found."""
    kept: str
    """The key of the job's kept folder, if it has one."""
    files: Manifest
    """By their final paths."""
    note: bytes

    def encode(self) -> bytes:
        spec = self.spec.model_dump_json(exclude_defaults=True)
        return json.dumps([spec, *self[1:-1], base64.b64encode(self.note).decode()]).encode()

    @classmethod
    def decode(cls, content: bytes) -> Self:
        spec, number, commit_id, decision, kept, files, note = json.loads(content)
        files = {path: StagedFile(*file) for path, file in files.items()}
        spec = OutputSpec.model_validate_json(spec)
        return cls(spec, number, commit_id, decision, kept, files, base64.b64decode(note))


def url_of(home: Layout, commit_id: str) -> str:
    return join(home.root, f"{DECISION_PREFIX}{commit_id}.{home.run}")


def record(layouts: Sequence[Layout], commit_id: str, identity: str) -> None:
    """Raises FileNotFoundError unless the job still holds every output.

    `withdraw` deletes the claim and then the proposals, so it stops one of these two steps.
    """
    home = layouts[0]
    proposal = home.folder + _PROPOSAL + secrets.token_hex(8)
    home.filesystem.write_bytes(proposal, identity.encode())
    for layout in layouts:
        if not layout.filesystem.status(layout.claim):
            home.filesystem.delete(proposal)
            raise layout.lost()
    home.filesystem.replace(proposal, url_of(home, commit_id))


def withdraw(layout: Layout) -> None:
    """Gives up the run's claim. No decision is recorded in this staging after that."""
    layout.filesystem.delete(layout.claim)
    for entry in layout.filesystem.children(layout.root):
        if entry.url.startswith(layout.folder + _PROPOSAL):
            layout.filesystem.delete(entry.url)


def interrupted_commit(home: Layout, identity: str) -> str:
    """The id of a commit that was left unfinished by a run whose identity starts so, if any."""
    for entry in _decisions(home):
        commit_id, _, run = entry.name.removeprefix(DECISION_PREFIX).partition(".")
        if _has_expired(entry) or not _identity_in(home, entry).startswith(identity.encode()):
            continue
        # A twin of this job that is alive completes its own commit, and removes the decision.
        deadline = time.monotonic() + claims.RACE_SECONDS
        while claims.is_alive(replace(home, run=run)) and _identity_in(home, entry):
            if time.monotonic() > deadline:
                raise claims.in_use(home, claims.Rivals([run], []))
            time.sleep(0.05)
        if _identity_in(home, entry):
            return commit_id
    return ""


def forget(home: Layout, commit_id: str) -> None:
    for entry in _decisions(home):
        if entry.name.startswith(f"{DECISION_PREFIX}{commit_id}.") or _has_expired(entry):
            home.filesystem.delete(entry.url)


def _decisions(home: Layout) -> list[FileInfo]:
    return [e for e in home.filesystem.children(home.root) if e.name.startswith(DECISION_PREFIX)]


def _identity_in(home: Layout, decision: FileInfo) -> bytes:
    with suppress(FileNotFoundError, FileChangedError):
        return home.filesystem.read_bytes(decision.url)
    return b""


def _has_expired(entry: FileInfo) -> bool:
    return time.time() - entry.modified / 1e9 > KEEP_SECONDS
