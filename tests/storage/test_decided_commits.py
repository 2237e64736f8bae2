"""Several outputs, appends and kept work: the commit is killed or paused before each call."""

import itertools
import os
from contextlib import suppress
from functools import partial

import pytest

from podreduce.inputs.listing import list_files
from podreduce.model.attempts import Attempt, Kind
from podreduce.model.errors import AttemptError, JobError
from podreduce.model.spec.inputs import InputSpec
from podreduce.model.spec.output import OutputSpec
from podreduce.storage import Staging
from podreduce.storage.staging import decision, together
from podreduce.storage.staging.kept import RECORD
from tests.storage.jobs import AtCall, Killed, markers
from tests.storage.stores import storage_on, watched

STRIDE = int(os.environ.get("COMMIT_STRIDE", "0"))
"""1 stops every commit before each of its calls."""
BY_DAY = {"partition_by": ("d",)}
OUTPUTS = {
    "fresh": ({}, {}),
    "whole": ({"overwrite": True}, {"part-00000": "old", "part-00005": "old"} | markers("old")),
    "days": ({"overwrite": True} | BY_DAY, {"d=0/part-00000": "old", "d=1/part-00005": "old"}),
    "added": ({"append": True} | BY_DAY, {"d=0/000000_0": "old", "d=1/000000_0": "old"}),
    "begun": ({"append": True} | BY_DAY, {}),
}
JOBS = {"append": ["added"], "first append": ["begun"], "several": ["whole", "fresh", "days"]}


class Run:
    """One run of a job, reduced to what it does in staging. Each output gets two parts."""

    def __init__(self, place, uid, names, identity="same", kept=""):
        self.place, self.uid, self.names = place, uid, names
        self._identity, self._kept, self._commit_id = identity, kept, ""
        self.files = {}

    def stagings(self, before_call=None):
        filesystem = self.place.filesystem
        storage = storage_on(watched(filesystem, before_call) if before_call else filesystem)
        specs = [OutputSpec(path=f"{self.place.url}/{n}", **OUTPUTS[n][0]) for n in self.names]
        return [
            Staging(storage, spec, self.uid, kept=self._kept, commit_id=self._commit_id)
            for spec in specs
        ]

    def open(self, before_call=None):
        self._commit_id = decision.interrupted_commit(self.stagings()[0].layout, self._identity)
        for staging in self.stagings(before_call):
            staging.open()
        return self

    def write(self):
        for staging in self.stagings():
            folder = staging.folder(Attempt(0, Kind.MAP, 0, 0))
            for number in (1, 2):
                path = f"d={number}/" * len(staging.spec.partition_by) + f"part-0000{number}"
                with folder.create(path) as file:
                    file.write(self.uid.encode())
            self.files[staging.spec.path] = folder.written
        return self

    def commit(self, number=0, before_call=None):
        stagings = self.stagings(before_call)

        def prepare(staging):
            staging.prepare(
                number, self.files[staging.spec.path], {}, None, home=stagings[0].layout
            )

        together.commit(stagings, self._identity, prepare)

    def discard(self, before_call=None):
        together.discard(self.stagings(before_call))


def staged(place, names, **options):
    for name in names:
        place.put({f"{name}/{path}": text for path, text in OUTPUTS[name][1].items()})
    return Run(place, "job", names, **options).open().write()


def read(place, name, before_call=None):
    """The authors of the parts that a job would read."""
    filesystem = place.filesystem
    if not filesystem.status(f"{place.url}/{name.partition('/')[0]}"):
        return []
    storage = storage_on(watched(filesystem, before_call) if before_call else filesystem)
    files = list_files(InputSpec(path=f"{place.url}/{name}"), storage)
    return sorted(filesystem.read_bytes(file.url).decode() for file in files)


def outputs(place, names):
    return {name: read(place, name) for name in names}


def before(names):
    return {name: ["old"] * 2 * bool(OUTPUTS[name][1]) for name in names}


def after(names, *authors):
    old = {"days": 1, "added": 2}
    return {name: sorted([*authors] * 2 + ["old"] * old.get(name, 0)) for name in names}


def staging_left(place):
    return [path for path in place.files() if path.startswith(".") or path.endswith(".pending")]


@pytest.fixture(params=JOBS)
def names(request):
    return JOBS[request.param]


def steps(place, names, stride):
    """To keep the tests quick, the long commits on a disk stop before only some of their calls."""
    stride = stride or STRIDE or (2 + 3 * place.filesystem.has_real_folders) * len(names) - 1
    return itertools.count(0, stride)


