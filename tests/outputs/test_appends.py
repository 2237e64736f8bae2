"""Whole jobs that append to a folder, or write several outputs."""

import json
import sys
from datetime import UTC, datetime
from decimal import Decimal
from uuid import UUID

import pyarrow as pa
import pyarrow.parquet as pq
import pytest

import podreduce
from podreduce.inputs.listing import list_files
from podreduce.model.errors import JobError, Reason
from podreduce.model.spec.inputs import InputSpec
from podreduce.outputs.folder import FolderSink
from podreduce.stages.code import MODULE_NAME
from podreduce.storage import Storage
from podreduce.storage.staging.publishing import Publishing
from podreduce.testing import collect, run_job


@pytest.fixture
def source(tmp_path):
    def make(*rows):
        path = tmp_path / f"in-{len(list(tmp_path.glob('in-*')))}.jsonl"
        path.write_text("".join(json.dumps(row) + "\n" for row in rows))
        return podreduce.read(path)

    return make


@pytest.fixture
def out(tmp_path):
    return tmp_path / "out"


@pytest.fixture
def write(source, out):
    return lambda *rows, **fields: run_job(podreduce.Job(source(*rows).write(out, **fields)))


def ids(path, **fields):
    return sorted(map(int, collect(podreduce.read(path, **fields))["id"].to_pylist()))


def files(folder):
    return {path: path.read_bytes() for path in folder.rglob("*") if path.is_file()}


@pytest.mark.parametrize("format", ["parquet", "csv", "jsonl", "orc", "avro"])
def test_an_output_is_appended_to_and_then_overwritten(write, out, format):
    write({"id": 1, "name": "a"}, format=format)
    for _ in range(2):  # A job that succeeded is no earlier run of its twin.
        write({"name": "b", "id": 2}, {"id": 3}, format=format, append=True)
    assert ids(out) == [1, 2, 2, 3, 3]
    write({"id": 4}, format=format, overwrite=True)
    assert ids(out) == [4]
    assert not list(out.parent.glob(".podreduce*"))


def test_a_day_is_added_or_replaced(write, out):
    by_day = {"format": "parquet", "partition_by": "day"}
    write({"id": 1, "day": "mon"}, {"id": 2, "day": "tue"}, append=True, **by_day)
    write({"id": 3, "day": "tue"}, {"id": 4, "day": "wed"}, append=True, **by_day)
    write({"id": 5, "day": "tue"}, overwrite=True, **by_day)
    assert ids(out) == [1, 4, 5]


def test_a_day_that_was_appended_to_by_its_folder_is_replaced(write, source, out):
    run_job(podreduce.Job(source({"id": 1}).write(out / "day=mon", format="parquet", append=True)))
    write({"id": 2, "day": "mon"}, format="parquet", partition_by="day", overwrite=True)
    assert ids(out) == [2]


@pytest.mark.parametrize(("value", "by_spark"), [("a|b", "a|b"), (True, "true"), (1, "01")])
def test_a_partition_under_another_spelling_is_not_left_beside_the_new(write, out, value, by_spark):
    (out / f"kind={by_spark}").mkdir(parents=True)
    pq.write_table(pa.table({"id": [1]}), out / f"kind={by_spark}/part-00000.parquet")
    with pytest.raises(JobError, match="Remove the old folder"):
        write({"id": 2, "kind": value}, format="parquet", partition_by="kind", overwrite=True)
    assert ids(out) == [1]


def test_a_day_of_only_nulls_gets_the_other_days_type(write, out):
    by_day = {"format": "parquet", "partition_by": "day", "overwrite": True}
    write({"id": 1, "size": 5, "day": "mon"}, **by_day)
    write({"id": 2, "size": None, "day": "tue"}, **by_day)
    assert {pq.read_schema(part).field("size").type for part in out.rglob("part*")} == {pa.int64()}


def test_an_output_with_no_parts_is_read_with_any_columns(source, out):
    run_job(podreduce.Job(source({"id": 1}).where("id < 0").write(out, format="jsonl")))
    assert not collect(podreduce.read(out).where("id > 0"))


def test_csv_without_a_header_is_not_added_to_csv_with_one(write):
    write({"id": 1}, format="csv")
    with pytest.raises(JobError, match="has a header"):
        write({"id": 2}, format="csv", append=True, columns=["id"], csv={"header": False})


