import pytest

from podreduce.model.attempts import Kind
from podreduce.model.quantity import GIB, MIB
from podreduce.model.slow_paths import SlowPath
from podreduce.model.status import HotKey, JobPhase, Locality, StepStatus, TaskCounts, WorkerCounts
from podreduce.model.totals import Stat
from podreduce_operator.monitor.facts import JobFacts
from podreduce_operator.monitor.findings import findings
from podreduce_operator.monitor.record import RUNNING
from tests.monitor.samples import ended, history_of, job

BACKLOG = {
    "phase": JobPhase.RUNNING,
    "maps": TaskCounts(total=100, running=4),
    "history": history_of([ended(0)]),
}


def maps(*seconds):
    return [
        ended(n, slot=n, seconds=took, step=0, file=f"in/{n}") for n, took in enumerate(seconds)
    ]


def reducers(*seconds):
    """They start with a map of 20 s, and then get 1 MiB for each second of their own."""
    own = (
        ended(
            n,
            kind=Kind.REDUCE,
            slot=n + 1,
            seconds=20 + took,
            stats={Stat.SHUFFLE_BYTES: took * MIB},
        )
        for n, took in enumerate(seconds)
    )
    return {"history": history_of([ended(0, seconds=20), *own])}


def step(*attempts, **fields):
    status = StepStatus(name="count", started_at=0, ended_at=100, **fields)
    return {"steps": [status], "history": history_of(attempts)}


def hot(records):
    key = HotKey(key="'the'", records=records, seconds=0.01)
    return step(hot_key=key, stats={Stat.SHUFFLE_RECORDS_WRITTEN: 10_000})


def spilling(size):
    stats = {Stat.SPILLED_BYTES: size, Stat.SHUFFLE_BYTES: GIB}
    return {"phase": JobPhase.SUCCEEDED, "stats": stats}


def workers(wanted):
    return {"workers": WorkerCounts(ready=2, wanted=wanted, slots=4, busy_slots=4)}


def found_in(view):
    return [str(finding) for finding in findings(JobFacts(view))]


@pytest.mark.parametrize(
    ("fields", "expected"),
    [
        ({"revision": 0}, "No operator has picked the job up"),
        ({"phase": JobPhase.SUSPENDED}, "spec.suspend"),
        ({"warnings": ["Step 1 has not converged"]}, "not converged"),
        ({"suggestion": "In workers.resources, try cpu: 0.2"}, "try cpu: 0.2"),
        ({"failed_attempts": 1}, "1 attempt failed"),
        (
            {"redone_attempts": 6, "evictions": 1},
            "6 attempts had to be redone: the cluster evicted 1",
        ),
        (BACKLOG | workers(wanted=2), "96 tasks are waiting"),
        # The budget is the limit here, which the status's own message says.
        (BACKLOG | workers(wanted=10), None),
        (BACKLOG | workers(wanted=2) | {"history": history_of([ended(0, seconds=0.01)])}, None),
        ({"locality": Locality(local_bytes=GIB, remote_bytes=GIB)}, "1 GiB of the input crossed"),
        ({"locality": Locality(local_bytes=10 * GIB, remote_bytes=GIB)}, None),
        ({"locality": Locality(remote_bytes=GIB)} | step(*maps(3600)), None),
        (spilling(2 * GIB), "Reducers spilled 1 GiB"),
        (spilling(GIB), None),
        (spilling(2 * GIB) | {"phase": JobPhase.RUNNING}, None),
        (step(*maps(1, 30, 1)), "map 1 took 30 s on node0, against a median of 1 s. It read in/1."),
        (step(*maps(1, 30, 1, 29, 1)), "map 1 took 30 s"),
        (step(*maps(0.1, 1, 0.1)), None),
        (step(*maps(20, 30, 25)), None),
        (step(*maps(1, 30, 1), ended(0, round=1, start=30, seconds=3600)), None),
        (reducers(1, 7, 1), "reducer 1 took 7 s on node0, against a median of 1 s. It got 7 MiB"),
        (reducers(4, 7, 4), None),
        (hot(9000), "'the' has 90% of its shuffled records"),
        (hot(3000), None),
        (step(*maps(10), stats={SlowPath.PICKLED_RECORDS: 10**6}), "1,000,000 records pickled"),
        (step(*maps(1000), stats={SlowPath.PICKLED_RECORDS: 10**6}), None),
    ],
)
def test_each_cause_is_named_and_nothing_else(fields, expected):
    view = job(**{"revision": 1} | fields)
    view.created_at -= 60

    found = found_in(view)

    assert [expected in finding for finding in found] == ([True] if expected else []), found


def test_a_running_straggler_is_named_and_more_workers_are_not_advised():
    waiting = {"maps": TaskCounts(total=3, succeeded=2, running=1), "reduces": TaskCounts(total=40)}
    view = job(phase=JobPhase.RUNNING, **waiting, **workers(2), **step(*maps(1, 1, 30))).snapshot()
    *done, slow = view.saved.timeline
    view.saved = view.saved._replace(timeline=(*done, slow._replace(outcome=RUNNING, status="zz")))

    [finding] = found_in(view)

    assert "map 2 has run for 30 s" in finding
    assert "It is reading in/2. Its status is 'zz'." in finding


def test_time_is_split_into_running_waiting_and_suspended():
    attempts = [ended(0, start=5, seconds=10), ended(1, start=10, slot=1), ended(2, start=99)]
    view = job(history=history_of(attempts), suspended_seconds=60)

    assert JobFacts(view).times == (11, 29, 60)
