"""`podreduce cat`."""

import codecs
import sys

import click

from podreduce.model.terminal import plain
from podreduce_operator.cli.options import cluster_options
from podreduce_operator.client.results import catalog_table, find_results


@click.command()
@click.argument("source")
@click.option("--catalog", help="Read SOURCE as an Iceberg table in this catalog (a URI or name).")
@cluster_options
def cat(source: str, catalog: str | None, **connection: str | None) -> None:
    """Print a job's output. SOURCE is a job's name or a path.

    The data is read with this machine's credentials, and decompressed. Parquet, ORC, Avro, Delta
    and Iceberg are printed as JSON Lines.
    """
    if catalog:
        content = catalog_table(source, catalog)
    else:
        content = find_results(source, connection).content()
    if sys.stdout.isatty():
        sys.stdout.writelines(map(plain, codecs.iterdecode(content, "utf-8", "backslashreplace")))
    else:
        sys.stdout.buffer.writelines(content)
    sys.stdout.flush()
