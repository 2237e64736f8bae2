"""The stored form of kept work. It lies in the kept folder of the job's first output.

job.json            the version, the job's name and its outputs. Each output has this file
step-HASH.json      one step: its fingerprints, its finished runs and their files
round-ID            the splits of a map-only run that has not finished, pickled
task-ID-N.json      task N of that run: its files and its counters
"""

import hashlib
import re
import shlex
from typing import Literal, TypeVar

from pydantic import Field, ValidationError

from podreduce.model.base import Model
from podreduce.model.errors import JobError, Reason
from podreduce.model.totals import Totals
from podreduce.storage.staging.kept import RECORD, Kept
from podreduce.storage.staging.manifest import Manifest

VERSION = 1
_STEP_FILE = re.compile(r"step-\w+\.json")


Record = TypeVar("Record", bound=Model)


class _Versioned(Model):
    version: int


class KeptJob(_Versioned):
    name: str
    outputs: tuple[str, ...]


class Fingerprints(Model):
    data: str
    """The files and tables that the step reads, how it reads them, and what it writes."""
    declarations: str
    """Its settings and its SQL."""
    functions: str
    """Its Python functions with the values that they have captured, and its commands."""
    source: str
    """All of the job's Python code."""
    settings: str
    """The job's params, other files, packages and image."""


class KeptStep(Model):
    name: str
    fingerprints: Fingerprints
    read: tuple[str, ...]
    """The `result` ids of the steps that it read. If one of them is rerun, so is this step."""
    result: str = ""
    """The id of its last finished run."""
    runs: tuple[Totals, ...] = ()
    files: Manifest = Field(default={})
    bad_records: Manifest = Field(default={})
    unfinished: str = ""
    """The id of a map-only run that has started but not finished."""


class KeptTask(Model):
    files: Manifest
    totals: Totals


def round_file(unfinished: str) -> str:
    return f"round-{unfinished}"


def task_file(unfinished: str, task: int) -> str:
    return f"task-{unfinished}-{task}.json"


def step_file(name: str) -> str:
    return f"step-{hashlib.sha256(name.encode()).hexdigest()[:24]}.json"


def write(kept: Kept, file: str, record: Model) -> None:
    kept.write(file, record.model_dump_json(exclude_defaults=True).encode())


def write_step(kept: Kept, step: KeptStep) -> None:
    write(kept, step_file(step.name), step)


def read_tasks(kept: Kept, unfinished: str) -> dict[int, KeptTask]:
    pattern = re.compile(rf"task-{re.escape(unfinished)}-(\d+)\.json")
    found = list(filter(None, (pattern.fullmatch(file.name) for file in kept.list())))
    contents = kept.layout.filesystem.each(kept.read, [match[0] for match in found])
    tasks = (_parsed(KeptTask, kept, content) for content in contents)
    return {int(match[1]): task for match, task in zip(found, tasks, strict=True)}


def read_job(kept: Kept) -> KeptJob | None:
    try:
        content = kept.read(RECORD)
    except FileNotFoundError:
        return None
    if (version := _parsed(_Versioned, kept, content, "ignore").version) != VERSION:
        raise _unusable(kept, f"has version {version}, and this podreduce reads version {VERSION}")
    return _parsed(KeptJob, kept, content)


def read_steps(kept: Kept) -> dict[str, KeptStep]:
    if not read_job(kept):
        return {}
    files = [file for file in kept.list() if _STEP_FILE.fullmatch(file.name)]
    files.sort(key=lambda file: file.modified)
    steps = (_parsed(KeptStep, kept, kept.read(file.name)) for file in files)
    return {step.name: step for step in steps}


def _parsed(
    model: type[Record], kept: Kept, content: bytes, extra: Literal["ignore"] | None = None
) -> Record:
    try:
        return model.model_validate_json(content, extra=extra)
    except ValidationError:
        raise _unusable(kept, "is damaged") from None


def _unusable(kept: Kept, problem: str) -> JobError:
    return JobError(
        Reason.BAD_OUTPUT,
        f"the work kept in {kept.url} {problem}. To start from the beginning, run "
        f"podreduce kept --remove {shlex.quote(kept.layout.output)}",
    )
