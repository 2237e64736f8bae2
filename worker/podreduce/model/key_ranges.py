"""The options, after those of `sort`, by which Hadoop picks out parts of a key."""

import re
from typing import NamedTuple

_OPTION = re.compile(
    r"""\s* (?: -(?P<flags>[nr]+)
    | -k \s* (?P<first_field>0*[1-9]\d{0,3}) (?:\.(?P<first_byte>0*[1-9]\d{0,8}))? (?P<own>[nr]*)
      (?: , (?P<last_field>\d{1,4}) (?:\.(?P<last_byte>\d{1,9}))? (?P<more>[nr]*) )?
    ) (?:\s+|$)""",
    re.VERBOSE | re.ASCII,
)
_GLOBAL_FLAGS = ("n", "r", "nr")


class KeyRange(NamedTuple):
    """Fields and bytes count from 1. By default it is the whole key."""

    first_field: int = 1
    first_byte: int = 1
    last_field: int = 0
    """0 is the end of the key."""
    last_byte: int = 0
    """0 is the end of the field."""
    numeric: bool = False
    reverse: bool = False


def parse_key_ranges(options: str) -> list[KeyRange]:
    """No options give no ranges. Raises ValueError for any that Hadoop would pass over."""
    matches: list[re.Match[str]] = []
    position = 0
    while options[position:].strip():
        match = _OPTION.match(options, position)
        if not match or match["flags"] not in (None, *_GLOBAL_FLAGS):
            raise ValueError(
                f"{options[position:].split()[0]!r} is not a valid Hadoop key option: write -n, "
                "-r, -nr or -k F[.C][n][r][,F[.C][n][r]]"
            )
        matches.append(match)
        position = match.end()
    flags = "".join(match["flags"] or "" for match in matches)
    ranges = [_range(match, flags) for match in matches if not match["flags"]]
    return ranges or ([KeyRange(numeric="n" in flags, reverse="r" in flags)] if options else [])


def _range(match: re.Match[str], global_flags: str) -> KeyRange:
    flags = match["own"] + (match["more"] or "") or global_flags
    return KeyRange(
        int(match["first_field"]),
        int(match["first_byte"] or 1),
        int(match["last_field"] or 0),
        int(match["last_byte"] or 0),
        numeric="n" in flags,
        reverse="r" in flags,
    )
