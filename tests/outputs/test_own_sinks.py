"""A job's own sink, with a dict for its database."""

import pyarrow as pa
import pytest

import podreduce
from podreduce.model.errors import AttemptError
from podreduce.model.totals import Stat
from podreduce.testing import run_job


class Memory(podreduce.Sink):
    staged, commits = {}, {}

    def write(self, name, batches):
        self.staged[name] = pa.Table.from_batches(list(batches)).to_pylist()
        return name

    def commit(self, commit_id, parts):
        if commit_id not in self.commits:
            self.commits[commit_id] = [row for part in parts for row in self.staged[part]]

    def clean_up(self, prefix):
        for name in [name for name in self.staged if name.startswith(prefix)]:
            del self.staged[name]


ROWS = [{"id": number} for number in range(12)]


@pytest.fixture
def run(tmp_path):
    Memory.staged.clear()
    Memory.commits.clear()
    (tmp_path / "in.jsonl").write_text("".join(f'{{"id": {n}}}\n' for n in range(10, 22)))
    rows = podreduce.read(tmp_path / "in.jsonl")

    def run_with(sink, change=lambda row: {"id": row["id"] - 10}, also=()):
        changed = rows.map(change)
        more = (changed.write(tmp_path / name, format="jsonl") for name in also)
        outputs = changed.write(tmp_path / "out", sink=sink), *more
        return run_job(podreduce.Job(*outputs, split_size=50))

    return run_with


def test_the_rows_are_committed_in_the_order_of_their_tasks(run, tmp_path):
    assert run(Memory).stats[Stat.OUTPUT_RECORDS] == 12
    assert (list(Memory.commits.values()), Memory.staged) == ([ROWS], {})
    assert [path.suffix for path in tmp_path.glob("out/**/*.*")] == [".json"]


class Impatient(Memory):
    def write(self, name, batches):
        return name


class Forgiving(Memory):
    def write(self, name, batches):
        try:
            return super().write(name, batches)
        except Exception:
            return name


class Closed(Memory):
    def check(self):
        raise OSError("no such table")


@pytest.mark.parametrize(
    ("sink", "message"),
    [
        (Memory, "ZeroDivisionError"),
        (Forgiving, "ZeroDivisionError"),
        (Impatient, "Impatient.write returned before it had read all of its batches"),
        (Closed, r"(?s)Closed.check.*no such table"),
        (dict, "sink dict must be a subclass of podreduce.Sink"),
    ],
)
def test_a_job_that_fails_commits_nothing_and_cleans_up(run, sink, message):
    with pytest.raises(AttemptError, match=message):
        run(sink, lambda row: {"id": 1 // (row["id"] - 20)})
    assert (Memory.commits, Memory.staged) == ({}, {})


@pytest.mark.parametrize("also", [[], ["copy"]])
@pytest.mark.parametrize("has_committed", [False, True])
def test_a_rerun_after_a_failed_commit_commits_once(run, monkeypatch, also, has_committed):
    def fail(self, *arguments, commit=Memory.commit):
        if has_committed:
            commit(self, *arguments)
        raise OSError("the connection was lost")

    with monkeypatch.context() as patch:
        patch.setattr(Memory, "commit", fail)
        with pytest.raises(AttemptError, match=r"(?s)was lost.*Not published: \S+/out"):
            run(Memory, also=also)
    run(Memory, also=also)
    assert (list(Memory.commits.values()), Memory.staged) == ([ROWS], {})
