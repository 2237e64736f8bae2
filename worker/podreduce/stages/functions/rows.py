"""A pipeline's Python operations. Each turns an iterator of chunks of rows into another."""

from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import replace
from functools import partial
from itertools import chain, count, islice
from operator import itemgetter
from typing import Any

import numpy as np
import pyarrow as pa

from podreduce.formats.chunks import Chunk
from podreduce.formats.scan import good_runs
from podreduce.records.arrays import from_numpy
from podreduce.records.shape import VALUE
from podreduce.records.types.declared import arrow_types
from podreduce.records.types.objects import FIXED_SIZE, IMMUTABLE
from podreduce.shuffle.groups import Groups
from podreduce.stages.blame import UsageError, blaming, show
from podreduce.stages.functions.arguments import Inputs, Outputs, Several
from podreduce.stages.functions.calls import Calls
from podreduce.stages.functions.collector import snapshot, snapshot_within
from podreduce.stages.functions.marks import SIZE_MARK
from podreduce.stages.functions.per_batch import batch_inputs, call_on_batches
from podreduce.stages.functions.per_record import keyed_inputs, keys_and_values, record_place
from podreduce.stages.functions.row_chunks import (
    PythonRows,
    Row,
    Types,
    as_chunks,
    rows_of,
    table_of,
    with_types,
)
from podreduce.stages.functions.unpacking import BATCH_BYTES, SHORT
from podreduce.stages.functions.user_code import UserCode
from podreduce.stages.stage import TaskContext

Chunks = Iterator[Chunk]
Function = Callable[..., Any]
DeclaredTypes = Mapping[str, str] | None

_ROWS = Several("Yield each row as a dict, or return a list of them")
_MAX_ROWS = 4096


def map_rows(
    function: Function,
    task: TaskContext,
    chunks: Chunks,
    *,
    types: DeclaredTypes = None,
    concurrency: int | None = None,
) -> Chunks:
    code = UserCode("map", function, concurrency)
    return _typed(code, task, types, _made_rows(code, task, _one_row, chunks))


def flat_map_rows(
    function: Function,
    task: TaskContext,
    chunks: Chunks,
    *,
    types: DeclaredTypes = None,
    concurrency: int | None = None,
) -> Chunks:
    code = UserCode("flat_map", function, concurrency)
    return _typed(code, task, types, _made_rows(code, task, _ROWS, chunks))


def filter_rows(
    function: Function, task: TaskContext, chunks: Chunks, *, concurrency: int | None = None
) -> Chunks:
    """The function gets a copy of each row, so nothing that it changes is kept."""

    def inputs(chunk: Chunk) -> Inputs:
        whole = _as_python_rows(chunk, task)
        copies = list(map(dict.copy, whole.rows))
        if not IMMUTABLE.issuperset(map(type, chain.from_iterable(map(dict.values, copies)))):
            copies = list(map(snapshot, copies))
        return Inputs(copies, (), partial(record_place, whole), chunk.file, whole)

    def kept(passes: Iterator[None]) -> Chunks:
        whole = calls.records
        assert isinstance(whole, PythonRows)
        if indices := [calls.index for _ in passes]:
            rows, places = [whole.rows[i] for i in indices], [whole.places[i] for i in indices]
            table = whole.table and whole.table.take(from_numpy(np.array(indices)))
            yield replace(whole, rows=rows, places=places, table=table)

    with Calls(UserCode("filter", function, concurrency), task, _verdict) as calls:
        yield from calls.run(map(inputs, chunks), kept)
        yield from calls.finish(_no_rows, _ROWS)


def map_row_batches(
    function: Function,
    task: TaskContext,
    chunks: Chunks,
    *,
    size: int | None = None,
    types: DeclaredTypes = None,
    concurrency: int | None = None,
) -> Chunks:
    code = UserCode("map_batches", function, concurrency)
    inputs = batch_inputs(code, chunks, size or code.mark(SIZE_MARK))
    results = as_chunks(call_on_batches(code, task, inputs), f"the result of {code}")
    return _typed(code, task, types, results)


def reduce_rows(
    function: Function,
    task: TaskContext,
    groups: Iterator[Groups],
    *,
    by: str | Sequence[str],
    types: DeclaredTypes = None,
) -> Chunks:
    """The groups' column `value` holds whole rows. The key is taken from a group's first row."""
    code = UserCode("reduce", function)
    key_of = itemgetter(by) if isinstance(by, str) else lambda row: tuple(map(row.get, by))
    like: dict[str, pa.DataType] = {}

    def noting_types(some: Groups) -> Groups:
        like.update({field.name: field.type for field in some.source[VALUE].type})
        return some

    def reduced() -> Chunks:
        collect = partial(_collected, f"the result of {code}", like, count().__next__)
        with Calls(code, task, _ROWS) as calls:
            for _, values in keys_and_values(map(noting_types, groups), task):
                lists = list(values)
                keys = [key_of(rows[0]) for rows in lists]
                yield from calls.run([keyed_inputs(keys, lists)], collect)
                del values, lists
            yield from calls.finish(collect, _ROWS)

    return _typed(code, task, types, reduced())


