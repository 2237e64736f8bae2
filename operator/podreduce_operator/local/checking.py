"""Checks a job's code as its plan task would, but reads no data."""

import contextlib
import sys
import tempfile
from pathlib import Path

from podreduce.model.errors import JobError, Reason
from podreduce.model.paths import anchor_paths
from podreduce.model.quantity import GIB
from podreduce.model.spec.job import JobSpec
from podreduce.pipeline.job import Job
from podreduce.stages import context
from podreduce.stages.checks.program import check_program
from podreduce.stages.code import job_module
from podreduce.stages.program import normalise, pipeline_of
from podreduce.tasks.host import Worker
from podreduce.tracker.shipping import install_code
from podreduce_operator.local.files import is_plain


def check_code(spec: JobSpec) -> str | None:
    """Raises a JobError for a mistake. Returns what kept it from looking further, if anything."""
    try:
        compile((spec.code or "").removeprefix("\ufeff"), "<code>", "exec")
    except (SyntaxError, ValueError) as error:
        raise JobError(Reason.INVALID_JOB, f"the job's code can't be loaded: {error}") from None
    if needs := _needs_beyond_this_machine(spec):
        return f"its code was checked only for syntax, since it needs {needs}"

    spec = anchor_paths(spec, Path.cwd())
    with tempfile.TemporaryDirectory() as scratch, contextlib.redirect_stdout(sys.stderr):
        worker = Worker(
            spec=spec,
            job_name="validate",
            job_uid="validate",
            in_pod=False,
            node_names=frozenset(),
            slots=1,
            job_slots=1,
            slot_memory=GIB,
            scratch=Path(scratch),
            shuffle_token="",
        )
        worker.working_folder.mkdir()
        install_code(worker)
        context.enter(spec.params, 0, (), lambda text: None)
        loaded = job_module(spec.code or "", spec.origin)
        with contextlib.chdir(worker.working_folder), loaded as module:
            job = pipeline_of(module)
            inspected = job.inspect(spec, None) if isinstance(job, Job) else None
            check_program(spec, module, normalise(spec, module, inspected))
    return None


def _needs_beyond_this_machine(spec: JobSpec) -> str | None:
    workers = spec.workers
    remote_files = any(file.config_map or not is_plain(file.path or "") for file in spec.files)
    needs = {
        "its own image": workers.image,
        "its requirements": spec.requirements,
        "files from the cluster": remote_files or (workers.volumes and spec.files),
        "its environment": workers.env,
    }
    return next((need for need, needed in needs.items() if needed), None)
