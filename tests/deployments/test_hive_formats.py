"""ORC, Avro and Hive text in both directions, against Spark and the Hive that it ships.

The JVM is in Los Angeles, so that a time zone that is wrongly applied shows.
"""

from datetime import UTC, date, datetime
from decimal import Decimal
from math import inf

import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from pyspark.sql import SparkSession

from podreduce.model.errors import JobError
from tests.deployments.tools import spark_avro_jar
from tests.formats.helpers import values, write

COMMON = {
    "n": ("9007199254740993L", "int", 2**53 + 1),
    "x": ("double('-inf')", "float", -inf),
    "ok": ("true", "bool", True),
    "text": ("'é \\\\'", "string", "é \\"),
    "raw": ("X'ff01'", "binary", b"\xff\x01"),
    "price": ("-1.50", "decimal(3,2)", Decimal("-1.50")),
    "day": ("date '2026-01-02'", "date", date(2026, 1, 2)),
    "items": ("array(named_struct('a', 1L), null)", "list<struct<a:int>>", [{"a": 1}, None]),
    "named": ("map('k', array('u', 'v'))", "map<string,list<string>>", {"k": ["u", "v"]}),
}
SELECT = ", ".join(f"{sql} as {name}" for name, (sql, _, _) in COMMON.items())
TYPES = {name: kind for name, (_, kind, _) in COMMON.items()}
ROW = {name: value for name, (_, _, value) in COMMON.items()}
WALL = datetime(2026, 7, 1, 2, 3, 4, 5)
INSTANT = datetime(2026, 7, 1, 9, 3, 4, 5, UTC)
TIMES = f"timestamp '{WALL}' as t, array(timestamp_ntz '{WALL}') as ntz, date '1000-01-01' as old"


@pytest.fixture(scope="module")
def spark(tmp_path_factory):
    folder = tmp_path_factory.mktemp("spark")
    options = "-XX:TieredStopAtLevel=1 -XX:-UseContainerSupport -Duser.timezone=America/Los_Angeles"
    settings = {
        "spark.driver.host": "127.0.0.1",
        "spark.driver.bindAddress": "127.0.0.1",
        "spark.driver.extraJavaOptions": f"{options} -Dderby.system.home={folder}",
        "spark.driver.extraClassPath": str(spark_avro_jar()),
        "spark.ui.enabled": "false",
        "spark.sql.warehouse.dir": str(folder / "warehouse"),
        "spark.sql.hive.convertMetastoreOrc": "false",
        "spark.sql.parquet.outputTimestampType": "TIMESTAMP_MICROS",
        "spark.sql.parquet.datetimeRebaseModeInWrite": "CORRECTED",
    }
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("SPARK_LOCAL_IP", "127.0.0.1")
        patch.setenv("SPARK_LOCAL_HOSTNAME", "localhost")
        builder = SparkSession.builder.master("local[1]").config(map=settings)
        with builder.enableHiveSupport().getOrCreate() as session:
            yield session


def rows_of(frame, folder):
    """Through Parquet, since PySpark would convert times to this process's zone."""
    frame.write.mode("overwrite").parquet(str(folder / "answer"))
    return pq.read_table(folder / "answer").to_pylist(maps_as_pydicts="strict")


def ours(folder, rows, **options):
    write(folder, [pa.RecordBatch.from_pylist(rows, schema_of(rows))], **options)
    return str(folder)


def schema_of(rows):
    fields = pa.RecordBatch.from_pylist(rows).schema
    named = pa.map_(pa.string(), pa.list_(pa.string()))
    return pa.schema(f.with_type(named) if f.name == "named" else f for f in fields)


