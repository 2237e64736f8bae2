"""The names of attempts, and sets of them packed into short strings."""

import base64
import json
import zlib
from collections.abc import Iterator, Mapping
from enum import StrEnum
from itertools import accumulate, chain, groupby, pairwise, repeat
from typing import NamedTuple, Self

# Scattered tasks make ranges of megabytes, which the API server would refuse.
MAX_RANGES = 1000
_COMPRESSED = "z"
_MAX_DECOMPRESSED_BYTES = 2**24


class Kind(StrEnum):
    PLAN = "plan"
    LOCATE = "locate"
    MAP = "map"
    REDUCE = "reduce"
    COMMIT = "commit"
    ABORT = "abort"
    RESET = "reset"
    """After an upgrade, removes what the job staged under the earlier version."""


class Attempt(NamedTuple):
    """One try at one task. No two tries in a job share a name."""

    round: int
    """A round is one run of a step, counted from 0. A repeated step takes several."""
    kind: Kind
    task: int
    number: int

    def __str__(self) -> str:
        return f"{self.round}-{self.kind}-{self.task}-{self.number}"

    @classmethod
    def parse(cls, name: str) -> Self:
        round_number, kind, task, number = name.split("-")
        return cls(int(round_number), Kind(kind), int(task), int(number))


def pack_attempts(numbers: Mapping[int, int]) -> str:
    """Writes each task's attempt number as ranges: `0-7,8@1,9-20`, where `@0` is left out.

    Two packed sets with a comma between them are their union.
    """
    ranges = []
    ranked = enumerate(sorted(numbers))
    for (_, number), run in groupby(ranked, lambda pair: (pair[1] - pair[0], numbers[pair[1]])):
        first, *rest = (task for _, task in run)
        ranges.append(f"{first}{f'-{rest[-1]}' if rest else ''}{f'@{number}' if number else ''}")
        if len(ranges) > MAX_RANGES:
            return _compress(numbers)
    return ",".join(ranges)


def unpack_attempts(packed: str) -> dict[int, int]:
    return dict(iterate_attempts(packed))


def iterate_attempts(packed: str) -> Iterator[tuple[int, int]]:
    """Each task with its attempt number. It is lazy, since a short range can name billions."""
    return chain.from_iterable(
        _decompress(item) if item.startswith(_COMPRESSED) else _read_range(item)
        for item in filter(None, packed.split(","))
    )


def _read_range(item: str) -> Iterator[tuple[int, int]]:
    tasks, _, number = item.partition("@")
    first, _, last = tasks.partition("-")
    return zip(range(int(first), int(last or first) + 1), repeat(int(number or 0)))


def _compress(numbers: Mapping[int, int]) -> str:
    """The gaps between tasks repeat, as the tasks themselves don't."""
    tasks = sorted(numbers)
    gaps = [task - before for before, task in pairwise([0, *tasks])]
    columns = json.dumps([gaps, [numbers[task] for task in tasks]], separators=(",", ":"))
    return _COMPRESSED + base64.b64encode(zlib.compress(columns.encode())).decode()


def _decompress(item: str) -> Iterator[tuple[int, int]]:
    compressed = base64.b64decode(item.removeprefix(_COMPRESSED))
    gaps, numbers = json.loads(zlib.decompressobj().decompress(compressed, _MAX_DECOMPRESSED_BYTES))
    return zip(accumulate(gaps), numbers, strict=True)