def killed(new_place, names, stride=0):
    for step in steps(new_place(), names, stride):
        run, kill = staged(new_place(), names), AtCall(step)
        with suppress(Killed):
            run.commit(0, kill)
        if not kill.was_reached:
            assert step > 20
            assert (outputs(run.place, names), staging_left(run.place)) == (after(names, "job"), [])
            return
        yield run, step


def assert_a_killed_commit_is_repeated(new_place, names, stride=0):
    for run, step in killed(new_place, names, stride):
        with suppress(Killed):
            run.commit(1, AtCall(step * 7 % 61))
        run.commit(2)
        assert outputs(run.place, names) == after(names, "job"), step
        assert not staging_left(run.place), step


def assert_a_killed_commit_is_discarded(new_place, names, stride=0):
    for run, step in killed(new_place, names, stride):
        home = run.stagings()[0]
        was_decided = together.is_decided(home) or home.is_committed()
        with suppress(Killed):
            run.discard(AtCall(step * 7 % 61))
        run.discard()
        expected = after(names, "job") if was_decided else before(names)
        assert (outputs(run.place, names), staging_left(run.place)) == (expected, []), step


def assert_a_rerun_finishes_a_killed_commit(new_place, names, stride=0):
    for run, step in killed(new_place, names, stride):
        home = run.stagings()[0]
        was_decided = together.is_decided(home)
        if was_decided or not home.is_committed():  # Or else the first run had succeeded.
            Run(run.place, "rerun", names).open().write().commit()
            assert outputs(run.place, names) == after(names, "job" if was_decided else "rerun"), (
                step
            )
            assert not staging_left(run.place), step


def test_a_killed_commit_can_be_repeated(new_place, names):
    assert_a_killed_commit_is_repeated(new_place, names)


def test_a_killed_commit_is_discarded_to_all_outputs_or_none(new_place, names):
    assert_a_killed_commit_is_discarded(new_place, names)


def test_a_rerun_publishes_each_output_once(new_place, names, expire_claims):
    expire_claims()
    assert_a_rerun_finishes_a_killed_commit(new_place, names)


def test_other_jobs_on_single_outputs_settle_them_all_the_same_way(new_place, expire_claims):
    expire_claims()
    names = ["added", "days"]
    for run, step in killed(new_place, names, stride=STRIDE or 7):
        for name in names[:: 1 if step % 2 else -1]:
            Run(run.place, "other", [name], "other").open().discard()
        assert outputs(run.place, names) in (before(names), after(names, "job")), step


def paused(new_place, names, meanwhile):
    for step in steps(new_place(), names, 0):
        run = staged(new_place(), names)
        pause, has_succeeded = AtCall(step, partial(meanwhile, run)), False
        with suppress(AttemptError):
            run.commit(0, pause)
            has_succeeded = True
        if not pause.was_reached:
            return
        yield run, has_succeeded, step


def test_a_superseded_committer_changes_nothing(new_place, names):
    for run, _, step in paused(new_place, names, lambda run: run.commit(1)):
        assert outputs(run.place, names) == after(names, "job"), step
        assert not staging_left(run.place), step


def test_a_committer_whose_job_was_discarded_changes_nothing(new_place, names):
    def discard(run):
        run.discard()
        run.seen = outputs(run.place, names)

    for run, _, step in paused(new_place, names, discard):
        assert outputs(run.place, names) == run.seen in (before(names), after(names, "job")), step
        assert not staging_left(run.place), step


@pytest.mark.parametrize("name", ["added", "begun"])
def test_two_jobs_append_at_the_same_time(new_place, name):
    def append(run):
        Run(run.place, "twin", [name], "other").open().write().commit()

    for run, has_succeeded, step in paused(new_place, [name], append):
        assert has_succeeded, step
        assert outputs(run.place, [name]) == after([name], "job", "twin"), step
        assert not staging_left(run.place), step


def test_an_append_that_is_starting_is_not_swept(new_place):
    for step in itertools.count():
        place = new_place()
        pause = AtCall(step, lambda: Run(place, "twin", ["begun"]).open().write().commit())  # noqa: B023
        Run(place, "job", ["begun"]).open(pause).write().commit()
        if not pause.was_reached:
            break
        assert outputs(place, ["begun"]) == after(["begun"], "job", "twin"), step


