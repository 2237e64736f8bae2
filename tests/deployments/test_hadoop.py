"""Whole jobs on older releases of Hadoop and through a router, with no configuration."""

import os

import pytest

from podreduce.model.errors import JobError
from podreduce.model.quantity import MIB
from podreduce.model.spec.storage import HdfsSpec
from podreduce.storage import Storage
from tests.deployments.hadoop import LISTING_PAGE, USER, Hadoop
from tests.deployments.jobs import BY_KEY, lines_by_folder, run_count
from tests.deployments.tools import RELEASES, ROUTER_RELEASE
from tests.storage.jobs import Place


@pytest.fixture(scope="module", params=RELEASES)
def hadoop(request, tmp_path_factory):
    release = request.param
    folder, host = tmp_path_factory.mktemp("hadoop"), f"127.0.2.{RELEASES.index(release) + 1}"
    with Hadoop(folder, release, host, has_router=release == ROUTER_RELEASE) as servers:
        servers.start()
        yield servers


@pytest.fixture
def place(hadoop, tmp_path, monkeypatch):
    monkeypatch.delenv("HADOOP_CONF_DIR", raising=False)
    url = f"{hadoop.url}/data/{tmp_path.name}"
    return Place(Storage(HdfsSpec(user=USER)).filesystem(url), url)


@pytest.fixture
def run(place, tmp_path):
    def run_job(source="in", **output):
        output = {"path": place.output} | output
        return run_count(tmp_path, f"{place.url}/{source}", output, hdfs={"user": USER})

    return run_job


def test_a_job_reads_writes_and_overwrites(place, run):
    place.put({f"in/{number}": "a\nb\na\n" for number in range(2 * LISTING_PAGE + 1)})
    assert run() is None
    assert lines_by_folder(place) == {"": ["a\t22", "b\t11"]}
    assert "already exists" in run()
    assert run("in/{1,2}", overwrite=True) is None
    assert lines_by_folder(place) == {"": ["a\t4", "b\t2"]}
    assert place.leftovers() == ["in"]


def test_percent_and_plus_reach_the_right_files(hadoop, place, run, tmp_path):
    """Hadoop's own client writes the input and reads the output, so no two mistakes can cancel."""
    names = ["t=12%3A00", "c=a+b", "c=a b", "c=%41", "c=A", "c=50%", "c=#;&?"]
    names += [f"d={number}+%2B" for number in range(LISTING_PAGE)]
    for number, name in enumerate(names):
        (tmp_path / "in" / name).mkdir(parents=True)
        (tmp_path / "in" / name / name).write_text(f"{number}\n")
    home = hadoop.real_path(place.url)
    hadoop.dfs("-put", tmp_path / "in", home)

    expected = sorted(f"{number}\t1" for number in range(len(names)))
    for source in ("in", "in/*/*"):
        assert run(source, path=f"{place.url}/o+%41", overwrite=True) is None
        assert sorted(hadoop.dfs("-cat", f"{home}/o+%41/part-*").splitlines()) == expected
    assert place.leftovers() == ["in", "o+%41"]


def test_a_listing_of_several_pages_is_whole_or_refused(hadoop, place, run):
    """A router drops some of these names where one page ends and the next begins."""
    names = [f"{letter}{number}" for letter in "aéü" for number in range(LISTING_PAGE - 1)]
    place.put({f"in/{name}": "a\n" for name in names})
    if hadoop.has_router:
        assert f"/in has {len(names)} entries, but the server lists only" in run()
    else:
        assert (run(), lines_by_folder(place)) == (None, {"": [f"a\t{len(names)}"]})


def test_an_overwrite_keeps_group_and_acl(hadoop, place, run):
    def acls():
        listed = hadoop.dfs("-getfacl", "-R", hadoop.real_path(place.output))
        return sorted(listed.split("\n\n"))

    place.put({"in": "a\nb\n"})
    assert run() is None
    hadoop.dfs("-chgrp", "-R", "finance", path := hadoop.real_path(place.output))
    hadoop.dfs("-setfacl", "-R", "-m", "user:bob:r-x,group::---,other::---", path)
    hadoop.dfs("-setfacl", "-m", "default:user:carol:r-x", path)
    before = acls()
    assert (run(overwrite=True), acls()) == (None, before)


def test_an_encryption_zone_is_written_in_and_never_replaced(hadoop, place, run):
    place.put({"in": "a\n"})
    place.filesystem.make_folders(place.output)
    hadoop.make_zone(place.output)
    assert "/out is the root of an encryption zone" in run(overwrite=True)
    for _ in range(2):
        assert run(path=f"{place.output}/inside", overwrite=True) is None
    assert lines_by_folder(place) == {"inside": ["a\t1"]}


def test_a_routers_mount_point_is_never_replaced(hadoop, place, run):
    if not hadoop.has_router:
        pytest.skip("only a router has mount points")
    place.put({"in": "a\n", "elsewhere/part-00000": "old"})
    hadoop.mount(place.output, f"{place.url}/elsewhere")
    assert "/out is a mount point" in run(overwrite=True)
    assert place.published() == {"part-00000": "old"}


def test_only_the_partitions_written_are_replaced(hadoop, place, run):
    place.put({"in": "12:00\na+b\na b\n", "again": "12:00\n12:00\na+b\na+b\nx/y\n"})
    assert run(**BY_KEY) is None
    assert run("again", overwrite=True, **BY_KEY) is None
    counts = {
        folder: int(*filter(str.isdigit, "".join(lines)))
        for folder, lines in lines_by_folder(place).items()
    }
    assert counts == {"key=12%3A00": 2, "key=a+b": 2, "key=a b": 1, "key=x%2Fy": 1}
    listed = hadoop.dfs("-ls", hadoop.real_path(place.output))
    assert all(f"/out/{folder}\n" in listed for folder in counts)


def test_a_file_larger_than_the_write_buffer_is_exact(place):
    data, url = os.urandom(9 * MIB), f"{place.url}/large+"
    place.filesystem.write_bytes(url, data)
    assert place.filesystem.read_bytes(url) == data
    assert place.filesystem.blocks(place.filesystem.status(url))[0].replicas


def test_a_missing_input_fails_and_an_empty_one_succeeds(place, run):
    assert "does not exist" in run()
    place.filesystem.make_folders(f"{place.url}/in/empty")
    assert run() is None
    with pytest.raises(JobError, match="/gone was removed"):
        place.filesystem.list_folder(f"{place.url}/gone")


def test_a_late_attempt_does_not_bring_staging_back(place):
    job = place.job("job", {})
    job.staging().discard()
    with pytest.raises(JobError, match="is gone"):
        job.write({"part-00000": "late"})
    assert place.leftovers() == []
