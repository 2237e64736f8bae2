import os
import signal
import subprocess
import sys
import textwrap
import time
from pathlib import Path

import pytest
import yaml

from tests.in_process import run_command


class Laptop:
    """Runs the real command in a folder of its own, with its own place for scratch files."""

    def __init__(self, folder):
        self.folder = folder / "work"
        self.scratch = folder / ("longer-than-a-socket-path-" * 5)
        self.folder.mkdir()
        self.scratch.mkdir()
        self.variables = {"TMPDIR": str(self.scratch), "HERE": str(self.folder)}
        (self.folder / "in").write_text("a b\nb c\nc\n")

    def write_job(self, code, **fields):
        spec = {
            "inputs": [{"path": "in"}],
            "output": {"path": "out"},
            "code": textwrap.dedent(code),
        }
        kind = {"apiVersion": "podreduce.io/v1alpha1", "kind": "MapReduceJob"}
        manifest = kind | {"metadata": {"name": "job"}, "spec": spec | fields}
        (self.folder / "job.yaml").write_text(yaml.safe_dump(manifest))

    def start(self, *arguments, stdout=None):
        """In a process of its own."""
        return subprocess.Popen(
            [Path(sys.executable).with_name("podreduce"), "run", *(arguments or ["job.yaml"])],
            cwd=self.folder,
            env=os.environ | self.variables,
            stdout=stdout,
            stderr=subprocess.PIPE,
            text=True,
            start_new_session=True,
            # A shell's background job ignores Ctrl-C, and its children would inherit that.
            preexec_fn=lambda: signal.signal(signal.SIGINT, signal.SIG_DFL),
        )

    def run(self, *arguments):
        """The exit code, and what was printed."""
        done = run_command(["run", *(arguments or ["job.yaml"])], self.folder, self.variables)
        return done.returncode, done.stderr

    def output(self):
        parts = sorted((self.folder / "out").glob("part-*"))
        return sorted(line for part in parts for line in part.read_text().splitlines())

    def wait_for(self, check):
        give_up_at = time.monotonic() + 60
        while not check():
            assert time.monotonic() < give_up_at
            time.sleep(0.02)


@pytest.fixture
def laptop(tmp_path):
    return Laptop(tmp_path)
