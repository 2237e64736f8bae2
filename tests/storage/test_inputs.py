import os

import pytest

from podreduce.model.errors import JobError, Reason, StorageError
from podreduce.model.totals import Stat
from podreduce.storage import Storage
from podreduce.storage.urls import parse, relative_to
from tests.storage.stores import MemoryStore, storage_on

HIDDEN = ("_SUCCESS", ".p0.crc", "_temporary/p1", "p2._COPYING_")
ODD = ("odd/50% #1.txt", "odd/[x]", "odd/a*b", "odd/é+%20")
LOGS = ("logs/01/a.gz", "logs/01/b.txt", "logs/02/a.gz", "logs/10/deep/a.gz")


def find(place, pattern):
    files = storage_on(place.filesystem).find(f"{place.url}/{pattern}")
    return tuple(relative_to(place.url, file.url) for file in files)


@pytest.mark.parametrize(
    ("pattern", "expected"),
    [
        ("_root/in", ["_root/in/p0"]),
        ("_root/in/*", ["_root/in/p0"]),
        ("_root/in/_S*", ["_root/in/_SUCCESS"]),
        ("_root/in/.p0.crc", ["_root/in/.p0.crc"]),
        ("logs/", LOGS),
        ("logs/*/a.gz", [LOGS[0], LOGS[2]]),
        ("logs/0[2-9]", [LOGS[2]]),
        ("logs/[^0]?", [LOGS[3]]),
        ("logs/{01/{a,b}*,0?/a.gz,none}", LOGS[:3]),
        ("odd", ODD),
        ("odd/[x]", ["odd/[x]"]),
        (r"odd/?\**", ["odd/a*b"]),
        ("odd/*%20", ["odd/é+%20"]),
    ],
)
def test_paths_and_globs_give_each_visible_file_once(place, pattern, expected):
    place.put(dict.fromkeys([*(f"_root/in/{name}" for name in ("p0", *HIDDEN)), *ODD, *LOGS], ""))
    assert find(place, pattern) == tuple(expected)


@pytest.mark.parametrize(
    ("pattern", "message"),
    [
        ("missing", "does not exist"),
        ("file/below", "does not exist"),
        ("*.gz", "matches nothing"),
        ("[z-a]", "matches nothing"),
        ("{a,b}" * 20, "over 10000 alternatives"),
    ],
)
def test_a_path_that_gives_nothing_is_an_error(place, pattern, message):
    place.put({"file": ""})
    with pytest.raises(JobError, match=message):
        find(place, pattern)


def test_a_link_back_to_a_parent_is_an_error_and_not_a_repeat(tmp_path):
    (tmp_path / "file").touch()
    (tmp_path / "loop").symlink_to(tmp_path)
    with pytest.raises(JobError, match=r"loop .*own parent folders"):
        Storage().find(str(tmp_path))


def test_a_pipe_among_the_inputs_is_refused_unless_it_is_hidden(tmp_path):
    os.mkfifo(tmp_path / ".pipe")
    assert Storage().find(str(tmp_path)) == []
    os.mkfifo(tmp_path / "pipe")
    with pytest.raises(JobError, match="is a pipe or a device"):
        Storage().open(*Storage().find(str(tmp_path)))


@pytest.mark.parametrize(
    ("location", "expected"),
    [
        ("file:///a/b/", "/a/b"),
        ("S3A://bucket//a/./b#c?d%20/", "s3a://bucket/a/b#c?d%20"),
        ("hdfs:/a", "hdfs:///a"),
    ],
)
def test_locations_are_tidied_and_never_decoded(location, expected):
    assert str(parse(location)) == expected


@pytest.mark.parametrize("location", ["ftp://me:hunter2@host/a", "s3a://me:hunter2@bucket/a"])
def test_a_refused_location_does_not_show_its_password(location):
    with pytest.raises(JobError) as refusal:
        Storage().find(location)
    assert refusal.value.reason == Reason.INVALID_JOB
    assert "hunter2" not in str(refusal.value)


@pytest.fixture
def listed(tmp_path):
    path = tmp_path / "in"
    path.write_bytes(b"0123456789")
    os.utime(path, (1, 1))
    return path, *Storage().find(str(path))


def test_a_reader_goes_anywhere_and_counts_its_bytes(listed):
    storage = Storage()
    with storage.open(listed[1], 2, 3) as reader:
        assert reader.read(5) == b"23456"
        reader.seek(-2, os.SEEK_END)
        assert (reader.read(9), reader.read(1)) == (b"89", b"")
    assert storage.traffic.stats[Stat.INPUT_BYTES] == 7


@pytest.mark.parametrize("content", [b"01234", b"abcdefghij", b"0123456789+", None])
def test_an_input_that_changes_fails_the_job_by_name(listed, content):
    path, file = listed
    message = f"{path} {'changed' if content else 'was removed'} while the job was running"
    with Storage().open(file) as reader:
        reader.read(2)
        path.write_bytes(content) if content else path.unlink()
        for read in (reader.read, lambda: Storage().open(file)):
            with pytest.raises(JobError, match=message):
                read()


def test_a_short_read_is_never_the_end_of_the_file(listed, monkeypatch):
    monkeypatch.setattr(os, "pread", lambda _, size, position: b"0123"[position : position + 1])
    with Storage().open(listed[1]) as reader, pytest.raises(StorageError, match="byte 4 of 10"):
        reader.read()


def test_an_empty_object_does_not_hide_the_folder_of_its_name():
    store = MemoryStore()
    store.objects = {"s3://bucket/in": (b"", 0), "s3://bucket/in/part": (b"data", 0)}
    assert "s3://bucket/in/part" in [file.url for file in storage_on(store).find("s3://bucket/in")]
