"""What the shuffle needs of the task that runs it. A task's `Assignment` and `Pulse` fit."""

from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Protocol

from podreduce.model.attempts import Attempt
from podreduce.model.reports import Phase


class PhaseReporter(Protocol):
    def __call__(self, phase: Phase | None = None, fraction: float | None = None) -> None: ...


class ShuffleHost(Protocol):
    @property
    def shuffle_token(self) -> str: ...
    @property
    def map_outputs(self) -> Path: ...


class FetchingTask(Protocol):
    @property
    def worker(self) -> ShuffleHost: ...
    @property
    def attempt(self) -> Attempt: ...
    @property
    def scratch(self) -> Path: ...
    @property
    def pulse(self) -> PhaseReporter: ...
    @property
    def own_shuffle_port(self) -> int: ...
    @property
    def sources(self) -> Callable[[], Sequence[str]]: ...
