"""What passes between a tracker and a slot's process."""

from dataclasses import dataclass
from typing import NamedTuple

from podreduce.model.attempts import Attempt
from podreduce.model.orders import Briefing
from podreduce.model.reports import Failure, Outcome, Phase
from podreduce.tasks.host import Worker


class Setup(NamedTuple):
    """The first message. The fork server may be older than the caller's variables and path."""

    worker: Worker
    slot: int
    shuffle_port: int
    environment: dict[str, str]
    import_path: list[str]
    arguments: list[str]


@dataclass(frozen=True)
class Start:
    attempt: Attempt
    briefing: Briefing


@dataclass(frozen=True)
class Sources:
    addresses: tuple[str, ...]


@dataclass(frozen=True)
class Beat:
    phase: Phase = Phase.START
    fraction: float = 0
    status: str = ""
    file: str = ""
    loads: int = 0
    """How many things the job's code is loading now."""


@dataclass(frozen=True)
class News:
    """From a slot's process. The tracker believes it only of the attempt that it names."""

    attempt: Attempt
    content: Beat | Outcome | Failure
    has_children: bool = False
    """The attempt has ended and left processes behind."""
