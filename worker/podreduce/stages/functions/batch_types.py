"""The Arrow types in which a batch function gets records that were Python values.

A reducer gets the same types in every batch: the widest that any map wrote. Otherwise whether 1
arrived as 1.0 would depend on which records happened to share its batch.
"""

from collections.abc import Collection, Iterator, Mapping, Sequence
from contextlib import contextmanager
from functools import lru_cache
from typing import Any

import pyarrow as pa

from podreduce.records.arrays import is_bytes, is_text
from podreduce.records.batches import in_regular_slices
from podreduce.records.keys.definition import keys_to_python
from podreduce.records.shape import KEY, VALUE, is_pairs
from podreduce.records.types.conversion import convert
from podreduce.records.types.lossless import holds_pickles, is_tuple
from podreduce.records.types.nested import inner_fields, types_in, with_inner_types
from podreduce.records.types.widening import EMPTY_DICT, MixedTypesError, conformed, widest
from podreduce.shuffle.buffer import field_names, with_tuple_keys
from podreduce.stages.blame import UsageError, blaming
from podreduce.stages.stage import Findings


def plain(batch: pa.RecordBatch, likes: Mapping[str, pa.DataType] = {}) -> pa.RecordBatch:
    """Pickles mean nothing to Arrow's kernels, so their values get the nearest Arrow type.

    A dict becomes a map wherever the column's type in `likes` has one.
    """
    for index, field in enumerate(batch.schema):
        like = _only_maps(likes[field.name]) if field.name in likes else pa.null()
        if field.type.num_fields and (like != pa.null() or holds_pickles(field.type)):
            try:
                column = convert(batch.column(index), None, field.name, like)
            except ValueError as error:
                raise UsageError(
                    f"can't be given its {field.name}s as Arrow: {error.args[0]}"
                ) from None
            batch = batch.set_column(index, field.name, column)
    return batch


@lru_cache(maxsize=256)
def _only_maps(kind: pa.DataType) -> pa.DataType:
    """The null type in place of all else, since a narrow integer would overflow in user code."""
    if not any(map(pa.types.is_map, types_in(kind))):
        return pa.null()
    if pa.types.is_map(kind):
        return pa.map_(pa.string(), _only_maps(kind.item_type))
    return with_inner_types(kind, [_only_maps(field.type) for field in inner_fields(kind)])


def plain_groups(batch: pa.RecordBatch, likes: Mapping[str, pa.DataType] = {}) -> pa.RecordBatch:
    """The same for a combiner or a reducer, to which different keys must stay different."""
    if holds_pickles(batch[KEY].type):
        _check_stay_apart(keys_to_python(batch[KEY]))
    return plain(batch, likes)


def note_schema(
    findings: Findings, index: int, input_types: Mapping[str, pa.DataType], batch: pa.RecordBatch
) -> None:
    """A dict that is passed on under the name of one of the input's maps is a map again."""
    likes = {VALUE: pa.struct(input_types)} if is_pairs(batch) else {}
    with blaming("the reducer"):
        for rows in in_regular_slices([batch]):
            schemas = {*findings.schemas.get(index, ()), plain_groups(rows, likes).schema}
            findings.schemas[index] = {_common_schema(schemas)}


def reducer_schema(findings: Findings) -> pa.Schema | None:
    """It has the columns of each input in turn."""
    with blaming("the reducer"):
        schemas = [_common_schema(own) for _, own in sorted(findings.schemas.items())]
        names = dict.fromkeys(name for schema in schemas for name in schema.names)
        return pa.schema(map(_common_schema(schemas).field, names)) if schemas else None


def _common_schema(schemas: Collection[pa.Schema]) -> pa.Schema:
    """Keys whose fields' names differ are tuples."""
    _check_stay_apart([_some_key(schema.field(KEY).type) for schema in schemas])
    if len({field_names(schema.field(KEY).type) for schema in schemas} - {()}) > 1:
        schemas = [with_tuple_keys(pa.RecordBatch.from_pylist([], s)).schema for s in schemas]
    with _as_usage_error():
        return widest(schemas)


def in_schema(batch: pa.RecordBatch, schema: pa.Schema | None) -> pa.RecordBatch:
    """Whole groups in the `reducer_schema`. A combiner has none."""
    if not schema:
        return plain_groups(batch)
    batch = plain_groups(batch, {f.name: f.type for f in schema if f.name != KEY})
    if is_tuple(schema.field(KEY).type):
        batch = with_tuple_keys(batch)
    with _as_usage_error():
        return conformed(batch, schema)


def _check_stay_apart(keys: Sequence[Any]) -> None:
    """One Arrow type would pad `(1,)` to `(1, None)`, and encode "a" as b"a"."""
    kinds = set(map(type, keys))
    if all(any(issubclass(kind, family) for kind in kinds) for family in (str, bytes)):
        raise UsageError("can't be given its keys as Arrow: they mix text and bytes")
    tuples = [key for key in keys if isinstance(key, tuple)]
    if len(set(map(len, tuples))) > 1:
        raise UsageError(
            "can't be given its keys as Arrow: they are tuples of different lengths. Pad the "
            "shorter ones with None, or use a per-record reducer"
        )
    for field in zip(*tuples, strict=True):
        _check_stay_apart(field)


def _some_key(kind: pa.DataType) -> Any:
    """An example key of this type, for `_check_stay_apart`."""
    if kind == EMPTY_DICT:
        return ()
    if pa.types.is_struct(kind):
        return tuple(_some_key(field.type) for field in kind)
    return "" if is_text(kind) else b"" if is_bytes(kind) else None


@contextmanager
def _as_usage_error() -> Iterator[None]:
    try:
        yield
    except MixedTypesError as error:
        raise UsageError(f"can't be given its records as Arrow: {error.args[0]}") from None
