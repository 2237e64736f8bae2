import pickle
import random
from collections import OrderedDict
from datetime import UTC, date, datetime
from decimal import Decimal

import numpy as np
import pyarrow as pa
import pytest

from podreduce.formats.intermediate import from_frame, to_frame
from podreduce.records.batches import concat_batches, cut, decoded, row_sizes
from podreduce.records.types.joining import concat_columns
from podreduce.records.types.lossless import from_python, holds_pickles, is_pickled, to_python
from podreduce.records.types.unions import as_union
from tests.records.samples import EDGES, MAKERS

ODDITIES = [
    *EDGES,
    *(np.int64(1), np.float64(1), np.str_("a"), bytearray(b"a"), {1}, OrderedDict(a=1)),
    *([], [1], [1.0, None], [[1], []], [(1, "a")], {}, {"a": 1}, {"a": None}, {1: 1}),
    *({"#0": 1}, {"__podreduce_pickle__": b"x"}, {"\ud800": 1}, {"a": 1, "b": 2}, {"b": 2, "a": 1}),
]


def exactly(value):
    """Equal only for values of the same types, throughout."""
    if isinstance(value, dict):
        return type(value), [(exactly(key), exactly(item)) for key, item in value.items()]
    if isinstance(value, list | tuple):
        return type(value), list(map(exactly, value))
    return type(value), repr(value)


def assert_round_trip(values):
    column = from_python(values)
    column.validate(full=True)
    assert exactly(to_python(column)) == exactly(values)
    assert exactly(to_python(column[1:])) == exactly(values[1:])


def test_every_pair_of_odd_values_comes_back_exactly():
    for first in ODDITIES:
        for second in ODDITIES:
            assert_round_trip([first, second])


@pytest.mark.parametrize("wrap", [lambda v: (v, 1), lambda v: {"a": v}, lambda v: [v, v]])
def test_odd_values_come_back_from_inside_others(wrap):
    for value in ODDITIES:
        assert_round_trip([wrap(value), None, wrap(value), wrap(None)])


@pytest.mark.parametrize(
    "value",
    [1, 1.5, True, "é", b"x", date.max, datetime.min, datetime.now(UTC), (1, "a"), {"a": [1]}],
)
def test_uniform_values_are_typed(value):
    assert not holds_pickles(from_python([value, None, value]).type)


@pytest.mark.parametrize("places", [0, 2, 7, 20, 38])
def test_decimals_are_typed_only_with_the_same_places(places):
    alike = [Decimal(f"{number}E-{places}") for number in (0, 1, -1, 120, 10**37)]
    assert from_python(alike).type == pa.decimal128(38, places)
    assert_round_trip(alike)
    for odd in ("1E+999999", "1E-999999999", "9" * 39, "9" * 90, "sNaN", "-0", "1.5"):
        assert is_pickled(from_python([*alike, Decimal(odd)]).type)


@pytest.mark.parametrize("seed", range(4))
def test_a_union_keeps_every_value_however_it_is_joined_cut_and_gathered(seed):
    rng = random.Random(seed)
    makers = [*MAKERS.values(), *(lambda _, n=n: {f"field{n}": n} for n in range(200))]
    union, values = as_union(pa.nulls(0)), []
    for _ in range(4):
        lots = [[make(rng) for _ in range(5)] for make in rng.choices(makers, k=80)]
        union = concat_columns([union, *(as_union(from_python(lot)) for lot in lots)])
        values += [value for lot in lots for value in lot]
        rows = rng.sample(range(len(values)), len(values))
        union, values = union.take(rows)[7:], [values[row] for row in rows][7:]
        assert exactly(to_python(union)) == exactly(values)
    batch = pa.record_batch([union], ["value"])
    pages = [from_frame(to_frame(page)) for page in cut(batch, 500)]
    assert exactly(to_python(concat_batches(pages)["value"])) == exactly(values)


def test_one_odd_field_leaves_the_others_typed():
    kind = from_python([(1, {1})]).type
    assert (kind.field(0).type, is_pickled(kind.field(1).type)) == (pa.int64(), True)


def test_a_value_that_contains_itself_is_kept():
    loop = []
    loop.append(loop)
    (back,) = to_python(from_python([loop]))
    assert back[0][0] is back[0]


def test_a_value_that_cannot_be_pickled_is_an_error():
    with pytest.raises((pickle.PicklingError, AttributeError)):
        from_python([lambda: 0])


def test_a_date_past_pythons_years_has_a_stand_in():
    days = to_python(pa.array([2**30, 0, None, 2**31 - 1], pa.date32()))
    assert list(map(str, days)) == ["2941775-04-07", "1970-01-01", "None", "infinity"]


@pytest.mark.parametrize("seed", range(4))
def test_joining_columns_of_any_types_changes_no_value(seed):
    rng = random.Random(seed)
    makers = [*MAKERS.values(), *(lambda _, value=value: value for value in ODDITIES)]
    for _ in range(150):
        lots = [[make(rng), rng.choice([None, make(rng)])] for make in rng.choices(makers, k=2)]
        joined = concat_columns([from_python(lot) for lot in lots])
        assert exactly(to_python(joined)) == exactly(lots[0] + lots[1])


def test_types_with_the_same_python_values_stay_typed_when_joined():
    numbers = concat_columns([pa.array([1], pa.int8()), pa.nulls(1), pa.array([2**40])])
    texts = concat_columns([pa.array(["a"]), pa.array(["b"], pa.large_string())])
    assert numbers.equals(pa.array([1, None, 2**40]))
    assert texts.to_pylist() == ["a", "b"]


def test_a_column_that_a_batch_lacks_is_null():
    joined = concat_batches([pa.record_batch({"a": [1]}), pa.record_batch({"b": ["x"], "a": [2]})])
    assert joined.to_pydict() == {"a": [1, 2], "b": [None, "x"]}


def test_dictionaries_and_views_are_decoded_at_any_depth():
    words = pa.array(["a", None, "a"]).dictionary_encode()
    batch = pa.record_batch(
        {
            "words": words,
            "views": pa.array(["a", "b", None], pa.string_view()),
            "structs": pa.StructArray.from_arrays([words], ["word"]),
            "lists": pa.ListArray.from_arrays([0, 1, 1, 3], words),
            "maps": pa.MapArray.from_arrays([0, 1, 1, 3], pa.array([1, 2, 3]), words),
        }
    )
    plain = decoded(batch)
    assert plain.to_pylist() == batch.to_pylist()
    assert "dictionary" not in str(plain.schema)
    assert "_view" not in str(plain.schema)


@pytest.mark.parametrize("wrap", [lambda v: v, lambda v: (1, v), lambda v: [v], lambda v: {v}])
def test_cutting_follows_the_size_of_each_row(wrap):
    values = [wrap("x" * size) for size in [10] * 300 + [9000] + [400] * 50]
    batch = pa.record_batch([from_python(values)], ["value"]).slice(1)
    slices = list(cut(batch, 2000))
    assert [value for each in slices for value in to_python(each["value"])] == values[1:]
    assert all(each.nbytes < 2500 or each.num_rows == 1 for each in slices)
    assert row_sizes(batch).argmax() == 299
