"""Databricks commits a write to a folder with marker files, and leaves replaced files in place.

Write number N creates `_started_N`, then files with `-tid-N-` in their names, and at last
`_committed_N`, which lists the files that it added and those that it removed.
"""

import json
import re
from collections.abc import Collection

from podreduce.formats.faults import bad_input
from podreduce.storage.filesystem import FileSystem
from podreduce.storage.urls import join

_MARKER = re.compile(r"_(started|committed)_(\d+)")
_WRITE_NUMBER = re.compile(r"-tid-(\d+)-")


def uncommitted_files(filesystem: FileSystem, folder: str, names: Collection[str]) -> set[str]:
    """The folder's files that Databricks itself would not read: never committed, or removed."""
    markers = list(filter(None, map(_MARKER.fullmatch, names)))
    if not markers:
        return set()
    added, removed = set[str](), set[str]()
    for url in (join(folder, marker[0]) for marker in markers if marker[1] == "committed"):
        try:
            commit = json.loads(filesystem.read_bytes(url))
            added.update(commit["added"])
            removed.update(commit["removed"])
        except (ValueError, LookupError, TypeError):
            raise bad_input(url, "it is not a complete Databricks commit marker") from None
    marked = {marker[2] for marker in markers}
    written = {n for n in names if (number := _WRITE_NUMBER.search(n)) and number[1] in marked}
    return {join(folder, name) for name in written - added | removed}
