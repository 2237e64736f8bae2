"""A map task's one query gives what its operations give one by one, and so does one that fails."""

import re
from decimal import Decimal
from functools import partial

import pyarrow as pa
import pyarrow.parquet as pq
import pytest

import podreduce
from podreduce import testing
from podreduce.formats.parquet import plain
from podreduce.model.errors import AttemptError
from podreduce.model.slow_paths import SlowPath
from podreduce.model.totals import Stat
from podreduce.sql import engine
from podreduce.storage.urls import Url
from podreduce.tasks import query_plans


@pytest.fixture
def statements(monkeypatch):
    ran, run = [], engine.Engine.run
    monkeypatch.setattr(
        engine.Engine, "run", lambda self, own, *more: ran.append(own) or run(self, own, *more)
    )
    return ran


@pytest.fixture
def run(tmp_path):
    def run(rows, **fields):
        output = rows.write(tmp_path / "out", format="parquet", overwrite=True)
        stats = testing.run_job(podreduce.Job(output, **fields)).stats
        return pq.read_table(tmp_path / "out").to_pylist(), stats

    return run


def sales_by_region(dataset):
    sales = dataset({"shop": [n % 10 for n in range(400)], "price": range(400)})
    shops = dataset({"shop": range(10), "town": [n % 4 for n in range(10)]})
    towns = dataset({"town": range(4), "region": ["north", "south"] * 2})
    joined = sales.where("price // 200 = 1").join(shops.join(towns, "town"), "shop")
    return joined.aggregate(by="region", total="sum(price * 2)").named("totals").sort("region")


SALES_BY_REGION = [{"region": "north", "total": 59800}, {"region": "south", "total": 60000}]


def test_joins_are_done_in_the_tasks_of_the_aggregate(dataset, run, planned, statements):
    rows, stats = run(sales_by_region(dataset), split_size=1500)

    assert rows == SALES_BY_REGION
    assert [name for name, tasks in planned.items() if tasks.splits][:-1] == ["totals"]
    assert len(statements) == len(planned["totals"].splits) > 1
    assert any(len(own.files) == 3 and not own.streams for own in statements)
    assert stats[Stat.INPUT_RECORDS] - stats[Stat.INTERMEDIATE_RECORDS_READ] == 400 + 10 + 4


@pytest.mark.parametrize("query_fails", [False, True])
def test_a_lone_workers_slots_share_one_query_and_need_no_shuffle(
    dataset, run, planned, monkeypatch, without_queries, query_fails
):
    monkeypatch.setattr(testing, "Driver", partial(testing.Driver, slots=2))
    monkeypatch.setattr(query_plans, "SHARE_OF_A_SLOT", 1)
    if query_fails:
        without_queries(by_plan=False)

    rows, stats = run(sales_by_region(dataset))

    tasks = planned["totals"]
    assert (len(tasks.splits), tasks.slots_per_query, tasks.reducers) == (1, 2, 0)
    assert rows == SALES_BY_REGION
    assert (SlowPath.OUTSIDE_THE_QUERY in stats) == query_fails


@pytest.mark.parametrize("measure", ["sum(x)", "median(x)"])
def test_a_shuffled_join_stores_only_the_states_of_the_aggregate_after_it(dataset, run, measure):
    left, right = dataset({"k": range(300), "x": [7] * 300}), dataset({"k": range(100, 400)})
    joined = left.join(right, "k", "full").select(odd="k % 2", x="x")

    rows, stats = run(joined.aggregate(by="odd", x=measure))

    wanted = {"sum(x)": 7 * 150, "median(x)": 7}[measure]
    assert sorted(tuple(row.values()) for row in rows) == [(0, wanted), (1, wanted)]
    assert measure != "sum(x)" or stats[Stat.INTERMEDIATE_RECORDS_WRITTEN] < 10


def test_keys_that_are_mostly_distinct_are_grouped_only_by_the_reducers(dataset, statements):
    rows = dataset({"id": [f"account {n}" for n in range(2000)], "kind": ["a", "b"] * 1000})
    assert len(testing.collect(rows.aggregate(by="id", n="count(*)"))) == 2000
    assert not statements
    assert len(testing.collect(rows.aggregate(by="kind", n="count(*)"))) == 2
    assert statements


