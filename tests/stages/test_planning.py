from types import SimpleNamespace

import pytest

from podreduce import Step
from podreduce.formats.pieces import Piece
from podreduce.inputs.splits import Split
from podreduce.model.quantity import GIB, KIB, MIB
from podreduce.model.reports import SPLITS_PER_PAGE
from podreduce.stages.declarations import Command
from podreduce.storage import FileInfo, Replica
from podreduce.tasks import plans
from podreduce.tasks.plan import split_page
from podreduce.tasks.rounds import count_reducers
from podreduce.testing import driver


@pytest.mark.parametrize(
    ("step", "size", "expected"),
    [
        (Step(max), GIB, 0),
        (Step(max, max, reducers=3), 0, 3),
        (Step(max, max), 0, 1),
        (Step(max, max), 500 * KIB, 1),
        (Step(max, max), 13 * MIB, 3),
        (Step(total_order=True), 256 * MIB, 8),
        (Step(max, max), 5 * GIB, 80),
        (Step(max, max, combiner=max), 5 * GIB, 24),
        (Step(max, max), 10_000 * GIB, 2000),
        (Step(Command("cat"), Command("cat")), 5 * GIB, 1),
    ],
)
def test_reducers_follow_the_size(step, size, expected):
    worker = SimpleNamespace(job_slots=8, slot_memory=GIB)
    assert count_reducers(step, [step.mapper], size, worker) == expected


def test_a_page_names_each_datanode_once():
    one, other = Replica("10.0.0.1", "one", "/a"), Replica("10.0.0.2", "other", "/b")
    pieces = (Piece(FileInfo("/file", 7, 0), 0, 7),)
    splits = [Split(0, pieces, (one,))] * SPLITS_PER_PAGE
    splits += [Split(0, pieces, (other, one)), Split(0, pieces, (one,)), Split(0, pieces)]
    page = split_page(splits, 1)
    assert page.splits == "7:0:1 7:1 7"
    assert [(node.host, node.rack) for node in page.datanodes] == [("other", "/b"), ("one", "/a")]


def test_a_commit_reads_the_plan_in_a_slot_that_has_not_seen_it(run_job, monkeypatch):
    run_commit = driver.run_commit
    monkeypatch.setattr(driver, "run_commit", lambda a: plans._last_read.clear() or run_commit(a))
    job = run_job("def mapper(_, line): yield line, 1", output={"format": "csv"})
    assert job.lines == ["key,value", "a b,1", "b,1"]
