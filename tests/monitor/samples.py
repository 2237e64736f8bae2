"""Attempts and jobs, made from the scheduler's own types."""

import time

from podreduce.model.attempts import Attempt, Kind
from podreduce.model.errors import Reason
from podreduce.model.reports import Failure, Outcome, Result
from podreduce.model.status import (
    HotKey,
    JobFailure,
    JobPhase,
    JobStatus,
    Locality,
    StepStatus,
    TaskCounts,
)
from podreduce.model.totals import Stat, Totals
from podreduce_operator.monitor.history import History
from podreduce_operator.monitor.view import JobView
from podreduce_operator.scheduler.instructions import AttemptEnded, Verdict

HOSTILE = "</pre></title></script><img src=x onerror=alert(1)><script>alert(2)</script>\"'{{7*7}}"


def ended(task, *, kind=Kind.MAP, start=0.0, seconds=1.0, worker=0, slot=0, round=0, **reported):
    """An `error` makes the attempt a failed one. The other keywords are read below."""
    attempt, error = Attempt(round, kind, task, reported.get("number", 0)), reported.get("error")
    result = Result(
        attempt=str(attempt),
        outcome=Outcome(
            totals=Totals(stats=reported.get("stats", {})),
            datanode_bytes=reported.get("datanodes", {}),
        ),
        failure=Failure(message=error, log=reported.get("log", "")) if error else None,
    )
    verdict = Verdict.FAILED if error else reported.get("verdict", Verdict.ACCEPTED)
    node = reported.get("node", f"node{worker}")
    locality = Stat.NODE_LOCAL if kind is Kind.MAP else None
    times = (start, start + seconds)
    about = {name: reported[name] for name in ("step", "file", "status") if name in reported}
    return AttemptEnded(
        attempt, verdict, worker, node, slot, *times, locality, False, result, **about
    )


def history_of(attempts):
    history = History(created_at=0)
    for attempt in attempts:
        history.record(attempt)
    return history


def job(name="job", namespace="team", history=None, **status):
    return JobView(name, f"uid-{name}", time.time(), namespace, JobStatus(**status), history)


def hostile_job():
    """A failed job as a restarted operator finds it, with markup wherever a job can put text."""
    local = {Stat.LOCAL_BYTES: 100}
    history = history_of(
        [
            ended(
                0,
                node=HOSTILE,
                stats=local,
                datanodes={HOSTILE: 100},
                step=0,
                file=HOSTILE,
                status=HOSTILE,
            ),
            ended(1, start=1, error=f"the mapper raised {HOSTILE}", log=f"logged {HOSTILE}"),
            ended(0, kind=Kind.REDUCE, start=2, stats={Stat.SHUFFLE_BYTES: 10}),
        ]
    )
    view = job(
        "hostile",
        history=history,
        phase=JobPhase.FAILED,
        message=HOSTILE,
        maps=TaskCounts(total=2, succeeded=1),
        locality=Locality(node_local=1, local_bytes=100, summary="100%"),
        counters={HOSTILE: 1},
        stats={Stat.BAD_RECORDS: 1},
        warnings=[HOSTILE],
        steps=[
            StepStatus(
                **dict.fromkeys(("name", "output", "strategy", "bad_record"), HOSTILE),
                state="Failed",
                inputs=[HOSTILE],
                counters={HOSTILE: 1},
                hot_key=HotKey(key=HOSTILE, records=5000, seconds=1),
            )
        ],
        failure=JobFailure(reason=Reason.TASK_FAILED, message=HOSTILE, log=HOSTILE),
    )
    view.status = view.status.model_copy(update={"history": view.pack_summary()})
    view.history = None
    return view