def _made_rows(code: UserCode, task: TaskContext, outputs: Outputs, chunks: Chunks) -> Chunks:
    def inputs(chunk: Chunk) -> Inputs:
        return Inputs(rows_of(chunk), (), partial(record_place, chunk), chunk.file, chunk)

    def collect(rows: Iterator[Any]) -> Chunks:
        source = calls.records
        assert source is not None
        positions = source.positions()
        return _collected(source.file, _like(source, task), lambda: positions[calls.index], rows)

    with Calls(code, task, outputs) as calls:
        yield from calls.run(map(inputs, chunks), collect)
        name = f"the teardown of {code}"
        yield from calls.finish(partial(_collected, name, {}, count().__next__), _ROWS)


def _collected(file: str, like: Types, place: Callable[[], int], given: Iterator[Any]) -> Chunks:
    """Each row is kept as it was when yielded, whatever the code does to it afterwards."""
    while True:
        rows, places, room = [], [], BATCH_BYTES
        for output in islice(given, _MAX_ROWS):
            row = output.copy() if type(output) is dict else _as_row(output)
            for item in row.values():  # Inline, since a call for each row would double the time.
                if type(item) not in FIXED_SIZE and (type(item) is not str or len(item) > SHORT):
                    row, room = snapshot_within(row, room)
                    break
            rows.append(row)
            places.append(place())
            if (room := room - 8 * len(row)) < 0:
                break
        if not rows:
            return
        if odd := [name for name in set().union(*rows) if not isinstance(name, str)]:
            raise UsageError(f"gave a row with the field {show(odd[0])}, but names must be text")
        yield PythonRows(rows, file, places, like)


def _as_row(output: Any) -> Row:
    if not isinstance(output, Mapping):
        raise UsageError(f"gave {show(output)}, but a row is a dict, such as {{'word': word}}")
    return dict(output)


def _one_row(result: Any) -> Iterable[Any]:
    if type(result) is not dict and isinstance(result, list | Iterator | None):
        did = "returned None" if result is None else "gave several values"
        raise UsageError(f"{did}, but must return one row. For no rows or several, use flat_map")
    return (result,)


def _verdict(result: Any) -> Iterable[None]:
    if type(result) is not bool and (isinstance(result, Iterator) or hasattr(result, "__await__")):
        raise UsageError(f"gave {show(result)}, but must return whether to keep the row")
    return (None,) if result else ()


def _no_rows(outputs: Iterator[Any]) -> Chunks:
    for output in outputs:
        raise UsageError(f"gave {show(output)}, but a filter can't add rows")
    return iter(())


def _as_python_rows(chunk: Chunk, task: TaskContext) -> PythonRows:
    if isinstance(chunk, PythonRows):
        return chunk
    types = _like(chunk, task)  # They are exact, since no function has changed the rows.
    rows = list(rows_of(chunk))
    return PythonRows(rows, chunk.file, chunk.positions(), types, table_of(chunk), types)


def _like(chunk: Chunk, task: TaskContext) -> Types:
    if isinstance(chunk, PythonRows):
        return chunk.like
    if (table := table_of(chunk)) is not None:
        return {field.name: field.type for field in table.schema}
    return arrow_types(task.source.types if task.source else None)


def _typed(code: UserCode, task: TaskContext, types: DeclaredTypes, chunks: Chunks) -> Chunks:
    """A declared column that a row lacks is null. A row that doesn't fit is a bad record."""
    kinds = arrow_types(types)

    def typed(chunk: Chunk) -> Chunks:
        def reject(index: int, error: ValueError) -> None:
            problem = f"gave a row that doesn't fit its `types`: {error}"
            offset, row = chunk.positions()[index], chunk.record(index)
            if not task.bad_records:
                with blaming(str(code), lambda: f"in {chunk.file} at offset {offset}: {show(row)}"):
                    raise UsageError(problem)
            task.bad_records.add(chunk.file, offset, row, f"{code} {problem}")

        return good_runs(len(chunk), partial(with_types, chunk, kinds), reject)

    return chain.from_iterable(map(typed, chunks)) if kinds else chunks
