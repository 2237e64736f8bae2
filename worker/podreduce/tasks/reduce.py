"""A reduce task: its partition is fetched, sorted and grouped, reduced, and written."""

from collections.abc import Iterator

from podreduce.model.reports import Outcome, Phase
from podreduce.model.totals import Stat
from podreduce.shuffle.budget import shuffle_memory
from podreduce.shuffle.fetch import Fetcher
from podreduce.shuffle.groups import Groups
from podreduce.shuffle.sorter import Sorter
from podreduce.stages.building import build_reducer, build_scheme, ready_to_sort
from podreduce.stages.declarations import Aggregate
from podreduce.stages.map_summary import check_join, found_fields, schema_of_maps
from podreduce.stages.tables.aggregates import check_fields_found
from podreduce.tasks.host import Assignment, Pulse
from podreduce.tasks.running import Running, running, with_calm_collector


@with_calm_collector
def run_reduce(assignment: Assignment) -> Outcome:
    with running(assignment) as task:
        worker, pulse = assignment.worker, assignment.pulse
        scheme = build_scheme(task.step, task.plan.boundaries)
        fetcher = Fetcher(assignment, len(task.plan.splits))
        sorter = Sorter(scheme, assignment.scratch, shuffle_memory(worker.slot_memory), pulse)
        sorter.add_all(ready_to_sort(task.step, task.setting(), iter(fetcher)))
        check_join(fetcher.tags, worker.spec.inputs)
        _check_json_fields(task, fetcher)
        groups = _with_progress(sorter.groups(), fetcher.records, pulse)
        reducer = build_reducer(task.step, task.setting(schema=schema_of_maps(fetcher.tags)))
        written = task.write_result(reducer(groups))
        shuffled = {
            Stat.SHUFFLE_RECORDS_READ: fetcher.records,
            Stat.SHUFFLE_BYTES: fetcher.bytes,
            Stat.SPILLED_BYTES: sorter.spilled,
        }
        return task.outcome(shuffled | written, fetcher.digest)


def _check_json_fields(task: Running, fetcher: Fetcher) -> None:
    inputs, reducer = task.assignment.worker.spec.inputs, task.step.reducer
    is_json = all(source.format == "jsonl" for source in inputs)
    is_unmapped = not (task.plan.earlier or any(task.program.mappers_of(0)))
    if isinstance(reducer, Aggregate) and is_json and is_unmapped and fetcher.records:
        check_fields_found(reducer, found_fields(fetcher.tags))


def _with_progress(groups: Iterator[Groups], records: int, pulse: Pulse) -> Iterator[Groups]:
    done = 0
    for some in groups:
        pulse(Phase.REDUCE, done / records)
        done += some.size
        yield some
