"""Resolves one schema for an input, from the columns of all of its files.

Columns are in the order in which they first appear, and have the widest of their types.
"""

from collections.abc import Collection, Iterable, Mapping
from contextlib import suppress
from itertools import combinations

import pyarrow as pa

from podreduce.formats.columns import CONFLICT, SEVERAL_TABLES
from podreduce.formats.faults import bad_input
from podreduce.model.spec.inputs import InputSpec
from podreduce.model.spelling import did_you_mean
from podreduce.records.arrays import is_bytes, is_text
from podreduce.records.types.declared import arrow_types
from podreduce.records.types.widening import widest_type


def resolve_schema(
    given: InputSpec,
    stored: Mapping[pa.Schema, str],
    partitions: Iterable[str],
    has_mapper: bool,
    hint: str,
) -> pa.Schema:
    """`stored` has each different schema, with the first file that has it.

    If no file has all of the columns, a mapper may be joining tables that share a folder, and
    telling them apart by their columns. So then no file's rows are filled up with nulls.
    """
    holders: dict[str, dict[pa.DataType, str]] = {}
    for schema, url in stored.items():
        wanted = [name for name in schema.names if name in (given.columns or (name,))]
        if len(set(wanted)) < len(wanted):
            raise bad_input(url, f"two of its columns have the same name: {wanted[:50]}")
        for field in schema:
            holders.setdefault(field.name, {}).setdefault(field.type, url)
    is_one_table = any(holders.keys() <= set(schema.names) for schema in stored)
    spellings: dict[str, str] = {}
    for name in partitions:
        holders.setdefault(name, {pa.string(): ""})
        if (other := spellings.setdefault(name.casefold(), name)) != name:
            problem = f"its partition folders differ in case, as {other}= and {name}=. Rename one"
            raise bad_input(given.path, problem)
    declared, names = arrow_types(given.types), list(given.columns or holders)
    for name in (*names, *declared):
        if name not in holders:
            close = did_you_mean(name, holders, str.casefold)
            near = close and f" {close}"
            raise bad_input(
                next(iter(stored.values())) if len(stored) == 1 else given.path,
                f"it has no column {name!r}; it has {list(holders)[:50]}.{near} {hint}".rstrip(),
            )
    fields = [
        pa.field(name, declared[name])
        if name in declared
        else _widest(name, holders[name], has_mapper)
        for name in names
    ]
    if is_one_table:
        return pa.schema(fields)
    if has_mapper and not given.columns:
        return pa.schema(fields, SEVERAL_TABLES)
    _refuse_mistaken_headers(names, stored)
    return pa.schema(fields)


def _refuse_mistaken_headers(names: list[str], stored: Mapping[pa.Schema, str]) -> None:
    """A missing header, or `Amount` for `amount`, would otherwise be read as nulls."""
    first, first_url = next(iter(stored.items()))
    for schema, url in stored.items():
        lacked = {name.casefold(): name for name in set(names) - set(schema.names)}
        if set(first.names).isdisjoint(schema.names):
            problem = f"the columns {schema.names[:8]}, and {first_url} has {first.names[:8]}"
        elif name := next((name for name in schema.names if name.casefold() in lacked), None):
            problem = f"a column {name!r}, which another file spells {lacked[name.casefold()]!r}"
        else:
            continue
        advice = "Check their headers, or read them as separate inputs"
        raise bad_input(url, f"it has {problem}. {advice}")


def _widest(name: str, files: dict[pa.DataType, str], has_mapper: bool) -> pa.Field:
    """With a per-record mapper, a conflict is an error only once the mapper uses the column."""
    if (widest := _common_type(name, files)) is not None:
        return pa.field(name, widest)
    pairs = (pair for pair in combinations(files, 2) if _common_type(name, pair) is None)
    one, other, *_ = next(pairs, tuple(files))
    error = bad_input(
        files[other],
        f"its column {name!r} is of type {other}, but that of {files[one]} is of type {one}. "
        "Declare the column in the input's `types`, or leave it out of `columns`",
    )
    if not has_mapper:
        raise error
    return pa.field(name, pa.null(), metadata={CONFLICT: str(error)})


def _common_type(name: str, kinds: Collection[pa.DataType]) -> pa.DataType | None:
    with suppress(ValueError):
        if not (any(map(is_text, kinds)) and any(map(is_bytes, kinds))):
            return widest_type(set(kinds), name)
    return None
