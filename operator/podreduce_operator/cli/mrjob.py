"""`podreduce mrjob`."""

from importlib.util import find_spec
from pathlib import Path
from typing import Any

import click

from podreduce_operator.cli.destination import Destination, destination_options


@click.command(context_settings={"allow_interspersed_args": False})
@click.argument("script", type=click.Path(exists=True, dir_okay=False, path_type=Path))
@click.argument("arguments", nargs=-1, type=click.UNPROCESSED)
@destination_options
def mrjob(script: Path, arguments: tuple[str, ...], **where: Any) -> None:
    """Run an mrjob script.

    Use `podreduce mrjob` instead of `python`. The job runs on this machine unless you add --submit.
    podreduce's options come before SCRIPT, and the script's own ARGUMENTS after it.
    """
    if not find_spec("mrjob"):
        raise click.ClickException("mrjob is missing: install podreduce with its `mrjob` extra")
    destination = Destination(**where)
    destination.warm_up()

    from podreduce_operator.client.errors import InvalidJobError
    from podreduce_operator.compat.mrjob_scripts import run_script
    from podreduce_operator.compat.properties import RefusedError

    try:
        run_script(script, arguments, destination.execute, destination.is_cluster)
    except RefusedError as error:
        raise InvalidJobError(str(error)) from None