@pytest.mark.parametrize(
    ("format", "codecs", "time"),
    [
        ("orc", "none zlib snappy zstd lz4", WALL),
        ("avro", "uncompressed deflate snappy zstandard bzip2 xz", INSTANT),
    ],
)
def test_what_spark_wrote(spark, tmp_path, format, codecs, time):
    spark.conf.set("spark.sql.avro.datetimeRebaseModeInWrite", "LEGACY")
    expected = {**ROW, "t": time, "ntz": [WALL], "old": date(1000, 1, 1)}
    for codec in codecs.split():
        path = str(tmp_path / codec)
        spark.sql(f"select {SELECT}, {TIMES}").write.save(path, format, compression=codec)
        where = f"old = '1000-01-01' and t = '{time}' and price < 0 and text > 'e' and x < 0"
        assert values(path, format=format, where=where) == [expected]
        for where in ("n < 0", "text = 'a'", "price > 0", "t < '2026-06-01'", "day is null"):
            assert len(values(path, format=format, where=where)) == (format == "avro")


@pytest.mark.parametrize("format", ["orc", "avro"])
def test_spark_reads_ours(spark, tmp_path, format):
    spark.conf.set("spark.sql.avro.datetimeRebaseModeInRead", "CORRECTED")
    row = {
        **ROW,
        "instants": [INSTANT],
        "wall": WALL,
        "early": datetime(1969, 7, 1, 0, 0, 1),
        "old": date(1000, 1, 1),
    }
    found = rows_of(spark.read.load(ours(tmp_path / "o", [row], format=format), format), tmp_path)
    if format == "orc":  # Spark takes ORC's wall-clock time for one in its own zone.
        row |= {"wall": INSTANT, "early": datetime(1969, 7, 1, 7, 0, 1, 0, UTC)}
    assert found == [row]


def test_orc_that_hive_wrote(spark, tmp_path):
    columns = "code char(5), codes array<char(3)>, t timestamp, old date"
    spark.sql(f"create table hive_orc ({columns}) stored as orc location '{tmp_path}'")
    spark.sql(
        f"insert into hive_orc values ('ab', array('c'), timestamp '{WALL}', date '1000-01-01')"
    )
    found = values(tmp_path, format="orc", names=["code", "codes", "t", "old"], where="code = 'ab'")
    assert found == [{"code": "ab", "codes": ["c"], "t": WALL, "old": date(1000, 1, 1)}]


def test_what_arrow_cannot_read_is_refused_by_name(spark, tmp_path):
    frame = spark.sql("select 1 as n, timestamp '9999-12-31 00:00:00' as t")
    frame.write.orc(str(tmp_path / "far"))
    with pytest.raises(JobError, match="outside the years"):
        values(tmp_path / "far", format="orc")
    assert values(tmp_path / "far", format="orc", columns=["n"]) == [{"n": 1}]
    spark.range(5000).write.orc(str(tmp_path / "lzo"), compression="lzo")
    with pytest.raises(JobError, match="LZO"):
        values(tmp_path / "lzo", format="orc")


@pytest.mark.parametrize(
    ("clause", "options"),
    [
        ("", {}),
        (
            "row format delimited fields terminated by ' ' escaped by '^'",
            {"fieldDelimiter": " ", "escape": "^"},
        ),
    ],
)
def test_hive_text_both_ways(spark, tmp_path, clause, options):
    frame, name = spark.sql(f"select {SELECT}"), f"text{len(options)}"
    columns = ", ".join(f"{column} {kind}" for column, kind in frame.dtypes)
    rows, layout = [ROW, dict.fromkeys(ROW)], {"types": TYPES, "hivetext": options}
    path = ours(tmp_path / "ours", rows, format="hivetext", columns=list(ROW), **layout)
    for table, location in ((f"our_{name}", path), (f"their_{name}", tmp_path / "theirs")):
        spark.sql(
            f"create table {table} ({columns}) {clause} stored as textfile location '{location}'"
        )
    assert rows_of(spark.table(f"our_{name}"), tmp_path) == rows
    spark.sql(f"insert into their_{name} select * from our_{name}")
    assert values(tmp_path / "theirs", format="hivetext", names=list(ROW), **layout) == rows
