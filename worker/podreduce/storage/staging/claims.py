"""Which jobs may write an output: any number that append, or one that doesn't.

A job writes its claim and then looks for others, so of two that race at least one sees the other.
That needs no exclusive create, which S3 lacks. Clocks decide only when a claim may be taken:
safety comes from sweeping the old job's staging, without which it can publish nothing.
"""

import json
import os
import time
from collections import defaultdict
from contextlib import suppress
from dataclasses import replace
from pathlib import Path
from typing import NamedTuple

from podreduce.model.errors import JobError, Reason
from podreduce.storage.filesystem import FileInfo
from podreduce.storage.staging.layout import DECISION_PREFIX, KEPT_PREFIX, Layout, job_of, run_of
from podreduce.storage.streams import FileChangedError
from podreduce.storage.urls import parent_of

LEASE_SECONDS = 180
"""Trackers renew every 20 s. This outlasts a NameNode failover, or a change of pods."""
RACE_SECONDS = 5.0
"""How long the winner of a race waits for the loser to withdraw."""


class Claim(NamedTuple):
    made_folders: int = 0
    """How many of the output's parents the job made, and removes if it leaves them empty."""
    machine: str = ""
    process: int = 0
    """For a local run, the process whose death frees the claim."""
    is_shared: bool = False
    kept: str = ""
    """The key of the job's kept folder, which only one run can use at a time."""

    def encode(self) -> bytes:
        # An empty file needs no block, so HDFS writes it several times faster.
        return b"" if self == Claim() else json.dumps(self).encode()

    def admits(self, other: "Claim") -> bool:
        return self.is_shared and other.is_shared and not (self.kept and self.kept == other.kept)


class Rivals(NamedTuple):
    """The other runs that have something in the root."""

    live: list[str]
    """Those whose claims exclude this job's."""
    dead: list[str]


def new_claim(layout: Layout, *, is_shared: bool, kept: str) -> Claim:
    filesystem, folder, missing = layout.filesystem, parent_of(layout.output), 0
    while filesystem.has_real_folders and not filesystem.status(folder):
        folder, missing = parent_of(folder), missing + 1
    if filesystem.context.in_pod:
        return Claim(missing, "", 0, is_shared, kept)
    return Claim(
        missing, _this_machine(), filesystem.context.runner_pid or os.getpid(), is_shared, kept
    )


def read_claim(layout: Layout) -> Claim | None:
    while True:
        with suppress(FileChangedError):  # It was renewed just then.
            try:
                return Claim(*json.loads(layout.filesystem.read_bytes(layout.claim)))
            except ValueError:
                return Claim()
            except FileNotFoundError:
                return None


def runs_in_root(layout: Layout) -> dict[str, list[FileInfo]]:
    """Each run's entries in the staging root."""
    runs = defaultdict(list)
    for entry in layout.filesystem.children(layout.root):
        if not entry.name.startswith((KEPT_PREFIX, DECISION_PREFIX)):
            runs[run_of(entry)].append(entry)
    return runs


def find_rivals(layout: Layout, own: Claim) -> Rivals:
    rivals = Rivals([], [])
    for run, entries in sorted(runs_in_root(layout).items()):
        rival, is_own_job = replace(layout, run=run), job_of(run) == layout.job_uid
        file = next((entry for entry in entries if entry.url == rival.claim), None)
        if claim := None if is_own_job else _live_claim(rival, file):
            if not own.admits(claim):
                rivals.live.append(run)
        elif run != layout.run and not (own.is_shared and _may_be_starting(rival, entries)):
            rivals.dead.append(run)
    return rivals


def is_alive(layout: Layout) -> bool:
    return _live_claim(layout, layout.filesystem.status(layout.claim)) is not None


def outlast_rivals(layout: Layout, own: Claim) -> Rivals:
    """Settles a race once the job's own claim is written: the lowest uid stays."""
    deadline = time.monotonic() + RACE_SECONDS
    while (rivals := find_rivals(layout, own)).live:
        if rivals.live[0] < layout.run or time.monotonic() > deadline:
            raise in_use(layout, rivals)
        time.sleep(0.05)
    return rivals


def in_use(layout: Layout, rivals: Rivals) -> JobError:
    return JobError(
        Reason.OUTPUT_EXISTS,
        f"output {layout.output} is being written by another job (uid {job_of(rivals.live[0])}). "
        f"If that job has died, the path is free {LEASE_SECONDS} s after its last heartbeat",
    )


def _live_claim(rival: Layout, file: FileInfo | None) -> Claim | None:
    if file is None or _has_lapsed(rival.filesystem.last_touched(file)):
        return None
    claim = read_claim(rival)
    is_over = claim and claim.machine == _this_machine() and _has_ended(claim.process)
    return None if is_over else claim


def _may_be_starting(rival: Layout, entries: list[FileInfo]) -> bool:
    """Where there are real folders, a job makes its own just before its claim."""
    return all(entry.url == rival.folder and not _has_lapsed(entry.modified) for entry in entries)


def _has_lapsed(touched: int) -> bool:
    return time.time() - touched / 1e9 > LEASE_SECONDS


def _this_machine() -> str:
    """Identifies the PID namespace, which differs between containers on one host."""
    with suppress(OSError):
        boot = Path("/proc/sys/kernel/random/boot_id").read_text().strip()
        return f"{boot} {Path('/proc/self/ns/pid').readlink()}"
    return os.uname().nodename


def _has_ended(process: int) -> bool:
    try:
        os.kill(process, 0)
    except OSError as error:
        return isinstance(error, ProcessLookupError)
    return False
