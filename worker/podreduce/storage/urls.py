"""Locations, as Hadoop writes them: nothing in one is percent-encoded, and `#` is a character."""

import posixpath
import re
from pathlib import Path
from typing import NamedTuple

_URL = re.compile(r"([A-Za-z][A-Za-z0-9+.-]*)://([^/]*)(.*)|(file|hdfs):(/.*)", re.DOTALL)
_TIDY_PATH = re.compile(r"(/(?!\.(/|\Z))[^/]+)+")


class Url(NamedTuple):
    scheme: str
    """Empty for a plain path."""
    authority: str
    path: str

    def __str__(self) -> str:
        return f"{self.scheme}://{self.authority}{self.path}" if self.scheme else self.path


def parse(location: str) -> Url:
    """Gives an absolute path with no slash at its end. `file://` gives a plain path."""
    if _TIDY_PATH.fullmatch(location):  # A Path takes ten times as long.
        return Url("", "", location)
    match = _URL.fullmatch(location)
    if not match:
        is_tidy = location.startswith("/") and posixpath.normpath(location) == location
        return Url("", "", location if is_tidy else str(Path(location).absolute()))
    scheme, authority, path = (match[1] or match[4]).lower(), match[2] or "", match[3] or match[5]
    if scheme == "file" and authority in ("", "localhost"):
        return Url("", "", str(Path(path or "/")))
    return Url(scheme, authority, posixpath.normpath("/" + (path or "").lstrip("/")))


def join(folder: str, relative: str) -> str:
    return f"{folder.removesuffix('/')}/{relative}" if relative else folder


def parent_of(location: str) -> str:
    """The root is its own parent."""
    url = parse(location)
    return str(url._replace(path=posixpath.dirname(url.path)))


def relative_to(folder: str, location: str) -> str:
    return location.removeprefix(folder).removeprefix("/")
