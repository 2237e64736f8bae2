"""`podreduce report`."""

from collections import defaultdict
from pathlib import Path

import click

from podreduce.storage.staging.logs import AttemptLog
from podreduce_operator.cli.options import cluster_options
from podreduce_operator.cli.waiting import notify
from podreduce_operator.client.kept_logs import stored_logs, title_of
from podreduce_operator.client.results import is_path
from podreduce_operator.local.results import Results
from podreduce_operator.monitor.pages import job_page
from podreduce_operator.monitor.view import JobView, read_history


@click.command()
@click.argument("source")
@click.argument("html", type=click.Path(dir_okay=False, path_type=Path))
@cluster_options
def report(source: str, html: Path, **connection: str | None) -> None:
    """Save a job's web page as an HTML file.

    SOURCE is the job's output folder, its _history.json, or its name. A name also gives its logs.
    """
    try:
        view, logs = (
            (read_history(Results(source).history()), [])
            if is_path(source, connection)
            else _from_cluster(source, connection)
        )
        by_step = defaultdict(list)
        for log in logs:
            by_step[log.step].append((title_of(log), log.text))
        page = job_page(view, logs=by_step)
    except (ValueError, TypeError, ArithmeticError) as error:
        raise click.ClickException(f"the history in {source} can't be read: {error}") from None
    html.write_bytes(page)


def _from_cluster(name: str, connection: dict[str, str | None]) -> tuple[JobView, list[AttemptLog]]:
    from podreduce_operator.client.kube import Cluster

    job = Cluster(**connection).job(name)
    view = JobView.of(job)
    return view, stored_logs(job, notify) if view.status.phase.finished else []
