"""A commit happens once, whenever its task dies and whoever commits beside it."""

from contextlib import contextmanager, suppress
from itertools import count

import pytest

from podreduce.formats.registry import format_named, load
from podreduce.model.attempts import Kind
from podreduce.model.errors import JobError
from podreduce.storage.local import LocalFileSystem
from podreduce.testing.driver import Driver
from tests.lake.helpers import each_kind, ids_of

CHANGES = ("create", "rename", "put_if_absent", "write_whole", "delete")


class Killed(BaseException):
    pass


@contextmanager
def dying_after(changes, folder):
    """Counts the changes in `folder`. Once it is dead, its handlers can't change anything."""
    made = []

    def mortal(method):
        def call(*arguments, **options):
            if any(str(argument).startswith(folder) for argument in arguments):
                made.append(method)
            if len(made) > changes:
                raise Killed
            return method(*arguments, **options)

        return call

    with pytest.MonkeyPatch.context() as patch:
        for name in CHANGES:
            patch.setattr(LocalFileSystem, name, mortal(getattr(LocalFileSystem, name)))
        yield


def before_the_log_changes(monkeypatch, lake, action):
    """Runs `action` once, after the job has loaded the version that it commits on top of."""
    committer = load(format_named(lake.format).committer)
    commit = committer.commit

    def late(*arguments):
        monkeypatch.setattr(committer, "commit", commit)
        action(lambda: commit(*arguments))
        commit(*arguments)

    monkeypatch.setattr(committer, "commit", late)


@pytest.mark.parametrize(
    ("lake", "mode"),
    [("delta", "overwrite"), ("iceberg", "append")],
    indirect=["lake"],
)
def test_the_commit_is_killed_at_each_step(lake, monkeypatch, mode):
    lake.write({"id": [0], "day": [1]}, partitionBy=["day"])
    run, states = Driver._run, []

    def killed_once(driver, task, attempt, briefing):
        if attempt.kind is Kind.COMMIT:
            with suppress(Killed), dying_after(step, lake.path):
                return run(driver, task, attempt, briefing)
            states.append(ids_of(lake.read()))
            attempt = attempt._replace(number=1)
        return run(driver, task, attempt, briefing)

    monkeypatch.setattr(Driver, "_run", killed_once)
    before, seen = [0], set()
    for step in count():
        lake.write({"id": [step + 1], "day": [1]}, partitionBy=["day"], **{mode: True})
        after = [*before, step + 1] if mode == "append" else [step + 1]
        assert ids_of(lake.read()) == after
        if not states:
            break
        seen.add([before, after].index(states.pop()))
        before = after
    assert seen == {0, 1}


@pytest.mark.parametrize("exists", [False, True])
@each_kind
def test_an_append_that_loses_a_race_is_retried(lake, monkeypatch, exists):
    if exists:
        lake.write({"id": [0]})
    before_the_log_changes(monkeypatch, lake, lambda _: lake.write({"id": [1]}, append=True))
    lake.write({"id": [2]}, append=True)
    assert ids_of(lake.read_by_library()) == [0, 1, 2][not exists :]


@each_kind
def test_two_attempts_of_one_commit_add_the_rows_once(lake, monkeypatch):
    lake.write({"id": [0]})
    before_the_log_changes(monkeypatch, lake, lambda same_commit: same_commit())
    lake.write({"id": [1]}, append=True)
    assert ids_of(lake.read_by_library()) == [0, 1]


@pytest.mark.parametrize("lake", ["delta", "iceberg in a folder"], indirect=True)
def test_a_commit_whose_reply_is_lost_stays_whole(lake, monkeypatch):
    lake.write({"id": [0]})
    put = LocalFileSystem.put_if_absent

    def unanswered(filesystem, url, data):
        put(filesystem, url, data)
        if url.startswith(lake.path):
            raise FileExistsError(url)

    monkeypatch.setattr(LocalFileSystem, "put_if_absent", unanswered)
    lake.write({"id": [1]}, append=True)
    assert ids_of(lake.read_by_library()) == [0, 1]


@pytest.mark.parametrize("day", [1, 2])
def test_an_overwrite_never_drops_rows_that_came_while_it_ran(lake, monkeypatch, day):
    lake.write({"id": [0], "day": [1]}, partitionBy=["day"])
    rows = {"id": [1], "day": [day]}
    before_the_log_changes(monkeypatch, lake, lambda _: lake.append_by_library(rows))
    replace = {"partitionBy": ["day"], "overwrite": True}
    if day == 1:
        with pytest.raises(JobError, match="another writer changed the rows"):
            lake.write({"id": [2], "day": [1]}, **replace)
        assert ids_of(lake.read()) == [0, 1]
    lake.write({"id": [2], "day": [1]}, **replace)
    assert ids_of(lake.read()) == ([2] if day == 1 else [1, 2])


def test_a_table_that_appears_with_other_columns_is_left_alone(lake, monkeypatch):
    before_the_log_changes(monkeypatch, lake, lambda _: lake.write({"id": ["a"]}, append=True))
    with pytest.raises(JobError, match="columns or partitions changed"):
        lake.write({"id": [2]}, append=True)
    lake.write({"id": ["b"]}, append=True)
    assert ids_of(lake.read()) == ["a", "b"]
