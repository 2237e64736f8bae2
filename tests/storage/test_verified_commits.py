"""Something else removes or shortens a staged file, at any moment of a job's commit."""

import itertools
import posixpath
import re
from contextlib import suppress
from functools import partial

import pytest

from podreduce.inputs.listing import list_files
from podreduce.model.attempts import Attempt, Kind
from podreduce.model.errors import AttemptError, JobError
from podreduce.model.spec.inputs import InputSpec
from podreduce.storage import Storage, StorageContext
from podreduce.storage.local import LocalFileSystem
from podreduce.storage.staging.layout import COMMITTING
from podreduce.storage.urls import relative_to
from tests.storage.jobs import AtCall, Killed, Place, markers
from tests.storage.stores import storage_on
from tests.storage.test_interrupted_commits import CASES, killed_commits

BY_KEY = {"overwrite": True, "partition_by": ("k",)}


@pytest.fixture(params=CASES)
def case(request):
    return CASES[request.param]


def remove(place, path):
    place.filesystem.delete(f"{place.url}/{path}")


def shorten(place, path):
    place.put({path: place.files()[path][:-1]})


def staged(place, ending):
    """The accepted attempts' files that end so, wherever in staging they are by now."""
    return [
        path
        for path, text in place.files().items()
        if path.startswith(".podreduce-out/") and path.endswith(ending) and "/old-" not in path
        if text != "not accepted" and "/0-reduce-0-0" not in path
    ]


def assert_damage_is_refused(place, damage):
    """For the tests on real servers."""
    case = CASES["overwrite"]
    job = case.stage(place)
    damage(place, *staged(place, "part-00001"))
    with pytest.raises(JobError, match=r"the staged file part-00001 (is missing|has 0 bytes)"):
        job.commit()
    job.staging().discard()
    assert place.files() == {f"out/{path}": text for path, text in case.old.items()}


@pytest.mark.parametrize(
    ("damage", "ending", "message"),
    [
        (remove, "part-00001", r"the staged file \S*part-00001 is missing"),
        (shorten, "part-00001", r"part-00001 has 0 bytes, but its task wrote 1"),
        (remove, "0-reduce-1-0.manifest", "the tasks wrote 3 files, but the manifests .* list 2"),
        (lambda place, path: place.put({path: '{"pa'}), "1-0.manifest", "manifest is damaged"),
    ],
)
def test_damage_fails_the_job_before_the_old_output_is_touched(
    place, case, damage, ending, message
):
    job = case.stage(place)
    [path] = staged(place, ending)
    damage(place, path)
    with pytest.raises(JobError, match=message):
        job.staging().parts(job.staging().files(job.result))
    with pytest.raises(JobError, match=message):
        job.commit()
    assert place.published() == case.old
    job.staging().discard()
    assert (place.published(), place.leftovers()) == (case.old, [])


@pytest.mark.parametrize("damage", [remove, shorten])
def test_damage_between_two_commit_attempts_is_never_published(new_place, case, damage):
    failures = 0
    for place, job, step in killed_commits(new_place, case):
        for path in staged(place, "part-00001"):
            damage(place, path)
        try:
            job.commit(1)
        except AttemptError:
            failures += 1
            job.staging().discard()
            published = place.published()
            if published not in (case.old, case.new):
                # Copies can't be undone, so there the output must say that it isn't whole.
                assert not place.filesystem.has_real_folders, step
                assert "_SUCCESS" not in published, step
                is_marked = any(path.startswith(COMMITTING) for path in published)
                assert is_marked or published | {"_SUCCESS": ""} in (case.old, case.new), step
        else:
            assert place.published() == case.new, step
        assert not place.leftovers(), step
    assert failures > 5


def test_a_job_whose_empty_staging_folders_were_tidied_away_does_not_succeed(tmp_path):
    place = Place(Storage().filesystem("/"), str(tmp_path))
    job = CASES["overwrite"].stage(place)
    next(tmp_path.glob(".podreduce-out/*/new")).rmdir()
    with pytest.raises(AttemptError, match="lost its files"):
        job.commit()
    assert place.published() == CASES["overwrite"].old