@pytest.mark.parametrize("format", ["orc", "avro"])
def test_a_type_that_is_stored_as_another_is_appended_again(tmp_path, out, format):
    price = pa.array([Decimal("1.5")], pa.decimal32(4, 1))
    pq.write_table(pa.table({"key": [UUID(int=1)], "price": price}), tmp_path / "in.parquet")
    rows = podreduce.read(tmp_path / "in.parquet")
    for _ in range(2):
        run_job(podreduce.Job(rows.write(out, format=format, append=True)))
    wanted = {"key": str(UUID(int=1)), "price": Decimal("1.5")}
    assert collect(podreduce.read(out)).to_pylist() == [wanted] * 2


@pytest.fixture
def hive_table(out):
    types = {"id": pa.int32(), "tags": pa.list_(pa.int16()), "at": pa.struct({"x": pa.float32()})}
    (out / "day=mon").mkdir(parents=True)
    table = pa.Table.from_pylist([{"id": 1, "tags": [1], "at": {"x": 0.5}}], pa.schema(types))
    pq.write_table(table, out / "day=mon/000000_0")
    return table.schema


def test_appended_parts_get_the_types_of_the_files_beside_them(write, out, hive_table):
    rows = {"day": "tue", "tags": [7], "id": 2}, {"day": "mon", "id": 3, "at": {"x": 1}}
    write(*rows, format="parquet", partition_by="day", append=True)
    assert [pq.read_schema(part) for part in out.glob("day=*/*")] == [hive_table] * 3
    assert ids(out) == [1, 2, 3]


@pytest.mark.parametrize(
    ("row", "fields", "message"),
    [
        ({"id": 2, "more": 1}, {}, "the output has no column 'more'"),
        ({"id": "two"}, {}, "column 'id' is int32 in the output, and string in this job"),
        ({"id": 2.5}, {}, "column 'id' is int32 in the output, and double"),
        ({"id": 2**40}, {}, "doesn't fit the output's columns"),
        ({"at": {"x": 0.5, "y": 1}}, {}, "column 'at' is struct<x: float> in the output"),
        ({"id": 2}, {"format": "jsonl"}, "which is Parquet and not JSON Lines"),
        ({"id": 2}, {"partition_by": []}, r"doesn't fit `partitionBy: \[\]`"),
        ({"id": 2, "at": None}, {"partition_by": ["day", "id"]}, "doesn't fit `partitionBy"),
    ],
)
def test_what_does_not_fit_is_refused(write, out, hive_table, row, fields, message):
    before, fields = files(out), {"format": "parquet", "partition_by": "day"} | fields
    with pytest.raises(JobError, match=message):
        write({"day": "tue"} | row, append=True, **fields)
    assert files(out) == before


def test_an_instant_is_appended_beside_sparks_int96(out):
    out.mkdir()
    old = pa.table({"id": [1], "at": [datetime(2026, 1, 1, tzinfo=UTC)]})
    pq.write_table(
        old, out / "part-00000", use_deprecated_int96_timestamps=True, store_schema=False
    )
    run_job(podreduce.Job(podreduce.read(out).write(out, format="parquet", append=True)))
    assert collect(podreduce.read(out)).to_pylist() == old.to_pylist() * 2


def test_plain_files_are_not_appended_to_a_table_with_a_log(write, out, hive_table):
    (out / "_delta_log").mkdir()
    with pytest.raises(JobError, match=r"can't write output .* a Delta table"):
        write({"day": "tue", "id": 2}, format="parquet", partition_by="day", append=True)


@pytest.mark.parametrize("moment", ["finish", "_describe"])
def test_the_first_of_two_appends_sets_the_schema(write, out, monkeypatch, moment):
    method = getattr(FolderSink, moment)

    def after_a_rival(*arguments):
        monkeypatch.undo()
        with monkeypatch.context() as patch:  # The rival needs a module of its own.
            patch.setitem(sys.modules, MODULE_NAME, None)
            write({"id": 1}, format="parquet", append=True)
        return method(*arguments)

    monkeypatch.setattr(FolderSink, moment, after_a_rival)
    with pytest.raises(JobError, match=r"column 'id' is int64 in the output|another appends"):
        write({"id": "2"}, format="parquet", append=True)
    assert ids(out) == [1]


