"""`podreduce logs`."""

import click

from podreduce.model.kube import Body
from podreduce.model.terminal import plain
from podreduce_operator.cli.options import cluster_options
from podreduce_operator.cli.waiting import notify
from podreduce_operator.client.kube import Cluster
from podreduce_operator.client.logs import WorkerLogs
from podreduce_operator.monitor.view import JobView


@click.command()
@click.argument("name")
@click.option("-f", "--follow", is_flag=True, help="Follow the logs until the job ends.")
@click.option("--tail", type=click.IntRange(0), help="Start from each worker's last N lines.")
@click.option("--step", help="For a finished job, show only this step.")
@click.option("--attempt", help="Only this attempt, such as 0-map-3-1, or task, such as 0-map-3.")
@cluster_options
def logs(
    name: str,
    follow: bool,
    tail: int | None,
    step: str | None,
    attempt: str | None,
    **connection: str | None,
) -> None:
    """Print the logs of a job on the cluster.

    They include whatever its code prints. Once the job has ended, they are read from its storage.
    """
    cluster = Cluster(**connection)
    job = cluster.job(name)
    workers = WorkerLogs(cluster, job, tail, lambda line: click.echo(plain(line)), notify)
    if JobView.of(job).status.phase.finished:
        _print_kept(job, step, attempt)
    elif step or attempt:
        raise click.UsageError(f"{name} is still running: --step and --attempt work once it ends")
    elif follow:
        if workers.follow().status.failure or not workers.pods_read:
            _print_kept(cluster.job(name))
    else:
        workers.read()
        if not workers.pods_read:
            notify(f"{name} has no worker yet. Try --follow.")


def _print_kept(job: Body, step: str | None = None, attempt: str | None = None) -> None:
    from podreduce_operator.client.kept_logs import kept_logs

    kept = kept_logs(job, step, attempt, notify)
    if not kept:
        notify(f"{job['metadata']['name']} has ended, and no such log was kept.")
    for title, text in kept:
        click.echo(plain(f"--- {title}\n{text}".rstrip("\n")))
