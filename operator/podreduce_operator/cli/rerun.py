"""`podreduce rerun`."""

import tempfile
from pathlib import Path

import click

from podreduce_operator.cli.options import cluster_options
from podreduce_operator.cli.waiting import notify, run_here
from podreduce_operator.client.kube import Cluster
from podreduce_operator.client.rerun import failed_task, local_spec
from podreduce_operator.monitor.progress import exit_code
from podreduce_operator.monitor.view import JobView


@click.command()
@click.argument("name")
@click.option("--debug", is_flag=True, help="Open the debugger on the exception.")
@cluster_options
def rerun(name: str, debug: bool, **connection: str | None) -> None:
    """Run a cluster job's failed task on this machine.

    The task reads the same input. Its result goes to a temporary folder, never to the job's output.
    """
    cluster = Cluster(**connection)
    job = cluster.job(name)
    task = failed_task(JobView.of(job))
    if not task.split:
        notify(
            "The task's input was deleted with the job's pods, so the whole of step "
            f"{task.step} will run, after the steps that it depends on."
        )
    with tempfile.TemporaryDirectory(prefix="podreduce-") as folder:
        spec = local_spec(cluster, job, Path(folder))
        view = run_here(spec, name, None, debug=debug, task=task)
    raise SystemExit(exit_code(view.status))