def test_a_rerun_completes_the_commit_without_running_a_step(source, tmp_path, monkeypatch):
    rows, carry_out = source({"id": 1}), Publishing.carry_out
    outputs = (rows.write(tmp_path / name, format="jsonl", append=True) for name in "abc")
    job = podreduce.Job(*outputs)

    def fail_on_b(self, prepared):
        if prepared.spec.path.endswith("/b"):
            raise JobError(Reason.ACCESS_DENIED, "b is closed")
        carry_out(self, prepared)

    with monkeypatch.context() as patch:
        patch.setattr(Publishing, "carry_out", fail_on_b)
        with pytest.raises(JobError, match=r"(?s)b is closed.*published: \S+/a, \S+/c\. Not"):
            run_job(job)
    assert not (tmp_path / "b").exists()
    assert not run_job(job).stats
    assert [ids(tmp_path / name) for name in "abc"] == [[1]] * 3
    assert not list(tmp_path.glob(".podreduce*"))


class Unversioned(podreduce.Source):
    def splits(self):
        return [1]

    def read(self, split):
        yield {"id": split}


@pytest.mark.parametrize("doubt", ["code", "clock", "source"])
def test_a_run_that_may_be_a_rerun_is_refused_until_it_says_so(source, out, monkeypatch, doubt):
    rows = podreduce.read("db", reader=Unversioned) if doubt == "source" else source({"id": 1})
    rows = rows.select("id", at="now()") if doubt == "clock" else rows
    again = rows.filter(lambda row: True) if doubt == "code" else rows

    def run(rows, **fields):
        run_job(podreduce.Job(rows.write(out, format="jsonl", append=True), **fields))

    def fail(self, prepared):
        raise JobError(Reason.ACCESS_DENIED, "closed")

    with monkeypatch.context() as patch:
        patch.setattr(Publishing, "carry_out", fail)
        with pytest.raises(JobError, match="closed"):
            run(rows)
    with pytest.raises(JobError, match="--keep-finished"):
        run(again)
    run(again, resumable=True, keep_finished=True)
    assert ids(out) == [1]
    run(again)
    assert ids(out) == [1, 1]


def test_an_empty_result_of_unknown_columns_does_not_block_appends(source, write, out):
    run_job(podreduce.Job(source({"id": 1}).flat_map(lambda _: []).write(out, format="parquet")))
    write({"id": 2}, format="parquet", append=True)
    assert ids(out) == [2]


def test_an_overwrite_leaves_no_partitions_of_another_format(write, out):
    rows, fields = [{"k": k, "id": 1} for k in "ab"], {"partition_by": "k", "overwrite": True}
    write(*rows, format="parquet", **fields)
    with pytest.raises(JobError, match=r"k=a/.* is Parquet and would stay"):
        write(rows[1], **fields)
    write(*rows, format="orc", **fields)
    assert ids(out) == [1, 1]


def test_an_input_whose_files_are_all_pruned_is_not_overwritten(write, out):
    write({"k": "a", "id": 1}, format="parquet", partition_by="k")
    nothing = podreduce.read(out).where("k = 'b'")
    with pytest.raises(JobError, match="the job's own input"):
        run_job(podreduce.Job(nothing.write(out, format="parquet", overwrite=True)))


def test_no_output_is_published_if_one_cannot_be_reconciled(source, tmp_path):
    rows = source({"id": 1, "x": 1}, *[{"id": 2}] * 20, {"id": 3, "x": "one"})
    outputs = [rows.write(tmp_path / format, format=format) for format in ("jsonl", "parquet")]
    with pytest.raises(JobError, match="the types in column 'x' differ"):
        run_job(podreduce.Job(*outputs, split_size=64))
    assert [path.name for path in tmp_path.iterdir()] == ["in-0.jsonl"]


@pytest.mark.parametrize(("old", "new"), [(1, 1.0), ("2026-01-02", "2026-01-02 00:00:00")])
def test_a_partition_is_not_doubled_by_a_change_of_its_type(write, old, new):
    write({"k": old, "id": 1}, format="jsonl", partition_by="k")
    with pytest.raises(JobError, match=f"it has the partition k={old}, which this job names"):
        write({"k": new, "id": 2}, format="jsonl", partition_by="k", overwrite=True)


def test_one_csv_column_that_holds_other_delimiters_reads_back(write, out):
    write({"id": "a;b"}, {"id": "c;d"}, format="csv")
    assert collect(podreduce.read(out))["id"].to_pylist() == ["a;b", "c;d"]


def test_a_kept_listing_does_not_answer_for_a_choice_of_folders(write, out):
    write({"k": "a", "id": 1}, format="parquet", partition_by="k")
    storage, given = Storage(), InputSpec(path=str(out))
    assert list_files(given, storage) == list_files(given, storage, list) != []
    assert list_files(given, storage, lambda folders: [f for f in folders if "k=" not in f]) == []
