import base64
import json
import zlib
from datetime import UTC, datetime
from decimal import Decimal

import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from deltalake import DeltaTable, WriterProperties, write_deltalake
from pyroaring import BitMap64

from podreduce.formats.delta.table import Z85_TO_BASE85
from podreduce.formats.scan import ReadOptions
from podreduce.model.errors import JobError
from podreduce.storage import Storage
from podreduce_operator.local.results import Results
from tests.lake.helpers import add_commit, first_action, ids_of, read_table, rows_of, run_job

WITH_VECTORS = {
    "minReaderVersion": 3,
    "minWriterVersion": 7,
    "readerFeatures": ["deletionVectors"],
    "writerFeatures": ["deletionVectors"],
}


def numbers(*ids):
    return pa.table({"id": pa.array(ids, pa.int64())})


@pytest.fixture
def table(tmp_path):
    return tmp_path / "a table"


def test_a_job_reads_what_the_log_says(table, tmp_path):
    rows = {"id": [1, 2, 3, 4], "kind": ["a/b%2F", None, "c", "c"]}
    write_deltalake(table, pa.table(rows), partition_by=["kind"])
    DeltaTable(table).delete("id = 3")
    pq.write_table(numbers(99), table / "never-committed.parquet")
    output = {"path": str(tmp_path / "out"), "format": "parquet"}
    run_job(tmp_path, inputs=[{"path": str(table), "format": "delta"}], output=output)
    wanted = [{"id": 1, "kind": "a/b%2F"}, {"id": 2, "kind": None}, {"id": 4, "kind": "c"}]
    assert rows_of(pq.read_table(tmp_path / "out")) == wanted
    printed = map(json.loads, b"".join(Results(str(table)).content()).splitlines())
    assert sorted(printed, key=lambda row: row["id"]) == wanted
    assert read_table(table, "delta", columns=["kind"]).num_rows == 3
    with pytest.raises(JobError, match="format: delta"):
        run_job(tmp_path, inputs=[{"path": str(table), "format": "parquet"}], output=output)


def test_versions_around_a_checkpoint(table):
    for number in range(4):
        write_deltalake(table, numbers(number), mode="append")
        if number == 2:
            DeltaTable(table).create_checkpoint()
    assert ids_of(read_table(table, "delta", version=1)) == [0, 1]
    (table / "_delta_log" / f"{0:020}.json").unlink()
    (table / "_delta_log" / f"{3:020}.checkpoint.{1:010}.{2:010}.parquet").write_text("half")
    assert ids_of(read_table(table, "delta")) == [0, 1, 2, 3]
    for version, problem in ((1, "log files are missing"), (4, "the latest is 3")):
        with pytest.raises(JobError, match=problem):
            read_table(table, "delta", version=version)


def test_one_storage_keeps_one_snapshot(table):
    write_deltalake(table, numbers(1))
    storage = Storage()
    assert ids_of(read_table(table, "delta", storage=storage)) == [1]
    write_deltalake(table, numbers(2), mode="overwrite")
    assert ids_of(read_table(f"file://{table}/", "delta", storage=storage)) == [1]
    assert ids_of(read_table(table, "delta")) == [2]


@pytest.mark.parametrize("place", ["inline", "file", "damaged"])
def test_deletion_vectors_across_splits(table, place):
    small_groups = WriterProperties(max_row_group_size=1000)
    write_deltalake(table, numbers(*range(5000)), writer_properties=small_groups)
    deleted = {0, 999, *range(2000, 3000), 4999}
    data = bytes.fromhex("d1d33964") + BitMap64(deleted).serialize()
    vector = {"sizeInBytes": len(data), "cardinality": len(deleted)}
    if place == "inline":
        text = base64.b85encode(data, pad=True).decode()
        text = text.translate({ours: theirs for theirs, ours in Z85_TO_BASE85.items()})
        vector |= {"storageType": "i", "pathOrInlineDv": text}
    else:
        checksum = zlib.crc32(data) ^ (place == "damaged")
        (file := table.parent / "v.bin").write_bytes(
            b"\1" + len(data).to_bytes(4) + data + checksum.to_bytes(4)
        )
        vector |= {"storageType": "p", "pathOrInlineDv": file.as_uri(), "offset": 1}
    add = first_action(table, "add")
    remove = {"path": add["path"], "dataChange": True}
    changes = {"remove": remove}, {"add": add | {"deletionVector": vector}}
    add_commit(table, {"protocol": WITH_VECTORS}, *changes)
    if place == "damaged":
        with pytest.raises(JobError, match=r"deletion vector .*v\.bin is damaged"):
            read_table(table, "delta")
        return
    found = read_table(table, "delta", split_size=5000, options=ReadOptions(chunk_bytes=2000))
    assert ids_of(found) == sorted(set(range(5000)) - deleted)
    assert ids_of(read_table(table, "delta", where="id > 4500")) == list(range(4000, 4999))


def test_an_unknown_feature_is_refused_by_name(table):
    write_deltalake(table, numbers(1))
    features = dict.fromkeys(("readerFeatures", "writerFeatures"), ("timeMachine",))
    add_commit(table, {"protocol": WITH_VECTORS | features})
    with pytest.raises(JobError, match="timeMachine"):
        read_table(table, "delta")


def test_a_missing_table_or_file_is_named(table):
    with pytest.raises(JobError, match="no Delta log"):
        read_table(table, "delta")
    write_deltalake(table, numbers(1))
    next(table.glob("*.parquet")).unlink()
    with pytest.raises(JobError, match=r"\.parquet: the table's log names this file"):
        read_table(table, "delta")


def test_pruning_allows_for_rounded_statistics(table):
    def write(id, at, text, money, ratio):
        row = {"id": [id], "at": [at], "text": [text], "ratio": [ratio]}
        row["money"] = pa.array([Decimal(money)], pa.decimal128(38, 2))
        write_deltalake(table, pa.table(row), mode="append")

    write(
        1, datetime(2026, 1, 1, 0, 0, 0, 999, UTC), "z" * 99, "90071992547409931.01", float("nan")
    )
    write(2, datetime(2020, 1, 1, tzinfo=UTC), "a", "1.00", 1.0)
    for where in (
        "\"at\" > '2026-01-01 00:00:00.0005+00'",
        f"text = '{'z' * 99}'",
        "money = 90071992547409931.01",
    ):
        assert ids_of(read_table(table, "delta", where=where)) == [1]
    assert 1 in ids_of(read_table(table, "delta", where="ratio > 5"))
    for file in table.glob("*.parquet"):
        file.unlink()
    assert not read_table(table, "delta", where="id > 2 or text is null")
