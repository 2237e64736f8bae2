"""Leaves out the partition folders that an input's filter can't match, before they are listed."""

from collections.abc import Collection, Sequence
from contextlib import suppress
from itertools import compress
from typing import NamedTuple

import pyarrow as pa

from podreduce.formats.columns import partition_values
from podreduce.formats.pruning import Bounds, exactly, may_match
from podreduce.formats.scan import good_runs
from podreduce.inputs.listing import exclusion, list_files
from podreduce.model.errors import AttemptError
from podreduce.model.spec.inputs import InputSpec
from podreduce.records.types.conversion import convert
from podreduce.records.types.declared import arrow_types
from podreduce.storage import FileInfo, Storage
from podreduce.storage.globs import is_visible

MAX_EXAMPLES = 8


class PrunedListing(NamedTuple):
    files: list[FileInfo]
    examples: list[FileInfo]
    """A few of the files that were left out, from the first folder to the last. Through them, the
    input keeps the columns and types that the table gained or lost over time."""


def list_matching(given: InputSpec, storage: Storage) -> PrunedListing:
    filesystem, is_excluded = storage.filesystem(given.path), exclusion(given)
    pruned: list[FileInfo] = []

    def choose(folders: list[str]) -> list[str]:
        chosen = list(compress(folders, _may_hold_matches(given, [f"{url}/" for url in folders])))
        pruned.extend(FileInfo(url, 0, 0, is_folder=True) for url in {*folders} - {*chosen})
        return chosen

    def example_in(entry: FileInfo) -> FileInfo | None:
        if not entry.is_folder:
            return entry if entry.size else None
        with suppress(AttemptError):  # The job needs no access to what it doesn't read.
            inside = (own for own in sorted(filesystem.list_folder(entry.url)) if is_wanted(own))
            return next(filter(None, map(example_in, inside)), None)
        return None

    def is_wanted(entry: FileInfo) -> bool:
        return is_visible(entry.name) and not is_excluded(entry.url)

    listed = list_files(given, storage, choose)
    files = matching_files(given, listed)  # A glob may have named files in any folder.
    left_out = evenly_spaced(sorted(filter(is_wanted, {*pruned, *listed} - {*files})))
    return PrunedListing(files, list(filter(None, filesystem.each(example_in, left_out))))


def matching_files(
    given: InputSpec, files: Sequence[FileInfo], stored: Collection[str] = ()
) -> list[FileInfo]:
    """A folder says nothing about a column that is `stored` in the files, since theirs wins."""
    folders = sorted({file.url.rpartition("/")[0] + "/" for file in files})
    wanted = set(compress(folders, _may_hold_matches(given, folders, stored)))
    return [file for file in files if file.url.rpartition("/")[0] + "/" in wanted]


def evenly_spaced(files: list[FileInfo]) -> list[FileInfo]:
    count = min(len(files), MAX_EXAMPLES)
    return [files[n * (len(files) - 1) // max(count - 1, 1)] for n in range(count)]


def _may_hold_matches(
    given: InputSpec, folders: Sequence[str], stored: Collection[str] = ()
) -> list[bool]:
    assert given.where
    values, declared = list(map(partition_values, folders)), arrow_types(given.types)
    names = {name for own in values for name in own if name not in stored}
    schema = pa.schema((name, declared.get(name, pa.string())) for name in sorted(names))
    parts: list[dict[str, Bounds]] = [{} for _ in folders]
    for field in schema:
        texts = list({own[field.name] for own in values if field.name in own})
        typed = _typed(texts, field)
        for part, own in zip(parts, values, strict=True):
            if field.name in own and own[field.name] in typed:
                part[field.name] = exactly(typed[own[field.name]])
    return may_match(given.where, schema, parts) if names else [True] * len(folders)


def _typed(texts: list[str | None], field: pa.Field) -> dict[str | None, pa.Scalar]:
    """A name that doesn't fit the type is left out, so its folder is read, and fails the job."""

    def decode(run: slice) -> dict[str | None, pa.Scalar]:
        column = convert(pa.array(texts[run], pa.string()), field.type, field.name)
        return dict(zip(texts[run], column, strict=True))

    runs = good_runs(len(texts), decode, lambda index, error: None)
    return {text: value for run in runs for text, value in run.items()}
