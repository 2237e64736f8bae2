"""Aggregates of typed columns are exact, and the same whichever kernel or library folds them."""

import random
from datetime import UTC, date, datetime
from decimal import Decimal

import duckdb
import pyarrow as pa
import pyarrow.parquet as pq
import pytest

from podreduce import Step, aggregate, batch, testing
from podreduce.model.errors import JobError
from podreduce.model.quantity import GIB
from podreduce.records.types.lossless import holds_pickles, to_python
from podreduce.sql.engine import Engine, QueryError
from podreduce.stages.tables import folds, mapping

COLUMNS = {
    "small": (pa.int8(), [100, -100, 7]),
    "large": (pa.int64(), [2**63 - 1, -5, 2**62]),
    "unsigned": (pa.uint64(), [2**64 - 1, 0]),
    "float": (pa.float32(), [0.5, -2.0, float("nan")]),
    "price": (pa.decimal128(15, 2), [Decimal("9999999999999.99"), Decimal("-0.01")]),
    "widest": (pa.decimal128(38, 0), [Decimal(6 * 10**37), Decimal(1)]),
    "product": (pa.decimal256(50, 6), [Decimal("1234567890123456.000001"), Decimal(0)]),
    "text": (pa.string(), ["é", "z", "Z", ""]),
    "day": (pa.date32(), [date(2026, 1, 1), date(1, 1, 1)]),
    "time": (pa.timestamp("us", "Asia/Tokyo"), [datetime(2026, 1, 1, tzinfo=UTC)]),
    "flag": (pa.bool_(), [True, False]),
}


@pytest.fixture
def from_parquet(run_job, tmp_path):
    def run(table, measures, by, **fields):
        pq.write_table(table, tmp_path / "table.parquet", row_group_size=40)
        source = {"path": str(tmp_path / "table.parquet"), "format": "parquet"}
        steps = [{"reducer": {"aggregate": measures, "by": by}}]
        return run_job(inputs=[source], steps=steps, slot_memory=GIB, **fields)

    return run


def random_table(seed):
    chance = random.Random(seed)
    return pa.table(
        {
            name: pa.array(chance.choices([*choices, None], k=120), kind)
            for name, (kind, choices) in COLUMNS.items()
        }
    )


@pytest.mark.parametrize("name", COLUMNS)
def test_duckdb_and_the_folds_agree(from_parquet, monkeypatch, name):
    is_number = name not in ("text", "day", "time", "flag")
    functions = ["min", "max", "count", *["sum", "mean"] * is_number]
    measures = ", ".join(f"{function}({name}) as {function}" for function in functions)
    by = [random.Random(name).choice([key for key in COLUMNS if key != name]), name]
    used, summarised = [], mapping.summarised
    monkeypatch.setattr(mapping, "summarised", lambda *a: used.append(summarised(*a)) or used[-1])
    results = []
    for rows in (10**9, 1):
        monkeypatch.setattr(mapping, "_WORTH_LOADING_ROWS", rows)
        for keys in (by, ["flag", "text"]):
            job = from_parquet(random_table(name), measures, keys, output={"format": "parquet"})
            table = pq.read_table(job.output)
            results.append((table.schema, repr(table.to_pylist())))
    assert results[:2] == results[2:]
    assert any(used) or name == "widest"


@pytest.mark.parametrize("name", ["large", "unsigned", "price", "widest", "product"])
def test_sums_are_exact(from_parquet, name):
    table = random_table(1)
    places = getattr(COLUMNS[name][0], "scale", 0)
    wanted = {}
    for flag, value in zip(table["flag"].to_pylist(), table[name].to_pylist(), strict=True):
        unscaled = int(f"{Decimal(value or 0):.{places}f}".replace(".", ""))
        wanted[flag] = wanted.get(flag, 0) + unscaled
    lines = from_parquet(table, f"sum({name})", ["flag"], splitSize=2000).lines
    found = [int(line.split("\t")[1].replace(".", "")) for line in lines]
    assert found == [wanted[flag] for flag in (None, False, True)]


def test_a_sum_past_64_bits_stays_typed():
    column = pa.array([Decimal("90000000000000000.01")] * 4, pa.decimal128(19, 2))
    total = folds.fold_sum(column, folds.Grouping(pa.array([0] * 4).to_numpy(), 1))
    assert not holds_pickles(total.type)
    assert total.to_pylist() == [Decimal("360000000000000000.04")]


@pytest.mark.parametrize("by", [["flag"], ["flag", "text", "small", "price", "day"]])
@pytest.mark.parametrize("distinct", [False, True])
def test_expressions_match_duckdb(from_parquet, by, distinct):
    table = random_table(2)
    measures = "sum(price * (1 - 0.25)) as net, max(upper(text) || ', )') as top, "
    measures += "count(case when small > 0 then 1 end) as positive"
    ours = measures + ", count_distinct(year(day)) as years" * distinct
    job = from_parquet(table, ours, by, output={"format": "parquet"}, splitSize=2000)
    theirs = measures + ", count(distinct year(day)) as years" * distinct
    rows = table.drop_columns("product")  # noqa: F841 (the query names it)
    query = f"select {', '.join(by)}, {theirs} from rows group by all order by all nulls first"
    assert pq.read_table(job.output).to_pylist() == duckdb.sql(query).to_arrow_table().to_pylist()


