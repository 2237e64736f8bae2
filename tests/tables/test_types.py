"""SQL gets one type for each column, whichever values share a batch or a task."""

from datetime import UTC, datetime, timedelta
from decimal import Decimal

import duckdb
import pyarrow as pa
import pytest

import podreduce
from podreduce import PipelineError, Step, aggregate, batch, testing
from podreduce.model.errors import JobError
from podreduce.sql.expressions import NOT_REPEATABLE

DRIFTING = [
    {"id": 1, "n": 7, "tags": {"a": 1}},
    {"id": 2, "n": None, "other": "x"},
    {"id": 3, "n": 0.5, "tags": {"b": 2}, "other": 3},
]
each_split_size = pytest.mark.parametrize("split_size", [40, 10_000])


def rows_of(dataset, **fields):
    return sorted(testing.collect(dataset, **fields).to_pylist(), key=repr)


@each_split_size
def test_json_fields_have_the_widest_type_in_every_task(dataset, split_size):
    rows = dataset(DRIFTING).select("id", text="n::varchar", b="tags.b")
    assert rows_of(rows, split_size=split_size) == [
        {"id": 1, "text": "7.0", "b": None},
        {"id": 2, "text": None, "b": None},
        {"id": 3, "text": "0.5", "b": 2},
    ]


@each_split_size
def test_a_column_that_no_sql_reads_keeps_its_values(dataset, split_size):
    shown = dataset(DRIFTING).sort("id").map(lambda row: {"shown": repr([*row.values()])})
    assert testing.collect(shown, split_size=split_size)["shown"].to_pylist() == [
        "[1, 7, None, {'a': 1}]",
        "[2, None, 'x', None]",
        "[3, 0.5, 3, {'b': 2}]",
    ]


@each_split_size
@pytest.mark.parametrize(
    ("condition", "message"),
    [("other = 'x'", "'other' have mixed types"), ("idd > 1", "Did you mean 'id'")],
)
def test_what_sql_cannot_read_is_refused_alike(dataset, split_size, condition, message):
    with pytest.raises(JobError, match=message):
        testing.collect(dataset(DRIFTING).where(condition), split_size=split_size)


def test_declared_columns_need_no_extra_step(dataset, planned):
    rows = dataset(DRIFTING, types={"n": "float32"}).where("n > 1").aggregate(total="sum(n)")
    assert rows_of(rows) == [{"total": 7.0}]
    assert len(planned) == 1


def test_an_expression_over_nulls_has_its_usual_type(dataset):
    typed = dataset({"day": pa.nulls(2, pa.date32()), "price": pa.nulls(2, pa.decimal128(9, 2))})
    result = testing.collect(typed.aggregate(year="max(year(day))", total="sum(price * 2)"))
    assert result.schema.types == [pa.int64(), pa.decimal128(38, 2)]
    untyped = dataset([{"day": None}]).select(year="year(day)", loud="upper(day)")
    assert testing.collect(untyped).schema.types == [pa.int64(), pa.string()]


def test_a_classic_expression_does_not_depend_on_a_mappers_batches():
    mapper = batch(lambda rows: {"k": ["a"] * len(rows), "n": map_to_numbers(rows["line"])})
    step = Step(mapper, aggregate(longest="max(length(n::varchar))", by="k"))
    assert testing.run(step, ["1000", "0.5", "1"]).records == [{"k": "a", "longest": len("1000.0")}]


def map_to_numbers(lines):
    return [float(line) if "." in line else int(line) for line in lines.to_pylist()]


def test_columns_that_duckdb_would_change_pass_every_operation(dataset):
    table = pa.table(
        {
            "id": [1],
            "ID": pa.array([7], pa.uint8()),
            "zoned": pa.array([1], pa.timestamp("ns", "Asia/Tokyo")),
            "span": [timedelta(days=1)],
            "wide": pa.array([Decimal(10**60)], pa.decimal256(70, 0)),
            "vector": pa.array([[1.0, 2.0]], pa.list_(pa.float32(), 2)),
        }
    )
    rows = dataset(table).where("id > 0").join(dataset({"id": [1]}), "id").top(1, "id").sort("id")
    assert testing.collect(rows.distinct("id").shuffle()).equals(table)


