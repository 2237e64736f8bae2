"""A reduce task: its partition is fetched, sorted and grouped, reduced, and written."""

from collections.abc import Iterator

from podreduce.model.reports import Outcome, Phase
from podreduce.model.totals import Stat
from podreduce.records.types.widening import padded_row_bytes
from podreduce.shuffle.fetch import Fetcher
from podreduce.shuffle.groups import Groups
from podreduce.shuffle.sorter import Sorter
from podreduce.stages.building import build_reducer, build_scheme, ready_to_sort
from podreduce.stages.findings import check_join, from_tags
from podreduce.stages.functions.batch_types import reducer_schema
from podreduce.tasks.host import Assignment, Pulse
from podreduce.tasks.hot_keys import HotKeyFinder
from podreduce.tasks.task_run import task_run, with_infrequent_gc


@with_infrequent_gc
def run_reduce(assignment: Assignment) -> Outcome:
    with task_run(assignment) as run:
        pulse = assignment.pulse
        scheme = build_scheme(run.step, run.plan.tasks.boundaries)
        fetcher = Fetcher(assignment, len(run.plan.tasks.splits))
        sorter = Sorter(scheme, assignment.scratch, run.shuffle_memory, pulse)
        sorter.add_all(ready_to_sort(run.step, run.context(), iter(fetcher)))
        findings = from_tags(fetcher.tags)
        check_join(findings, run.node.feeds)
        schema = reducer_schema(findings)
        padding = padded_row_bytes(schema) if schema else 0
        finder = HotKeyFinder(scheme, pulse)
        groups = finder.watching(sorter.groups(padding), fetcher.records)
        reducer = build_reducer(run.step, run.context(findings=findings))
        written = run.write_result(reducer(_with_progress(groups, fetcher.records, pulse)))
        shuffled = {
            Stat.SHUFFLE_RECORDS_READ: fetcher.records,
            Stat.SHUFFLE_BYTES: fetcher.bytes,
            Stat.SPILLED_BYTES: sorter.spilled,
        }
        outcome = run.outcome(shuffled | written, fetcher.digest)
        return outcome.model_copy(update={"hot_key": finder.hottest})


def _with_progress(groups: Iterator[Groups], records: int, pulse: Pulse) -> Iterator[Groups]:
    done = 0
    for some in groups:
        pulse(Phase.REDUCE, done / records)
        done += some.size
        yield some
