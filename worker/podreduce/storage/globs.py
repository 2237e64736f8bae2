"""From an input's path to its files, with Hadoop's globs and Hadoop's idea of hidden names."""

import re
from collections.abc import Callable, Collection
from fnmatch import translate
from itertools import compress

from podreduce.model.errors import JobError, Reason
from podreduce.storage.filesystem import FileInfo, FileSystem
from podreduce.storage.urls import Url, join, parent_of, parse

MAX_ALTERNATIVES = 10_000

InspectFolder = Callable[[str, Collection[str], Callable[[str], bool]], None]
"""Called with each listed folder, the names in it, and a test of which would be read."""
OnMissing = Callable[[str], None]
"""Called with each literal path in a pattern that doesn't exist."""
ChooseFolders = Callable[[list[str]], list[str]]
"""Called with the folders of each level before they are listed. Returns those to list."""

_TOKEN = re.compile(r"\\.|\[[!^]?\]?[^\]/]*\]|.", re.DOTALL)
"""An escaped character, a whole set such as `[a-c]`, or any other character."""


def is_visible(name: str) -> bool:
    """As in Spark, a partition folder such as `_dt=2026-01-01` is not hidden."""
    is_hidden = name.startswith(".") or (name.startswith("_") and "=" not in name)
    return not is_hidden and not name.endswith("._COPYING_")


def find_files(
    filesystem: FileSystem,
    url: str,
    inspect: InspectFolder = lambda folder, names, would_read: None,
    on_missing: OnMissing = lambda url: None,
    choose: ChooseFolders | None = None,
) -> list[FileInfo]:
    """The visible files in or under what `url` names, each once and in order.

    A path that exists is taken as it is, even if it looks like a glob.
    """
    named = filesystem.status(url)
    roots = [named] if named else _matches(filesystem, parse(url), inspect, on_missing)
    if not roots:
        problem = "matches nothing" if re.search(r"[*?\[{]", url) else "does not exist"
        raise JobError(Reason.INPUT_NOT_FOUND, f"input {url} {problem}")
    files = {root for root in roots if not root.is_folder}
    folders = [root.url for root in roots if root.is_folder]
    if not filesystem.has_real_folders:
        # In an object store, some tools mark a folder with an empty file of the same name.
        empty = [file.url for file in files if not file.size]
        folders += compress(empty, filesystem.each(filesystem.children, empty))

    while choose and folders:
        chosen, folders = choose(sorted(folders)), []
        listings = filesystem.each(filesystem.list_folder, chosen)
        for folder, listing in zip(chosen, listings, strict=True):
            inspect(folder, [entry.name for entry in listing], is_visible)
            visible = [entry for entry in listing if is_visible(entry.name)]
            files.update(entry for entry in visible if not entry.is_folder)
            folders += [entry.url for entry in visible if entry.is_folder]

    def walk(top: str) -> list[FileInfo]:
        return filesystem.walk(top, is_visible, lambda url, names: inspect(url, names, is_visible))

    for found in filesystem.each(walk, folders):
        files.update(found)
    return sorted(files)


def _matches(
    filesystem: FileSystem, url: Url, inspect: InspectFolder, on_missing: OnMissing
) -> list[FileInfo]:
    top = str(url._replace(path="/"))
    patterns = _expand_braces(_TOKEN.findall(url.path))
    matches = filesystem.each(
        lambda tokens: _descend(filesystem, top, tokens, inspect, on_missing), patterns
    )
    return [entry for entries in matches for entry in entries]


def _expand_braces(tokens: list[str]) -> list[list[str]]:
    """Opens the innermost `{a,b}` until none is left. An unpaired brace is a character."""
    finished, waiting = [], [tokens]
    while waiting:
        tokens = waiting.pop()
        signs = "".join(token if token in ("{", "}") else "." for token in tokens)
        if braces := re.search(r"\{\.*\}", signs):
            start, end = braces.start(), braces.end() - 1
            options = _split(tokens[start + 1 : end], ",")
            waiting += [tokens[:start] + option + tokens[end + 1 :] for option in options]
        else:
            finished.append(tokens)
        if len(finished) + len(waiting) > MAX_ALTERNATIVES:
            raise JobError(Reason.INVALID_JOB, f"a glob has over {MAX_ALTERNATIVES} alternatives")
    return finished


def _split(tokens: list[str], separator: str) -> list[list[str]]:
    groups: list[list[str]] = [[]]
    for token in tokens:
        if token == separator:
            groups.append([])
        else:
            groups[-1].append(token)
    return groups


def _descend(
    filesystem: FileSystem,
    top: str,
    tokens: list[str],
    inspect: InspectFolder,
    on_missing: OnMissing,
) -> list[FileInfo]:
    """Follows a pattern without braces, listing only the folders that a wildcard looks into."""
    entries, literal = [FileInfo(top, 0, 0, is_folder=True)], []
    for component in filter(None, _split(tokens, "/")):
        if not any(map(_is_wildcard, component)):
            literal.append("".join(token[-1] for token in component))
            continue
        folders = _folders_among(_step(filesystem, entries, literal, on_missing))
        listings = filesystem.each(filesystem.list_folder, folders)
        selects = _selector(component)
        entries, literal = [], []
        for folder, listing in zip(folders, listings, strict=True):
            inspect(folder, [entry.name for entry in listing], selects)
            entries += [entry for entry in listing if selects(entry.name)]
    return _step(filesystem, entries, literal, on_missing)


def _selector(component: list[str]) -> Callable[[str], bool]:
    pattern = re.compile(translate("".join(map(_for_fnmatch, component))))
    wants_hidden = component[0] in "_."
    return lambda name: bool(pattern.match(name)) and (wants_hidden or is_visible(name))


def _step(
    filesystem: FileSystem, entries: list[FileInfo], names: list[str], on_missing: OnMissing
) -> list[FileInfo]:
    if not names:
        return entries

    def look_inside(folder: str) -> FileInfo | None:
        path = join(folder, "/".join(names))
        if found := filesystem.status(path):
            return found
        if parent_of(folder) != folder and not filesystem.status(folder):
            filesystem.list_folder(folder)  # Raises if the folder itself is what is missing.
        on_missing(path)
        return None

    return [entry for entry in filesystem.each(look_inside, _folders_among(entries)) if entry]


def _folders_among(entries: list[FileInfo]) -> list[str]:
    return [entry.url for entry in entries if entry.is_folder or entry.is_broken]


def _is_wildcard(token: str) -> bool:
    return token in ("*", "?") or (token.startswith("[") and len(token) > 1)


def _for_fnmatch(token: str) -> str:
    if _is_wildcard(token):
        return re.sub(r"^\[\^", "[!", token)
    return f"[{token[-1]}]" if token[-1] in "*?[" else token[-1]
