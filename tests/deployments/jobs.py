"""Whole jobs, run by the command, that every deployment must get right."""

import re

from tests.services.command import COUNT, run_command

BY_KEY = {"format": "jsonl", "columns": ["key", "n"], "partitionBy": ["key"]}


def run_count(folder, source, output, *, environment=(), **fields):
    """Counts the lines of `source`. Returns what the command printed if it failed, or else None."""
    spec = {"inputs": [{"path": source}], "output": output, **COUNT, **fields}
    done = run_command(spec, folder, **dict(environment))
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
