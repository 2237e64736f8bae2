"""What a cluster job's attempts printed, kept for after the pods have gone.

Each attempt's log is a file in staging. The job's last task gathers them into a private folder
beside the first output, which holds the logs of the latest job.
"""

import json
from collections.abc import Sequence
from contextlib import suppress
from typing import NamedTuple

from podreduce.model.attempts import Attempt
from podreduce.model.quantity import MIB
from podreduce.storage.staging.attempt_folder import StagedWriter
from podreduce.storage.staging.layout import ROOT_PREFIX, Layout
from podreduce.storage.urls import join, parent_of

MAX_BYTES = 2 * MIB
MAX_LOGS = 1000
_FAILED, _ENDED = "failed-log", "log"
_FOLDER_PREFIX = ".podreduce_logs-"
_FILE = "logs.json"


class AttemptLog(NamedTuple):
    attempt: str
    step: str
    has_failed: bool
    text: str


def stage(layout: Layout, attempt: Attempt, text: bytes, *, has_failed: bool) -> None:
    name = f"{attempt}.{_FAILED if has_failed else _ENDED}"
    with StagedWriter(layout, join(layout.plans, name)) as writer:
        writer.write(text)


def gather(layout: Layout, steps: Sequence[str]) -> list[AttemptLog]:
    """Failed attempts get the room first. `steps` has the name of each round's step."""
    filesystem = layout.filesystem
    files = sorted(filesystem.children(layout.plans), key=lambda file: file.modified)
    ranked = [f for kind in (_FAILED, _ENDED) for f in files if f.name.endswith(f".{kind}")]
    room = MAX_BYTES
    fitting = {file for file in ranked[:MAX_LOGS] if (room := room - file.size) >= 0}
    chosen, logs = [file for file in files if file in fitting], []
    for file, text in zip(chosen, filesystem.each(filesystem.read_listed, chosen), strict=True):
        attempt, _, kind = file.name.partition(".")
        step = "".join(steps[Attempt.parse(attempt).round :][:1])
        logs.append(AttemptLog(attempt, step, kind == _FAILED, text.decode(errors="replace")))
    return logs


def keep_beside(layout: Layout, logs: Sequence[AttemptLog]) -> None:
    """Replaces those of the job before."""
    filesystem, folder = layout.filesystem, _folder(layout)
    if filesystem.is_foreign(folder):
        return
    filesystem.delete(folder)
    if logs:
        filesystem.make_folders(folder, 0o700)
        content = json.dumps({"uid": layout.job_uid, "logs": logs})
        filesystem.write_whole(join(folder, _FILE), content.encode())


def read_kept(layout: Layout) -> list[AttemptLog]:
    """Empty if this job kept none, or a later job has replaced them."""
    with suppress(FileNotFoundError):
        document = json.loads(layout.filesystem.read_bytes(file_beside(layout)))
        if document["uid"] == layout.job_uid:
            return [AttemptLog(*log) for log in document["logs"]]
    return []


def file_beside(layout: Layout) -> str:
    return join(_folder(layout), _FILE)


def _folder(layout: Layout) -> str:
    name = layout.root.rpartition("/")[2].removeprefix(ROOT_PREFIX)
    return join(parent_of(layout.output), _FOLDER_PREFIX + name)
