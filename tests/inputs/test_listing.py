import pytest

from podreduce.model.errors import JobError, Reason
from podreduce.storage.local.filesystem import LocalFileSystem
from podreduce.storage.staging.layout import JOURNAL, root_name
from tests.formats.helpers import values

TABLES = {
    "Delta": ("_delta_log/00000000000000000000.json", "dt=1/part-0"),
    "Hudi": (".hoodie/hoodie.properties", "2026/01/part-0"),
    "Spark streaming": ("_spark_metadata/0", "part-0"),
    "Iceberg": ("metadata/00001-0b1c2d3e-0000-4000-8000-123456789abc.metadata.json", "data/d/p"),
    "Iceberg table": ("metadata/v3.metadata.json", "data/p"),
    "transactional Hive": ("base_0000002/bucket_0", "delta_0000003_0000003_0000/bucket_0"),
    "Hive": ("delta_10000001_10000001_0000/bucket_0", "delete_delta_10000002_10000002_0000/b"),
}


@pytest.mark.parametrize("kind", TABLES)
def test_a_table_with_a_log_is_refused_however_it_is_reached(save, tmp_path, kind):
    log, data = (save("x\n", f"lake/db/t/{name}") for name in TABLES[kind])
    table = tmp_path / "lake/db/t"
    (tmp_path / "link").symlink_to(data.parent)
    inside = [data, data.parent, f"{data.parent}/*", tmp_path / "link"]
    for path in [table, tmp_path / "lake", f"{tmp_path}/lake/*/*", f"{table}/*", *inside]:
        with pytest.raises(JobError, match=f"lake/db/t: it is .*{kind}"):
            values(path)
    if log.parent.name == "metadata":
        with pytest.raises(JobError, match="Iceberg"):
            values(table, exclude=["metadata"])


@pytest.mark.parametrize("kind", TABLES)
def test_what_lies_beside_a_table_is_read(save, tmp_path, kind):
    for name in TABLES[kind]:
        save("x\n", f"lake/t/{name}")
    save("beside\n", "lake/t2/part-0")
    assert values(tmp_path / "lake", exclude=["t"]) == ["beside"]
    assert values(tmp_path / "lake/t2") == values(tmp_path / "lake/*2") == ["beside"]


def test_a_log_itself_can_be_read(save, tmp_path):
    save("{}\n", "t/_delta_log/0.json")
    assert values(tmp_path / "t/_delta_log/*.json") == ["{}"]


def test_ordinary_folders_are_not_taken_for_tables(save, tmp_path):
    names = ["base_20260101/a", "delta_1_2/a", "metadata/notes.metadata.json", "x/metadata"]
    for name in names:
        save(name, name)
    assert values(tmp_path) == names


def test_a_partition_folder_may_start_with_an_underscore(save, tmp_path):
    save("n\n1\n", "_dt=2026-01-01/a"), save("n\n2\n", "_temporary/_dt=2/a"), save("", ".a=b/c")
    expected = [{"n": "1", "_dt": "2026-01-01"}]
    assert values(tmp_path, format="csv") == values(tmp_path / "*", format="csv") == expected


@pytest.mark.parametrize("path", ["*/out", "{a,b}/out", "*/out/dt=1/*", "b/out"])
def test_a_glob_does_not_pass_over_an_output_that_is_being_swapped(save, tmp_path, path):
    save("1\n", "a/out/dt=1/part-0")
    save("", f"b/{root_name('out')}/run.1/{JOURNAL}")
    with pytest.raises(JobError, match="b/out is in the middle of a commit"):
        values(tmp_path / path)


def test_what_is_out_of_reach_above_the_input_does_not_matter(save, tmp_path, monkeypatch):
    def forbidden(_, url):
        raise JobError(Reason.ACCESS_DENIED, url)

    save("x\n", "team/in/a"), save("", "metadata/closed")
    (tmp_path / "team/_delta_log").symlink_to("nowhere")
    monkeypatch.setattr(LocalFileSystem, "children", forbidden)
    assert values(tmp_path / "team/in") == ["x"]
