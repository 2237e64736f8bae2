"""The last release, which the git history holds."""

import subprocess

import pytest

from tests.testbed.tools import PROJECT

COMMIT = "b0d8e00"


def check_out(folder):
    archive = subprocess.run(["git", "-C", PROJECT, "archive", COMMIT], capture_output=True)
    if archive.returncode:
        pytest.skip(f"this copy of the project lacks the history back to {COMMIT}")
    subprocess.run(["tar", "-x", "-C", folder], input=archive.stdout, check=True)
    return folder
