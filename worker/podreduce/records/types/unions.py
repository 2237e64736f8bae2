"""A column whose rows keep the types of the columns that it was joined from.

The two sides of a join seldom have values of one type, and pickling them all to fit one column
would take longer than the rest of the shuffle. Arrow's dense union holds each type apart.
"""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
import pyarrow as pa

from podreduce.records.arrays import Rows, from_numpy, view

MAX_MEMBERS = 127


class Member(NamedTuple):
    """Those of a union's rows that are of one type."""

    rows: Rows
    values: pa.Array


def is_union(kind: pa.DataType) -> bool:
    return isinstance(kind, pa.DenseUnionType)


def as_union(column: pa.Array) -> pa.Array:
    return union_of([Member(np.arange(len(column)), column)])


def union_of(members: Sequence[Member]) -> pa.Array:
    """Each row has to be in exactly one of the members."""
    count = sum(len(member.rows) for member in members)
    choices, places = np.zeros(count, np.int8), np.empty(count, np.int32)
    for number, (rows, _) in enumerate(members):
        choices[rows] = number
        places[rows] = np.arange(len(rows), dtype=np.int32)
    children = [member.values for member in members]
    return pa.UnionArray.from_dense(from_numpy(choices), from_numpy(places), children)


def members_of(union: pa.Array) -> list[Member]:
    choices, places = view(union, "i1", len(union)), view(union, "i4", len(union), buffer=2)
    members = []
    for number in range(union.type.num_fields):
        if len(rows := np.flatnonzero(choices == number)):
            # However a union is cut or gathered, a member's values stay in one run, in order.
            members.append(Member(rows, union.field(number).slice(places[rows[0]], len(rows))))
    return members
