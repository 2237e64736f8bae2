"""`podreduce cat`."""

import codecs
import sys

import click

from podreduce.model.terminal import plain
from podreduce_operator.cli.options import cluster_options
from podreduce_operator.client.results import find_results


@click.command()
@click.argument("source")
@cluster_options
def cat(source: str, **connection: str | None) -> None:
    """Print the output of SOURCE, a job's name or a path, as this machine reads it.

    Compressed parts are unpacked, and Parquet is printed as JSON Lines.
    """
    content = find_results(source, connection).content()
    if sys.stdout.isatty():
        sys.stdout.writelines(map(plain, codecs.iterdecode(content, "utf-8", "backslashreplace")))
    else:
        sys.stdout.buffer.writelines(content)
    sys.stdout.flush()
