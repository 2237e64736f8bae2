"""A worker's way to the job's storage and staging."""

import os
from collections.abc import Sequence
from pathlib import PurePosixPath
from typing import Any

from podreduce.model.errors import JobError, Reason
from podreduce.model.orders import Briefing
from podreduce.model.spec.job import JobSpec
from podreduce.model.spec.output import OutputSpec
from podreduce.storage import Staging, Storage, StorageContext
from podreduce.storage.staging.handovers import Handovers
from podreduce.storage.urls import parse
from podreduce.tasks.host import Assignment, Worker

OUTAGE_SECONDS = 120


def storage_for(assignment: Assignment) -> Storage:
    """A new one, so that its `traffic` is this attempt's alone."""
    worker, briefing = assignment.worker, assignment.briefing
    # Until the first plan is made, a server that can't be reached is most likely misspelt.
    has_reached_storage = briefing.plan is not None or assignment.attempt.round > 0
    context = StorageContext(
        in_pod=worker.in_pod,
        runner_pid=worker.runner_pid,
        local_datanodes=worker.node_names.union(briefing.local_datanodes),
        rack_datanodes=frozenset(briefing.rack_datanodes),
        patience=OUTAGE_SECONDS if has_reached_storage else StorageContext.patience,
        pulse=assignment.pulse,
    )
    return Storage(worker.spec.hdfs, worker.spec.s3, context)


def output_paths(worker: Worker, briefing: Briefing) -> Sequence[str]:
    """Empty until the first plan is accepted, if only the job's code knows them."""
    named = () if worker.sample else worker.spec.all_outputs
    return briefing.outputs or [output.path for output in named]


def home_staging(assignment: Assignment, storage: Storage) -> Staging:
    """That of the first output. It also holds the plans, and what steps pass to each other."""
    path = output_paths(assignment.worker, assignment.briefing)[0]
    return staging_for(assignment.worker, OutputSpec(path=path), storage)


def handovers_for(
    worker: Worker, briefing: Briefing, round_number: int, storage: Storage | None = None
) -> Handovers:
    home = OutputSpec(path=output_paths(worker, briefing)[0])
    return Handovers(staging_for(worker, home, storage).layout, round_number)


def staging_for(
    worker: Worker, output: OutputSpec, storage: Storage | None = None, **options: Any
) -> Staging:
    """The tracker, which renews the claims outside any attempt, gives no `storage`."""
    spec = worker.spec
    if worker.in_pod:
        _refuse_unshared_output(spec, output.path)
    context = StorageContext(
        in_pod=worker.in_pod, runner_pid=worker.runner_pid, local_datanodes=worker.node_names
    )
    return Staging(
        storage or Storage(spec.hdfs, spec.s3, context), output, worker.job_uid, **options
    )


def _refuse_unshared_output(spec: JobSpec, output: str) -> None:
    url = parse(output)
    if url.scheme:
        return
    path = PurePosixPath(os.path.realpath(url.path))
    volumes = {PurePosixPath(os.path.realpath(v.mount_path)): v for v in spec.workers.volumes}
    mount = next((folder for folder in (path, *path.parents) if folder in volumes), None)
    if mount is None or not volumes[mount].claim_name:
        problem = (
            "is not on a shared volume, so it would vanish with the pod: mount a "
            "PersistentVolumeClaim through workers.volumes, or write to HDFS or S3"
        )
    elif volumes[mount].read_only:
        problem = f"is on the volume at {mount}, which is read-only"
    elif mount == path:
        problem = f"is a volume's mount point: name a folder in it, such as {path / 'output'}"
    else:
        return
    raise JobError(Reason.BAD_OUTPUT, f"output {output} {problem}")
