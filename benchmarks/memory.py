"""Shows that a slot stays within its budget: `python -m benchmarks.memory`.

It sorts 400 MB and 4 GB, and reduces one key with 1 GB of values, all with 256 MiB a slot. The two
sorts' peaks should be within 15% of each other.
"""

import contextlib
import json
import subprocess
import time
from collections.abc import Callable
from pathlib import Path
from typing import NamedTuple

from benchmarks.data import RECORDS, size_of
from benchmarks.machine import PODREDUCE, RunError, scratch_folder
from podreduce.model.pod import API_VERSION
from podreduce.model.quantity import MIB

SLOT_MEMORY = 256 * MIB
RECORD_BYTES = 100

SORT = """
import podreduce

def mapper(offset, line):
    yield line, None

steps = [podreduce.Step(mapper, total_order=True)]
"""
ONE_KEY = """
def mapper(offset, line):
    yield "all", line

def reducer(key, lines):
    yield key, sum(len(line) + 1 for line in lines)
"""


def is_sorted_copy(parts: list[Path], size: int) -> bool:
    check = ["sh", "-c", 'cat "$@" | LC_ALL=C sort --check=quiet', "check", *parts]
    whole = sum(part.stat().st_size for part in parts) == size
    return whole and subprocess.run(check).returncode == 0


def counts_every_byte(parts: list[Path], size: int) -> bool:
    return "".join(part.read_text() for part in parts) == f"all\t{size}\n"


class Case(NamedTuple):
    name: str
    megabytes: int
    code: str
    is_right: Callable[[list[Path], int], bool]


CASES = (
    Case("sort", 400, SORT, is_sorted_copy),
    Case("sort", 4000, SORT, is_sorted_copy),
    Case("one key", 1000, ONE_KEY, counts_every_byte),
)


def largest_peak(pid: int) -> int:
    """The kernel's high-water mark of resident memory, for the largest process of a tree."""
    peaks = [0]
    with contextlib.suppress(FileNotFoundError, ProcessLookupError):
        status = Path(f"/proc/{pid}/status").read_text().splitlines()
        peaks += [1024 * int(line.split()[1]) for line in status if line.startswith("VmHWM:")]
        for children in Path(f"/proc/{pid}/task").glob("*/children"):
            peaks += [largest_peak(int(child)) for child in children.read_text().split()]
    return max(peaks)


def run(case: Case, folder: Path) -> tuple[float, int]:
    """The job's seconds, and a slot's peak."""
    data = RECORDS.at(case.megabytes * 1e6 / (RECORDS.rows * RECORD_BYTES))
    spec = {
        "inputs": [{"path": str(data)}],
        "output": {"path": str(folder / "output")},
        "code": case.code,
        "workers": {"slotMemory": SLOT_MEMORY},
    }
    manifest = folder / "job.yaml"
    manifest.write_text(
        json.dumps({"apiVersion": API_VERSION, "kind": "MapReduceJob", "spec": spec})
    )
    started, peak = time.monotonic(), 0
    with subprocess.Popen([PODREDUCE, "run", manifest]) as job:
        while job.poll() is None:
            peak = max(peak, largest_peak(job.pid))
            time.sleep(0.05)
    seconds = time.monotonic() - started
    if job.returncode or not case.is_right(sorted(folder.glob("output/part-*")), size_of(data)):
        raise RunError(f"{case.name} of {case.megabytes} MB did not give the right output")
    return seconds, peak


def main() -> None:
    rows = ["| Job | Input | Seconds | Peak RSS of a slot |", "|---|---|---|---|"]
    for case in CASES:
        with scratch_folder() as folder:
            seconds, peak = run(case, folder)
        rows.append(f"| {case.name} | {case.megabytes} MB | {seconds:.1f} | {peak / MIB:.0f} MiB |")
    print(*rows, sep="\n")


if __name__ == "__main__":
    main()
