"""`podreduce kept`."""

from pathlib import Path

import click

from podreduce.model.paths import is_relative
from podreduce.model.quantity import describe_bytes
from podreduce.model.terminal import aligned, plain


@click.command()
@click.argument("output")
@click.option("--remove", is_flag=True, help="Delete the kept work, so that the job starts over.")
def kept(output: str, remove: bool) -> None:
    """List or remove the work kept for resuming a job.

    OUTPUT is the path of any of the job's outputs.
    """
    from podreduce_operator.local.kept_work import KeptAt

    work = KeptAt(str(Path(output).absolute()) if is_relative(output) else output)
    if not (size := work.size()):
        click.echo(plain(f"No work is kept for {output}."), err=True)
    elif remove:
        work.remove()
        click.echo(f"Removed {describe_bytes(size)} of kept work.", err=True)
    else:
        click.echo("\n".join(aligned([("JOB", "STEP", "KEPT"), *work.steps()])))
        click.echo(f"It takes {describe_bytes(size)}.", err=True)
