"""Aggregates, top, distinct, reduce and shuffle, on groups that don't fit in memory too."""

import random
import statistics
from collections import Counter
from datetime import timedelta
from decimal import Decimal

import numpy as np
import pyarrow as pa
import pytest

from podreduce import PipelineError, Step, aggregate, testing
from podreduce.model.errors import JobError
from podreduce.model.quantity import KIB, MIB
from podreduce.records.keys import grouping
from podreduce.records.types.joining import concat_columns
from podreduce.shuffle import sorter
from podreduce.stages.tables import aggregates, ordering


def test_measures_of_a_key_that_is_larger_than_memory(dataset, tune, monkeypatch):
    chance = random.Random(1)
    values = [chance.randrange(300) for _ in range(900)]
    rows = dataset({"k": ["hot"] * 900 + ["cold", "none"], "v": [*values, 5, None]})
    tune(memory=256 * KIB)
    monkeypatch.setattr(aggregates, "_HELD_VALUES", KIB)
    measures = {"median": "median(v)", "high": "quantile(v, 0.95)", "spread": "stddev(v + 1e9)"}
    measures |= {"distinct": "count_distinct(v)", "all": "list(v)", "some": "any_value(v)"}

    cold, hot, none = testing.collect(rows.aggregate("k", **measures).sort("k")).to_pylist()

    assert hot.pop("some") in values
    assert sorted(hot.pop("all")) == sorted(values)
    assert hot == {
        "k": "hot",
        "median": statistics.median(values),
        "high": pytest.approx(np.quantile(values, 0.95)),
        "spread": pytest.approx(statistics.stdev(values)),
        "distinct": len(set(values)),
    }
    assert [*cold.values()] == ["cold", 5, 5, None, 1, [5], 5]
    assert [*none.values()] == ["none", None, None, None, 0, [None], None]


def test_a_classic_aggregate_has_the_same_measures():
    pairs = [("a", 1), ("a", 2.5), ("a", None), ("a", 1.0), ("b", Decimal(4))]
    result = testing.run(Step(reducer=aggregate("median", "count_distinct", "sum")), pairs)
    assert [[*row.values()] for row in result.records] == [["a", 1, 2, 4.5], ["b", 4, 1, 4]]


def test_measures_of_conditions_and_durations(dataset):
    rows = dataset({"n": [1, 5, 9, None], "wait": [timedelta(days) for days in (1, 2, 3, 4)]})
    result = rows.aggregate(a="sum(n > 2)", b="min(n > 2)", c="mean(wait)", d="max(wait)")
    assert testing.collect(result).to_pylist() == [
        {"a": 2, "b": False, "c": timedelta(2.5), "d": timedelta(4)}
    ]


def test_a_list_that_cannot_fit_is_refused(dataset):
    rows = dataset({"k": [1] * 40, "text": ["x" * 200_000] * 40})
    with pytest.raises(JobError, match="the list for the key 1 is one value of over 6 MiB"):
        testing.collect(rows.aggregate("k", texts="list(text)"), slot_memory=96 * MIB)


def test_an_estimate_is_close_and_does_not_depend_on_the_splits(dataset):
    rows = dataset({"n": np.arange(100_000) // 2}).select("n", text="'user-' || n")
    counts = rows.aggregate(a="approx_count_distinct(n)", b="approx_count_distinct(text)")
    whole, split = (testing.collect(counts, split_size=size) for size in (100 * MIB, 50_000))
    assert whole == split
    assert whole.to_pylist() == [pytest.approx({"a": 50_000, "b": 50_000}, rel=0.04)]


def test_a_sum_past_64_bits_is_exact_or_refused(dataset):
    total = dataset({"n": [2**62] * 4}).aggregate(total="sum(n)")
    assert testing.collect(total)["total"].to_pylist() == [2**64]
    with pytest.raises(JobError, match=r"sum\(x::decimal\(38, 0\)\)"):
        testing.collect(total.where("total > 0"))


def test_a_sum_stays_typed_beside_the_values_that_it_came_from():
    columns = [pa.array([Decimal("1.50")], pa.decimal128(digits, 2)) for digits in (9, 38)]
    assert concat_columns(columns).type == pa.decimal128(38, 2)


@pytest.mark.parametrize(
    ("measure", "message"),
    [
        ("sum(v) / count(v)", "more than one aggregate"),
        ("quantile(v)", r"should be like quantile\(x, 0.95\)"),
        ("quantile(v, 95)", "from 0 to 1"),
        ("sum", "needs a column"),
        ("arg_max(v, w)", "no column 'w'"),
        ("median([v])", "median needs numbers"),
    ],
)
def test_a_bad_measure_is_named(dataset, measure, message):
    with pytest.raises(PipelineError, match=message):
        dataset({"v": [1]}).aggregate(result=measure)


@pytest.mark.parametrize("memory", [24 * KIB, MIB])
def test_keys_whose_hashes_collide_stay_apart(dataset, tune, monkeypatch, memory):
    for module in (grouping, sorter):
        monkeypatch.setattr(module, "hash_keys", lambda keys: np.zeros(len(keys), np.uint64))
    tune(memory=memory)
    words = [f"word{n % 301}" for n in range(900)]
    counts = testing.collect(dataset({"w": words}).aggregate("w", n="count(*)"))
    assert sorted(zip(*counts.to_pydict().values(), strict=True)) == sorted(Counter(words).items())


def test_top_distinct_and_reduce_on_a_key_that_is_larger_than_memory(dataset, tune):
    rows = dataset({"tags": [["hot"]] * 1200 + [["cold"]], "n": range(1201)})
    tune(memory=48 * KIB)
    top = testing.collect(rows.top(600, "n desc", by="tags"))
    assert sorted(top["n"].to_pylist()) == [*range(600, 1201)]
    assert sorted(testing.collect(rows.distinct("tags"))["tags"].to_pylist()) == [["cold"], ["hot"]]
    ends = rows.reduce(lambda _, own: [{"ends": [own[0]["n"], own[-1]["n"]]}], "tags", "n desc")
    assert sorted(testing.collect(ends)["ends"].to_pylist()) == [[1199, 0], [1200, 1200]]


@pytest.mark.parametrize("order", ["n", "n desc", "n % 7, n"])
@pytest.mark.parametrize("in_query", [False, True])
def test_a_map_task_drops_only_rows_that_cannot_lead(
    dataset, monkeypatch, without_queries, order, in_query
):
    if not in_query:
        without_queries()
    monkeypatch.setattr(ordering, "_TOP_BYTES", KIB)
    top = testing.collect(dataset({"n": range(400)}).top(3, order), split_size=MIB)
    wanted = {"n": [0, 1, 2], "n desc": [399, 398, 397], "n % 7, n": [0, 7, 14]}
    assert top["n"].to_pylist() == wanted[order]


def test_a_shuffle_follows_its_seed(dataset, tune):
    rows = dataset({"n": range(1000)})
    tune(reducers=4)
    first, again, other = (
        testing.collect(rows.shuffle(seed), split_size=2000)["n"].to_pylist() for seed in (1, 1, 2)
    )
    assert first == again != other
    assert sorted(first) == [*range(1000)]
    assert abs(statistics.correlation(first, range(1000))) < 0.15
