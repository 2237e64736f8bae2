"""The cluster's job is one that failed on this machine, as a stand-in API server serves it."""

import base64
import json
from pathlib import Path

import pytest

from podreduce.model.spec.job import JobSpec
from podreduce_operator.local.runner import LocalRun
from tests.cli.api_server import answering, kubeconfig

EMPTY = {"metadata": {}, "items": []}
CODE = """
import podreduce, settings

def mapper(offset, line):
    with open(podreduce.params["seen"], "a") as seen:
        print(line, file=seen)
    yield line, 1 // (line != settings.BAD_LINE)

def reducer(line, ones):
    yield line, 1 // (line != settings.BAD_KEY)
"""


@pytest.mark.parametrize(
    ("settings", "seen"),
    [("BAD_LINE, BAD_KEY = 'd', ''", "cd"), ("BAD_LINE, BAD_KEY = '', 'd'", "abcdef")],
)
def test_the_failed_task_runs_again_on_its_own_input(podreduce, tmp_path, settings, seen):
    Path("in").write_text("a\nb\nc\nd\ne\nf\n")
    spec = {
        "inputs": [{"path": str(tmp_path / "in"), "linesPerSplit": 2}],
        "output": {"path": str(tmp_path / "out")},
        "code": CODE,
        "params": {"seen": str(tmp_path / "seen")},
        "maxAttempts": 1,
    }
    inline = {"files": [{"name": "settings.py", "text": settings}]}
    status = LocalRun(JobSpec.model_validate(spec | inline), "job", 1).run().status.to_json()
    Path("seen").unlink()
    metadata = {"name": "job", "namespace": "data", "uid": "1"}
    job = {
        "metadata": metadata | {"creationTimestamp": "2026-01-01T00:00:00Z"},
        "spec": spec | {"files": [{"configMap": "code"}]},
        "status": json.loads(json.dumps(status)),
    }
    config_map = {"binaryData": {"settings.py": base64.b64encode(settings.encode()).decode()}}

    with answering([(200, job), (200, EMPTY), (200, job), (200, config_map)]) as port:
        Path("kubeconfig").write_text(kubeconfig(port))
        assert "podreduce rerun job --namespace data" in podreduce("status job").stdout
        result = podreduce("rerun job --namespace data")

    assert (result.exit_code, "ZeroDivisionError" in result.stderr) == (1, True), result.stderr
    assert "".join(sorted(Path("seen").read_text().split())) == seen
    assert not Path("out").exists()