@pytest.mark.parametrize(
    ("measure", "message"),
    [
        ("sum(small * 2)", "needs a name"),
        ("sum(small *) as a", "is not a SQL expression"),
        ("sum(smal * 2) as a", "'smal'"),
        ("sum(small * random()) as a", "can't use random"),
        ("max(current_time) as a", "current_time"),
        ("max(geomean(small)) as a", "cannot contain aggregates"),
        ("count(distinct small) as a", "count_distinct"),
        ("sum(sum(small)) as a", "cannot contain aggregates"),
        ("max((select 1 from 'table.parquet')) as a", "can't use subquery"),
        ("sum(text * 2) as a", "can't compute 'text \\* 2'"),
        ("sum(large * 2) as a", "(?i)can't compute .*overflow"),
    ],
)
def test_a_bad_expression_is_named(from_parquet, measure, message):
    with pytest.raises(JobError, match=message):
        from_parquet(random_table(3), measure, ["flag"])


def test_the_engine_reaches_no_file_and_keeps_its_settings(tmp_path):
    (tmp_path / "own.csv").write_text("a\n1\n")
    engine = Engine()
    with pytest.raises(QueryError, match="disabled by configuration"):
        engine.query(f"from '{tmp_path}/own.csv'")
    with pytest.raises(QueryError, match="locked"):
        engine.query("set threads = 2")


def test_an_expression_needs_typed_columns(run_job):
    reducer = aggregate(total="sum(n * 2)", by="k")
    rows = [{"k": "a", "n": 1}, {"k": "a", "n": 2}]
    assert testing.run(Step(batch(lambda rows: rows), reducer), rows).records == [
        {"k": "a", "total": 6}
    ]
    with pytest.raises(JobError, match="on a table's columns, not on pairs"):
        testing.run(Step(lambda _, row: [(None, row)], reducer), rows)
    job = {
        "text": '{"k": "a", "n": 1}',
        "steps": [{"reducer": {"aggregate": "sum(n * 2) as t", "by": ["k"]}}],
    }
    for form in ("jsonl", "csv"):
        with pytest.raises(JobError, match="needs the type of 'n'"):
            run_job(source={"format": form}, **job)
    assert run_job(source={"format": "jsonl", "types": {"n": "int"}}, **job).lines == ["a\t2"]


def test_names_that_differ_only_in_case_are_different_columns(from_parquet):
    table = pa.table({"k": ["a", "a"], "K": ["x", "y"], "v": [1, 2], "V": [10, 20]})
    job = from_parquet(table, "sum(V * 2) as twice, sum(v)", ["k", "K"])
    assert job.lines == ["a\tx\t20\t1", "a\ty\t40\t2"]
    with pytest.raises(JobError, match="differ only in case"):
        from_parquet(table, "sum(v * V) as both", ["k"])
    with pytest.raises(JobError, match="differ only in case"):
        from_parquet(pa.table({"k": [1], "s": [{"x": 1, "X": 10}]}), "sum(s.X * 1) as a", ["k"])


def test_narrow_columns_do_not_limit_an_expression(from_parquet):
    table = random_table(4)
    job = from_parquet(table, "max(small * small) as a, max(price * price) as b", ["time"])
    assert job.lines[0] == "\t10000\t99999999999999800000000000.0001"
    job = from_parquet(table, "max(day + small) as a", ["time"])
    assert job.lines[0] == "\t2026-04-11"


@pytest.mark.parametrize("rows", [0, 1])
def test_a_result_without_values_has_the_types_of_any_other_day(from_parquet, rows):
    table = random_table(5).select(["flag", "small", "price"])
    nulls = pa.table([pa.nulls(rows, kind) for kind in table.schema.types], schema=table.schema)
    measures = "sum(small), min(small), mean(small), sum(price), max(price), count(*)"
    usual, unusual = (
        pq.read_table(from_parquet(own, measures, ["flag"], output={"format": "parquet"}).output)
        for own in (table, nulls)
    )
    assert unusual.schema == usual.schema


@pytest.mark.parametrize("reducers", [1, 4])
def test_means_of_very_different_sizes_share_a_column(reducers, run_job):
    code = "import podreduce, decimal\nreducer = podreduce.aggregate('mean')\n"
    code += "def mapper(_, n): return [(n, decimal.Decimal(v)) for v in (n, '0.00', '0.00')]"
    fields = {"output": {"format": "parquet"}, "steps": [{"reducers": reducers}]}
    table = pq.read_table(run_job(code, "0.01\n5000000000.00\n7.00", **fields).output)
    means = {row["key"]: row["value"] for row in table.to_pylist()}
    assert means == {text: Decimal(text) / 3 for text in ("0.01", "5000000000.00", "7.00")}


def test_infinity_is_the_latest_date_and_nanoseconds_add_up(from_parquet):
    days = to_python(pa.array([0, 2**31 - 1, 1 - 2**31], pa.date32()))
    result = testing.run(Step(reducer=aggregate("min", "max")), [("k", day) for day in days])
    assert result.records == [{"key": "k", "min": days[2], "max": days[1]}]
    table = pa.table({"k": [1, 1], "d": pa.array([1001, 2002], pa.duration("ns"))})
    assert from_parquet(table, "sum(d)", ["k"]).lines == ["1\t0:00:00.000003003"]


def test_the_hour_that_comes_twice_is_ordered_by_instant():
    seconds = [1792889100, 1792890900]  # 02:45 in summer time, and then 02:15 in winter time.
    times = to_python(pa.array(seconds, pa.timestamp("s", "Europe/Paris")))
    (row,) = testing.run(
        Step(lambda *_: zip("kk", times, strict=True), aggregate("min", "max")), ["a"]
    ).records
    assert [row["min"].timestamp(), row["max"].timestamp()] == seconds
    assert row["min"].time() > row["max"].time()
