"""A task that merges an output's small partitions, or widens its parts. It runs as a map task."""

from podreduce.model.reports import Outcome
from podreduce.model.totals import Stat, Totals
from podreduce.outputs.files import FileSink
from podreduce.tasks.result import sink_of
from podreduce.tasks.task_run import TaskRun, with_slow_paths


def run_rewrite(run: TaskRun) -> Outcome:
    job, step = run.plan.job, run.node.name
    sink = sink_of(run.assignment, run.storage, job.outputs[step], job.targets.get(step))
    assert isinstance(sink, FileSink)
    size = sink.rewrite(run.folder, run.plan.tasks.rewrites[run.assignment.attempt.task])
    stats = {Stat.OUTPUT_BYTES: size, Stat.STAGED_FILES: run.folder.write_manifest()}
    return Outcome(totals=Totals(stats=with_slow_paths(stats)))
