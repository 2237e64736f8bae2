"""`podreduce ui`."""

import sys
import threading
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from urllib.parse import quote

import click

from podreduce.model.errors import Reason
from podreduce_operator.cli.options import cluster_options
from podreduce_operator.monitor.progress import OnProgress
from podreduce_operator.monitor.server import Jobs, serving
from podreduce_operator.monitor.view import JobView

SNAPSHOT_SECONDS = 0.5


@click.command()
@click.argument("name", required=False)
@click.option("--port", type=click.IntRange(0, 65535), default=0, help="[default: any free port]")
@click.option("--browser/--no-browser", default=True, help="Open the page, when on a terminal.")
@cluster_options
def ui(name: str | None, port: int, browser: bool, **connection: str | None) -> None:
    """Open the web UI.

    It shows the jobs that Kubernetes lets you read, or the job NAME, and runs until Ctrl-C.
    """
    from podreduce_operator.client.kube import Cluster
    from podreduce_operator.client.ui import ClusterJobs

    cluster = Cluster(**connection)
    page = f"/?namespace={quote(cluster.namespace)}" if connection["namespace"] else "/"
    if name:
        page = f"/jobs/{cluster.namespace}/{cluster.job(name)['metadata']['name']}"
    with serving(ClusterJobs(cluster), port) as address:
        _announce(address + page, browser=browser)
        _await_interrupt()


@contextmanager
def local_page() -> Iterator[OnProgress]:
    """Serves a local run's page, and goes on after the run until Ctrl-C."""
    jobs, due, latest = Jobs(), 0.0, None

    def update(view: JobView) -> None:
        nonlocal due, latest
        is_first, latest = latest is None, view
        if view.seconds >= due:
            jobs.views, due = (view.snapshot(),), view.seconds + SNAPSHOT_SECONDS
        if is_first:
            _announce(f"{address}/jobs/-/{quote(view.name, safe='')}")

    with serving(jobs) as address:
        yield update
        if latest and not (
            latest.status.failure and latest.status.failure.reason is Reason.CANCELLED
        ):
            jobs.views = (latest,)
            click.echo("The page stays open until Ctrl-C.", err=True)
            _await_interrupt()


def _announce(url: str, *, browser: bool = True) -> None:
    click.echo(url)
    if browser and sys.stdout.isatty():
        click.launch(url)


def _await_interrupt() -> None:
    with suppress(KeyboardInterrupt):
        threading.Event().wait()
