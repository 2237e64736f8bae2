"""Runs a job as a user would, with `podreduce run`."""

import os
import subprocess
import sys
from pathlib import Path

import yaml

COUNT = {
    "code": "def mapper(offset, line):\n    yield line, 1",
    "steps": [{"mapper": {"function": "mapper"}, "reducer": {"aggregate": "sum"}, "reducers": 2}],
}


def run_command(spec, folder, **environment):
    kind = {"apiVersion": "podreduce.io/v1alpha1", "kind": "MapReduceJob"}
    manifest = folder / "job.yaml"
    manifest.write_text(yaml.safe_dump(kind | {"metadata": {"name": "job"}, "spec": spec}))
    command = [Path(sys.executable).with_name("podreduce"), "run", manifest]
    return subprocess.run(command, env=os.environ | environment, capture_output=True, text=True)
