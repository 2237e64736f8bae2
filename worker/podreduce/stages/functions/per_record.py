"""Per-record functions as stages."""

import pickle
from collections.abc import Callable, Iterable, Iterator, Sequence
from functools import partial
from itertools import islice
from operator import methodcaller
from pathlib import Path
from tempfile import SpooledTemporaryFile
from typing import Any

from podreduce.formats.chunks import Chunk
from podreduce.formats.registry import format_by_extension
from podreduce.formats.text.reader import LineChunk
from podreduce.model.errors import AttemptError
from podreduce.model.quantity import MIB
from podreduce.records.keys.definition import comparable, key_column, keys_to_python
from podreduce.records.types.lossless import from_python, to_python
from podreduce.shuffle.groups import Groups
from podreduce.shuffle.scratch import writing_to
from podreduce.stages.blame import UsageError, headline, show, user_traceback
from podreduce.stages.functions.calls import Calls, Generator
from podreduce.stages.functions.collector import KeyEncoder, as_pair, snapshot
from podreduce.stages.functions.large_group import LargeGroup, pieces_of_group
from podreduce.stages.functions.user_code import UserCode
from podreduce.stages.stage import Batches, TaskContext

KeysAndValues = tuple[list[Any], Iterable[Sequence[Any]]]
"""Some keys, and the values of each."""

_PAIRS_PER_PAGE = 32


def map_records(
    code: UserCode, encode_keys: KeyEncoder, task: TaskContext, chunks: Iterator[Chunk]
) -> Batches:
    with Calls(code, encode_keys, task.pulse) as calls:
        mapper = calls.function
        for chunk in chunks:
            if task.bad_records:
                set_aside = partial(_set_aside, task, chunk, calls)
                calls.function = _forgiving(mapper, set_aside, task.scratch)
            yield from calls.run(chunk.keys(), chunk.values(), partial(_record_place, chunk))
            del chunk  # It may be huge, and so may the next.
        yield from calls.finish()


def reduce_records(
    code: UserCode, group_fields: int | None, task: TaskContext, groups: Iterator[Groups]
) -> Batches:
    with Calls(code, from_python, task.pulse) as calls:
        for keys, values in _keys_and_values(groups, task):
            if group_fields:
                keys = [group_key(key, group_fields) for key in keys]
            yield from calls.run(keys, values, partial(_key_place, keys))
            del values
        yield from calls.finish()


def combine_records(code: UserCode, task: TaskContext, groups: Iterator[Groups]) -> Batches:
    return combine_lists(code, task, _keys_and_values(groups, task))


def combine_lists(code: UserCode, task: TaskContext, lists: Iterable[KeysAndValues]) -> Batches:
    with Calls(code, key_column, task.pulse) as calls:
        calls.function = _keeping_key(calls.function)
        for keys, values in lists:
            yield from calls.run(keys, values, partial(_key_place, keys))


def group_key(key: Any, group_fields: int) -> Any:
    """The part of a key that names its group under a secondary sort. One field stands alone."""
    if not isinstance(key, tuple) or not key:
        return key
    return key[0] if group_fields == 1 else key[:group_fields]


def _keys_and_values(groups: Iterator[Groups], task: TaskContext) -> Iterator[KeysAndValues]:
    for first in groups:
        keys = keys_to_python(first.keys)
        if first.more:
            pieces = map(methodcaller("hand_over", "value"), pieces_of_group(first, groups))
            with LargeGroup(pieces, task.scratch, task.pulse) as large:
                yield keys, [large]
        else:
            values, starts = to_python(first.hand_over("value")), first.starts.tolist()
            yield keys, map(values.__getitem__, map(slice, starts, [*starts[1:], None]))
            del values


def _keeping_key(combiner: Generator) -> Generator:
    def checked(key: Any, values: Sequence[Any]) -> Iterator[Any]:
        for pair in combiner(key, values):
            if type(pair) is not tuple or not pair or pair[0] is not key:
                new_key, _ = as_pair(pair)
                if comparable(new_key) != comparable(key):
                    raise UsageError(f"changed its key to {show(new_key)}. A combiner must keep it")
            yield pair

    return checked


def _forgiving(
    mapper: Generator, set_aside: Callable[[Exception], None], scratch: Path
) -> Generator:
    """Holds back each record's pairs until it is through, so that a bad one leaves none."""

    def forgiving(key: Any, value: Any) -> Iterator[Any]:
        try:
            pairs = map(snapshot, mapper(key, value))
            first = list(islice(pairs, _PAIRS_PER_PAGE))
            rest = _stored(pairs, scratch) if len(first) == _PAIRS_PER_PAGE else ()
        except (AttemptError, UsageError, MemoryError):  # These are not the record's fault.
            raise
        except Exception as error:
            set_aside(error)
        else:
            yield from first
            yield from rest

    return forgiving


def _stored(pairs: Iterator[Any], scratch: Path) -> Iterator[Any]:
    """Takes all of the pairs now, and keeps them on disk if they are many."""

    def read_back(pages: int) -> Iterator[Any]:
        with file:
            file.seek(0)
            for _ in range(pages):
                yield from pickle.load(file)

    file = SpooledTemporaryFile(4 * MIB, dir=str(scratch))  # noqa: SIM115 (read_back closes it)
    pages = 0
    while page := list(islice(pairs, _PAIRS_PER_PAGE)):
        with writing_to(scratch):
            file.write(pickle.dumps(page, pickle.HIGHEST_PROTOCOL))
        pages += 1
    return read_back(pages)


def _set_aside(task: TaskContext, chunk: Chunk, calls: Calls, error: Exception) -> None:
    assert task.bad_records
    position, record = chunk.positions()[calls.index], chunk.record(calls.index)
    task.bad_records.add(chunk.file, position, record, headline(error), user_traceback(error))


def _record_place(chunk: Chunk, index: int) -> str:
    position, record = chunk.positions()[index], chunk.record(index)
    place = f"in {chunk.file} at offset {position}, on the record {show(record)}"
    if isinstance(chunk, LineChunk) and (meant := format_by_extension(chunk.file)):
        place += "\nIt was read as lines of text. For rows, set the input's "
        place += f"`format: {meant.name}` (--input-format {meant.name})"
    return place


def _key_place(keys: list[Any], index: int) -> str:
    return f"on the key {show(keys[index])}"
