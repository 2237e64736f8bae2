"""What a reducer and a shuffle server say to each other, over one TCP connection a request.

The reducer sends the job's token on one line, and a request as a line of JSON. For each map, the
server sends a line that lists the partition's frames, and then the frames. An empty line ends it.
"""

import hmac
import json
from typing import Any, NamedTuple

MAX_LINE = 2**24
"""Room for the ranges of a million maps."""
END = b"\n"


class Request(NamedTuple):
    round: int
    partition: int
    have: str
    """The maps not to send, as ranges."""
    wait: float
    """Seconds to wait if there is nothing new."""
    in_place: bool
    """The reducer can read the files itself, so the listings are enough."""


class Offer(NamedTuple):
    """One map's share of the partition."""

    task: int
    number: int
    digest: int
    tag: str
    frames: list[tuple[int, int]]
    """Each one's start in the map's file, and its size."""


class Refusal(NamedTuple):
    error: str


def token_line(token: str, host: str) -> bytes:
    """It is valid for that host alone, since another tenant may get a lost worker's address."""
    return hmac.digest(token.encode(), host.encode(), "sha256").hex().encode() + b"\n"


def encode(message: Request | Offer | Refusal) -> bytes:
    return json.dumps(message._asdict()).encode() + b"\n"


def decode_answer(line: bytes) -> Offer | Refusal:
    fields: dict[str, Any] = json.loads(line)
    return Refusal(**fields) if "error" in fields else Offer(**fields)
