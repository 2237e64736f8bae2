import subprocess
import sys
from pathlib import Path

import pytest

from tests.release import last_release

UV = Path(sys.executable).with_name("uv")


def run(*command, cwd=None):
    done = subprocess.run(list(map(str, command)), cwd=cwd, capture_output=True, text=True)
    assert done.returncode == 0, done.stderr
    return done.stdout


def new_environment(folder, *requirements):
    """A virtual environment with the newest versions that fit. Returns its `bin` folder."""
    run(UV, "venv", "--python", sys.executable, folder)
    run(UV, "pip", "install", "--system-certs", "--python", folder, *requirements, cwd=folder)
    return folder / "bin"


@pytest.fixture(scope="session")
def released_source(tmp_path_factory):
    return last_release.check_out(tmp_path_factory.mktemp("released-source"))


@pytest.fixture(scope="session")
def released(released_source, tmp_path_factory):
    """The last release's `podreduce` command."""
    folder = tmp_path_factory.mktemp("released")
    return new_environment(folder, f"{released_source}[mrjob]") / "podreduce"
