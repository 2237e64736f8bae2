"""Real workers that leave in the middle of a job, and reducers that follow to staging."""

import time

import pytest

from podreduce.model.spec.job import JobSpec
from podreduce.model.status import JobPhase
from podreduce.tracker import storing
from podreduce_operator.local.runner import LocalRun
from podreduce_operator.scheduler.events import WorkerLost

LINES = 12
CODE = """
import os, time
def mapper(offset, line):
    while int(line) >= 6 and not os.path.exists(%r):
        time.sleep(0.01)
    for key in range(50):
        yield key, line * (key + 1) * 100
def reducer(key, values):
    yield key, sum(map(len, values))
"""


def run_with_a_leaving_worker(folder, damage):
    (folder / "in").write_text("".join(f"{number:02}\n" for number in range(LINES)))
    gate = folder / "gate"
    spec = {
        "inputs": [{"path": str(folder / "in")}],
        "output": {"path": str(folder / "out")},
        "code": CODE % str(gate),
        "splitSize": 3,
        "steps": [
            {"mapper": {"function": "mapper"}, "reducer": {"function": "reducer"}, "reducers": 3}
        ],
    }
    run, handovers = LocalRun(JobSpec.model_validate(spec), "job", slots=1), []

    def leave_at_the_gate(view):
        if view.status.maps.succeeded >= 5 and not gate.exists():
            state = view.scheduler.state
            run._trackers[0].storer.leave()
            worker = state.fleet.all[0]
            is_held = any(
                run.progress and run.progress.seconds > 0.2 for run in worker.runs.values()
            )
            if is_held and not state.round.has_unstored_outputs(worker):
                handovers.extend(sorted(folder.rglob("handover-*")))
                damage(handovers[-1])
                view.scheduler.observe(WorkerLost(0, "evicted", evicted=True), time.time())
                gate.touch()

    status = run.run(leave_at_the_gate).status
    assert status.phase is JobPhase.SUCCEEDED, status.failure
    rows = [line for part in folder.glob("out/part-*") for line in part.read_text().splitlines()]
    assert sorted(rows) == sorted(f"{key}\t{LINES * 200 * (key + 1)}" for key in range(50))
    assert sorted(path.name for path in folder.iterdir()) == ["gate", "in", "out"]
    assert status.failed_attempts == 0
    return status, handovers


def test_no_finished_map_runs_again(tmp_path, monkeypatch):
    monkeypatch.setattr(storing, "HANDOVER_BYTES", 1)
    status, handovers = run_with_a_leaving_worker(tmp_path, lambda handover: None)
    assert len(handovers) > 1
    assert status.redone_attempts <= 1
    assert status.stats["inputBytes"] <= LINES * LINES * 3


def overwrite(handover, at):
    content = bytearray(handover.read_bytes())
    content[at] ^= 1
    handover.write_bytes(content)


@pytest.mark.parametrize(
    "damage",
    [
        lambda handover: handover.unlink(),
        lambda handover: handover.write_bytes(handover.read_bytes()[:-32]),
        lambda handover: overwrite(handover, 1000),
        lambda handover: overwrite(handover, -110),
    ],
    ids=["removed", "shortened", "frame", "offers"],
)
def test_maps_run_again_if_their_handover_is_damaged(tmp_path, damage):
    status, _ = run_with_a_leaving_worker(tmp_path, damage)
    assert status.redone_attempts >= 5
