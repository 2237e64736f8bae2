from datetime import date
from decimal import Decimal

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
import pytest

from podreduce import Step, aggregate, testing
from podreduce.model.errors import JobError
from podreduce.model.totals import Stat


@pytest.fixture
def from_file(run_job, tmp_path):
    """Aggregates the columns of a file, with no code at all."""

    def run(content, measures, by, form="csv", **fields):
        path = tmp_path / f"table.{form}"
        if isinstance(content, pa.Table):
            pq.write_table(content, path, row_group_size=2)
        else:
            path.write_text(content)
        steps = [{"reducer": {"aggregate": measures, "by": by}}]
        return run_job(inputs=[{"path": str(path), "format": form}], steps=steps, **fields)

    return run


@pytest.mark.parametrize("split_size", [9, 1000])
def test_csv_cells_are_summed_as_the_numbers_they_are(from_file, split_size):
    table = "k,v\na,9007199254740993\nb,0.5\na, +2 \nc,\nb,10\nd,99999999999999999999\nb,9\n"
    measures = "sum(v), count(*), count(v), max(number(v)), max(text(v)) as last"
    assert from_file(table, measures, ["k"], split_size=split_size).lines == [
        "a\t9007199254740995\t2\t2\t9007199254740993\t9007199254740993",
        "b\t19.5\t3\t3\t10\t9",
        "c\t\t1\t0\t\t",
        "d\t99999999999999999999\t1\t1\t99999999999999999999\t99999999999999999999",
    ]


@pytest.mark.parametrize(
    ("table", "measures", "message"),
    [
        (
            "k,v\na,NA\n",
            "sum(v)",
            r"numbers in 'v', but met 'NA'.*nullValues\n.*table\.csv at offset 4",
        ),
        ('k,v\na,1\nb,"1,250.50"\n', "sum(v)", r"'v', but met '1,250.50'. Parse.*\n.* offset 8"),
        ("k,v\na,0x10\n", "sum(v)", "met '0x10'"),
        ("k,v\na,1\n", "sum(w)", "'w'"),
        ("k,v\na,1\n", "max(v)", r"max\(number\(v\)\) or max\(text\(v\)\)"),
        ("k,v\na,1\n", "sum(v) total", "is not an aggregate"),
        ("k,v\na,1\n", "sum(v) as k", "need different names"),
    ],
)
def test_what_cannot_be_aggregated_is_named(from_file, table, measures, message):
    with pytest.raises(JobError, match=message):
        from_file(table, measures, ["k"])


def test_parquet_columns_keep_their_types(from_file):
    table = pa.table(
        {
            "shop": pa.array(["a", "a", "a", None]).dictionary_encode(),
            "open": [True, True, True, False],
            "small": pa.array([100, 100, 100, None], pa.int8()),
            "large": [2**62] * 4,
            "unit price": pa.array(
                map(Decimal, ["0.10", "-0.30", "0.10", "1"]), pa.decimal128(9, 2)
            ),
            "day": [date(2024, 1, day) for day in (3, 1, 2, 9)],
        }
    )
    measures = 'sum(small), sum(large), sum("unit price"), min(day), sum(open), max(shop)'
    lines = from_file(table, measures, ["shop", "open"], "parquet").lines
    assert [line.lower() for line in lines] == [
        f"\tfalse\t\t{2**62}\t1.00\t2024-01-09\t0\t",
        f"a\ttrue\t300\t{3 * 2**62}\t-0.10\t2024-01-01\t3\ta",
    ]


@pytest.mark.parametrize("split_size", [12, 1000])
def test_a_field_may_be_missing_from_json_lines(from_file, split_size):
    rows = '{"k":"a"}\n{"k":"a","v":2}\n{"v":3}\n'
    job = from_file(rows, "sum(v), count(*)", ["k"], "jsonl", split_size=split_size)
    assert job.lines == ["\t3\t1", "a\t2\t2"]


def test_an_aggregate_combines_by_itself(from_file):
    job = from_file("k,v\n" + "a,1\nb,2\n" * 1000, "mean(v), count_distinct(v)", ["k"])
    assert job.lines == ["a\t1.0\t1", "b\t2.0\t1"]
    assert job.totals.stats[Stat.SHUFFLE_RECORDS_WRITTEN] == 2


def test_a_mappers_keys_and_fields_become_columns():
    pairs = [(("fr", 1), {"n": 2}), (("fr", 1), {"n": 3, "other": 0}), (("de", 1), {"n": 1})]
    reducer = aggregate(total="sum(n)", by=["country", "year"])
    assert testing.run(Step(reducer=reducer), pairs).records == [
        {"country": "de", "year": 1, "total": 1},
        {"country": "fr", "year": 1, "total": 5},
    ]


def test_a_mappers_rows_are_grouped_by_their_own_fields():
    step = Step(lambda _, row: [(None, row)], aggregate("count", by="k"))
    rows = [{"k": "a"}, {"k": "b"}, {"k": "a"}]
    assert testing.run(step, rows).records == [{"k": "a", "count": 2}, {"k": "b", "count": 1}]


def test_tuple_fields_go_by_number():
    result = testing.run(Step(reducer=aggregate("sum(0), max(1)")), [(0, (1, "x")), (0, (2, "y"))])
    assert result.records == [{"key": 0, "sum_0": 3, "max_1": "y"}]


def test_numpy_integers_do_not_wrap():
    pairs = [("k", np.int8(100)), ("k", np.int8(100))] * 3
    assert testing.run(Step(reducer=aggregate("sum")), pairs).records == [("k", 600)]


def test_long_decimals_lose_no_digits():
    pairs = [("k", Decimal("1e40")), ("k", Decimal("0.01"))]
    total = Decimal("1" + "0" * 40 + ".01")
    assert testing.run(Step(reducer=aggregate("sum")), pairs).records == [("k", total)]
