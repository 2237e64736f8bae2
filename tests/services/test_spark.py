"""Spark reads our output, and we read Spark's."""

from datetime import date, datetime
from decimal import Decimal

import pytest
from pyspark.sql import SparkSession

import podreduce
from podreduce.testing import run_job
from tests.formats.helpers import batch_of, values, write

CSV = {"header": True, "multiLine": True, "escape": '"'}
UNEVEN_TASKS = (
    [],
    [batch_of([("a", {"n": None, "never": None})])],
    [batch_of([("b", {"n": 1})]), batch_of([('c,\n"\\', {"t": "é", "n": 2.5})])],
)


@pytest.fixture(scope="module")
def spark(tmp_path_factory):
    settings = {
        "spark.driver.host": "127.0.0.1",
        "spark.driver.bindAddress": "127.0.0.1",
        "spark.driver.extraJavaOptions": "-XX:TieredStopAtLevel=1 -XX:-UseContainerSupport",
        "spark.ui.enabled": "false",
        "spark.sql.warehouse.dir": str(tmp_path_factory.mktemp("warehouse")),
    }
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("SPARK_LOCAL_IP", "127.0.0.1")
        patch.setenv("SPARK_LOCAL_HOSTNAME", "localhost")
        with SparkSession.builder.master("local[1]").config(map=settings).getOrCreate() as session:
            yield session


@pytest.mark.parametrize(
    ("format", "compression"),
    [
        ("parquet", None),
        ("parquet", "lz4"),
        ("parquet", "zstd"),
        ("csv", "gzip"),
        ("jsonl", "bzip2"),
    ],
)
def test_uneven_parts(spark, tmp_path, format, compression):
    write(tmp_path / "out", *UNEVEN_TASKS, format=format, compression=compression)
    options = CSV if format == "csv" else {}
    frame = spark.read.load(str(tmp_path / "out"), format.removesuffix("l"), **options)
    rows = frame.selectExpr("key", "double(n)", "never", "t").orderBy("key").collect()
    assert list(map(tuple, rows)) == [
        ("a", None, None, None),
        ("b", 1, None, None),
        ('c,\n"\\', 2.5, None, "é"),
    ]


def test_no_rows(spark, tmp_path):
    write(tmp_path / "out", [], format="parquet", columns=["a", "b"], types={"b": "int"})
    frame = spark.read.parquet(str(tmp_path / "out"))
    assert (frame.dtypes, frame.collect()) == ([("a", "string"), ("b", "bigint")], [])


def test_types_and_partitions_both_ways(spark, tmp_path):
    fields = {
        "day": date(2026, 1, 2),
        "time": datetime(2026, 1, 2, 3, 4, 5, 6),
        "price": Decimal("1.50"),
        "tags": ["x", None],
    }
    rows = [{**fields, "p": folder} for folder in ("../x", "a b%2F#+", "k=v:", None)]
    ours, theirs = tmp_path / "ours", tmp_path / "theirs"
    write(ours, [batch_of([(None, row) for row in rows])], format="parquet", partitionBy=["p"])
    frame = spark.read.parquet(str(ours))
    assert sorted(repr(row.asDict()) for row in frame.collect()) == sorted(map(repr, rows))
    frame.write.partitionBy("p").parquet(str(theirs))
    assert sorted(map(repr, values(theirs, format="parquet"))) == sorted(map(repr, rows))


@pytest.mark.parametrize("format", ["parquet", "orc"])
def test_spark_reads_what_was_appended_to_its_own_table(spark, tmp_path, format):
    def later(row):
        return row | {"id": row["id"] + 1, "price": Decimal("2.5"), "day": "tue"}

    first = "select 1 id, 1.25 price, timestamp'2026-01-01 10:00' at, array(1s) tags, 'mon' day"
    table = str(tmp_path / "table")
    spark.sql(first).write.partitionBy("day").save(table, format)
    rows = podreduce.read(table).map(later)
    run_job(podreduce.Job(rows.write(table, format=format, partition_by="day", append=True)))
    old, new = spark.read.load(table, format).orderBy("id").collect()
    assert new.asDict() == later(old.asDict())
