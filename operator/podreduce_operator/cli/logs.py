"""`podreduce logs`."""

import click

from podreduce.model.terminal import plain
from podreduce_operator.cli.options import cluster_options
from podreduce_operator.cli.waiting import notify
from podreduce_operator.client.kube import Cluster
from podreduce_operator.client.logs import WorkerLogs, kept_logs
from podreduce_operator.monitor.view import JobView


@click.command()
@click.argument("name")
@click.option(
    "-f", "--follow", is_flag=True, help="Go on until the job ends, with new workers too."
)
@click.option("--tail", type=click.IntRange(0), help="Start with this many lines of each worker.")
@cluster_options
def logs(name: str, follow: bool, tail: int | None, **connection: str | None) -> None:
    """Print what the workers of the job NAME have logged, its code's output included.

    Once the job has ended, prints the lines that were kept of its failed attempts.
    """
    cluster = Cluster(**connection)
    job = cluster.job(name)
    workers = WorkerLogs(cluster, job, tail, lambda line: click.echo(plain(line)), notify)
    if JobView.of(job).status.phase.finished:
        _print_kept(JobView.of(job))
    elif follow:
        view = workers.follow()
        if view.status.failure or not workers.pods_read:
            _print_kept(view)
    else:
        workers.read()
        if not workers.pods_read:
            notify(f"{name} has no worker yet. Try --follow.")


def _print_kept(view: JobView) -> None:
    kept = kept_logs(view)
    what = "These lines were kept" if kept else "Lines are kept only of attempts that fail"
    click.echo(f"{view.name} has ended, and its pods go with it. {what}.", err=True)
    for title, log, message in kept:
        click.echo(plain("\n".join(filter(None, (f"--- {title}", log.rstrip("\n"), message)))))
