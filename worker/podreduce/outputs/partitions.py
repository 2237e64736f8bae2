"""`output.partitionBy`: sorts rows into `column=value` folders, through a file on scratch.

Only one part is then open at a time, however many folders there are.
"""

import re
import tempfile
import threading
from collections import Counter, defaultdict
from collections.abc import Collection, Iterable, Iterator, Sequence
from contextlib import ExitStack
from itertools import groupby
from operator import attrgetter
from pathlib import Path
from typing import Generic, TypeVar

import numpy as np
import pyarrow as pa

from podreduce.formats.columns import NULL_FOLDER
from podreduce.formats.intermediate import FRAME_BYTES, to_frame
from podreduce.formats.writer import LABEL
from podreduce.model.quantity import MIB
from podreduce.records.arrays import from_numpy, to_numpy
from podreduce.records.batches import concat_batches, cut, gathered
from podreduce.records.types.rendering import render

Key = TypeVar("Key")

MAX_FOLDERS = 100_000
MAX_NAME_BYTES = 255
LARGEST_SORT = 256 * MIB
"""Rows are joined to be sorted, and a column of text holds 2 GiB at most."""

_UNSAFE = re.compile(r"""[\x00-\x1f\x7f"#%'*/:<=>?\[\\\]^{|}]|_(?=HIVE_DEFAULT|COPYING_)""")
"""What Hive escapes, and what would make a value pass for null or for a file being copied."""


class Spill(ExitStack, Generic[Key]):
    """Frames in a file on scratch, to be read back by key. Several threads may add at once."""

    def __init__(self, scratch: Path) -> None:
        super().__init__()
        self._file = self.enter_context(tempfile.TemporaryFile(dir=scratch))  # noqa: SIM115
        self._places: defaultdict[Key, list[tuple[int, int]]] = defaultdict(list)
        self._lock = threading.Lock()
        self.sizes: Counter[Key] = Counter()

    def add(self, key: Key, frame: bytes) -> None:
        with self._lock:
            self._places[key].append((self._file.tell(), self._file.write(frame)))
            self.sizes[key] += len(frame)

    def frames(self, key: Key) -> Iterator[bytes]:
        for offset, size in self._places[key]:
            self._file.seek(offset)
            yield self._file.read(size)


def spill_by_folder(
    spill: Spill[str], tables: Iterable[pa.RecordBatch], names: Sequence[str], memory: int
) -> None:
    """Each folder's rows keep their order, and lose the columns that name the folder."""
    for table in _joined(tables, min(memory, LARGEST_SORT)):
        for folder, rows in _sorted_into_folders(table, names):
            for frame in map(to_frame, cut(rows, FRAME_BYTES)):
                spill.add(folder, frame)
            if len(spill.sizes) > MAX_FOLDERS:
                raise ValueError(f"`partitionBy` makes more than {MAX_FOLDERS:,} folders")


def with_folders(
    table: pa.RecordBatch, names: Sequence[str], rest: pa.RecordBatch
) -> pa.RecordBatch:
    """`rest`, after the columns of `table` that name its folders, as text."""
    if not rest.num_columns:
        raise ValueError("the files need at least one column that is not in `partitionBy`")
    nulls = pa.nulls(len(table))  # Other tasks' records may have the column.
    folders = [render(table[name] if name in table.schema.names else nulls) for name in names]
    return pa.record_batch([*folders, *rest.columns], [*names, *rest.schema.names])


def without_folders(table: pa.RecordBatch, names: Sequence[str]) -> pa.RecordBatch:
    return table.drop_columns([name for name in names if name in table.schema.names])


def _joined(tables: Iterable[pa.RecordBatch], size: int) -> Iterator[pa.RecordBatch]:
    for _, alike in groupby(tables, attrgetter("schema")):
        yield from map(concat_batches, gathered(alike, size))


def check_have_values(names: Sequence[str], paths: Collection[str]) -> None:
    """Any record may lack a field, but one that is null in all of a job's is probably misspelt."""
    for depth, name in enumerate(names):
        if {path.split("/")[depth] for path in paths} == {folder_name(name, None)}:
            raise ValueError(
                f"`partitionBy` names {name!r}, which no record has a value for. If that is "
                "expected, declare `output.columns`"
            )


def folder_name(column: str, value: bytes | None) -> str:
    """One name, which no value can turn into a path. As in Hive, empty text counts as null."""
    label = re.sub(r"^[._]", _escape, _UNSAFE.sub(_escape, column.removesuffix(LABEL)))
    try:
        name = f"{label}={_UNSAFE.sub(_escape, value.decode()) if value else NULL_FOLDER}"
    except UnicodeDecodeError:
        raise ValueError(f"`partitionBy` needs text, but {column!r} holds {value!r:.80}") from None
    if len(name.encode()) > MAX_NAME_BYTES:
        raise ValueError(f"the folder {name[:80]!r}... has a name of over {MAX_NAME_BYTES} bytes")
    return name


def _escape(match: re.Match[str]) -> str:
    return f"%{ord(match[0]):02X}"


def _sorted_into_folders(
    table: pa.RecordBatch, names: Sequence[str]
) -> Iterator[tuple[str, pa.RecordBatch]]:
    encoded = [table[name].dictionary_encode(null_encoding="encode") for name in names]
    labels = [
        [folder_name(name, value) for value in column.dictionary.to_pylist()]
        for name, column in zip(names, encoded, strict=True)
    ]
    codes = np.stack([to_numpy(column.indices) for column in encoded])
    order = np.lexsort(codes)
    codes = codes[:, order]
    starts = np.flatnonzero(np.diff(codes, prepend=-1).any(axis=0)).tolist()
    rows = table.drop_columns(list(names)).take(from_numpy(order))
    for start, end in zip(starts, [*starts[1:], len(rows)], strict=True):
        folders = (own[code] for own, code in zip(labels, codes[:, start], strict=True))
        yield "/".join(folders), rows.slice(start, end - start)
