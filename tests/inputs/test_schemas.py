from datetime import UTC, date, datetime

import pyarrow as pa
import pyarrow.parquet as pq
import pytest

from podreduce.formats.scan import ReadOptions
from podreduce.inputs.files import FileSource
from podreduce.inputs.source import plan_splits
from podreduce.model.errors import JobError
from podreduce.storage import Storage
from tests.formats.helpers import chunks, job, values


def write(folder, *tables):
    for number, columns in enumerate(tables):
        pq.write_table(pa.table(columns), folder / f"{number}.parquet")


def test_every_chunk_has_the_columns_of_all_files(tmp_path):
    write(
        tmp_path,
        {"n": pa.array([1], pa.int32()), "s": [{"a": 1}], "t": pa.nulls(1)},
        {"tip": [0.5], "s": [{"b": "x"}], "n": [2**40], "t": pa.array(["x"]).dictionary_encode()},
    )
    batches = [chunk.batch() for chunk in chunks(tmp_path, format="parquet", split_size=100)]
    assert pa.Table.from_batches(batches).to_pydict() == {
        "n": [1, 2**40],
        "s": [{"a": 1, "b": None}, {"a": None, "b": "x"}],
        "t": [None, "x"],
        "tip": [None, 0.5],
    }
    assert values(tmp_path, format="parquet", columns=["tip"]) == [{"tip": None}, {"tip": 0.5}]
    with pytest.raises(JobError, match=r"no column 'tips'.*Did you mean 'tip'"):
        values(tmp_path, format="parquet", columns=["tips"])


def test_a_column_that_only_later_csv_files_have(save, tmp_path):
    save("a\n1\n", "0"), save("b,a\nx,2\n", "1")
    assert values(tmp_path, format="csv") == [{"a": "1", "b": None}, {"a": "2", "b": "x"}]
    assert values(tmp_path, format="csv", columns=["b"]) == [{"b": None}, {"b": "x"}]


@pytest.mark.parametrize(
    ("one", "other"),
    [
        (7, "7"),
        (datetime(2026, 1, 1), datetime(2026, 1, 1, tzinfo=UTC)),
        ([1], ["1"]),
        (True, 1),
        (b"a", "a"),
    ],
)
def test_files_whose_types_disagree_are_both_named(tmp_path, one, other):
    write(tmp_path, {"k": [None], "n": [0]}, {"k": [one], "n": [1]}, {"k": [other], "n": [2]})
    with pytest.raises(JobError, match=r"2\.parquet: its column 'k' .*1\.parquet.*`types`"):
        values(tmp_path, format="parquet")
    assert len(values(tmp_path, format="parquet", columns=["n"])) == 3
    assert len(values(tmp_path, format="parquet", types={"k": "string"})) == 3


def test_a_folder_gives_its_value_in_the_type_that_other_files_store(tmp_path):
    (tmp_path / "dt=2026-01-02").mkdir()
    write(tmp_path, {"n": [1], "dt": [date(2026, 1, 1)]})
    write(tmp_path / "dt=2026-01-02", {"n": [2]})
    assert [row["dt"].day for row in values(tmp_path, format="parquet")] == [1, 2]


def test_a_header_that_differs_by_mistake_is_not_read_as_nulls(save, tmp_path):
    save("id,amount\n1,2\n", "in/a"), save("id,Amount\n3,4\n", "in/b")
    with pytest.raises(
        JobError, match=r"in/b: it has a column 'Amount', which another file spells"
    ):
        values(tmp_path / "in", format="csv", columns=["amount"])
    save("3,4\n5,6\n", "in/b")
    with pytest.raises(JobError, match=r"in/b: it has the columns \['3', '4'\].*headers"):
        values(tmp_path / "in", format="csv")


def test_a_mapper_can_tell_two_tables_in_one_folder_apart(save, tmp_path):
    def rows():
        (given,) = job(tmp_path, format="csv").inputs
        source = FileSource(given, 0, Storage(), 100, has_mapper=True)
        (split,) = plan_splits([source], None, slots=1, job_slots=1)
        return [c.values()[0] for c in source.read(split, source.shape(), ReadOptions())]

    save("id,name\n1,a\n", "0"), save("amount,id\n5,1\n", "1")
    assert rows() == [{"id": "1", "name": "a"}, {"amount": "5", "id": "1"}]
    assert rows()[0]["amount"] is None
    with pytest.raises(KeyError):
        rows()[0]["amont"]
    save("id,name,amount\n2,b,5\n", "1")
    assert rows()[0] == {"id": "1", "name": "a", "amount": None}


@pytest.mark.parametrize(("name", "format"), [("a.CSV", "csv"), ("a.ndjson.gz", "jsonl")])
def test_a_table_is_not_read_as_lines_by_default(save, name, format):
    def shape(**options):
        (given,) = job(save("", name), **options).inputs
        return FileSource(given, 0, Storage(), 100, needs_columns=True).shape()

    with pytest.raises(JobError, match=f"--input-format {format}"):
        shape()
    assert not shape(format="text").is_pairs


def test_the_types_of_a_file_with_no_rows_do_not_count(tmp_path):
    write(tmp_path, {"v": pa.array([], pa.string())}, {"v": [1]})
    assert values(tmp_path, format="parquet") == [{"v": 1}]


def test_rows_that_are_filled_up_with_nulls_come_in_small_batches(save, tmp_path):
    vectors = pa.nulls(20_000, pa.list_(pa.float32(), 1536))
    write(tmp_path, {"n": range(20_000)}, {"n": range(20_000), "v": vectors})
    save("c0\n" + "1\n" * 20_000, "csv/0"), save(",".join(f"c{n}" for n in range(1500)), "csv/1")
    for path, format in ((tmp_path / "*.parquet", "parquet"), (tmp_path / "csv", "csv")):
        assert max(chunk.batch().nbytes for chunk in chunks(path, format=format)) < 2**25


def test_partition_folders_that_differ_only_in_case_are_refused(tmp_path):
    for folder in (tmp_path / "DT=1", tmp_path / "dt=2"):
        folder.mkdir()
        write(folder, {"n": [1]})
    with pytest.raises(JobError, match="differ in case, as DT= and dt="):
        list(chunks(tmp_path, format="parquet"))


def test_a_timestamp_is_no_number_since_its_unit_differs_between_files(tmp_path):
    write(tmp_path, {"t": pa.array([1000], pa.timestamp("ms"))})
    with pytest.raises(JobError, match="column 't' can't be converted to int64"):
        values(tmp_path, format="parquet", types={"t": "int"})
