import json
import subprocess
import sys
from datetime import UTC, date, datetime
from decimal import Decimal
from pathlib import Path
from uuid import UUID

import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from deltalake import DeltaTable, write_deltalake
from pyiceberg.expressions import EqualTo
from pyiceberg.transforms import BucketTransform, DayTransform, TruncateTransform

from podreduce.model.errors import JobError
from podreduce.model.spec.job import JobSpec
from podreduce_operator.local.results import Results
from tests.lake.helpers import (
    add_commit,
    each_kind,
    first_action,
    ids_of,
    rows_of,
    run_job,
    sql_catalog,
)

NOON = datetime(2026, 1, 1, 12, 0, 0, 1, UTC)


def days(*pairs):
    return {"id": [id for id, _ in pairs], "day": [date(2026, 1, day) for _, day in pairs]}


def test_types_and_odd_partitions_reach_the_library(lake):
    rows = pa.table(
        {
            "id": pa.array([1, 2, 3], pa.uint32()),
            "kind": ["a b/%2F=+", None, '"é"'],
            "ts": pa.array([NOON] * 3, pa.timestamp("ns", "Europe/Oslo")),
            "naive": [NOON.replace(tzinfo=None), None, datetime(1, 1, 1)],
            "money": [Decimal("1.10"), None, Decimal("-0.01")],
            "odd name": [[{"a": 1}], [], [{"a": None}]],
            "tags": pa.array(
                [{"k": [1.5]}, None, {}], pa.map_(pa.string(), pa.list_(pa.float32()))
            ),
        }
    )
    lake.write(rows[:1], rows[1:], partitionBy=["kind", "ts"])
    assert rows_of(lake.read()) == rows_of(rows) == rows_of(lake.read_by_library())


def test_tasks_that_saw_different_columns_make_one_table(lake):
    job = lake.job({"id": [1]}, {"id": [2]})
    job["code"] = """
def mapper(_, row):
    yield None, {**row, "n": 1, "never": None} if row["id"] == 1 else {"x": "y", **row, "n": 0.5}
"""
    run_job(lake.folder, **job)
    assert rows_of(lake.read_by_library()) == [
        {"id": 1, "n": 1.0, "never": None, "x": None},
        {"id": 2, "n": 0.5, "never": None, "x": "y"},
    ]


@each_kind
def test_a_nightly_job_adds_and_replaces_days(lake):
    lake.write(days((1, 1), (2, 2)), partitionBy=["day"], overwrite=True)
    with pytest.raises(JobError, match="already exists"):
        lake.write(days((9, 9)))
    lake.write(days((3, 2), (4, 3)), append=True)
    lake.write(days((5, 2)), partitionBy=["day"], overwrite=True)
    lake.write(pa.table(days((9, 9)))[:0], partitionBy=["day"], overwrite=True)
    assert ids_of(lake.read()) == ids_of(lake.read_by_library()) == [1, 4, 5]
    assert ids_of(lake.read(where="id > 4")) == [5]
    lake.write(days((6, 4)), overwrite=True)
    assert ids_of(lake.read_by_library()) == [6]


def test_a_job_may_replace_the_table_that_it_reads(lake):
    lake.write({"id": [1, 2]})
    given = {"path": lake.output.get("table", lake.path), "format": lake.format}
    code = "def mapper(_, row):\n    yield None, {'id': row['id'] * 10}"
    inputs, output = [given | {"catalog": lake.catalog}], lake.output | {"overwrite": True}
    run_job(lake.folder, inputs=inputs, output=output, code=code)
    assert ids_of(lake.read()) == [10, 20]


def test_cat_finds_a_jobs_table_through_its_catalog(iceberg):
    iceberg.write({"id": [1]})
    spec = JobSpec.model_validate(iceberg.job({"id": [1]}))
    assert b"".join(Results(iceberg.path, spec).content()) == b'{"id": 1}\n'


def test_tasks_that_read_and_write_load_neither_library():
    code = """import sys, podreduce.inputs.tables, podreduce.outputs.tables, podreduce.tasks.map
print({"deltalake", "pyiceberg"} & sys.modules.keys())"""
    assert subprocess.check_output([sys.executable, "-c", code]) == b"set()\n"


def test_no_rows_make_an_empty_table(lake):
    lake.write(pa.table(days((1, 1)))[:0], partitionBy=["day"])
    assert lake.read_by_library().schema.types == [pa.int64(), pa.date32()]


