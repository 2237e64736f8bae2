"""A commit is killed, or paused, before each of its calls to the storage in turn."""

import itertools
from contextlib import suppress
from dataclasses import dataclass, field
from functools import partial

import pytest

from podreduce.model.errors import AttemptError
from tests.storage.jobs import AtCall, Killed, Place, markers
from tests.storage.stores import MemoryStore


def pad_parts(storage, parts, folder):
    """Like a table's columns, the width can only be told from all of the parts."""
    width = max(part.size for part in parts.values())
    for path, part in parts.items():
        if part.size < width:
            with storage.open(part) as reader, folder.create(path) as file:
                file.write(reader.read().ljust(width, b"."))


@dataclass
class Case:
    old: dict
    written: dict
    expected: dict
    options: dict = field(default_factory=dict)

    def stage(self, place):
        place.put({f"out/{path}": text for path, text in self.old.items()})
        return place.job("job", self.written, **self.options)

    @property
    def new(self):
        return self.expected | markers("job")


THREE = {"part-00000": "widest", "part-00001": "b", "part-00002": "cc"}
SIX = {f"part-0000{number}": "old" for number in range(6)} | markers("old")
DAYS = {"d=1/h=1/part-00000": "kept", "d=2/h=1/part-00000": "old", "d=2/h=1/part-00005": "old"}
LATER_DAYS = {"d=2/h=1/part-00000": "a", "d=2/h=2/part-00001": "b", "d=3/h=1/part-00002": "c"}
CASES = {
    "fresh": Case(
        {}, THREE, THREE | {"part-00001": "b.....", "part-00002": "cc...."}, {"finish": pad_parts}
    ),
    "overwrite": Case(SIX, THREE, THREE, {"overwrite": True}),
    "partitions": Case(
        DAYS | {"_bad_records/0-0.jsonl": "old"} | markers("old"),
        LATER_DAYS,
        LATER_DAYS | {"d=1/h=1/part-00000": "kept"},
        {"overwrite": True, "partition_by": ("d", "h"), "finish": pad_parts},
    ),
}


@pytest.fixture(params=CASES)
def case(request):
    return CASES[request.param]


def killed_commits(new_place, case):
    for step in itertools.count():
        place, kill = new_place(), AtCall(step)
        job = case.stage(place)
        with suppress(Killed):
            job.commit(0, kill)
        if not kill.was_reached:
            assert step > 10
            return
        yield place, job, step


def pause_commits(new_place, case, meanwhile):
    """`meanwhile` acts during the pause. The committer that resumes must change nothing."""

    def act(place, job, seen):
        meanwhile(place, job)
        seen.append(place.published())

    for step in itertools.count():
        place, seen = new_place(), []
        job = case.stage(place)
        with suppress(AttemptError):
            job.commit(0, AtCall(step, partial(act, place, job, seen)))
        if not seen:
            assert step > 10
            return
        assert place.published() == seen[0], step
        assert not place.leftovers(), step


def assert_success_is_true(place, case):
    published = place.published()
    assert "_SUCCESS" not in published or published in (case.old, case.new)
    assert "not accepted" not in published.values()


def test_a_killed_commit_can_be_repeated(new_place, case):
    for place, job, step in killed_commits(new_place, case):
        assert_success_is_true(place, case)
        job.commit(1)
        assert (place.published(), place.leftovers()) == (case.new, []), step


def test_the_repeat_can_be_killed_too(new_place, case):
    for place, job, step in killed_commits(new_place, case):
        for number, calls in enumerate((step % 7 + 4, step % 11 + 12, step % 13 + 22), 1):
            with suppress(Killed):
                job.commit(number, AtCall(calls))
            assert_success_is_true(place, case)
        job.commit(4)
        assert (place.published(), place.leftovers()) == (case.new, []), step


def test_a_killed_commit_is_discarded_to_all_or_nothing_even_by_fits(new_place, case):
    for place, job, step in killed_commits(new_place, case):
        was_complete = place.published() == case.new
        for calls in (step % 5 + 3, step % 7 + 9, step % 11 + 14):
            with suppress(Killed):
                job.staging(AtCall(calls)).discard()
            assert_success_is_true(place, case)
        job.staging().discard()
        assert place.published() in (case.new, case.new if was_complete else case.old), step
        assert not place.leftovers(), step


def test_the_next_job_sweeps_a_killed_commit(new_place, case, expire_claims):
    expire_claims()
    for place, _, step in killed_commits(new_place, case):
        successor = place.job("next", {}, **case.options | {"overwrite": True})
        assert place.published() in (case.old, case.new), step
        successor.staging().discard()
        assert not place.leftovers(), step


def test_a_superseded_committer_changes_nothing(new_place, case):
    def supersede(place, job):
        job.commit(1)
        assert place.published() == case.new

    pause_commits(new_place, case, supersede)


def test_a_committer_whose_job_was_discarded_changes_nothing(new_place, case):
    def discard(place, job):
        job.staging().discard()
        assert place.published() in (case.old, case.new)

    pause_commits(new_place, case, discard)


def test_a_paused_committer_leaves_the_next_job_alone(new_place, case, expire_claims):
    def run_next_job(place, _):
        parts = dict.fromkeys(case.written, "next")
        place.job("next", parts, **case.options | {"overwrite": True}).commit()
        assert place.published().items() >= (parts | markers("next")).items()

    expire_claims()
    pause_commits(new_place, case, run_next_job)


@pytest.mark.parametrize("is_superseded_first", [False, True])
def test_a_paused_committer_spares_names_used_again(new_place, expire_claims, is_superseded_first):
    """The next job writes the very bytes that were to be deleted, so no ETag could tell."""
    parts = {path: text for path, text in SIX.items() if path.startswith("part-")}

    def run_next_job(place, job):
        if is_superseded_first:
            job.commit(1)
        place.job("next", parts, overwrite=True).commit()
        assert place.published() == parts | markers("next")

    expire_claims()
    pause_commits(new_place, CASES["overwrite"], run_next_job)


def test_a_commit_that_nothing_disturbs_never_waits(case):
    place = Place(MemoryStore(), "s3://bucket/data")
    case.stage(place).commit()
    assert (place.published(), place.filesystem.waits) == (case.new, [])


def test_a_commit_on_an_object_store_lists_the_staged_parts_once(monkeypatch):
    place, listed = Place(MemoryStore(), "s3://bucket/data"), []
    job, children = CASES["overwrite"].stage(place), place.filesystem.children
    monkeypatch.setattr(place.filesystem, "children", lambda u: listed.append(u) or children(u))
    job.commit()
    assert listed.count(job.staging().layout.folder) == 1


def test_a_committer_succeeds_if_the_one_it_superseded_gets_ahead(new_place, case):
    def resume(job, calls):
        with suppress(AttemptError, Killed):
            job.commit(0, AtCall(calls))

    for step in itertools.count():
        place = new_place()
        job = case.stage(place)
        pause = AtCall(step, partial(resume, job, (30, 38, 1000)[step % 3]))
        job.commit(1, pause)
        assert place.published() == case.new, step
        if not pause.was_reached:
            break
