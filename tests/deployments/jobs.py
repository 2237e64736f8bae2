"""Whole jobs, run by the command, that every deployment must get right."""

import os
import re
import subprocess
import sys
from pathlib import Path

import yaml

BY_KEY = {"format": "jsonl", "columns": ["key", "n"], "partitionBy": ["key"]}
COUNT = {
    "code": "def mapper(offset, line):\n    yield line, 1",
    "steps": [{"mapper": {"function": "mapper"}, "reducer": {"aggregate": "sum"}, "reducers": 2}],
}


def run_count(folder, source, output, *, environment=(), **fields):
    """Counts the lines of `source`. Returns what the command printed if it failed, or else None."""
    spec = {"inputs": [{"path": source}], "output": output, **COUNT, **fields}
    kind = {"apiVersion": "podreduce.io/v1alpha1", "kind": "MapReduceJob"}
    manifest = folder / "job.yaml"
    manifest.write_text(yaml.safe_dump(kind | {"metadata": {"name": "job"}, "spec": spec}))
    command = [Path(sys.executable).with_name("podreduce"), "run", manifest]
    variables = os.environ | dict(environment)
    done = subprocess.run(command, env=variables, capture_output=True, text=True)
    assert not re.search(r'File ".*/podreduce/|INFO botocore', done.stderr), done.stderr
    return " ".join(done.stderr.split()) if done.returncode else None


def lines_by_folder(place):
    """The sorted lines of the output's parts."""
    lines = {}
    for path, text in place.published().items():
        folder, _, name = path.rpartition("/")
        if name.startswith("part-"):
            lines[folder] = sorted(lines.get(folder, []) + text.splitlines())
    return lines
