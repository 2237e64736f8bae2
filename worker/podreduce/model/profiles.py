"""Profiles as collapsed stacks: each line is `outer;inner milliseconds`.

A stack starts with whose time it is. The job's own functions end in `(file:line)`, and all others
in `[file]`.
"""

import re
from collections import Counter
from collections.abc import Iterable, Mapping

from podreduce.model.terminal import aligned

SUFFIX = ".folded"
YOURS = "your code"
OURS = "podreduce"
_TOP_FUNCTIONS = 10
_INNER_LOOP = re.compile(r"<locals>\.<(genexpr|\w+comp)> ")


def encode_profile(stacks: Mapping[str, float]) -> bytes:
    lines = (f"{stack} {round(time)}\n" for stack, time in sorted(stacks.items()) if round(time))
    return "".join(lines).encode(errors="backslashreplace")


def merge_profiles(profiles: Iterable[bytes]) -> Counter[str]:
    stacks: Counter[str] = Counter()
    for profile in profiles:
        for line in profile.decode().splitlines():
            stack, _, time = line.rpartition(" ")
            stacks[stack] += int(time)
    return stacks


def summarise_profile(stacks: Counter[str]) -> str:
    """A function's time includes the libraries that it calls, but not the job's other functions."""
    functions: Counter[str] = Counter()
    for stack, time in stacks.items():
        if own := [frame for frame in stack.split(";") if _is_own_function(frame)]:
            functions[own[-1]] += time
    total = stacks.total() or 1
    share = sum(time for stack, time in stacks.items() if stack.startswith(YOURS)) / total
    rows: list[tuple[str, ...]] = [
        (f"{time / total:4.0%}", f"{time / 1000:.2f} s", function)
        for function, time in functions.most_common(_TOP_FUNCTIONS)
    ]
    head = f"The tasks took {total / 1000:.2f} s: {share:.0%} in {YOURS}, {1 - share:.0%} in {OURS}"
    return "\n".join([head, *aligned(rows, "  ")])


def _is_own_function(frame: str) -> bool:
    return frame.endswith(")") and not _INNER_LOOP.search(frame)