def test_no_table_is_made_while_its_columns_are_unknown(lake):
    job = lake.job(days((1, 1)), append=True, partitionBy=["day"])
    run_job(lake.folder, **job, code="def mapper(key, row):\n    yield from ()")
    lake.write(days((2, 1)), append=True, partitionBy=["day"])
    assert ids_of(lake.read_by_library()) == [2]


def test_no_output_goes_inside_a_table(lake):
    lake.write(days((1, 1)), partitionBy=["day"])
    (part,) = Path(lake.path).rglob("*.parquet")
    for output in (
        {"path": str(part.parent), "format": "parquet", "overwrite": True},
        {"path": f"{lake.path}/day=new", "format": "parquet", "append": True},
        {"path": f"{lake.path}/day=new", "format": "delta"},
    ):
        with pytest.raises(JobError, match="plain files would corrupt"):
            run_job(lake.folder, **lake.job({"id": [2]}) | {"output": output})
    assert list(Path(lake.path).rglob("*.parquet")) == [part]


def test_a_job_that_lacks_its_partition_column_is_refused(lake):
    lake.write(days((1, 1)), partitionBy=["day"])
    with pytest.raises(JobError, match="'day', which no record has a value for"):
        lake.write({"id": [2]}, overwrite=True, partitionBy=["day"])


def test_narrow_decimals_are_stored(lake):
    lake.write({"id": pa.array([Decimal("1.5")], pa.decimal32(4, 1))})
    assert ids_of(lake.read_by_library()) == [Decimal("1.5")]


def test_delta_refuses_nested_names_that_differ_in_case(delta):
    with pytest.raises(JobError, match="more than their case"):
        delta.write({"id": [{"a": 1, "A": 2}]})


def test_iceberg_buckets_of_uuids(iceberg):
    rows = pa.table({"id": [1, 2, 3], "key": [UUID(int=1), UUID(int=7), None]})
    iceberg.write(rows[:0])
    with iceberg.library_table().update_spec() as spec:
        spec.add_field("key", BucketTransform(64))
    iceberg.write(rows, append=True)
    assert ids_of(iceberg.read()) == [1, 2, 3]
    assert len(list(iceberg.library_table().scan(EqualTo("key", UUID(int=7))).plan_files())) == 1


def test_rows_that_dont_fit_are_refused(lake):
    lake.write({"id": pa.array([1], pa.int32()), "text": ["a"]})
    for rows, options, problem in (
        ({"id": ["2"]}, {}, "'id' is int32"),
        ({"id": [2**40]}, {}, "doesn't fit"),
        ({"id": [2], "text": [3]}, {}, "'text' is string"),
        ({"id": [2], "more": [1]}, {}, "no column 'more'"),
        ({"id": [2], "text": ["b"]}, {"partitionBy": ["text"]}, "partitioned by nothing"),
    ):
        with pytest.raises(JobError, match=problem):
            lake.write({"id": [5]}, rows, append=True, **options)
    assert len(list(Path(lake.path).rglob("*.parquet"))) == 1
    lake.write({"id": ["2"]}, append=True, types={"id": "int"})
    assert rows_of(lake.read_by_library()) == [{"id": 1, "text": "a"}, {"id": 2, "text": None}]


def test_a_type_that_tables_lack_is_refused(lake):
    with pytest.raises(JobError, match="no type for 'wait'"):
        lake.write({"id": [1], "wait": [NOON - NOON]})
    assert not list(Path(lake.path).rglob("*.parquet"))


def test_a_table_is_not_made_among_other_files(lake):
    Path(lake.path).mkdir()
    pq.write_table(pa.table({"id": [1]}), f"{lake.path}/part-00000.parquet")
    with pytest.raises(JobError, match="holds files, but not"):
        lake.write({"id": [2]}, overwrite=True)


def test_statistics_never_hide_a_row(lake):
    texts = ["b" * 5000, "a" * 40 + "z", None]
    rows = {"id": [1, 2, 3], "text": texts, "ts": [NOON] * 3, "x": [float("nan"), 1.0, None]}
    lake.write(*(pa.table(rows).slice(row, 1) for row in range(3)))
    for where, wanted in (
        ("text > 'b'", {1}),
        (f"text = '{texts[1]}'", {2}),
        ("text is null", {3}),
        ("x > 5", {1}),
        (f"ts >= '{NOON}'", {1, 2, 3}),
    ):
        assert set(ids_of(lake.read(where=where))) >= wanted
    for file in Path(lake.path).rglob("*.parquet"):
        file.unlink()
    assert not lake.read(where="id > 3 or ts < '2026-01-01 11:00:00+00'")


