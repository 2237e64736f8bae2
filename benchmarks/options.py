"""The options that the benchmarks share."""

from collections.abc import Iterable

import click

scale = click.option("--scale", default=1.0, show_default=True, help="Times the standard size.")


def runs(default: int):
    return click.option("--runs", default=default, show_default=True, help="Of each measurement.")


def some_of(name: str, choices: Iterable[str]):
    """`--name a,b`. The command gets a list, under the plural of the name."""
    known = list(choices)

    def choose(_context: click.Context, _option: click.Parameter, given: str | None) -> list[str]:
        chosen = []
        for prefix in (given or "").split(","):
            matching = [prefix] if prefix in known else [c for c in known if c.startswith(prefix)]
            if not matching:
                raise click.BadParameter(f"nothing starts with {prefix!r}: {', '.join(known)}")
            chosen += matching
        return list(dict.fromkeys(chosen))

    text = f"Names or their beginnings, with commas between. By default all: {', '.join(known)}."
    return click.option(f"-{name[0]}", f"--{name}", f"{name}s", callback=choose, help=text)
