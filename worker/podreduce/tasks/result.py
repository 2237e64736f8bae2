"""A task's way to an output's sink."""

from collections.abc import Callable, Iterable
from contextlib import AbstractContextManager, nullcontext
from typing import Any

from podreduce.formats.registry import format_named
from podreduce.model.spec.output import OutputSpec
from podreduce.outputs.folder import FolderSink
from podreduce.outputs.sink import Resources, Sink
from podreduce.storage import Staging, Storage
from podreduce.storage.staging.publishing import Decided
from podreduce.tasks.host import Assignment
from podreduce.tasks.storage import staging_for


def sink_of(
    assignment: Assignment, storage: Storage, output: OutputSpec, target: Any = None, tasks: int = 1
) -> Sink:
    resources = Resources(storage, assignment.scratch, assignment.worker.slot_memory, tasks)
    if output.sink:
        from podreduce.tasks.own_sink import OwnSink

        return OwnSink(output, resources, assignment.worker.job_uid)
    if format_named(output.format).committer:
        from podreduce.outputs.tables import TableSink  # Other jobs shouldn't pay for it.

        return TableSink(output, resources, target)
    return FolderSink(output, resources, target)


def stagings_of(
    assignment: Assignment,
    storage: Storage,
    outputs: Iterable[OutputSpec],
    kept: str = "",
    commit_id: str = "",
    load_code: Callable[[], AbstractContextManager[object]] = nullcontext,
) -> list[Staging]:
    """Each can finish a table's commit, this job's or a dead one's.

    A task that hasn't loaded the job's code says how to, in case that has the sink.
    """

    def commit_table(output: OutputSpec, decided: Decided) -> None:
        with load_code() if output.sink else nullcontext():
            sink_of(assignment, storage, output).publish(decided)

    return [
        staging_for(
            assignment.worker,
            output,
            storage,
            kept=kept,
            commit_id=commit_id,
            commit_table=commit_table,
        )
        for output in outputs
    ]
