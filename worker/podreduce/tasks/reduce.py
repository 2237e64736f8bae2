"""A reduce task: its partition is fetched, sorted and grouped, reduced, and written."""

from collections.abc import Iterator
from dataclasses import replace

from podreduce.model.reports import Outcome, Phase
from podreduce.model.status import HotKey
from podreduce.model.totals import Stat
from podreduce.records.batches import decoded
from podreduce.records.types.widening import padded_row_bytes
from podreduce.shuffle.fetch import Fetcher
from podreduce.shuffle.groups import Groups
from podreduce.shuffle.scheme import KeyScheme
from podreduce.shuffle.sorter import HashSorter, Sorter
from podreduce.stages.building import build_reducer, build_scheme, ready_to_sort
from podreduce.stages.findings import check_join, from_tags
from podreduce.stages.functions.batch_types import reducer_schema
from podreduce.stages.operations import Join
from podreduce.stages.stage import Batches, TaskContext
from podreduce.stages.tables.steps import TableStep
from podreduce.tasks.host import Assignment, Pulse
from podreduce.tasks.hot_keys import HotKeyFinder, JoinKeyFinder
from podreduce.tasks.reading import bad_records_for
from podreduce.tasks.storage import handovers_for
from podreduce.tasks.task_run import TaskRun, task_run, with_infrequent_gc


@with_infrequent_gc
def run_reduce(assignment: Assignment) -> Outcome:
    with task_run(assignment) as run:
        worker, briefing = assignment.worker, assignment.briefing
        handovers = handovers_for(worker, briefing, assignment.attempt.round, run.storage)
        fetcher = Fetcher(assignment, len(run.plan.tasks.splits), handovers)
        task = run.context(bad_records=bad_records_for(assignment))
        if isinstance(run.step.reducer, Join):
            step, finder = TableStep(task), JoinKeyFinder(run.step.reducer)
            written = run.write_result(task, step.join(finder.watching(fetcher)))
            spilled, hot_key = step.joiner.spilled, finder.hottest(fetcher.records)
        else:
            written, spilled, hot_key = _sort_and_reduce(run, task, fetcher)
        shuffled = {
            Stat.SHUFFLE_RECORDS_READ: fetcher.records,
            Stat.SHUFFLE_BYTES: fetcher.bytes,
            Stat.SPILLED_BYTES: spilled,
        }
        outcome = run.outcome(task, shuffled | written, fetcher.digest)
        return outcome.model_copy(update={"hot_key": hot_key})


def _sort_and_reduce(
    run: TaskRun, task: TaskContext, fetcher: Fetcher
) -> tuple[dict[Stat, int], int, HotKey | None]:
    """Gives what was written, the bytes that were spilled, and the slowest key."""
    pulse, scheme = run.assignment.pulse, build_scheme(task, run.plan.tasks.boundaries)
    sorter = _sorter(task, scheme, pulse)
    sorter.add_all(ready_to_sort(run.step, iter(fetcher)))
    findings = from_tags(fetcher.tags)
    check_join(findings, run.node.feeds)
    schema = reducer_schema(findings)
    padding = padded_row_bytes(schema) if schema else 0
    finder = HotKeyFinder(scheme, pulse)
    groups = finder.watching(sorter.groups(padding), fetcher.records)
    reducer = build_reducer(run.step, replace(task, findings=findings))
    written = run.write_result(task, reducer(_with_progress(groups, fetcher.records, pulse)))
    return written, sorter.spilled, finder.hottest


def reduced_in_place(task: TaskContext, batches: Batches, pulse: Pulse) -> Batches:
    """For the only map task of a step of table operations, which needs no shuffle."""
    (sorter := _sorter(task, build_scheme(task), pulse)).add_all(map(decoded, batches))
    return TableStep(task).reduce(sorter.groups(0))


def _sorter(task: TaskContext, scheme: KeyScheme, pulse: Pulse) -> Sorter:
    kind = HashSorter if scheme.is_unordered else Sorter
    return kind(scheme, task.scratch, task.shuffle_memory, pulse)


def _with_progress(groups: Iterator[Groups], records: int, pulse: Pulse) -> Iterator[Groups]:
    done = 0
    for some in groups:
        pulse(Phase.REDUCE, done / records)
        done += some.size
        yield some
