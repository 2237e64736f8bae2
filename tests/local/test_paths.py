from pathlib import Path

import pytest

from podreduce.model.errors import JobError
from podreduce.model.paths import anchor_paths
from podreduce.model.spec.job import JobSpec
from podreduce.storage import Storage
from podreduce.storage.urls import parse


def place_of(output):
    """Where a task would write it, for a command that was given in /here."""
    spec = JobSpec.model_validate({"inputs": [{"path": "in"}], "output": {"path": output}})
    return str(parse(anchor_paths(spec, Path("/here")).output.path))


@pytest.mark.parametrize(
    ("output", "place"),
    [
        ("out", "/here/out"),
        ("12:30/out", "/here/12:30/out"),
        ("pages/http://site", "/here/pages/http:/site"),
        ("my_store://out", "/here/my_store:/out"),
        ("file:/out", "/out"),
        ("hdfs:/out", "hdfs:///out"),
        ("S3://bucket/out", "s3://bucket/out"),
    ],
)
def test_no_output_depends_on_a_tasks_own_folder(output, place):
    assert place_of(output) == place


@pytest.mark.parametrize("output", ["file:out", "s3:/bucket/out", "HDFS:/out", "dbfs:/mnt/out"])
def test_a_url_that_lacks_its_slashes_is_refused(output):
    with pytest.raises(JobError, match=r"must start with (file|s3|hdfs|dbfs)://"):
        place_of(output)


@pytest.mark.parametrize("path", ["*.txt", "a [2].txt"])
def test_the_current_folders_name_is_not_a_glob(tmp_path, path):
    for folder in (tmp_path / "data [1]", tmp_path / "data 1"):
        folder.mkdir()
        (folder / "a [2].txt").touch()
    spec = JobSpec.model_validate({"inputs": [{"path": path}], "output": {"path": "out"}})

    [source] = anchor_paths(spec, tmp_path / "data [1]").inputs

    assert [file.url for file in Storage().find(source.path)] == [f"{tmp_path}/data [1]/a [2].txt"]


@pytest.mark.parametrize(
    ("path", "is_a_path"),
    [("data/", True), ("d*/x", True), ("./x", True), ("host=db port=1", False), ("pg://x", False)],
)
def test_a_readers_path_is_anchored_only_where_it_names_something_here(tmp_path, path, is_a_path):
    (tmp_path / "data").mkdir()
    inputs = [{"path": path, "reader": "Reader"}]
    spec = JobSpec.model_validate({"inputs": inputs, "output": {"path": "out"}})
    assert anchor_paths(spec, tmp_path).inputs[0].path == f"{tmp_path}/" * is_a_path + path
