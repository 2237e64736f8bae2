from collections import Counter
from datetime import date, datetime
from decimal import Decimal

import pyarrow as pa
import pytest

from podreduce import PipelineError, testing
from podreduce.model.quantity import KIB
from podreduce.stages.tables import joins
from podreduce.tasks.hot_keys import JoinKeyFinder

NOON = datetime(2026, 1, 1, 12)
each_strategy = pytest.mark.parametrize("how", ["inner", "full"], ids=["broadcast", "shuffled"])


@each_strategy
@pytest.mark.parametrize(
    ("ours", "theirs"),
    [
        (pa.array(range(9), pa.int8()), pa.array(range(9), pa.uint64())),
        (pa.array(range(9), pa.int32()), pa.array(map(Decimal, range(9)), pa.decimal128(9, 2))),
        (pa.array([n / 10 for n in range(9)]), pa.array([Decimal(n) / 10 for n in range(9)])),
        (pa.array([*"abcdefghi"]).dictionary_encode(), pa.array([*"abcdefghi"], pa.large_string())),
        (pa.array([NOON], pa.timestamp("ms")), pa.array([NOON], pa.timestamp("ns"))),
        (
            pa.array([NOON], pa.timestamp("us", "UTC")),
            pa.array([NOON], pa.timestamp("ms", "+01:00")),
        ),
        (pa.array([[1], [1, 2]]), pa.array([[1], [1, 2]], pa.list_(pa.int32()))),
    ],
    ids=lambda column: str(column.type),
)
def test_equal_keys_of_different_types_meet(dataset, tune, how, ours, theirs):
    tune(reducers=3)
    joined = testing.collect(dataset({"a": ours}).join(dataset({"b": theirs}), {"a": "b"}, how))
    assert (len(joined), joined["a"].null_count, joined["b"].null_count) == (len(ours), 0, 0)


@pytest.mark.parametrize(
    ("right", "message"),
    [
        ({"id": ["1"]}, "int64 on the left.*string on the right, so no two can be equal"),
        ({"id": [date(2026, 1, 1)]}, "no two can be equal"),
        ({"ID": [1]}, "no column 'id' on the right. Did you mean 'ID'"),
        ({"id": [1], "name": ["b"]}, r"both sides of the join have the columns \['name'\]"),
    ],
)
def test_a_join_that_cannot_work_is_refused(dataset, right, message):
    with pytest.raises(PipelineError, match=message):
        dataset({"id": [1], "name": ["a"]}).join(dataset(right), "id")


def test_a_suffix_tells_the_rights_columns_apart(dataset):
    left, right = dataset({"id": [1], "name": ["a"]}), dataset([{"id": 1, "name": "b"}])
    joined = left.join(right, "id", suffix="_r").where("name_r > name")
    assert testing.collect(joined).to_pylist() == [{"id": 1, "name": "a", "name_r": "b"}]


@pytest.mark.parametrize("how", ["inner", "left", "right", "full", "semi", "anti"])
def test_one_key_may_be_larger_than_memory_on_both_sides(
    dataset, tune, monkeypatch, without_queries, how
):
    without_queries(by_plan=False)
    hot = "hot" * 70
    left, right = dataset({"k": [hot] * 90 + ["a", None]}), dataset({"k": [hot] * 80 + ["b", None]})
    sizes, block = [], joins._Block
    monkeypatch.setattr(
        joins, "_Block", lambda *given: sizes.append(len(given[0])) or block(*given)
    )
    tune(memory=48 * KIB)

    found = Counter(testing.collect(left.join(right, "k", how))["k"].to_pylist())

    pairs, ours, theirs = Counter({hot: 90 * 80}), Counter(["a", None]), Counter(["b", None])
    wanted = {"inner": pairs, "left": pairs + ours, "right": pairs + theirs}
    wanted |= {"full": pairs + ours + theirs, "semi": {hot: 90}, "anti": ours}
    assert found == wanted[how]
    assert max(sizes) < 40


@pytest.mark.parametrize(
    ("condition", "how", "strategy"),
    [
        ("b < 10", "inner", "broadcasts the right side"),
        ("b < 10", "anti", "broadcasts the right side"),
        ("b >= 10", "inner", "shuffles both sides"),
        ("b < 10", "right", "shuffles both sides"),
    ],
)
def test_a_side_is_broadcast_by_its_size_once_filtered(
    dataset, tune, planned, without_queries, condition, how, strategy
):
    without_queries()
    left, right = dataset({"k": range(3000)}), dataset({"k": range(1000), "b": range(1000)})
    tune(memory=96 * KIB)
    testing.collect(left.join(right.where(condition), "k", how).named("joined").shuffle())
    assert planned["joined"].strategy.startswith(strategy)
    assert (planned["joined"].reducers == 0) == strategy.startswith("broadcasts")


@pytest.mark.parametrize(
    ("keys", "on", "named"),
    [
        (pa.array([7, 8]), "id", "7"),
        (pa.array([7, 8]), ["id", "kind"], "(7, 'x')"),
        (pa.array([None, 8]), "id", "None"),
        (pa.array([7001, 8001], pa.timestamp("ns")), "id", "1970"),
        (pa.array([2**30, 8], pa.date32()), "id", ""),
    ],
)
def test_a_hot_key_is_named(dataset, tune, monkeypatch, keys, on, named):
    found, hottest = [], JoinKeyFinder.hottest
    monkeypatch.setattr(JoinKeyFinder, "hottest", lambda *given: found.append(hottest(*given)))
    tune(reducers=2)
    few = dataset({"id": keys[1:], "kind": ["x"]})
    skewed = dataset({"id": keys.take([0, 0, 0, 1] * 500), "kind": ["x"] * 2000})
    testing.collect(few.join(skewed, on, "full", suffix="_right"))
    [key] = filter(None, found)
    assert (named in key.key, key.records) == (True, 1500)
