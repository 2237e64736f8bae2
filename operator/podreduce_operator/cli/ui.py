"""`podreduce ui`."""

import sys
from contextlib import suppress

import click

from podreduce_operator.cli.options import cluster_options
from podreduce_operator.cli.waiting import notify
from podreduce_operator.client.kube import Cluster
from podreduce_operator.client.ui import relay_server


@click.command()
@click.argument("name", required=False)
@click.option("--port", type=click.IntRange(0, 65535), default=0, help="[default: any free port]")
@click.option("--operator-namespace", help="Where podreduce is installed. [default: search]")
@click.option("--browser/--no-browser", default=True, help="Open the page, when on a terminal.")
@cluster_options
def ui(
    name: str | None,
    port: int,
    operator_namespace: str | None,
    browser: bool,
    **connection: str | None,
) -> None:
    """Open the web pages, at the job NAME if it is given, until Ctrl-C.

    It needs the right to port-forward to the operator.
    """
    cluster = Cluster(**connection)
    page = f"/jobs/{cluster.namespace}/{cluster.job(name)['metadata']['name']}" if name else "/"
    server = relay_server(cluster, operator_namespace, port, notify)
    with server, suppress(KeyboardInterrupt):
        url = f"http://127.0.0.1:{server.server_address[1]}{page}"
        click.echo(url)
        if browser and sys.stdout.isatty():
            click.launch(url)
        server.serve_forever()
