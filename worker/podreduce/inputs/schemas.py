"""Resolves one schema for an input, from the columns of all of its files.

Columns are in the order in which they first appear, and have the widest of their types.
"""

from collections.abc import Iterable, Mapping
from difflib import get_close_matches
from itertools import combinations

import pyarrow as pa

from podreduce.formats.faults import bad_input
from podreduce.model.spec.inputs import InputSpec
from podreduce.records.types.declared import arrow_types
from podreduce.records.types.widening import widest_type


def resolve_schema(
    given: InputSpec, stored: Mapping[pa.Schema, str], partitions: Iterable[str], hint: str = ""
) -> pa.Schema:
    """`stored` has each different schema, with the first file that has it."""
    holders: dict[str, dict[pa.DataType, str]] = {}
    for schema, url in stored.items():
        wanted = [name for name in schema.names if name in (given.columns or (name,))]
        if len(set(wanted)) < len(wanted):
            raise bad_input(url, f"two of its columns have the same name: {wanted[:50]}")
        for field in schema:
            holders.setdefault(field.name, {}).setdefault(field.type, url)
    for name in partitions:
        holders.setdefault(name, {pa.string(): ""})
    declared, names = arrow_types(given.types), list(given.columns or holders)
    for name in (*names, *declared):
        if name not in holders:
            near = "".join(f" Did you mean {n!r}?" for n in get_close_matches(name, holders, 1))
            raise bad_input(
                next(iter(stored.values())) if len(stored) == 1 else given.path,
                f"it has no column {name!r}; it has {list(holders)[:50]}.{near} {hint}".rstrip(),
            )
    _refuse_other_spellings(names, stored)
    return pa.schema((n, declared[n] if n in declared else _widest(n, holders[n])) for n in names)


def refuse_unrelated(stored: Mapping[pa.Schema, str]) -> None:
    """A file with none of the first one's columns is of another table, or lacks its header."""
    (first, first_url), *others = stored.items()
    for schema, url in others:
        if set(first.names).isdisjoint(schema.names):
            raise bad_input(
                url,
                f"it has the columns {schema.names[:8]}, and {first_url} has {first.names[:8]}, so "
                "they are not parts of one table. Check their headers, or use `exclude`",
            )


def _refuse_other_spellings(names: list[str], stored: Mapping[pa.Schema, str]) -> None:
    """`Amount` in one file would silently be null where `amount` is read."""
    for schema, url in stored.items():
        lacked = {name.casefold(): name for name in set(names) - set(schema.names)}
        for name in schema.names:
            other = lacked.get(name.casefold())
            holders = [(own, place) for own, place in stored.items() if other in own.names]
            if holders and name not in holders[0][0].names:
                raise bad_input(
                    url,
                    f"it has a column {name!r}, which {holders[0][1]} spells {other!r}. "
                    "Read the two as separate inputs, or give them the same spelling",
                )


def _widest(name: str, files: dict[pa.DataType, str]) -> pa.DataType:
    for kinds in (files, *combinations(files, 2)):
        try:
            widest = widest_type(set(kinds), name)
        except ValueError:
            if len(kinds) == 2:
                break
        else:
            if kinds is files:
                return widest
    one, other, *_ = kinds
    raise bad_input(
        files[other],
        f"its column {name!r} is of type {other}, but that of {files[one]} is of type {one}. "
        "Declare the column in the input's `types`, or leave it out of `columns`",
    )
