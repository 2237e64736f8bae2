"""Which job may write an output.

A job writes its claim and then looks for others, so of two that race at least one sees the other.
That needs no exclusive create, which S3 lacks. Clocks decide only when a claim may be taken:
safety comes from sweeping the old job's staging, without which it can publish nothing.
"""

import json
import multiprocessing
import os
import time
from contextlib import suppress
from dataclasses import replace
from pathlib import Path
from typing import NamedTuple

from podreduce.model.errors import JobError, Reason
from podreduce.storage.filesystem import FileInfo
from podreduce.storage.staging.layout import Layout, job_of, run_of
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


class Rivals(NamedTuple):
    """The other runs that have something in the root."""

    live: list[str]
    dead: list[str]


def new_claim(layout: Layout) -> bytes:
    filesystem, folder, missing = layout.filesystem, parent_of(layout.output), 0
    while filesystem.has_real_folders and not filesystem.status(folder):
        folder, missing = parent_of(folder), missing + 1
    claim = Claim(missing)
    if not filesystem.context.in_pod:
        runner = multiprocessing.parent_process() or multiprocessing.current_process()
        claim = Claim(missing, _this_machine(), runner.pid or 0)
    # An empty file needs no block, so HDFS writes it several times faster.
    return b"" if claim == Claim() else json.dumps(claim).encode()


def read_claim(layout: Layout) -> Claim:
    """A claim that is empty, gone or being written says nothing."""
    with suppress(FileNotFoundError, FileChangedError, ValueError):
        return Claim(*json.loads(layout.filesystem.read_bytes(layout.claim)))
    return Claim()


def runs_in_root(layout: Layout) -> list[str]:
    return sorted({run_of(entry) for entry in layout.filesystem.children(layout.root)})


def find_rivals(layout: Layout) -> Rivals:
    entries = layout.filesystem.children(layout.root)
    others = {run_of(entry) for entry in entries} - {layout.run}
    live = {
        run_of(entry)
        for entry in entries
        if job_of(run_of(entry)) != layout.job_uid
        and _is_live_claim(replace(layout, run=run_of(entry)), entry)
    }
    return Rivals(sorted(live), sorted(others - live))


def outlast_rivals(layout: Layout) -> Rivals:
    """Settles a race once the job's own claim is written: the lowest uid stays."""
    deadline = time.monotonic() + RACE_SECONDS
    while (rivals := find_rivals(layout)).live:
        if rivals.live[0] < layout.run or time.monotonic() > deadline:
            raise in_use(layout, rivals)
        time.sleep(0.05)
    return rivals


def in_use(layout: Layout, rivals: Rivals) -> JobError:
    return JobError(
        Reason.OUTPUT_EXISTS,
        f"output {layout.output} is being written by another job "
        f"(uid {job_of(rivals.live[0])}). If that job has died, the path is free "
        f"{LEASE_SECONDS} s after its last sign of life",
    )


def _is_live_claim(rival: Layout, entry: FileInfo) -> bool:
    if entry.url != rival.claim:
        return False
    if time.time() - rival.filesystem.last_touched(entry) / 1e9 > LEASE_SECONDS:
        return False
    claim = read_claim(rival)
    return not (claim.machine and claim.machine == _this_machine() and _has_ended(claim.process))


def _this_machine() -> str:
    """Names the space in which process ids mean the same: containers on one host differ."""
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