def test_delta_checkpoints_are_written(delta):
    settings = {"delta.checkpointInterval": "2"}
    write_deltalake(delta.path, pa.table({"id": [0]}), configuration=settings)
    for number in (1, 2):
        delta.write({"id": [number]}, append=True)
    for file in Path(delta.path, "_delta_log").glob("*[01].json"):
        file.unlink()
    assert ids_of(delta.read()) == ids_of(delta.read_by_library()) == [0, 1, 2]


def test_delta_features_are_honoured_or_refused(delta):
    inner = pa.struct([pa.field("a", pa.int64(), nullable=False)])
    schema = pa.schema([pa.field("id", pa.int64(), nullable=False), ("nest", inner)])
    DeltaTable.create(delta.path, schema, configuration={"delta.appendOnly": "true"})
    delta.write({"id": [1, 2], "nest": [None, {"a": 1}]}, append=True)
    with pytest.raises(JobError, match="append-only"):
        delta.write({"id": [3]}, overwrite=True)
    with pytest.raises(JobError, match="'id' is NOT NULL"):
        delta.write({"nest": [{"a": 1}]}, append=True)
    with pytest.raises(JobError, match=r"'nest\.a' is NOT NULL"):
        delta.write({"id": [3, 4], "nest": [{"a": 1}, {"a": None}]}, append=True)

    DeltaTable(delta.path).alter.add_constraint({"positive": "id > 0"})
    with pytest.raises(JobError, match="checkConstraints"):
        delta.write({"id": [3]}, append=True)
    metadata = first_action(Path(delta.path), "metaData")
    fields = json.loads(metadata["schemaString"])
    fields["fields"][1]["type"]["fields"][0]["metadata"] = {"delta.generationExpression": "id"}
    protocol = {"minReaderVersion": 1, "minWriterVersion": 7, "writerFeatures": ["rowTracking"]}
    altered = {"metaData": metadata | {"schemaString": json.dumps(fields)}}
    add_commit(Path(delta.path), altered, {"protocol": protocol})
    with pytest.raises(JobError, match="generatedColumns, rowTracking"):
        delta.write({"id": [3]}, append=True)
    assert ids_of(delta.read()) == [1, 2]


def test_iceberg_hidden_partitions(iceberg):
    late = datetime(1969, 12, 31, 23, 59, tzinfo=UTC)
    rows = pa.table(
        {"id": [1, 2, 3, 4], "ts": [NOON, NOON, late, None], "kind": ["ab", "", None, "a"]}
    )
    table = sql_catalog(iceberg.folder)[0].create_table("db.t", rows.schema, iceberg.path)
    with table.update_spec() as spec:
        spec.add_field("ts", DayTransform()).add_field("kind", TruncateTransform(1))
        spec.add_field("id", BucketTransform(1))
    iceberg.write(rows, append=True)
    files = [task.file for task in iceberg.library_table().scan().plan_files()]
    wanted = {(20454, "a", 0), (20454, "", 0), (-1, None, 0), (None, "a", 0)}
    assert {tuple(file.partition[n] for n in range(3)) for file in files} == wanted
    again = {"id": [5], "ts": [NOON], "kind": ["ax"]}
    iceberg.write(again, overwrite=True, partitionBy=["ts", "kind", "id"])
    assert ids_of(iceberg.read()) == ids_of(iceberg.read_by_library()) == [2, 3, 4, 5]

    iceberg.library_table().update_spec().remove_field("id_bucket_1").commit()
    with pytest.raises(JobError, match="earlier partition spec"):
        iceberg.write(again, overwrite=True, partitionBy=["ts", "kind"])


def test_iceberg_is_written_only_where_its_catalog_says(iceberg):
    with pytest.raises(JobError, match="no namespace 'other'"):
        iceberg.write({"id": [1]}, table="other.t")
    iceberg.write({"id": [1]})
    with pytest.raises(JobError, match=f"its location is file://{iceberg.path}"):
        iceberg.write({"id": [2]}, append=True, path=f"{iceberg.path}-2")
    with pytest.raises(JobError, match="Set `catalog`"):
        iceberg.write({"id": [2]}, append=True, table=None, catalog=None)
    with pytest.raises(JobError, match="holds files, but not"):
        iceberg.write({"id": [2]}, table="db.second")
