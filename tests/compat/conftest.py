import os
import subprocess
import sys
from pathlib import Path

import pytest

from tests.in_process import run_command

PROGRAMS = Path(sys.executable).parent


@pytest.fixture
def podreduce(tmp_path, monkeypatch):
    """Runs the real command. Scripts find this Python as `python3`."""
    monkeypatch.setenv("PATH", str(PROGRAMS), prepend=os.pathsep)
    monkeypatch.setenv("MRJOB_CONF", os.devnull)
    monkeypatch.delenv("HADOOP_CONF_DIR", raising=False)

    def run(*arguments, cwd=tmp_path, stdin=""):
        if arguments[0] != "mrjob":  # That one runs a script, and patches mrjob for it.
            return run_command(arguments, cwd)
        command = [PROGRAMS / "podreduce", *map(str, arguments)]
        return subprocess.run(
            command, cwd=cwd, input=stdin, capture_output=True, text=True, errors="replace"
        )

    return run
