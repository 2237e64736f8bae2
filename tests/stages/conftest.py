import itertools
import textwrap
from dataclasses import dataclass
from pathlib import Path

import pytest

from podreduce.model.quantity import MIB
from podreduce.model.spec.job import JobSpec
from podreduce.model.totals import Totals
from podreduce.testing.driver import Driver


@dataclass
class Finished:
    output: Path
    totals: Totals

    @property
    def lines(self):
        parts = sorted(self.output.glob("part-*"))
        return [line for part in parts for line in part.read_text().splitlines()]


@pytest.fixture
def run_job(tmp_path):
    """Runs a spec through the real tasks, to a committed output. `text` is its input file."""
    numbers = itertools.count()

    def run(
        code=None, text="a b\nb\n", *, source=None, output=None, slot_memory=256 * MIB, **fields
    ):
        folder = tmp_path / f"job-{next(numbers)}"
        folder.mkdir()
        (folder / "in.txt").write_bytes(text if isinstance(text, bytes) else text.encode())
        spec = {
            "inputs": [{"path": str(folder / "in.txt")} | (source or {})],
            "output": (output or {}) | {"path": str(folder / "out")},
            "code": code and textwrap.dedent(code).lstrip("\n"),
        }
        driver = Driver(
            JobSpec.model_validate(spec | fields), folder / "scratch", slot_memory, slots=3
        )
        driver.run_to_output()
        return Finished(folder / "out", driver.totals)

    return run
