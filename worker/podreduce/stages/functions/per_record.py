"""Per-record functions as stages."""

from collections.abc import Iterable, Iterator, Sequence
from functools import partial
from itertools import starmap
from operator import methodcaller
from typing import Any

from podreduce.formats.chunks import Chunk
from podreduce.formats.registry import format_by_extension
from podreduce.formats.text.reader import LineChunk
from podreduce.records.keys.definition import comparable, key_column, keys_to_python
from podreduce.records.types.lossless import from_python, to_python
from podreduce.shuffle.groups import Groups
from podreduce.stages.blame import UsageError, show
from podreduce.stages.functions.arguments import Inputs, Several
from podreduce.stages.functions.calls import Calls
from podreduce.stages.functions.collector import Collector, KeyEncoder, as_pair
from podreduce.stages.functions.forgiving import Generator
from podreduce.stages.functions.large_group import LargeGroup, pieces_of_group
from podreduce.stages.functions.user_code import UserCode
from podreduce.stages.stage import Batches, TaskContext

KeysAndValues = tuple[list[Any], Iterable[Sequence[Any]]]
"""Some keys, and the values of each."""

_PAIRS = Several("Write `yield key, value`, or return a list of pairs")


def map_records(
    code: UserCode, encode_keys: KeyEncoder, task: TaskContext, chunks: Iterator[Chunk]
) -> Batches:
    def inputs(chunk: Chunk) -> Inputs:
        place = partial(_mapper_place, chunk)
        return Inputs(chunk.keys(), (chunk.values(),), place, chunk.file, chunk)

    collect = Collector(encode_keys).batches
    with Calls(code, task, _PAIRS) as calls:
        yield from calls.run(map(inputs, chunks), collect)
        yield from calls.finish(collect, _PAIRS)


def reduce_records(
    code: UserCode, group_fields: int | None, task: TaskContext, groups: Iterator[Groups]
) -> Batches:
    collect = Collector(from_python).batches
    with Calls(code, task, _PAIRS) as calls:
        for keys, values in keys_and_values(groups, task):
            if group_fields:
                keys = [group_key(key, group_fields) for key in keys]
            yield from calls.run([keyed_inputs(keys, values)], collect)
            del values
        yield from calls.finish(collect, _PAIRS)


def combine_records(code: UserCode, task: TaskContext, groups: Iterator[Groups]) -> Batches:
    return combine_lists(code, task, keys_and_values(groups, task))


def combine_lists(code: UserCode, task: TaskContext, lists: Iterable[KeysAndValues]) -> Batches:
    collect = Collector(key_column).batches
    with Calls(code, task, _PAIRS) as calls:
        calls.function = _keeping_key(calls.function)
        yield from calls.run(starmap(keyed_inputs, lists), collect)


def group_key(key: Any, group_fields: int) -> Any:
    """The part of a key that names its group under a secondary sort. One field stands alone."""
    if not isinstance(key, tuple) or not key:
        return key
    return key[0] if group_fields == 1 else key[:group_fields]


def keyed_inputs(keys: list[Any], values: Iterable[Sequence[Any]]) -> Inputs:
    return Inputs(keys, (values,), lambda index: f"on the key {show(keys[index])}")


def keys_and_values(groups: Iterator[Groups], task: TaskContext) -> Iterator[KeysAndValues]:
    """A large key's values can be read only until the next item is asked for."""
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


def record_place(chunk: Chunk, index: int) -> str:
    position, record = chunk.positions()[index], chunk.record(index)
    return f"in {chunk.file} at offset {position}, on the record {show(record)}"


def _mapper_place(chunk: Chunk, index: int) -> str:
    place = record_place(chunk, index)
    if isinstance(chunk, LineChunk) and (meant := format_by_extension(chunk.file)):
        place += "\nIt was read as lines of text. For rows, set the input's "
        place += f"`format: {meant.name}` (--input-format {meant.name})"
    return place
