"""Fits rows to the schema of the files that an output already has, or says why they don't fit."""

import pyarrow as pa

from podreduce.records.arrays import is_any_list
from podreduce.records.shape import KEY, VALUE
from podreduce.records.types.nested import inner_fields
from podreduce.records.types.widening import EMPTY_DICT, MixedTypesError, are_one_family, conformed


def fitted(batch: pa.RecordBatch, stored: pa.Schema) -> pa.RecordBatch:
    """A column that the rows lack is null. Raises ValueError rather than lose anything."""
    if batch.schema == stored:
        return batch
    kinds = dict(zip(stored.names, stored.types, strict=True))
    for name, kind in zip(batch.schema.names, batch.schema.types, strict=True):
        if name not in kinds and not (name in (KEY, VALUE) and kind == pa.null()):
            raise ValueError(f"the output has no column {name!r}. Its columns are {stored.names}")
        if not _fits(kind, kinds.get(name, kind)):
            raise ValueError(
                f"column {name!r} is {kinds[name]} in the output, and {kind} in this job. "
                "To convert it, declare it in `output.types`"
            )
    try:
        return conformed(batch, stored)
    except MixedTypesError as error:
        raise ValueError(f"a value doesn't fit the output's columns: {error.args[0]}") from None


def _fits(own: pa.DataType, stored: pa.DataType) -> bool:
    """Whether a cast can only keep a value exactly, or fail."""
    kinds, types = (own, stored), pa.types
    if own in (stored, pa.null()):
        return True
    if own == EMPTY_DICT:
        return bool(types.is_struct(stored) or types.is_map(stored))
    if all(map(types.is_struct, kinds)):
        return all(f.name in stored.names and _fits(f.type, stored[f.name].type) for f in own)
    if all(map(is_any_list, kinds)) or all(map(types.is_map, kinds)):
        return _fits(inner_fields(own)[0].type, inner_fields(stored)[0].type)
    if types.is_integer(own):
        return bool(
            types.is_integer(stored) or types.is_floating(stored) or types.is_decimal(stored)
        )
    is_rounded = all(map(types.is_floating, kinds)) and own.bit_width > stored.bit_width
    return are_one_family(kinds) and not is_rounded