def test_a_split_is_no_smaller_than_the_whole_sides_unless_python_follows(
    dataset, run, planned, monkeypatch
):
    real = query_plans.default_split_size
    monkeypatch.setattr(query_plans, "default_split_size", lambda *given: real(*given) // 20)
    joined = dataset({"k": range(3000)}).join(dataset({"k": range(1000)}), "k")
    run(joined.named("sql"))
    run(joined.filter(len).named("python"))
    assert len(planned["sql"].splits) <= 3 < len(planned["python"].splits)


def test_a_resumable_job_stores_each_join(dataset, run, planned):
    assert run(sales_by_region(dataset), resumable=True)[0] == SALES_BY_REGION
    assert not any(tasks.join for tasks in planned.values())


def test_a_decimal_that_overflows_the_query_is_still_exact_and_counted(dataset, run):
    large = Decimal("123456789012.345678")
    rows, stats = run(dataset({"x": [large]}).aggregate(total="sum(x * x)"))
    assert rows[0]["total"].as_integer_ratio() == (123456789012345678**2 // 4, 10**12 // 4)
    assert (stats[SlowPath.OUTSIDE_THE_QUERY], stats[Stat.INPUT_RECORDS]) == (1, 1)


def test_a_filter_never_fails_on_rows_that_a_join_has_dropped(dataset):
    left, right = dataset({"k": [1, 2], "text": ["7", "seven"]}), dataset({"k": [1, 3]})
    found = testing.collect(left.join(right, "k").where("text::int = 7"))
    assert found.to_pylist() == [{"k": 1, "text": "7"}]


def test_an_error_names_its_expression(dataset):
    with pytest.raises(AttemptError, match=r"can't compute 'text::int'.*seven"):
        testing.collect(dataset({"text": ["7", "seven"]}).aggregate(total="sum(text::int)"))


def test_statistics_do_not_hide_nan(dataset, statements):
    rows = dataset({"x": [1.0, float("nan"), 2.0, 3.0, 4.0]}).where("x > 5").aggregate(n="count(*)")
    assert testing.collect(rows).to_pylist() == [{"n": 1}]
    assert statements


def test_folders_and_missing_columns_are_constants(tmp_path, statements):
    for day, columns in {"1": {"x": [1]}, "2": {"x": [2], "it's": ["b"]}, "3": {"x": [3]}}.items():
        (folder := tmp_path / f"in/day={day}").mkdir(parents=True)
        pq.write_table(pa.table(columns), folder / "[a]*.parquet")
    rows = podreduce.read(tmp_path / "in", types={"day": "int"}).where("x + day > 2").sort("x")
    assert testing.collect(rows).to_pylist() == [
        {"x": 2, "it's": "b", "day": 2},
        {"x": 3, "it's": None, "day": 3},
    ]
    assert statements[0].files


def test_a_page_whose_checksum_is_wrong_is_refused(tmp_path):
    path, table = tmp_path / "in.parquet", pa.table({"x": [0x1122334455, 2, 0x7722334455]})
    pq.write_table(table, path, compression="none", write_page_checksum=True)
    path.write_bytes(path.read_bytes().replace(b"\x55\x44\x33", b"\x56\x44\x33", 1))
    with pytest.raises(AttemptError, match="checksum"):
        testing.collect(podreduce.read(path).aggregate(total="sum(x)"))


def test_a_copy_of_a_remote_file_has_all_that_the_query_needs(tmp_path, run, monkeypatch):
    path = tmp_path / "in.parquet"
    table = pa.table(
        {"k": [f"k{n % 7}" for n in range(900)], "unread": range(900), "x": range(900)}
    )
    indexes = {"write_page_index": True, "bloom_filter_options": {"k": True}}
    pq.write_table(table, path, row_group_size=100, **indexes)
    monkeypatch.setattr(plain, "parse", lambda url: Url("hdfs", "namenode", url))

    rows = podreduce.read(path).where("k = 'k3' and x > 150").aggregate(total="sum(x)")
    found, stats = run(rows, split_size=3000)

    assert found == [{"total": sum(n for n in range(151, 900) if n % 7 == 3)}]
    assert SlowPath.OUTSIDE_THE_QUERY not in stats


@pytest.mark.parametrize("form", ["delta", "iceberg"])
def test_a_tables_data_files_are_read_by_the_query(dataset, tmp_path, statements, form):
    written = dataset({"day": ["a", "b", None], "x": [1, 2, 3]})
    testing.run_job(
        podreduce.Job(written.write(tmp_path / "table", format=form, partition_by=["day"]))
    )

    rows = (
        podreduce.read(tmp_path / "table", format=form)
        .aggregate(by="day", total="sum(x)")
        .sort("total")
    )

    assert testing.collect(rows).to_pydict() == {"day": ["a", "b", None], "total": [1, 2, 3]}
    assert len(statements[0].files) == 3


def test_other_tools_files_are_read_as_arrow_reads_them(public_data, statements):
    compared = 0
    for path in sorted(public_data.glob("parquet-testing/*.parquet")):
        if re.search("map|int96|large", path.name):  # Nested, refused, or slow to read.
            continue
        footer = pq.read_metadata(path)
        if not (footer.num_rows and footer.row_group(0).column(0).is_stats_set):
            continue
        flat = [
            f.name for f in pq.read_schema(path) if not f.type.num_fields and f.type != pa.binary()
        ]
        if flat:
            rows, before = podreduce.read(path, columns=flat[:8]), len(statements)
            filtered = testing.collect(rows.where(f'"{flat[0]}" is null or true'))
            if len(statements) > before:
                assert repr(filtered.to_pylist()) == repr(testing.collect(rows).to_pylist()), path
                compared += 1
    assert compared > 10
