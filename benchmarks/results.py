"""The results file: a line of JSON for each measurement, written as soon as it is taken."""

import functools
import json
import math
import statistics
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import asdict, dataclass
from typing import NamedTuple

import xxhash

from tests.testbed.tools import PROJECT

RESULTS = PROJECT / "build" / "benchmarks.jsonl"
TOLERANCE = 1e-4
"""Some engines round a mean of decimals to six places."""


class Subject(NamedTuple):
    suite: str
    workload: str
    contender: str
    scale: float


@dataclass(frozen=True)
class Measurement:
    subject: Subject
    figures: dict[str, float]
    digest: Sequence = ()
    """Of the output: a text that must be equal, and then any sums that must be close."""
    version: str = ""
    """A subject's measurements add up, until one of another version replaces them."""


class Results:
    def __init__(self) -> None:
        self.current: dict[Subject, list[Measurement]] = {}
        for line in RESULTS.read_text().splitlines() if RESULTS.exists() else ():
            fields = json.loads(line)
            new = Measurement(**fields | {"subject": Subject(*fields["subject"])})
            earlier = self.current.get(new.subject, [])
            self.current[new.subject] = [*(m for m in earlier if m.version == new.version), new]

    def values(self, subject: Subject, figure: str) -> list[float]:
        return [m.figures[figure] for m in self.current.get(subject, ()) if figure in m.figures]

    def median(self, subject: Subject, figure: str = "seconds") -> float | None:
        values = self.values(subject, figure)
        return statistics.median(values) if values else None

    def disagreements(self) -> list[str]:
        """A sentence for each input from which not all runs made the same output."""
        outputs: dict[tuple[str, float], list[Measurement]] = defaultdict(list)
        for subject, measurements in self.current.items():
            outputs[subject.workload, subject.scale] += (m for m in measurements if m.digest)
        return [
            f"OUTPUTS DIFFER for {workload} at scale {scale:g}: {own[0].subject.contender} gave "
            f"{own[0].digest}, and {other.subject.contender} {other.digest}"
            for (workload, scale), own in outputs.items()
            for other in own
            if not _agree(own[0].digest, other.digest)
        ]


def _agree(ours: Sequence, theirs: Sequence) -> bool:
    sums = zip(ours[1:], theirs[1:], strict=True)
    return ours[0] == theirs[0] and all(math.isclose(*pair, rel_tol=TOLERANCE) for pair in sums)


def record(measurement: Measurement) -> None:
    RESULTS.parent.mkdir(parents=True, exist_ok=True)
    with RESULTS.open("a") as file:
        print(json.dumps(asdict(measurement)), file=file)
    _, workload, contender, scale = measurement.subject
    figures = "  ".join(f"{name} {value:,.2f}" for name, value in measurement.figures.items())
    print(f"{workload:24} {scale:<4g} {contender:19} {figures}", flush=True)


@functools.cache
def podreduce_version() -> str:
    """Changes with any of its source, committed or not, and with the jobs that it is given."""
    patterns = ("worker/**/*.py", "operator/**/*.py", "benchmarks/jobs/*.*", "examples/*/*.py")
    files = sorted(path for pattern in patterns for path in PROJECT.glob(pattern))
    return xxhash.xxh3_64_hexdigest(b"".join(path.read_bytes() for path in files))
