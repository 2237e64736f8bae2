"""The kernels that hash, sort and group keys, against plain Python."""

import enum
import os
import random
import subprocess
import sys
from datetime import UTC, date, datetime, time, timedelta
from decimal import Decimal
from itertools import combinations

import numpy as np
import pyarrow as pa
import pytest

from podreduce.model.errors import JobError
from podreduce.records.batches import decoded
from podreduce.records.keys.definition import (
    comparable,
    comparable_at,
    key_column,
    key_kinds,
    keys_to_python,
)
from podreduce.records.keys.grouping import number_groups
from podreduce.records.keys.hashing import hash_keys
from podreduce.records.keys.sorting import sort_keys
from podreduce.records.types.joining import concat_columns
from podreduce.records.types.lossless import pickled
from tests.records.samples import EDGES, MAKERS, NOON, Point, order


def assert_sorted_as_in_python(column, keys):
    orders = list(map(order, keys))
    expected = sorted(range(len(keys)), key=orders.__getitem__)
    rows, starts = sort_keys(column)
    assert rows.tolist() == expected
    assert starts.tolist() == [
        place
        for place, row in enumerate(expected)
        if not place or orders[row] != orders[expected[place - 1]]
    ]
    numbers, distinct = number_groups(decoded(pa.record_batch([column], ["key"]))["key"])
    assert len(distinct) == len(starts)
    assert list(map(order, keys_to_python(distinct.take(numbers)))) == orders


@pytest.mark.parametrize("count", [0, 1, 40, 2500])
@pytest.mark.parametrize("kind", MAKERS)
def test_kernels_agree_with_python(kind, count):
    rng = random.Random(count)
    keys = [MAKERS[kind](rng) for _ in range(count + 3)]
    column, keys = key_column(keys)[3:], keys[3:]
    assert_sorted_as_in_python(column, keys)
    assert hash_keys(column).tolist() == hash_keys(pickled(keys)).tolist()
    assert all(comparable_at(column, row) == comparable(key) for row, key in enumerate(keys[:40]))


@pytest.mark.parametrize("seed", range(25))
def test_strings_with_shared_stretches_of_any_length(seed):
    rng = random.Random(seed)
    stretches = [rng.randbytes(rng.choice([0, 3, 7, 8, 63, 64, 65, 140])) for _ in range(3)]
    choices = [
        [rng.randbytes(rng.randrange(3)) for _ in range(rng.choice([1, 3, 60]))] for _ in "123"
    ]
    keys = [
        b"".join(same + rng.choice(some) for same, some in zip(stretches, choices, strict=True))
        + b"\0" * rng.randrange(3)
        + rng.randbytes(seed % 3)
        for _ in range(2300)
    ]
    assert_sorted_as_in_python(key_column(keys), keys)


def test_keys_hash_alike_exactly_when_they_are_equal():
    hashes = [hash_keys(key_column([key]))[0] for key in EDGES]
    assert hashes == hash_keys(pickled(EDGES)).tolist()
    by_key = {}
    for key, hashed in zip(EDGES, hashes, strict=True):
        assert by_key.setdefault(order(key), hashed) == hashed
    assert len(set(hashes)) > 0.8 * len(by_key)


ARROW_COLUMNS = [
    *(([3, None, 1, 3], kind) for kind in ("int8", "uint16", "int32", "uint64")),
    *(([3.0, -0.0, None, 0.5, 0.0], kind) for kind in ("float16", "float32")),
    *((["b", None, "", "é" * 60, "b"], kind) for kind in ("large_string", "string_view")),
    ([2**64 - 1, 2**63, 1], "uint64"),
    ([b"ab", None, b"aa"], pa.binary(2)),
    (["b", None, "a", "b"], pa.dictionary(pa.int8(), pa.string())),
    ([Decimal("1.50"), None, Decimal("-2.00"), Decimal("0.10")], pa.decimal128(9, 2)),
    ([Decimal(7), Decimal(-7)], pa.decimal256(50, 0)),
    *(([Decimal(7), None, Decimal(-(10**power))], pa.decimal128(38, 0)) for power in (18, 30)),
    ([date(2024, 1, 2), date(1960, 1, 1)], "date64"),
    *(([NOON, None, datetime(1960, 1, 1)], pa.timestamp(unit)) for unit in ("s", "ms", "ns")),
    ([NOON.replace(tzinfo=UTC), None], pa.timestamp("ms", "+02:00")),
    *(([time(9), time(8), None], kind) for kind in ("time32[s]", "time64[ns]")),
    *(([timedelta(1), timedelta(-1)], kind) for kind in ("duration[s]", "duration[ns]")),
    ([(2, 1), None, (2,), ()], pa.list_(pa.int32())),
    ([(2, "a"), None, (None, None), (1, "b")], pa.struct({"id": "int16", "name": "large_string"})),
]


