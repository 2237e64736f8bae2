"""What 0.1.0 stored opens whole. It really wrote the files in `stored/`, so never regenerate them.

The job objects come from its operator on a cluster, and `printed` is what its `cat` printed.
"""

import base64
import json
import shutil
import zlib
from pathlib import Path

import pytest

from tests.cli.api_server import answering, kubeconfig
from tests.release.old_outputs import assert_is_still_usable

STORED = Path(__file__).with_name("stored")
HDFS = "hdfs://namenode:8020"
PARTITIONED_BY = {"text": [], "csv": [], "jsonl": ["paid"], "parquet": ["day"]}


@pytest.mark.parametrize("name", PARTITIONED_BY)
def test_an_output_opens_and_can_be_appended_to_and_overwritten(name, tmp_path):
    shutil.copytree(STORED / name, tmp_path, dirs_exist_ok=True)
    printed = (tmp_path / "printed").read_text()
    assert_is_still_usable(tmp_path, printed, format=name, partitionBy=PARTITIONED_BY[name])


@pytest.mark.parametrize(
    ("name", "shown"),
    [
        ("succeeded", ["Succeeded", "lines", "202"]),
        ("failed", ["Failed", "ValueError: not a word", "about to fail"]),
        ("running", ["Running"]),
        ("suspended", ["Suspended"]),
    ],
)
def test_a_job_object_opens_everywhere(name, shown, api, pages_of, podreduce, tmp_path):
    def run(line):
        result = podreduce(f"{line} -n team --kubeconfig admin")
        assert result.exit_code == 0, result.output
        return result.stdout

    text = (STORED / f"jobs/{name}.json").read_text()
    job = json.loads(text.replace(HDFS, str(tmp_path)))
    name, status = job["metadata"]["name"], job["status"]
    api.jobs = [job]
    read = pages_of("admin", "team")

    run(f"report {name} page.html")
    history = status["history"] and json.loads(zlib.decompress(base64.b64decode(status["history"])))
    for page in (read(f"/jobs/team/{name}"), Path("page.html").read_text()):
        assert page.count('class="bar ') == (history["attempts"] if history else 0)
        assert all(text in page for text in (*shown, job["spec"]["output"]["path"]))
    described = run(f"status {name}")
    assert all(text in described for text in (*shown, status["maps"]["summary"]))
    assert status["phase"] in run("status") and f">{name}<" in read("/")
    if "failure" in status:
        assert all(text in run(f"logs {name}") for text in shown[1:])


def test_a_retry_of_submit_still_finds_its_job(podreduce):
    job = json.loads((STORED / "jobs/succeeded.json").read_text())
    Path("job.yaml").write_text(json.dumps(job | {"metadata": {"name": "succeeded"}, "status": {}}))

    with answering([(200, job)]) as port:
        Path("kubeconfig").write_text(kubeconfig(port))
        result = podreduce("submit job.yaml --replace")

    assert (result.exit_code, "already submitted" in result.stderr) == (0, True), result.output
