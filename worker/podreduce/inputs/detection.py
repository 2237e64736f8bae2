"""Tells the format of a path that names none, as in `podreduce.read(path)`."""

import re
from collections.abc import Sequence

from podreduce.formats.compression import codec_of
from podreduce.formats.faults import bad_input
from podreduce.formats.registry import FORMATS, TEXT, Format, format_by_extension
from podreduce.inputs.listing import list_files, table_format
from podreduce.model.spec.inputs import InputSpec
from podreduce.storage import FileInfo, Storage
from podreduce.storage.urls import parse

HEAD_BYTES = 1024
_TEXT_EXTENSIONS = ("", ".txt", ".text", ".log")


def detect_format(path: str, storage: Storage, exclude: Sequence[str] = ()) -> str:
    """By a table's markers, or else by the files' extensions, or else by their first bytes.

    Of the partition folders of each level, only the first and the last are listed, unless they
    hold text: a file of another format between them would be read as lines without an error.
    """
    if table := table_format(storage.filesystem(path), str(parse(path))):
        return table
    given = InputSpec(path=path, exclude=tuple(exclude))
    files = list_files(given, storage, _outermost_partitions)
    if not any(file.size for file in files) or _common_format(path, files, storage) is TEXT:
        files = list_files(given, storage)
    return _common_format(path, files, storage).name


def _common_format(path: str, files: list[FileInfo], storage: Storage) -> Format:
    examples = {_extension(file): file for file in sorted(files, key=lambda file: file.size > 0)}
    with_data = [file for file in examples.values() if file.size] or examples.values()
    found = {_format_of(file, storage): file for file in with_data}
    if len(found) > 1:
        mix = " and ".join(f"{form.title} ({file.url})" for form, file in found.items())
        raise bad_input(path, f"it holds {mix}. Choose files with a glob or with `exclude`")
    # With no files there are no rows. JSON Lines then lets the job name any column.
    return next(iter(found), FORMATS["jsonl"])


def _outermost_partitions(folders: list[str]) -> list[str]:
    partitions = [url for url in folders if "=" in url.rpartition("/")[2]]
    return sorted(set(folders) - set(partitions[1:-1]))


def _extension(file: FileInfo) -> str:
    name = file.name.rpartition(".")[0] if codec_of(file.name) else file.name
    return name[name.rindex(".") :].lower() if "." in name else ""


def file_format(file: FileInfo, storage: Storage) -> Format | None:
    """By its extension, or else by its first bytes, as Hive's files have no extension."""
    if named := format_by_extension(file.url):
        return named
    with storage.open(file, 0, min(HEAD_BYTES, file.size)) as reader:
        head = reader.read(HEAD_BYTES)
    told = (f for f in FORMATS.values() if f.magic and re.match(f.magic, head, re.DOTALL))
    return next(told, None)


def _format_of(file: FileInfo, storage: Storage) -> Format:
    if told := file_format(file, storage):
        return told
    if _extension(file) not in _TEXT_EXTENSIONS:
        problem = f"the format can't be detected from the extension {_extension(file)}"
        raise bad_input(file.url, f"{problem}. Set `format` to one of {', '.join(FORMATS)}")
    return TEXT
