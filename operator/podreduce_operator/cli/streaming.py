"""`podreduce streaming`."""

from typing import Any

import click

from podreduce.model.errors import JobError, Reason
from podreduce_operator.cli.destination import Destination, destination_options

_EXIT_CODES = {Reason.INPUT_NOT_FOUND: 5, Reason.OUTPUT_EXISTS: 5}


class _HadoopCommand(click.Command):
    def parse_args(self, ctx: click.Context, args: list[str]) -> list[str]:
        """Sets Hadoop's arguments apart, since click would read `-input` as five short options."""
        options = [option for option in self.get_params(ctx) if isinstance(option, click.Option)]
        is_flag = {name: option.is_flag for option in options for name in option.opts}
        ours: list[str] = []
        hadoops: list[str] = []
        words = ("--help" if word in ("-help", "-info") else word for word in args)
        for word in words:
            if is_flag.get(word) is False:
                if (value := next(words, "-")).startswith("-"):
                    raise click.ClickException(f"{word} needs a value. Does a command need quotes?")
                ours += [word, value]
            else:
                (ours if word.partition("=")[0] in is_flag else hadoops).append(word)
        return super().parse_args(ctx, [*ours, "--", *hadoops])


@click.command(cls=_HadoopCommand)
@click.argument("arguments", nargs=-1)
@destination_options
def streaming(arguments: tuple[str, ...], **where: Any) -> None:
    """Run a Hadoop Streaming job.

    It runs on this machine unless you add --submit.

    ARGUMENTS are those of `hadoop jar hadoop-streaming.jar`: -input, -output, -mapper, -combiner,
    -reducer, -files, -file, -archives, -cmdenv, -numReduceTasks, -partitioner, -inputformat,
    -lazyOutput, -D, -jobconf, -conf and -fs.

    Exits as Hadoop does: with 0 on success, 5 for missing input or existing output, and 1 for any
    other failure.
    """
    destination = Destination(**where)
    destination.warm_up()

    from podreduce_operator.client.errors import InvalidJobError
    from podreduce_operator.compat.properties import RefusedError
    from podreduce_operator.compat.streaming import translate_streaming

    try:
        failure = destination.execute(translate_streaming(arguments)).failure
    except (RefusedError, InvalidJobError, JobError) as error:
        raise click.ClickException(str(error)) from None
    raise SystemExit(_EXIT_CODES.get(failure.reason, 1) if failure else 0)
