"""A reduce task: its partition is fetched, sorted and grouped, reduced, and written."""

from collections.abc import Iterator

from podreduce.model.reports import Outcome, Phase
from podreduce.model.totals import Stat
from podreduce.shuffle.budget import shuffle_memory
from podreduce.shuffle.fetch import Fetcher
from podreduce.shuffle.groups import Groups
from podreduce.shuffle.sorter import Sorter
from podreduce.stages.building import build_reducer, build_scheme, ready_to_sort
from podreduce.stages.findings import check_join, from_tags
from podreduce.tasks.host import Assignment, Pulse
from podreduce.tasks.running import running, with_calm_collector


@with_calm_collector
def run_reduce(assignment: Assignment) -> Outcome:
    with running(assignment) as task:
        worker, pulse = assignment.worker, assignment.pulse
        scheme = build_scheme(task.step, task.plan.boundaries)
        fetcher = Fetcher(assignment, len(task.plan.splits))
        sorter = Sorter(scheme, assignment.scratch, shuffle_memory(worker.slot_memory), pulse)
        sorter.add_all(ready_to_sort(task.step, task.setting(), iter(fetcher)))
        findings = from_tags(fetcher.tags)
        check_join(findings, worker.spec.inputs)
        groups = _with_progress(sorter.groups(), fetcher.records, pulse)
        reducer = build_reducer(task.step, task.setting(findings=findings))
        written = task.write_result(reducer(groups))
        shuffled = {
            Stat.SHUFFLE_RECORDS_READ: fetcher.records,
            Stat.SHUFFLE_BYTES: fetcher.bytes,
            Stat.SPILLED_BYTES: sorter.spilled,
        }
        return task.outcome(shuffled | written, fetcher.digest)


def _with_progress(groups: Iterator[Groups], records: int, pulse: Pulse) -> Iterator[Groups]:
    done = 0
    for some in groups:
        pulse(Phase.REDUCE, done / records)
        done += some.size
        yield some
