"""Runs an mrjob script as `python script.py` would, but with podreduce as its runner."""

import runpy
import sys
from collections.abc import Sequence
from pathlib import Path

from mrjob.job import MRJob

from podreduce.model.status import JobStatus
from podreduce_operator.compat.mrjob_runner import Execute, PodreduceRunner
from podreduce_operator.compat.properties import RefusedError
from podreduce_operator.compat.streaming import Translated


def run_script(script: Path, arguments: Sequence[str], execute: Execute, on_cluster: bool) -> None:
    """It takes over this process's arguments, and whichever runner the script asks for."""
    jobs_run: list[str] = []

    def note_and_execute(job: Translated) -> JobStatus:
        jobs_run.append(job.name)
        return execute(job)

    PodreduceRunner.execute, PodreduceRunner.on_cluster = note_and_execute, on_cluster
    MRJob._runner_class = lambda job: PodreduceRunner
    sys.argv[1:] = arguments
    sys.path.insert(0, str(script.resolve().parent))
    runpy.run_path(str(script), run_name="__main__")
    if not jobs_run:
        raise RefusedError(f"{script} ran no job. Does it end by calling its MRJob's run()?")
