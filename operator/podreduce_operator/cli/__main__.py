"""Where the command starts. Most of a small job's time is imports, so they are hurried here."""

import atexit
import gc
import os
import sys

from podreduce.tracker.forking import start_fork_server

_YOUNG_OBJECTS = 200_000
"""Imports make fewer, and no garbage, so the collector need not look at them."""


def main() -> None:
    gc.set_threshold(_YOUNG_OBJECTS)
    exit_codes: list[int] = []
    if sys.argv[1:2] == ["run"]:
        atexit.register(_exit_at_once, exit_codes)  # It runs after the handlers of later imports.
        start_fork_server()  # The slots' imports run while this process does its own.

    from podreduce_operator.cli.group import podreduce

    try:
        podreduce(prog_name="podreduce" if __name__ == "__main__" else None)
    except SystemExit as ending:
        exit_codes += [ending.code] if isinstance(ending.code, int) else []
        raise
    finally:
        gc.freeze()  # Or the interpreter would search everything for cycles on its way out.


def _exit_at_once(exit_codes: list[int]) -> None:
    """Freeing every module would add a tenth to a small job's time."""
    for code in exit_codes:
        sys.stdout.flush()
        sys.stderr.flush()
        os._exit(code)


if __name__ == "__main__":
    main()
