"""Runs the `podreduce` command without starting Python again, which is most of a small job's cost.

The slots are real processes, from one fork server that all tests share.
"""

import contextlib
import subprocess
import tempfile
from unittest import mock

from click.testing import CliRunner

from podreduce_operator.cli.group import podreduce


def run_command(arguments, cwd, env=None):
    """`env` holds changes to the environment, with None for a variable to remove."""
    words, env = [str(word) for word in arguments], env or {}
    with contextlib.chdir(cwd), mock.patch.object(tempfile, "tempdir", env.get("TMPDIR")):
        result = CliRunner(env=env, catch_exceptions=False).invoke(podreduce, words)
    return subprocess.CompletedProcess(words, result.exit_code, result.stdout, result.stderr)
