"""Runs a command cut off from the network, and measures its time and its processes' memory."""

import contextlib
import functools
import os
import re
import subprocess
import sys
import tempfile
import threading
import time
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path
from typing import NamedTuple

from tests.testbed.tools import PROJECT

WORK = Path(os.environ.get("PODREDUCE_BENCHMARKS", "/var/tmp/podreduce-benchmarks"))
"""Generated data and the peers' virtual environment."""
PODREDUCE = Path(sys.executable).with_name("podreduce")
CORES = len(os.sched_getaffinity(0))

SAMPLE_SECONDS = 0.1
SAMPLING_SHARE = 0.02
"""Of one core. Reading the memory map of a large process takes milliseconds."""

# Each process's CPU time, with that of its ended children. Some outlive the command.
_LIST_TIMES = "{ echo; grep -sH . /proc/[0-9]*/stat || true; }"
_TIMES = re.compile(r"^/proc/\d+/stat:.*\)(?: \S+){11}((?: \d+){4}).*\n", re.MULTILINE)
# Only loopback is reachable, and whatever the command leaves running ends with it.
_ISOLATED = (
    *("unshare", "--net", "--uts", "--pid", "--kill-child", "--mount-proc"),
    *(("--map-root-user",) if os.geteuid() else ()),
    *("sh", "-c", f'ip link set lo up && hostname localhost && "$@" && {_LIST_TIMES}', "isolated"),
)


class RunError(Exception):
    """A measured command failed."""


class OutOfTimeError(RunError):
    """A measured command was stopped at its time limit."""


class Usage(NamedTuple):
    started: float
    """On the clock of `time.monotonic`, which all processes share."""
    seconds: float
    peak_bytes: int
    printed: str
    cpu_seconds: float


def measure(
    command: Sequence[object], variables: Mapping[str, str] = {}, timeout: float = 1800
) -> Usage:
    # Either would slow any Python program, ours or a peer's.
    unwanted = ("PYTHONDONTWRITEBYTECODE", "PYTHONUNBUFFERED")
    inherited = {name: value for name, value in os.environ.items() if name not in unwanted}
    path = f"{os.environ['PATH']}:/usr/sbin"
    environment = inherited | {"PATH": path, "AWS_EC2_METADATA_DISABLED": "true", **variables}
    words = [*_ISOLATED, *map(str, command)]
    with tempfile.TemporaryFile("w+", errors="replace") as log:
        started = time.monotonic()
        process = subprocess.Popen(words, stdout=log, stderr=log, env=environment, cwd=PROJECT)
        with _watching(process, started + timeout) as samples:
            process.wait()
            seconds = time.monotonic() - started
        log.seek(0)
        printed = log.read()
    if seconds >= timeout:
        raise OutOfTimeError(f"stopped after {timeout:g} s")
    if process.returncode:
        raise RunError(f"exit code {process.returncode} after {seconds:.0f} s:\n{printed[-2000:]}")
    ticks = sum(int(own) for times in _TIMES.findall(printed) for own in times.split())
    cpu_seconds = ticks / os.sysconf("SC_CLK_TCK")
    return Usage(started, seconds, max(samples), _TIMES.sub("", printed), cpu_seconds)


@functools.lru_cache(1)
def read_into_cache(folder: Path) -> None:
    """So that the first contender doesn't pay for the disk."""
    command = ["find", folder, "-type", "f", "-exec", "cat", "{}", "+"]
    subprocess.run(command, stdout=subprocess.DEVNULL, check=True)


@contextlib.contextmanager
def scratch_folder() -> Iterator[Path]:
    WORK.mkdir(parents=True, exist_ok=True)
    with tempfile.TemporaryDirectory(dir=WORK, prefix="run-") as folder:
        yield Path(folder)


@contextlib.contextmanager
def _watching(process: subprocess.Popen[bytes], deadline: float) -> Iterator[list[int]]:
    samples, ended = [0], threading.Event()

    def watch() -> None:
        pause = SAMPLE_SECONDS
        while not ended.wait(pause) and time.monotonic() < deadline:
            before = time.thread_time()
            samples.append(_memory_of_tree(process.pid))
            pause = max(SAMPLE_SECONDS, (time.thread_time() - before) / SAMPLING_SHARE)
        process.kill()

    watcher = threading.Thread(target=watch)
    watcher.start()
    try:
        yield samples
    finally:
        ended.set()
        watcher.join()


def _memory_of_tree(pid: int) -> int:
    """Memory that no file backs. A page that several processes share is counted once."""
    total = 0
    with contextlib.suppress(FileNotFoundError, ProcessLookupError):
        for line in Path(f"/proc/{pid}/smaps_rollup").read_text().splitlines():
            if line.startswith(("Pss_Anon:", "Pss_Shmem:")):
                total += 1024 * int(line.split()[1])
        for thread in Path(f"/proc/{pid}/task").iterdir():
            children = (thread / "children").read_text().split()
            total += sum(_memory_of_tree(int(child)) for child in children)
    return total
