"""What `podreduce.Job` calls to run, submit and print itself."""

import sys
from dataclasses import replace
from pathlib import Path

from podreduce.model.errors import Reason
from podreduce.model.kube import Body
from podreduce.model.spec.job import JobSpec
from podreduce.model.spec.workers import MAX_SLOTS
from podreduce.model.terminal import plain
from podreduce.pipeline.errors import JobFailed, PipelineError
from podreduce.pipeline.results import JobResult
from podreduce.tracker.forking import start_fork_server
from podreduce_operator.client.manifest import Job, named
from podreduce_operator.monitor.progress import describe_failure, show_progress
from podreduce_operator.monitor.view import JobView


def run(
    name: str,
    spec: JobSpec,
    slots: int | None,
    debug: bool,
    sample: float | None,
    profile: str | None,
) -> JobResult:
    if not debug:
        start_fork_server()  # The slots' imports run while this process does its own.
    from podreduce_operator.local.debugging import Debugging, run_locally

    if not (slots is None or (type(slots) is int and 1 <= slots <= MAX_SLOTS)):
        raise PipelineError(f"slots must be a whole number from 1 to {MAX_SLOTS}, not {slots!r}")
    debugging = Debugging(debug, sample, Path(profile) if profile else None)
    finished = run_locally(spec, name.removesuffix("-"), slots, debugging)
    if finished.profile:
        _notify(finished.profile)
    if (failure := finished.view.status.failure) and failure.reason is Reason.CANCELLED:
        raise KeyboardInterrupt
    return replace(_result(finished.view), sample=finished.sample)


class Submitted:
    def __init__(
        self, name: str, spec: JobSpec, staging: str | None, connection: Body, **options: bool
    ) -> None:
        from podreduce_operator.client.kube import Cluster
        from podreduce_operator.client.submission import Submission

        cluster = Cluster(**connection)
        self._submission = Submission(_job(name, spec), cluster, staging, _notify)
        self._submission.submit(**options)
        self.name, self.namespace = self._submission.name, cluster.namespace

    def __repr__(self) -> str:
        return f"<mapreducejob/{self.name} in {self.namespace}>"

    def wait(self) -> JobResult:
        with show_progress(on_cluster=True) as on_progress:
            view = self._submission.wait(on_progress)
        return _result(view)


def manifest(name: str, spec: JobSpec) -> Body:
    from podreduce_operator.client.shipment import prepare_shipment
    from podreduce_operator.client.submission import manifest_of, refuse_relative_paths

    refuse_relative_paths(spec)
    shipment = prepare_shipment(spec)
    if shipment.has_parcel:
        raise PipelineError("the job's files don't fit in a manifest: use job.submit()")
    return manifest_of(_job(name, shipment.spec))


def _job(name: str, spec: JobSpec) -> Job:
    return named(Job({}, spec), Path(), name)


def _result(view: JobView) -> JobResult:
    status = view.status
    if failure := status.failure:
        message = f"{plain(view.name)} {describe_failure(view)}"
        raise JobFailed(message, failure.reason.value, failure.log)
    for warning in status.warnings:
        _notify(f"Warning: {warning}")
    return JobResult(dict(status.counters), dict(status.stats), status.warnings, view.seconds)


def _notify(line: str) -> None:
    print(plain(line), file=sys.stderr)