@pytest.mark.parametrize(("keys", "kind"), ARROW_COLUMNS, ids=lambda each: str(each)[:30])
def test_any_arrow_type_carries_the_same_keys(keys, kind):
    column = pa.array(keys, kind)
    assert hash_keys(column).tolist() == hash_keys(key_column(keys)).tolist()
    assert_sorted_as_in_python(column, keys)
    assert [comparable_at(column, row) for row in range(len(keys))] == list(map(comparable, keys))
    assert keys_to_python(column) == keys


def test_nanoseconds_keep_keys_apart():
    column = pa.array([1002, 1001, 1002], pa.timestamp("ns"))
    rows, starts = sort_keys(column)
    assert (rows.tolist(), starts.tolist()) == ([1, 0, 2], [0, 1])
    assert comparable_at(column, 1) < comparable_at(column, 0)


def test_lists_become_tuples_and_numpy_scalars_plain():
    keys = keys_to_python(key_column([[1, ["a"]], (np.int32(2), (np.str_("b"),))]))
    assert repr(keys) == "[(1, ('a',)), (2, ('b',))]"


def test_a_named_tuple_stays_one():
    assert keys_to_python(key_column([Point(1, 2)]))[0].y == 2


@pytest.mark.parametrize(
    ("key", "name"),
    [
        ({"a": 1}, "dict"),
        ((1, {2}), "set"),
        (enum.Enum("Suit", "CLUBS").CLUBS, "Suit"),
        (1j, "complex"),
        ((word for word in ()), "generator"),
    ],
)
def test_other_keys_are_refused_by_type(key, name):
    with pytest.raises(JobError, match=f"a key of type {name} can't be shuffled"):
        key_column([key])


def test_kinds_of_key_are_named():
    assert key_kinds(key_column([None, 1])) == key_kinds(key_column([1, 2.5])) == {("", "number")}
    pair = {("", "tuple of 2"), ("[0]", "number"), ("[1]", "str")}
    assert key_kinds(key_column([(1, "a")])) == pair
    assert key_kinds(key_column([(1, "a"), "b"])) == {*pair, ("", "str")}
    assert key_kinds(key_column([None])) == set()


def test_another_process_gets_the_same_hashes():
    program = (
        "from podreduce.records.keys.hashing import hash_keys\n"
        "from podreduce.records.keys.definition import key_column\n"
        "from tests.records.samples import EDGES\n"
        "print(hash_keys(key_column(EDGES)).tolist())"
    )
    environment = {**os.environ, "PYTHONHASHSEED": "7", "PYTHONPATH": os.pathsep.join(sys.path)}
    printed = subprocess.check_output([sys.executable, "-c", program], env=environment, text=True)
    assert printed.strip() == str(hash_keys(key_column(EDGES)).tolist())


def test_columns_of_any_two_kinds_are_sorted_together():
    rng = random.Random(0)
    for makers in combinations(MAKERS.values(), 2):
        lots = [[make(rng) for _ in range(6)] + [None] * rng.randrange(2) for make in makers]
        column, keys = concat_columns(list(map(key_column, lots))), lots[0] + lots[1]
        assert_sorted_as_in_python(column, keys)
        assert hash_keys(column).tolist() == hash_keys(pickled(keys)).tolist()