@pytest.mark.parametrize("is_append_first", [False, True])
def test_an_overwrite_and_an_append_exclude_each_other(place, is_append_first):
    first, second = [{"overwrite": True}, {"append": True}][:: -1 if is_append_first else 1]
    place.job("a", **first).start()
    with pytest.raises(JobError, match="being written by another job"):
        place.job("b", **second).start()


@pytest.mark.parametrize("source", ["added", "added/*", "add*"])
def test_a_reader_never_gets_half_an_append(new_place, source):
    whole = before(["added"])["added"], after(["added"], "job")["added"]
    for run, step in killed(new_place, ["added"]):
        assert read(run.place, source.replace("add*", "added")) in whole, step
    for step in itertools.count():
        run = staged(new_place(), ["added"])
        pause = AtCall(step, run.commit)
        storage = storage_on(watched(run.place.filesystem, pause))
        assert len(list_files(InputSpec(path=f"{run.place.url}/{source}"), storage)) in (2, 4), step
        if not pause.was_reached:
            break


def test_the_failure_names_what_was_published_and_a_rerun_does_the_rest(new_place):
    names = ["added", "fresh"]
    run = staged(new_place(), names)
    stagings = run.stagings()

    def refuse(layout):
        raise AttemptError("the disk is full")

    stagings[1]._publish = refuse
    with pytest.raises(AttemptError, match=r"(?s)is full.*published: \S+added. Not \S+ \S+fresh"):
        together.commit(
            stagings,
            "same",
            lambda s: s.prepare(0, run.files[s.spec.path], {}, None, home=stagings[0].layout),
        )
    with pytest.raises(AttemptError, match="is full"):
        together.discard(stagings)
    Run(run.place, "rerun", names).open().commit()
    assert (outputs(run.place, names), staging_left(run.place)) == (after(names, "job"), [])


def test_a_rerun_computes_again_only_an_output_whose_staging_is_lost(new_place, expire_claims):
    expire_claims()
    names = ["added", "fresh"]
    run = next(
        run for run, _ in killed(new_place, names, 5) if together.is_decided(run.stagings()[0])
    )
    run.place.filesystem.delete(run.stagings()[1].layout.root)
    Run(run.place, "rerun", names).open().write().commit()
    assert outputs(run.place, names) == after(["added"], "job") | after(["fresh"], "rerun")


@pytest.mark.parametrize("names", [["added"], ["whole", "days"]], ids=str)
def test_a_rerun_after_the_outputs_were_deleted_writes_them_once(new_place, expire_claims, names):
    expire_claims()
    for run, step in killed(new_place, names):
        for name in names:
            run.place.filesystem.delete(f"{run.place.url}/{name}")
        Run(run.place, "rerun", names).open().write().commit()
        assert all(read(run.place, n) in (["job"] * 2, ["rerun"] * 2) for n in names), step


def test_a_job_that_is_discarded_removes_the_folders_that_it_made(place):
    paths = [f"{place.url}/new/{name}" for name in "ab"]
    together.discard([place.job("a", {}, path=path).staging() for path in paths])
    assert not place.leftovers()


@pytest.mark.parametrize("name", ["days", "added"])
def test_kept_parts_survive_a_killed_commit_for_a_later_run(new_place, expire_claims, name):
    expire_claims()
    for step in itertools.count():
        run, kill = staged(new_place(), [name], kept="key"), AtCall(step)
        run.stagings()[0].kept.write(RECORD, b"{}")
        with suppress(Killed):
            run.commit(0, kill)
        if not run.stagings()[0].kept_keys():
            break
        if step % 2 and not together.is_decided(run.stagings()[0]):
            run.discard()
        rerun = Run(run.place, "rerun", [name], kept="key").open()
        rerun.files = run.files
        rerun.commit()
        assert (outputs(run.place, [name]), staging_left(run.place)) == (
            after([name], "job"),
            [],
        ), step
    assert step > 20


def test_a_kept_folder_without_a_record_goes_with_its_job(place):
    staged(place, ["fresh"], kept="key").discard()
    assert not place.leftovers()


@pytest.mark.parametrize("second", ["out", "out/inner", "out/../out"])
def test_outputs_that_overlap_are_refused(place, second):
    paths = (f"{place.url}/out", f"{place.url}/outer", f"{place.url}/{second}")
    stagings = [place.job("a", path=path).staging() for path in paths]
    together.refuse_overlaps(stagings[:2])
    with pytest.raises(JobError, match="give each output a folder of its own"):
        together.refuse_overlaps(stagings)
