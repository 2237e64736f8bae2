"""Delta and Iceberg tables go both ways between Spark and podreduce, also through real catalogs.

Spark starts twice: once to write all of its tables, and once to read all of ours.
"""

import socket
from pathlib import Path

import pyarrow.compute as pc
import pyarrow.parquet as pq
import pytest
from pyiceberg.catalog import load_catalog
from pyiceberg.utils.config import Config

from podreduce.model.errors import JobError
from tests.deployments.lake.tables import TABLES, name_in_spark, run_spark, steps_that_write
from tests.deployments.tools import REST_CATALOG, SPARK
from tests.lake.helpers import Lake, read_table, rows_of
from tests.testbed import shell
from tests.testbed.loopback import Loopback
from tests.testbed.tools import QUICK_START

NAMES = [(format, name) for format, tables in TABLES.items() for name in tables]
SERVERS = {
    "rest": ("RestCatalog.java", REST_CATALOG, "http"),
    "hive": ("Metastore.java", SPARK / "pyspark/jars", "thrift"),
}
PARTITIONS = {
    ("delta", "partitioned"): ["kind", "at", "flag"],
    ("delta", "by_name"): ["dt"],
    ("delta", "vectors"): ["day"],
    ("iceberg", "v1"): ["day"],
    ("iceberg", "positions"): ["day"],
}
"""The tables in which single partitions are replaced."""
FILTERS = ("id = 1003", "kind = 'a b'", "money > 7", "`at` > timestamp'2026-01-02 03:00:00.123'")
pytestmark = pytest.mark.timeout(1200)


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    folder = tmp_path_factory.mktemp("lake")
    run_spark(folder, steps_that_write(folder))
    return folder


@pytest.fixture(scope="module")
def catalogs(tmp_path_factory):
    machine, specs = Loopback(tmp_path_factory.mktemp("catalogs")), {}
    try:
        for name, (source, jars, scheme) in SERVERS.items():
            with socket.create_server(("127.0.0.1", 0)) as probe:
                address = probe.getsockname()
            java = ["java", *QUICK_START, "-cp", jars / "*", Path(__file__).with_name(source)]
            machine.start(name, *java, address[1], machine.folder)
            specs[name] = {"name": name, "uri": f"{scheme}://127.0.0.1:{address[1]}"}
            shell.wait_for(name, lambda at=address: socket.create_connection(at).close() is None)
            load_catalog(**specs[name]).create_namespace("db")
        yield specs
    finally:
        for name in specs:
            machine.kill(name)


def answer(folder, name):
    return pq.read_table(folder / "answers" / name)


@pytest.mark.parametrize(("format", "name"), NAMES)
def test_we_read_what_spark_reads(folder, format, name):
    ours, sparks = read_table(folder / format / name, format), answer(folder, f"{format}-{name}")
    assert ours.schema.types == sparks.schema.types
    assert rows_of(ours) == rows_of(sparks)
    pruned = read_table(folder / format / name, format, where="id > 50 and kind = 'a b'")
    wanted = (pc.field("id") > 50) & (pc.field("kind") == "a b")
    assert rows_of(pruned.filter(wanted)) == rows_of(sparks.filter(wanted))


def moved(rows, by):
    return rows.set_column(0, "id", pc.add(rows["id"], by))


def add_and_replace(lake, old, partition_by):
    """Appends, and then replaces one row's partition. Returns the rows that are left."""
    lake.write(moved(old, 1000), append=True, partitionBy=partition_by)
    rows = rows_of(old) + rows_of(moved(old, 1000))
    if partition_by:
        lake.write(new := moved(old[:1], 2000), overwrite=True, partitionBy=partition_by)
        (row,) = new.to_pylist()
        rows = [own for own in rows if any(own[n] != row[n] for n in partition_by)] + [row]
    assert rows_of(lake.read()) == rows
    return rows


def test_spark_reads_what_we_write(folder, catalogs, monkeypatch):
    """We add to Spark's own tables, so this test comes last."""
    monkeypatch.setenv("PYICEBERG_CATALOG__HIVE__HIVE__HIVE2_COMPATIBLE", "true")
    monkeypatch.setattr("pyiceberg.catalog._ENV_CONFIG", Config())  # It is read only once.
    wanted, steps = {}, []

    for format, name in NAMES:
        lake, old = (
            Lake(folder, format, path=folder / format / name),
            answer(folder, f"{format}-{name}"),
        )
        if (format, name) == ("iceberg", "vectors"):
            with pytest.raises(JobError, match="format version 3"):
                lake.write(old, append=True)
        else:
            wanted[name_in_spark(folder, format, name)] = add_and_replace(
                lake, old, PARTITIONS.get((format, name), [])
            )

    old = answer(folder, "delta-v2")
    ours = {
        name_in_spark(folder, f, "ours"): Lake(folder, f, path=folder / f / "ours") for f in TABLES
    }
    for name, spec in catalogs.items():
        ours[f"{name}.db.t"] = Lake(folder, "iceberg", spec, path=folder / name)
        settings = {"": "org.apache.iceberg.spark.SparkCatalog", ".type": name, ".uri": spec["uri"]}
        steps += [f"SET spark.sql.catalog.{name}{key}={value}" for key, value in settings.items()]
    for name, lake in ours.items():
        lake.write(old[:50], old[50:], partitionBy=["kind", "at"])
        wanted[name] = add_and_replace(lake, old, ["kind", "at"])

    for number, name in enumerate(wanted):
        steps.append(["save", str(number), f"SELECT * FROM {name}"])
    for name in ours:
        # Spark skips files by our statistics in the first query, and can't in the second.
        for test in FILTERS:
            both = (
                f"(SELECT count(*) FROM {name} WHERE {w})"
                for w in (test, f"if(rand() < 2, {test}, false)")
            )
            steps.append(f"SELECT assert_true({' = '.join(both)})")
        steps.append(f"DELETE FROM {name} WHERE id % 2 = 0")
    changes = f"table_changes('{name_in_spark(folder, 'delta', 'vectors')}', 5)"
    steps.append(["save", "changes", f"SELECT id FROM {changes} WHERE _change_type = 'insert'"])
    run_spark(folder, steps)

    for number, (name, rows) in enumerate(wanted.items()):
        assert rows_of(answer(folder, str(number))) == rows, name
    for name, lake in ours.items():
        assert rows_of(lake.read()) == [row for row in wanted[name] if row["id"] % 2], name
    assert len(answer(folder, "changes")) == 1