def test_each_partition_is_old_or_new_bar_the_one_being_swapped(new_place):
    old = {f"k={key}/part-0000{part}": "old" for key in range(4) for part in (0, 7)}
    new = {f"k={key}/part-00000": "new" for key in range(4)}

    def partition(files, key):
        return {path: text for path, text in files.items() if path.startswith(f"k={key}/")}

    for step in itertools.count():
        place, kill = new_place(), AtCall(step)
        place.put({f"out/{path}": text for path, text in (old | markers("old")).items()})
        with suppress(Killed):
            place.job("job", new, **BY_KEY).commit(0, kill)
        found = partial(partition, place.published())
        broken = [k for k in range(4) if found(k) not in (partition(old, k), partition(new, k))]
        assert len(broken) <= 1, step
        if not kill.was_reached:
            break


def test_an_abandoned_commit_stops_a_partitioned_overwrite_but_not_a_whole_one(place):
    place.put({"out/k=1/part-00000": "old", f"out/{COMMITTING}/gone": ""})
    with pytest.raises(JobError, match="an earlier commit was interrupted"):
        place.job("a", **BY_KEY).start()
    place.job("b", {"part-00000": "new"}, overwrite=True).commit()
    assert place.published() == {"part-00000": "new"} | markers("b")


def test_staged_names_hold_nothing_from_the_data(place):
    place.job("a", {"k=12%3A00 a+b/part-00000": "x"}, partition_by=("k",))
    assert not any(set(path) & set("% +=") for path in place.files())


class CaseInsensitive(LocalFileSystem):
    """Like the default disks of macOS and Windows, it keeps a name's first spelling."""

    def _spelt(self, url):
        if url == "/":
            return url
        folder, name = self._spelt(posixpath.dirname(url)), posixpath.basename(url)
        names = {entry.name.casefold(): entry.name for entry in self.children(folder)}
        return posixpath.join(folder, names.get(name.casefold(), name))

    def status(self, url):
        return super().status(self._spelt(url))

    def make_folders(self, url, *mode):
        super().make_folders(self._spelt(url), *mode)

    def rename(self, source, target):
        super().rename(self._spelt(source), self._spelt(target))


@pytest.mark.parametrize(
    ("old", "new"),
    [({}, ["k=US", "k=us"]), ({"k=US/part-00000": "old"}, ["k=us"])],
    ids=["in one job", "beside an earlier job's"],
)
def test_partitions_that_the_disk_would_merge_are_refused(tmp_path, old, new):
    place = Place(CaseInsensitive(StorageContext()), str(tmp_path))
    place.put({f"out/{path}": text for path, text in old.items()})
    job = place.job("a", {f"{folder}/part-00000": "new" for folder in new}, **BY_KEY)
    with pytest.raises(JobError, match="can't tell the partitions k=us and k=US apart"):
        job.commit()
    job.staging().discard()
    assert place.files() == {f"out/{path}": text for path, text in old.items()}


def test_a_new_version_of_a_job_settles_the_commit_of_the_old(new_place, case, monkeypatch):
    version = "podreduce.storage.staging.layout.PROTOCOL"
    for place, job, step in killed_commits(new_place, case):
        with monkeypatch.context() as upgraded:
            upgraded.setattr(version, 99)
            job.staging().discard_other_versions()
            if not job.staging().is_committed():
                assert place.published() == case.old, step
                job.start()
                job.write(case.written)
                job.staging().discard_other_versions()  # A late twin of the first call.
                job.commit()
        with suppress(JobError):  # A worker of the old version wakes up.
            job.staging().folder(Attempt(0, Kind.MAP, 0, 9)).create("part-00000").close()
        with suppress(AttemptError):
            job.commit(1)
        assert (place.published(), place.leftovers()) == (case.new, []), step


@pytest.mark.parametrize("source", ["out", "out/*", "", "*", "out/d=2", "out/d=2/h=1/part-00000"])
def test_a_reader_gets_a_killed_commits_output_whole_or_not_at_all(new_place, case, source):
    def wanted(files):
        below = source.rstrip("*").removeprefix("out").strip("/")
        return {p: text for p, text in files.items() if p.startswith(below) and p[0] != "_"}

    for place, _, step in killed_commits(new_place, case):
        given = InputSpec(path=f"{place.url}/{source}")
        try:
            files = list_files(given, storage_on(place.filesystem))
        except JobError as error:
            assert re.search("middle of a commit|does not exist|matches nothing", str(error)), step
            continue
        read = place.filesystem.read_bytes
        found = {relative_to(place.output, file.url): read(file.url).decode() for file in files}
        assert found in (wanted(case.old), wanted(case.new)), step
