"""Runs a job inside a test, through the same tasks that a worker runs.

result = podreduce.testing.run("wordcount.py", ["a b", "b"])
assert result.records == [("a", 1), ("b", 2)]
"""

import inspect
import math
import tempfile
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from types import ModuleType
from typing import Any

import pyarrow as pa

from podreduce.model.paths import anchor_paths
from podreduce.model.quantity import MIB
from podreduce.model.spec.job import JobSpec
from podreduce.model.totals import Stat, Totals
from podreduce.pipeline.dataset import Dataset, collect_with
from podreduce.pipeline.job import Job
from podreduce.records.shape import ROWS_MARK
from podreduce.records.types.lossless import from_python
from podreduce.stages.declarations import Step
from podreduce.testing.driver import Driver

__all__ = ["Result", "collect", "run", "run_job"]

_SPLITS = 3
"""Several, so that code which counts on seeing all of the records fails here too."""

_steps: list[Step] = []
_records: list[Any] = []
_jobs: list[Job] = []


@dataclass(frozen=True)
class Result:
    """What `run` returns."""

    parts: list[list[Any]]
    """Each part's records: pairs, or dicts where the last step gave a table."""
    counters: dict[str, int]
    """The totals of `podreduce.counters`."""
    bad_records: int
    """How many records were skipped under `max_bad_records`."""

    @property
    def records(self) -> list[Any]:
        """The records of all parts, in order."""
        return [record for part in self.parts for record in part]


def run(
    job: ModuleType | Path | str | Step | Sequence[Step],
    records: Iterable[Any],
    *,
    slot_memory: int = 256 * MIB,
    **spec: Any,
) -> Result:
    """Runs a MapReduce job in this process. `job` is a module, a file's path, or steps.

    Records are lines of text, rows as dicts, or pairs. Other keywords are fields of the spec,
    such as `params` or `max_bad_records`. A failure raises `AttemptError`.
    """
    if isinstance(records, str):
        raise TypeError("records must be a list of lines, not one string")
    _records[:] = records
    with tempfile.TemporaryDirectory(prefix="podreduce-") as folder:
        source = _input(Path(folder), by_size="split_size" in spec)
        fields = {"inputs": [source], "output": {"path": f"{folder}/output"}, "code": _code(job)}
        driver = Driver(JobSpec.model_validate(fields | spec), Path(folder), slot_memory)
        parts = [list(_listed(chunks)) for chunks in driver.run_to_memory()]
    totals = driver.totals
    return Result(parts, totals.counters, totals.stats.get(Stat.BAD_RECORDS, 0))


def run_job(job: Job, *, slot_memory: int = 256 * MIB) -> Totals:
    """Runs a pipeline in this process, and writes its outputs. A failure raises `AttemptError`."""
    _jobs[:] = [job]
    code = {"code": f"from {__name__} import _jobs\njob = _jobs[0]"}
    with tempfile.TemporaryDirectory(prefix="podreduce-") as folder:
        spec = anchor_paths(job.settings.model_copy(update=code), Path.cwd())
        driver = Driver(spec, Path(folder), slot_memory)
        driver.run_to_output()
    return driver.totals


def collect(dataset: Dataset, *, slot_memory: int = 256 * MIB, **fields: Any) -> pa.Table:
    """Like `dataset.collect(**fields)`, but runs in this process."""
    return collect_with(lambda job: run_job(job, slot_memory=slot_memory), dataset, fields)


def _code(job: ModuleType | Path | str | Step | Sequence[Step]) -> str:
    if isinstance(job, ModuleType):
        return inspect.getsource(job)
    if isinstance(job, Path | str):
        return Path(job).read_text(encoding="utf-8")
    _steps[:] = [job] if isinstance(job, Step) else job
    return f"from {__name__} import _steps as steps"


def _input(folder: Path, by_size: bool) -> dict[str, Any]:
    if not all(isinstance(record, str) for record in _records):
        return {"path": "records", "reader": f"{__name__}:_RecordReader"}
    path = folder / "records.txt"
    path.write_text("".join(line.removesuffix("\n") + "\n" for line in _records), encoding="utf-8")
    return {"path": str(path), "lines_per_split": None if by_size else _records_per_split()}


def _records_per_split() -> int:
    return math.ceil(len(_records) / _SPLITS) or 1


class _RecordReader:
    def __init__(self, _path: str) -> None:
        self._size = _records_per_split()

    def splits(self) -> range:
        return range(0, len(_records), self._size)

    def read(self, start: int) -> Iterable[Any]:
        records = _records[start : start + self._size]
        if not all(isinstance(record, Mapping) for record in _records):
            return records
        names = dict.fromkeys(name for row in _records for name in row)
        columns = {name: from_python([row.get(name) for row in records]) for name in names}
        return [pa.record_batch(columns, metadata=ROWS_MARK)]


def _listed(chunks: Iterable[Any]) -> Iterator[Any]:
    for chunk in chunks:
        values = chunk.values()
        yield from zip(chunk.keys(), values, strict=True) if chunk.is_pairs else values
