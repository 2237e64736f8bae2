"""`submit` and its wait, against an API server that may come and go."""

import random
from pathlib import Path

import pytest

from podreduce_operator.client import following
from podreduce_operator.local import files
from tests.cli.api_server import HANG_UP, answering, kubeconfig

PATHS = {"inputs": [{"path": "/in"}], "output": {"path": "/out"}}
NOW = "2026-01-01T00:00:00Z"


def job(uid="first", **status):
    metadata = {"name": "job", "namespace": "default", "uid": uid, "resourceVersion": "1"}
    return {"metadata": metadata | {"creationTimestamp": NOW}, "spec": PATHS, "status": status}


def event(kind, body):
    return 200, {"type": kind, "object": body}


COMPLETE = {"type": "Complete", "reason": "Done", "message": "Wrote", "lastTransitionTime": NOW}
SUCCEEDED = job(phase="Succeeded", conditions=[COMPLETE | {"status": "True"}])
FAILED = job(phase="Failed", failure={"reason": "TaskFailed", "message": "code 2", "log": "oops"})
NOT_FOUND = (404, {"reason": "NotFound"})
FORBIDDEN, UNAVAILABLE = ((code, {"message": f"a {code}"}) for code in (403, 503))
TOO_OLD = event("ERROR", {"code": 410})


@pytest.mark.parametrize(
    ("answers", "exit_code", "said"),
    [
        ([HANG_UP, UNAVAILABLE, event("MODIFIED", SUCCEEDED)], 0, "job succeeded"),
        ([HANG_UP] * 30 + [FORBIDDEN, TOO_OLD, (200, SUCCEEDED)], 0, "job succeeded"),
        ([HANG_UP, TOO_OLD, HANG_UP, TOO_OLD, (200, FAILED)], 1, "oops\njob failed (TaskFailed)"),
        ([HANG_UP, TOO_OLD, NOT_FOUND], 1, "was deleted before it ended"),
        ([HANG_UP, TOO_OLD, (200, job("second", phase="Succeeded"))], 1, "was deleted"),
        ([HANG_UP] + [FORBIDDEN] * (following.REFUSALS_AFTER_OUTAGE + 1), 1, "Error: a 403"),
    ],
)
def test_an_outage_is_waited_out(podreduce, monkeypatch, answers, exit_code, said):
    monkeypatch.setattr(following, "RETRY_SECONDS", 0)
    Path("job.py").write_text("def mapper(offset, line): ...")
    script = [NOT_FOUND, (201, job(phase="Running")), *answers]

    with answering(script) as port:
        Path("kubeconfig").write_text(kubeconfig(port))
        result = podreduce("submit job.py -i /in --output /out --wait")

    assert (result.exit_code, said in result.stderr) == (exit_code, True), result.stderr
    assert result.stderr.count("Still waiting") == 1
    assert script == []


@pytest.mark.parametrize(("option", "left"), [("", ["0", "owner-first"]), ("--wait", [])])
def test_large_files_are_given_to_the_job_and_go_once_it_was_waited_for(
    podreduce, monkeypatch, tmp_path, option, left
):
    folder = tmp_path / f"_podreduce-files-{'0' * 16}"
    monkeypatch.setattr(files, "new_folder", lambda parent: str(folder))
    Path("job.py").write_text("def mapper(offset, line): ...")
    Path("large").write_bytes(random.Random(0).randbytes(2**20))
    created = SUCCEEDED | {"spec": PATHS | {"files": [{"path": str(folder / "0")}]}}

    with answering([NOT_FOUND, (201, created), (201, created)]) as port:
        Path("kubeconfig").write_text(kubeconfig(port))
        paths = "-i /in --output /out --file large --staging s3://unused"
        result = podreduce(f"submit job.py {paths} {option}")

    assert result.exit_code == 0, result.stderr
    assert sorted(file.name for file in folder.glob("*")) == left
