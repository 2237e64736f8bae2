"""What a task is given by the slot that runs it."""

import os
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import NamedTuple, Protocol

from podreduce.model.attempts import Attempt
from podreduce.model.orders import Briefing
from podreduce.model.reports import Phase
from podreduce.model.spec.job import JobSpec
from podreduce.model.status import FailedTask


class Sample(NamedTuple):
    """A local run on a share of the input."""

    share: float
    folder: Path
    """It takes the place of all of the job's outputs."""
    task: FailedTask | None = None
    """The sample is what this task of a cluster's job needs."""


@dataclass(frozen=True, kw_only=True)
class Worker:
    """What stays the same for all of a worker's tasks."""

    spec: JobSpec
    job_name: str
    job_uid: str
    in_pod: bool
    node_names: frozenset[str]
    """The names and addresses of the machine, by which a datanode on it may be known."""
    slots: int
    job_slots: int
    """The most slots that the job can have, over all of its workers."""
    slot_memory: int
    """Bytes that a slot's process may use in all."""
    slot_cpus: int = 1
    scratch: Path
    shuffle_token: str
    sample: Sample | None = None
    runner_pid: int = field(default_factory=os.getpid)
    """The tracker's process. A local run's claims on its outputs end with it."""

    @property
    def map_outputs(self) -> Path:
        """Holds one file for each finished map attempt, under the attempt's name."""
        return self.scratch / "maps"

    @property
    def working_folder(self) -> Path:
        """Holds the shipped files. It is the current folder of the job's code."""
        return self.scratch / "work"

    def attempt_folder(self, attempt: Attempt) -> Path:
        return self.scratch / str(attempt)


class Pulse(Protocol):
    def __call__(
        self,
        phase: Phase | None = None,
        fraction: float | None = None,
        status: str | None = None,
        file: str | None = None,
    ) -> None:
        """Says that the attempt is alive, and what has changed. Cheap enough for every batch."""


@dataclass(frozen=True, kw_only=True)
class Assignment:
    worker: Worker
    attempt: Attempt
    briefing: Briefing
    scratch: Path
    """The attempt's own folder, removed when it ends."""
    pulse: Pulse
    own_shuffle_port: int
    """This worker's shuffle server, on loopback. Its files can be read in place."""
    sources: Callable[[], Sequence[str]]
    """`host:port` of the other workers that hold map outputs right now."""
