import pyarrow.parquet as pq
import pytest

from podreduce.model.errors import JobError
from podreduce.model.quantity import MIB
from podreduce.model.spec.job import JobSpec
from podreduce.testing.driver import Driver
from tests.storage.jobs import markers

OVERWRITE = {"overwrite": True}
BY_DAY = OVERWRITE | {"partition_by": ("day",)}


@pytest.mark.parametrize(
    ("existing", "options", "message"),
    [
        ("out/part-00000", {}, "already exists: remove it, or set output.overwrite"),
        ("out", OVERWRITE, "it is a file"),
        ("out/thesis.tex", OVERWRITE, "holds thesis.tex, which is not part of a job's output"),
        ("out/.git/HEAD", OVERWRITE, "holds .git/HEAD"),
        ("out/monday/part-00000", OVERWRITE, "holds monday/part-00000"),
        ("out/part-00000", BY_DAY, "not partitioned by day"),
        ("out/year=1/part-00000", BY_DAY, "not partitioned by day"),
    ],
)
def test_what_is_in_the_way_is_refused_at_the_start_and_at_the_commit(
    new_place, existing, options, message
):
    early, late = new_place(), new_place()
    job = late.job("a", {"day=1/part-00000": "new"}, **options)
    for place, act in ((early, early.job("a", **options).start), (late, job.commit)):
        place.put({existing: "precious"})
        with pytest.raises(JobError, match=message):
            act()
    job.staging().discard()
    assert early.files() == late.files() == {existing: "precious"}


def test_overwrite_refuses_a_folder_that_holds_an_input(place):
    place.put({"out/part-00000": "a"})
    with pytest.raises(JobError, match="the job's own input"):
        place.job("a", overwrite=True).staging().open([f"{place.output}/part-00000"])
    assert not place.leftovers()


def test_overwrite_replaces_what_hadoop_and_spark_wrote(place):
    names = ("part-r-00000", ".part-r-00000.crc", "part-00001-c000.snappy.parquet", "_SUCCESS")
    place.put({f"out/{name}": "old" for name in names})
    place.job("a", {"part-00000": "new"}, overwrite=True).commit()
    assert place.published() == {"part-00000": "new"} | markers("a")


def test_odd_and_long_paths_are_published_as_they_are(place):
    values = ("a b", "50%25", "%2F", "x#y?z", "é~日本", "v" * 240)
    parts = {f"k={value}/part-00000": value for value in values}
    place.job("a", parts, partition_by=("k",)).commit()
    assert place.published() == parts | markers("a")


@pytest.mark.parametrize("path", ["../part-00000", "/part-00000", "k=1/../../x"])
def test_no_path_leads_out_of_the_output(place, path):
    with pytest.raises(JobError, match="not a path inside the output"):
        place.job("a", {path: "x"})


def test_files_of_earlier_rounds_are_published_only_if_they_are_listed(place):
    job = place.job("a", {"_bad_records/0-0.jsonl": "bad", "part-00000": "intermediate"})
    earlier = job.staging().files(job.result)
    del earlier["part-00000"]
    job.staging().commit(0, earlier, {}, None)
    assert place.published() == {"_bad_records/0-0.jsonl": "bad"} | markers("a")


@pytest.mark.parametrize(("text", "values"), [("null\n1\n2.5\n", [None, 1.0, 2.5]), ("", [])])
def test_a_job_publishes_parquet_parts_with_one_schema(tmp_path, text, values):
    (tmp_path / "in").write_text(text)
    spec = JobSpec(
        inputs=[{"path": str(tmp_path / "in")}],
        output={"path": str(tmp_path / "out"), "format": "parquet"},
        code="import json\ndef mapper(offset, line):\n    yield offset, json.loads(line)",
        split_size=2,
    )
    Driver(spec, tmp_path / "scratch", 256 * MIB).run_to_output()
    parts = [pq.read_table(part) for part in sorted((tmp_path / "out").glob("part-*"))]
    assert len({part.schema for part in parts}) == 1
    assert [value for part in parts for value in part["value"].to_pylist()] == values


def assert_whole_files_are_put(place):
    filesystem, url = place.filesystem, f"{place.url}/log"
    filesystem.put_if_absent(url, b"first")
    with pytest.raises(FileExistsError):
        filesystem.put_if_absent(url, b"second")
    assert place.files() == {"log": "first"}
    filesystem.write_whole(url, b"third")
    assert place.files() == {"log": "third"}


def test_a_whole_file_is_put_once_or_replaced(place):
    assert_whole_files_are_put(place)
