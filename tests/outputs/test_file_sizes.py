"""Parts of a useful size: large ones are cut, and small partitions are merged."""

import random

import pyarrow as pa
import pyarrow.parquet as pq
import pytest

import podreduce
from podreduce.model.errors import JobError
from podreduce.model.quantity import KIB
from podreduce.model.totals import Stat
from podreduce.outputs import files, parts, rewrites
from podreduce.testing import collect, run_job


def table_in(folder, **columns):
    """Ten files, each of which is a split."""
    table = pa.table(columns)
    (folder / "in").mkdir()
    for number, batch in enumerate(table.to_batches(len(table) // 10)):
        pq.write_table(pa.table(batch), folder / f"in/{number}.parquet")
    return podreduce.read(folder / "in"), max(file.stat().st_size for file in folder.glob("in/*"))


def parts_of(folder):
    return sorted(folder.rglob("part-*"))


def ids(path):
    return list(map(int, collect(podreduce.read(path))["id"].to_pylist()))


@pytest.mark.parametrize(
    "fields",
    [
        {"format": "parquet"},
        {"format": "orc"},
        {"format": "csv"},
        {"format": "jsonl", "partition_by": "day"},
        {"format": "parquet", "partition_by": "day"},
    ],
    ids=str,
)
def test_parts_are_cut_at_about_the_file_size(tmp_path, fields):
    text = [random.Random(number).randbytes(40).hex() for number in range(6000)]
    rows, _ = table_in(tmp_path, id=range(6000), text=text, day=["mon"] * 6000)
    run_job(podreduce.Job(rows.sort("id").write(tmp_path / "out", file_size="64Ki", **fields)))
    *full, _ = (part.stat().st_size for part in parts_of(tmp_path / "out"))
    assert len(full) > 5 and all(64 * KIB <= size < 90 * KIB for size in full)
    assert ids(tmp_path / "out") == list(range(6000))


def test_a_file_size_without_a_unit_is_refused(tmp_path):
    rows, _ = table_in(tmp_path, id=range(10))
    with pytest.raises(JobError, match="Give it a unit"):
        run_job(podreduce.Job(rows.write(tmp_path / "out", file_size=256)))


@pytest.mark.parametrize("format", ["parquet", "csv", "jsonl"])
def test_each_small_partition_becomes_one_file(tmp_path, format):
    rows, split_size = table_in(tmp_path, id=range(1000), day=[n % 50 for n in range(1000)])
    output = rows.write(tmp_path / "out", format=format, partition_by="day")
    stats = run_job(podreduce.Job(output, split_size=split_size)).stats
    written = parts_of(tmp_path / "out")
    assert (len(written), stats[Stat.STAGED_FILES]) == (50, 10 + 50)
    assert stats[Stat.OUTPUT_BYTES] == sum(part.stat().st_size for part in written)
    assert ids(tmp_path / "out/day=7") == list(range(7, 1000, 50))
    assert sorted(ids(tmp_path / "out")) == list(range(1000))


def test_a_large_partition_is_written_by_many_tasks_and_keeps_its_order(tmp_path, monkeypatch):
    monkeypatch.setattr(parts, "SMALL_PARTITION", 2000)
    monkeypatch.setattr(rewrites, "SMALLEST_TASK", 1)
    monkeypatch.setattr(rewrites, "LARGEST_TASK", 15 * KIB)
    days = ["big" if n // 1000 == 2 or n % 10 == 0 else "other" for n in range(10_000)]
    rows, split_size = table_in(tmp_path, id=range(10_000), day=days)
    output = rows.write(tmp_path / "out", format="parquet", partition_by="day")
    run_job(podreduce.Job(output, split_size=split_size))
    numbers = [int(part.stem[5:]) for part in parts_of(tmp_path / "out/day=big")]
    assert numbers[:3] == [0, 2, 3] and 3 < len(numbers) < 10
    assert ids(tmp_path / "out/day=big") == [n for n, day in enumerate(days) if day == "big"]


@pytest.mark.parametrize("partition_by", [[], ["day"]])
def test_a_round_of_rewrites_gives_all_parts_one_schema(tmp_path, monkeypatch, partition_by):
    def vary(row):
        late = {"x": 0.5, "note": "late"} if row["id"] >= 900 else {"x": 1}
        return {"id": row["id"], "day": row["id"] % 3, **late}

    monkeypatch.setattr(files, "ROUND_WORTHY_BYTES", 0)
    rows, split_size = table_in(tmp_path, id=range(1000))
    output = rows.map(vary).write(tmp_path / "out", format="parquet", partition_by=partition_by)
    stats = run_job(podreduce.Job(output, split_size=split_size)).stats
    assert stats[Stat.STAGED_FILES] > 10, "tasks did the rewriting"
    [schema] = {pq.read_schema(part) for part in parts_of(tmp_path / "out")}
    assert (schema.field("x").type, schema.field("note").type) == (pa.float64(), pa.string())
    assert sorted(ids(tmp_path / "out")) == list(range(1000))
