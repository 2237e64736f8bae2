import time

import pytest

from podreduce.model.status import HotKey, StepStatus
from podreduce_operator.monitor.findings import hot_key
from podreduce_operator.monitor.progress import describe_step

SKEWED = """
import time

def mapper(_, line):
    for number in range(30_000):
        yield "<null>" if number % 4 else number, 1

def reducer(key, values):
    if key == "<null>":
        time.sleep(2.2)
    yield key, sum(values)
"""


def test_the_summary_names_a_hot_key_and_a_piped_run_prints_plain_lines(laptop):
    laptop.write_job(SKEWED, steps=[{"name": "count", "reducers": 6}])
    code, printed = laptop.run()
    assert code == 0
    assert "One key held up step count: '<null>' has 75% of its shuffled records" in printed
    assert "Reducing, step count: " in printed
    assert "\x1b" not in printed


@pytest.mark.parametrize(
    ("records", "seconds", "is_named"), [(900, 8, True), (900, 1, False), (100, 8, False)]
)
def test_a_key_is_judged_by_its_share_of_the_records_and_of_the_time(records, seconds, is_named):
    step = StepStatus(
        name="sum",
        started_at=100,
        ended_at=110,
        stats={"shuffleRecordsWritten": 1000},
        hot_key=HotKey(key="7", records=records, seconds=seconds),
    )
    assert bool(hot_key(step)) == is_named


def test_a_running_step_shows_its_rate_and_the_time_left(monkeypatch):
    monkeypatch.setattr(time, "time", lambda: 110)
    step = StepStatus(
        name="a", state="Running", started_at=100, runs=1, progress=0.25, stats={"inputRecords": 50}
    )
    assert describe_step(step) == "25%, 5 records/s, about 30 s left"
