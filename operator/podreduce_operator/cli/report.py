"""`podreduce report`."""

from pathlib import Path

import click

from podreduce_operator.cli.options import cluster_options
from podreduce_operator.client.results import find_results
from podreduce_operator.monitor.pages import job_file
from podreduce_operator.monitor.view import read_history


@click.command()
@click.argument("source")
@click.argument("html", type=click.Path(dir_okay=False, path_type=Path))
@cluster_options
def report(source: str, html: Path, **connection: str | None) -> None:
    """Write a finished job's web page to the file HTML.

    SOURCE is the job's output folder, its _history.json, or its name.
    """
    try:
        page = job_file(*read_history(find_results(source, connection).history()))
    except (ValueError, ArithmeticError) as error:
        raise click.ClickException(f"the history in {source} can't be read: {error}") from None
    html.write_bytes(page)
