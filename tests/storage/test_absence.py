"""Only the storage's own word shows that nothing is there, and never for what was just listed."""

import itertools
import os
from pathlib import Path

import pytest

from podreduce.inputs.listing import list_files
from podreduce.model.errors import JobError
from podreduce.model.spec.inputs import InputSpec
from podreduce.storage import Storage
from tests.storage.jobs import Place
from tests.storage.stores import storage_on
from tests.storage.test_interrupted_commits import CASES, killed_commits


@pytest.mark.parametrize("pattern", ["in/*", "in/*/*", "in/*/part", "in/?/deep/*"])
def test_a_folder_that_goes_after_it_was_listed_fails_the_job(place, monkeypatch, pattern):
    place.put({f"in/{day}/{name}": "text" for day in "ab" for name in ("part", "deep/part")})
    list_folder = place.filesystem.list_folder

    def list_and_remove(url):
        entries = list_folder(url)
        if url.endswith("/in"):
            place.filesystem.delete(f"{url}/b")
        return entries

    monkeypatch.setattr(place.filesystem, "list_folder", list_and_remove)
    with pytest.raises(JobError, match="/in/b was removed"):
        storage_on(place.filesystem).find(f"{place.url}/{pattern}")


def test_a_folder_that_lacks_a_globs_name_is_passed_over(place):
    place.put({"in/a/part": "text", "in/b/other": "text", "in/c": "text"})
    [file] = storage_on(place.filesystem).find(f"{place.url}/in/*/part")
    assert file.url == f"{place.url}/in/a/part"


def test_empty_folders_are_an_empty_input(tmp_path):
    (tmp_path / "a/b").mkdir(parents=True)
    assert Storage().find(str(tmp_path)) == Storage().find(f"{tmp_path}/*/b") == []


@pytest.mark.parametrize("pattern", ["", "*", "*/part", "*/*", "{a,b}", "{a,b}/part", "b/part"])
def test_a_dangling_link_is_named_wherever_it_is_met(tmp_path, pattern):
    (tmp_path / "a").mkdir()
    (tmp_path / "a/part").write_text("text")
    (tmp_path / "b").symlink_to("/unmounted/b")
    with pytest.raises(JobError, match="/b is a link to /unmounted/b, which does not exist"):
        for file in Storage().find(f"{tmp_path}/{pattern}"):
            Storage().open(file).close()


def test_a_hidden_link_is_never_followed(tmp_path):
    (tmp_path / ".dangling").symlink_to("nowhere")
    (tmp_path / ".loop").symlink_to(".loop")
    assert Storage().find(str(tmp_path)) == []


def test_an_entry_that_goes_during_the_listing_is_not_left_out(tmp_path, monkeypatch):
    (tmp_path / "part").write_text("text")

    class Listing(list):
        def __enter__(self):
            Path(self[0].path).unlink()
            return self

        def __exit__(self, *_):
            pass

    entries = list(os.scandir(tmp_path))
    with monkeypatch.context() as patch, pytest.raises(JobError, match="/part was removed"):
        patch.setattr(os, "scandir", lambda _: Listing(entries))
        Storage().open(*Storage().find(str(tmp_path)))


@pytest.mark.parametrize(
    ("name", "deleted"), [("partitions", "out"), ("partitions", "out/d=2"), ("overwrite", "out")]
)
def test_what_is_deleted_after_a_killed_commit_stays_deleted(
    tmp_path, expire_claims, name, deleted
):
    expire_claims()
    case, numbers = CASES[name], itertools.count()

    def new_place():
        return Place(Storage().filesystem("/"), f"{tmp_path}/{next(numbers)}")

    for place, _, step in killed_commits(new_place, case):
        if place.filesystem.status(url := f"{place.url}/{deleted}"):
            place.filesystem.delete(url)
            place.job("next", **case.options).start()
            assert not place.filesystem.status(url), step


def test_an_output_in_mid_swap_stops_only_those_who_would_read_it(tmp_path):
    place = Place(Storage().filesystem("/"), str(tmp_path))
    place.put({"a.txt": "text", ".podreduce-out/job.0/journal": ""})
    for path, exclude in (("*.txt", ()), ("", ("out",))):
        given = InputSpec(path=f"{tmp_path}/{path}", exclude=exclude)
        assert [file.name for file in list_files(given, Storage())] == ["a.txt"]
    for path in ("", "o*", "*/part-*"):
        with pytest.raises(JobError, match="/out is in the middle of a commit"):
            list_files(InputSpec(path=f"{tmp_path}/{path}"), Storage())
