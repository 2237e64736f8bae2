"""Who may read an overwritten output, as far as a user without root can arrange it."""

import pytest

from podreduce.model.errors import JobError
from podreduce.storage import Storage
from podreduce.storage.access import Access, narrowest
from tests.storage.jobs import Place


def access(mode, group="staff", **named):
    acl = {f"user:{name}": bits for name, bits in named.items()}
    return Access.from_mode("alice", group, mode, acl | {"group:": 0} if acl else {})


@pytest.mark.parametrize(
    ("parts", "expected"),
    [
        ([access(0o664), access(0o640)], access(0o640)),
        ([access(0o664), access(0o664, "other")], access(0o644)),
        ([access(0o640), access(0o640, "other")], None),
        ([access(0o604), access(0o644, "other")], None),
        ([access(0o660, bob=6), access(0o660, bob=4)], access(0o660, bob=4)),
        ([access(0o640, bob=4), access(0o640, carol=4)], None),
    ],
)
def test_what_parts_have_in_common(parts, expected):
    assert narrowest(parts) == expected


def test_naming_the_owner_gives_nobody_else_more():
    named = access(0o700, bob=7).with_owner_named()
    assert [named.rights(entry) for entry in ("user:alice", "user:bob", "group:")] == [5, 0, 0]


@pytest.fixture
def place(tmp_path):
    return Place(Storage().filesystem("/"), str(tmp_path))


def modes(folder):
    paths = [folder, *folder.rglob("*")]
    return {str(path.relative_to(folder)): path.stat().st_mode & 0o7777 for path in paths}


def test_folder_and_parts_keep_their_modes_and_staging_is_closed(place, tmp_path):
    place.job("old", {"part-00000": "old", "part-00001": "old"}).commit()
    for name, mode in {"": 0o1775, "part-00000": 0o660, "part-00001": 0o644}.items():
        (tmp_path / "out" / name).chmod(mode)
    before = modes(tmp_path / "out")
    job = place.job("new", {"part-00007": "new", "_bad_records/0.jsonl": "bad"}, overwrite=True)
    [staging] = tmp_path.glob(".podreduce-out/*/new")
    assert modes(staging.parent)["."] == 0o700
    job.commit()
    after = modes(tmp_path / "out")
    assert (after["."], after["_SUCCESS"]) == (0o1775, before["_SUCCESS"])
    assert after["part-00007"] == after["_bad_records/0.jsonl"] == 0o640


def test_the_staging_of_a_new_output_is_closed_too(place, tmp_path):
    job = place.job("new", {"part-00000": "new"})
    folders = [path for path in tmp_path.glob(".podreduce-out/*") if path.is_dir()]
    assert [modes(folder)["."] for folder in folders] == [0o700, 0o700]
    job.commit()
    assert modes(tmp_path / "out")["."] == 0o777 & ~place.filesystem.permissions.umask


def test_a_private_partition_is_not_merged_into_an_open_output(place, tmp_path):
    place.job("old", {"k=1/part-00000": "old"}, partition_by=("k",)).commit()
    (tmp_path / "out").chmod(0o755)
    (tmp_path / "out/k=1").chmod(0o700)
    with pytest.raises(JobError, match="k=1 has permissions of its own"):
        place.job("new", overwrite=True).start()
    place.job("new", {"k=1/part-00000": "new"}, overwrite=True, partition_by=("k",)).commit()
    assert modes(tmp_path / "out")["k=1"] == 0o700


def test_a_mount_point_is_refused_before_any_work(place, monkeypatch):
    place.put({"out/part-00000": "old"})
    monkeypatch.setattr("os.path.ismount", place.output.__eq__)
    with pytest.raises(JobError, match="/out is a mount point"):
        place.job("new", overwrite=True).start()
    assert not place.leftovers()


@pytest.mark.parametrize(
    ("closed", "mode"), [("", 0o755), ("k=1", 0o700), ("k=1/part-00000", 0o700)]
)
def test_new_bad_records_are_as_private_as_the_partitions(place, tmp_path, closed, mode):
    place.put({"out/k=1/part-00000": "old"})
    for path in ("", "k=1", "k=1/part-00000"):
        (tmp_path / "out" / path).chmod(0o700 if path and path == closed else 0o755)
    written = {"k=1/part-00000": "new", "_bad_records/0.jsonl": "bad"}
    place.job("new", written, overwrite=True, partition_by=("k",)).commit()
    assert modes(tmp_path / "out")["_bad_records"] == mode & ~place.filesystem.permissions.umask


def test_partitions_under_a_stricter_top_can_be_merged(place, tmp_path):
    place.put({"out/k=1/part-00000": "old"})
    (tmp_path / "out").chmod(0o700)
    (tmp_path / "out/k=1").chmod(0o750)
    place.job("new", {"part-00000": "new"}, overwrite=True).commit()
    assert modes(tmp_path / "out")["."] == 0o700


def test_a_partition_that_is_a_link_is_not_replaced(place, tmp_path):
    place.put({"vault/k=1/part-00000": "old", "out/_SUCCESS": ""})
    (tmp_path / "out/k=1").symlink_to("../vault/k=1")
    job = place.job("new", {"k=1/part-00000": "new"}, overwrite=True, partition_by=("k",))
    with pytest.raises(JobError, match="/k=1 is a link"):
        job.commit()
