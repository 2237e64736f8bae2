"""`podreduce` itself. A command is imported only when it is run."""

from importlib import import_module
from typing import Any

import click

from podreduce.model.errors import AttemptError, JobError, Reason
from podreduce.model.kube import ApiError
from podreduce.model.terminal import plain
from podreduce_operator.cli.options import cluster_options
from podreduce_operator.client.errors import ClientError, InvalidJobError

COMMANDS = (
    "run",
    "submit",
    "status",
    "logs",
    "rerun",
    "cat",
    "kept",
    "ui",
    "report",
    "profile",
    "validate",
    "streaming",
    "mrjob",
)


def _is_about_an_invalid_job(error: Exception) -> bool:
    if isinstance(error, JobError):
        return error.reason is Reason.INVALID_JOB
    return isinstance(error, InvalidJobError)


class _LazyGroup(click.Group):
    def list_commands(self, ctx: click.Context) -> list[str]:
        return list(COMMANDS)

    def get_command(self, ctx: click.Context, cmd_name: str) -> click.Command | None:
        if cmd_name not in COMMANDS:
            return None
        command: click.Command = getattr(import_module(f"{__package__}.{cmd_name}"), cmd_name)
        return command

    def invoke(self, ctx: click.Context) -> Any:
        """Turns the client's and the storage's errors into one message, as click does its own."""
        try:
            return super().invoke(ctx)
        except BrokenPipeError:
            raise  # The reader has had enough, which click takes quietly.
        except (ClientError, ApiError, AttemptError, OSError) as error:
            click.echo(f"Error: {plain(str(error))}", err=True)
            ctx.exit(2 if _is_about_an_invalid_job(error) else 1)
        except click.ClickException as mistake:
            mistake.message = plain(mistake.message)  # type: ignore[misc]
            raise


@click.group(cls=_LazyGroup, context_settings={"help_option_names": ["-h", "--help"]})
@cluster_options
@click.version_option(package_name="podreduce")
@click.pass_context
def podreduce(ctx: click.Context, /, **connection: str | None) -> None:
    """Run batch data jobs on Kubernetes, or on this machine."""
    # As with kubectl, these options may come before the command too.
    given = {name: value for name, value in connection.items() if value}
    ctx.default_map = dict.fromkeys(COMMANDS, given)
