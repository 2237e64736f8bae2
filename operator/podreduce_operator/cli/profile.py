"""`podreduce profile`."""

from pathlib import Path

import click

from podreduce.model.profiles import SUFFIX, encode_profile, merge_profiles, summarise_profile
from podreduce.model.terminal import plain


@click.command()
@click.argument("folder")
@click.option(
    "--output",
    type=click.Path(dir_okay=False, writable=True, path_type=Path),
    help="Write the whole profile to this file, as collapsed stacks.",
)
def profile(folder: str, output: Path | None) -> None:
    """Summarise the profile of a job on the cluster.

    FOLDER is the job's `profile` field. If several jobs used it, the latest is shown.
    """
    from podreduce.storage import Storage
    from podreduce.storage.urls import parse

    folder = str(parse(folder))
    filesystem = Storage().filesystem(folder)
    files = [file for file in filesystem.children(folder) if file.name.endswith(SUFFIX)]
    if not files:
        raise click.ClickException(f"there are no profiles in {folder}")
    job_uid = max(files, key=lambda file: file.modified).name.partition("_")[0]
    latest = [file for file in files if file.name.startswith(f"{job_uid}_")]
    try:
        stacks = merge_profiles(filesystem.each(filesystem.read_listed, latest))
    except ValueError:
        raise click.ClickException(f"{folder} holds a {SUFFIX} file that is no profile") from None
    click.echo(plain(summarise_profile(stacks)))
    if output:
        output.write_bytes(encode_profile(stacks))