def test_decimals_are_neither_rounded_nor_limited_to_64_bits(dataset):
    prices = pa.array([Decimal("0.25"), Decimal("9999999999999.99")], pa.decimal128(38, 2))
    rows = dataset({"p": prices}).select(
        taxed="case when p < 1 then p * 1.05 else p end", square="p * p"
    )
    assert testing.collect(rows).to_pydict() == {
        "taxed": [Decimal("0.2625"), Decimal("9999999999999.99")],
        "square": [Decimal("0.0625"), Decimal("99999999999999800000000000.0001")],
    }


def test_now_is_one_time_for_the_whole_job(dataset):
    rows = dataset({"id": range(8)}).select("id", first="now()").shuffle()
    rows = rows.select("first", second="current_timestamp").where("current_date = first::date")
    table = testing.collect(rows, split_size=100)
    (now,) = {*table["first"].to_pylist(), *table["second"].to_pylist()}
    assert len(table) == 8
    assert abs(datetime.now(UTC) - now) < timedelta(minutes=5)


@pytest.mark.parametrize(
    ("condition", "message"),
    [
        ("random() < 0.5", "can't use random"),
        ("system.main.now() is null", "catalog"),
        ("id in (from 'other.csv')", "can't use subquery"),
        ("id = 1) or (id = 2", "is not a SQL expression"),
        ("sum(id) > 1", "cannot contain aggregates"),
        ("id + 1", "not true or false"),
    ],
)
def test_a_bad_condition_is_refused_when_it_is_written(dataset, condition, message):
    with pytest.raises(PipelineError, match=message):
        dataset({"id": [1]}).where(condition)


def test_every_function_that_duckdb_calls_volatile_is_refused():
    volatile = duckdb.sql(
        "select function_name from duckdb_functions() where stability = 'VOLATILE'"
    )
    assert {name for (name,) in volatile.fetchall() if not NOT_REPEATABLE.fullmatch(name)} == {
        "error"
    }


def test_a_lambda_names_no_column(dataset):
    rows = dataset({"items": [[1, 5, 9]], "least": [4]})
    assert rows_of(rows.select(large="list_filter(items, lambda x: x > least)")) == [
        {"large": [5, 9]}
    ]


def test_csv_cells_are_summed_as_numbers_and_never_compared_by_guess(tmp_path):
    (tmp_path / "a.csv").write_text("k,v\na,9\na,10\na,\nb,2\n")
    rows = podreduce.read(tmp_path / "a.csv")
    totals = rows.aggregate("k", total="sum(v)", cells="count(v)", middle="median(v)")
    assert testing.collect(totals.sort("total desc")).to_pylist() == [
        {"k": "a", "total": 19, "cells": 2, "middle": 9.5},
        {"k": "b", "total": 2, "cells": 1, "middle": 2.0},
    ]
    with pytest.raises(PipelineError, match=r"max\(number\(v\)\)"):
        rows.aggregate(most="max(v)")
    with pytest.raises(PipelineError, match="text unless the input's `types`"):
        rows.where("v > 5")


def test_untyped_data_without_rows(dataset):
    nothing, some = dataset([{"k": 1}]).filter(lambda _: False), dataset({"k": [1]})
    assert rows_of(nothing.where("v > 1").aggregate(n="count(*)", total="sum(v)")) == [
        {"n": 0, "total": None}
    ]
    assert rows_of(some.join(nothing, "k", "left")) == [{"k": 1}]
    assert rows_of(nothing.union(some).sort("k")) == [{"k": 1}]
