import itertools
import json
import os
import subprocess
import time
from contextlib import suppress
from functools import partial

import pytest

from podreduce.model.attempts import Attempt, Kind
from podreduce.model.errors import JobError, Reason
from podreduce.storage import Storage
from podreduce.storage.staging import claims
from podreduce.storage.staging.layout import run_name
from tests.storage.jobs import PLAN, AtCall, Killed, Place, markers

PARTS = {"part-00000": "a"}
LATE = Attempt(0, Kind.REDUCE, 0, 7)


def test_a_second_job_is_refused_and_harms_nothing(place):
    first, second = place.job("b", PARTS), place.job("a", overwrite=True)
    with pytest.raises(JobError, match=r"being written by another job \(uid b\)"):
        second.start()
    second.staging().discard()
    first.commit()
    assert place.published() == PARTS | markers("b")


@pytest.mark.parametrize("uids", ["ab", "ba"])
def test_of_two_jobs_that_race_exactly_one_publishes(new_place, uids):
    def start(job, uid, started, before_call=None):
        with suppress(JobError):
            job.start(before_call)
            started[uid] = job

    for step in itertools.count():
        place, started = new_place(), {}
        pause = AtCall(step, partial(start, place.job(uids[1]), uids[1], started))
        start(place.job(uids[0]), uids[0], started, pause)
        [(uid, winner)] = started.items()
        winner.write(PARTS)
        winner.commit()
        assert (place.published(), place.leftovers()) == (PARTS | markers(uid), []), step
        if not pause.was_reached:
            break


def test_a_renewed_claim_lasts_and_a_silent_one_ends(place, monkeypatch):
    job = place.job("a", PARTS)
    time.sleep(0.05)
    renewed_at = time.time()
    job.staging().renew()
    monkeypatch.setattr(time, "time", lambda: renewed_at + claims.LEASE_SECONDS - 0.02)
    with pytest.raises(JobError, match="another job"):
        place.job("b").start()
    monkeypatch.setattr(time, "time", lambda: renewed_at + claims.LEASE_SECONDS + 60)
    place.job("b", PARTS).commit()
    job.staging().renew()
    assert (place.published(), place.leftovers()) == (PARTS | markers("b"), [])


def test_the_claim_of_a_local_run_ends_with_its_process(place):
    place.job("a", PARTS)
    claim = f".podreduce-out/{run_name('a')}.claim"
    with subprocess.Popen(["true"]) as ended:
        place.put({claim: json.dumps([*json.loads(place.files()[claim])[:2], ended.pid])})
    place.job("b", PARTS).commit()
    assert (place.published(), place.leftovers()) == (PARTS | markers("b"), [])


def test_a_suspended_job_whose_claim_was_taken_can_do_nothing(place, expire_claims):
    suspended = place.job("a", {"part-00000": "late"}, overwrite=True)
    expire_claims()
    taker, staging = place.job("b", PARTS), suspended.staging()
    for act in (
        lambda: staging.read_plan(0, 0),
        lambda: staging.folder(LATE).create("part-00000").close(),
        suspended.commit,
    ):
        with pytest.raises(JobError, match="another job claimed"):
            act()
    taker.commit()
    assert (place.published(), place.leftovers()) == (PARTS | markers("b"), [])


def test_an_attempt_that_resumes_after_the_commit_leaves_no_trace(place):
    job = place.job("a", PARTS)
    with suppress(JobError), job.staging().folder(LATE).create("part-00000") as file:
        job.commit()
        file.write(b"late")
    assert (place.published(), place.leftovers()) == (PARTS | markers("a"), [])


def test_a_claim_or_plan_that_broke_off_is_never_used(new_place):
    for step in itertools.count():
        place, kill = new_place(), AtCall(step)
        job = place.job("a")
        with suppress(Killed):
            job.start(kill)
        job.start(plan=PLAN._replace(number=1))
        assert json.loads(place.files()[f".podreduce-out/{run_name('a')}.claim"])[2] > 0, step
        assert job.staging().read_plan(0, 1) == b"the plan"
        job.staging().discard()
        assert not place.leftovers()
        if not kill.was_reached:
            break


def test_a_discarded_job_removes_the_folders_that_it_made(place):
    place.job("a", PARTS, path=f"{place.url}/new/deep/out").staging().discard()
    assert not place.leftovers()


@pytest.mark.parametrize("when", ["beforehand", "in place of the job's own", "as a link"])
def test_staging_that_another_user_made_is_refused(tmp_path, when):
    if os.geteuid():
        pytest.skip("only root can give a folder away")
    place, root = Place(Storage().filesystem("/"), str(tmp_path)), tmp_path / ".podreduce-out"
    job = place.job("a", PARTS if when == "in place of the job's own" else None)
    if when == "as a link":
        root.symlink_to(tmp_path / "elsewhere")
        (tmp_path / "elsewhere").mkdir()
    root.mkdir(exist_ok=True)
    os.lchown(root, 12345, 12345)
    before = place.files()
    for act in (job.staging().open, lambda: job.staging().read_plan(0, 0), job.commit):
        with pytest.raises(JobError, match=r"belongs to another user") as refusal:
            act()
        assert refusal.value.reason == Reason.ACCESS_DENIED
    job.staging().discard()
    assert place.files() == before
