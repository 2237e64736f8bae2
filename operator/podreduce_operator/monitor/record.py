"""The stored form of a job's history: `_history.json`, and `status.history` once packed.

Fields may be added within a version. Plain tuples keep recording cheap, and cost a run no start-up.
"""

import base64
import json
import zlib
from typing import Any, NamedTuple

from pydantic import TypeAdapter
from pydantic.alias_generators import to_camel

VERSION = 1
RUNNING = "running"
"""The outcome of a bar whose attempt has none yet."""


class Bar(NamedTuple):
    """An attempt on the timeline, or several alike that ran one after another in one slot."""

    node: str
    worker: int
    slot: int
    round: int
    kind: str
    task: int
    number: int
    outcome: str
    start: float
    """In seconds since the job was created, as is `end`."""
    end: float
    locality: str = ""
    speculative: bool = False
    attempts: int = 1
    step: int | None = None
    """Its place in `status.steps`. None for the commit, and in the first release's histories."""
    redone: bool = False
    """It repeats work that was lost with a worker."""
    file: str = ""
    status: str = ""

    @property
    def seconds(self) -> float:
        return self.end - self.start


class Error(NamedTuple):
    """The first attempt that failed in one way."""

    attempt: str
    node: str
    message: str
    log: str
    attempts: int = 1
    """How many failed in that way."""
    step: int | None = None
    variants: tuple[str, ...] = ()
    """The first lines of a few of the others, where they differ."""


class Partitions(NamedTuple):
    """The bytes that a round's finished reducers were sent."""

    round: int
    reducers: int
    median: int
    largest: int
    largest_task: int
    sizes: list[int]
    """In order of task. Each is the largest of `per_size` neighbours."""
    per_size: int = 1
    step: int | None = None


class NodeWork(NamedTuple):
    node: str
    attempts: int = 0
    failed: int = 0
    seconds: float = 0
    local_bytes: int = 0
    remote_bytes: int = 0


class DatanodeBytes(NamedTuple):
    datanode: str
    bytes: int


class Record(NamedTuple):
    attempts: int = 0
    """All that were seen to end, whether or not the timeline has room for them."""
    timeline: tuple[Bar, ...] = ()
    errors: tuple[Error, ...] = ()
    partitions: tuple[Partitions, ...] = ()
    nodes: tuple[NodeWork, ...] = ()
    datanodes: tuple[DatanodeBytes, ...] = ()


def pack(record: Record, **about_the_job: Any) -> str:
    document = {"version": VERSION, **about_the_job, **_to_json(record)}
    text = json.dumps(document, separators=(",", ":"))
    return base64.b64encode(zlib.compress(text.encode())).decode()


def unpack(packed: str) -> Record:
    return read_record(json.loads(zlib.decompress(base64.b64decode(packed))))


def read_record(document: object) -> Record:
    """Raises a ValueError for anything but a history of this version."""
    if not isinstance(document, dict) or "version" not in document:
        raise ValueError("it is not a job's history")
    if document["version"] != VERSION:
        raise ValueError(
            f"it has version {document['version']}, and this podreduce reads {VERSION}"
        )
    fields = {name: _from_json(document[name]) for name in Record._fields if name in document}
    return TypeAdapter(Record).validate_python(fields)


def _to_json(value: Any) -> Any:
    if hasattr(value, "_fields"):
        return {_CAMEL[name]: _to_json(part) for name, part in value._asdict().items()}
    return list(map(_to_json, value)) if isinstance(value, tuple) else value


def _from_json(value: Any) -> Any:
    if isinstance(value, dict):
        return {_SNAKE[key]: part for key, part in value.items() if key in _SNAKE}
    return list(map(_from_json, value)) if isinstance(value, list) else value


_ROWS = (Record, Bar, Error, Partitions, NodeWork, DatanodeBytes)
_CAMEL = {name: to_camel(name) for row in _ROWS for name in row._fields}
_SNAKE = {key: name for name, key in _CAMEL.items()}
