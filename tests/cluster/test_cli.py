"""The commands against the real cluster, as a user and as a scheduler run them."""

import json
import os
import random
import signal
import subprocess
import sys
from pathlib import Path

import pytest
import yaml

from tests.cluster.workloads import SMALL_WORKERS, parse_counts, word_count, write_words
from tests.testbed import hdfs, shell
from tests.testbed.hosts import CONTROL
from tests.testbed.jobs import Job
from tests.testbed.tools import PROJECT, VERSION

PROGRAM = Path(sys.executable).with_name("podreduce")
PIPELINES = PROJECT / "examples" / "pipelines"
TITLE = "\x1b]0;taken\x07"

GATED = f"""
import pathlib, time, podreduce

def mapper(offset, line):
    print("at the gate", {TITLE!r}, flush=True)
    podreduce.status("waiting " + {TITLE!r})
    while not pathlib.Path("/data/gate").exists():
        time.sleep(0.1)
    if pathlib.Path("/data/gate").read_text() == "shut":
        raise RuntimeError("the gate is shut")
    yield line, 1
"""


def start(namespace, *arguments):
    """Inside the control host, which can resolve the names of HDFS."""
    command = CONTROL.inside(PROGRAM, "-n", namespace.name, *arguments)
    pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE}
    environment = shell.environment()
    return subprocess.Popen(command, text=True, env=environment, start_new_session=True, **pipes)


def finish(process, exit_code=0):
    printed, complained = process.communicate(timeout=120)
    assert process.returncode == exit_code, printed + complained
    assert "\x1b" not in printed + complained
    return printed, complained


def run(namespace, *arguments, exit_code=0):
    return finish(start(namespace, *arguments), exit_code)


def write_manifest(path, spec, **metadata):
    kind = {"apiVersion": "podreduce.io/v1alpha1", "kind": "MapReduceJob"}
    path.write_text(yaml.safe_dump(kind | {"metadata": metadata, "spec": spec}))
    return path


@pytest.fixture(scope="module")
def words(testbed, tmp_path_factory):
    """An input in HDFS, and the count of each word in it."""
    folder = tmp_path_factory.mktemp("words")
    counts = write_words(folder / "words", lines=100)
    url = f"{hdfs.URL}/cli-{random.SystemRandom().getrandbits(32)}"
    hdfs.put(folder / "words", url)
    return url, counts


@pytest.mark.parametrize(("size", "config_maps"), [(10, 0), (500_000, 1), (3_000_000, 0)])
def test_a_python_file_takes_its_files_along(namespace, words, tmp_path, size, config_maps):
    (tmp_path / "side files").mkdir()
    (tmp_path / "side files" / "table").write_bytes(random.Random(0).randbytes(size))
    (tmp_path / "helper.py").write_text("split = str.split")
    (tmp_path / "word_count.py").write_text(
        "import os, helper\n"
        "def mapper(offset, line):\n"
        f"    assert os.path.getsize('side files/table') == {size}\n"
        "    return [(word, 1) for word in helper.split(line)]\n"
        "def reducer(word, counts):\n"
        "    yield word, sum(counts)\n"
    )
    paths = ("-i", words[0], "--output", namespace.url("out/counts"), "--reducers=2")
    submit = ("submit", tmp_path / "word_count.py", *paths, "--file", tmp_path / "side files")

    printed, progress = run(namespace, *submit, "--output-format=csv", "--wait")

    assert printed == "mapreducejob/word-count\n"
    assert "word-count succeeded" in progress
    header, rows = run(namespace, "cat", "word-count")[0].replace("\r", "").split("\n", 1)
    assert (header, parse_counts(rows.replace(",", "\t"))) == ("key,value", words[1])
    uid = Job(namespace, "word-count").read()["metadata"]["uid"]
    owners = [found["metadata"].get("ownerReferences") for found in namespace.get("configmaps")]
    assert [owner[0]["uid"] for owner in owners if owner] == [uid] * config_maps
    assert ("Staging" in progress) == (size > 10**6)


@pytest.mark.parametrize(("ending", "left"), [("yield line, 1", ["counts"]), ("1 / 0", [])])
def test_large_files_go_with_a_job_that_nobody_waits_for(namespace, words, tmp_path, ending, left):
    (tmp_path / "table").write_bytes(random.Random(0).randbytes(2**21))
    code = f"def mapper(offset, line):\n    {ending}\n"
    spec = word_count(words[0], namespace.url("out/counts"), code=code, suspend=True)
    manifest = write_manifest(tmp_path / "job.yaml", spec, name="job")

    assert "Staging" in run(namespace, "submit", manifest, "--file", tmp_path / "table")[1]

    job = Job(namespace, "job")
    job.patch({"suspend": False})
    job.wait_until(lambda status: status.get("phase") in ("Succeeded", "Failed"))
    listed = hdfs.dfs("-ls", "-C", namespace.url("out")).split()
    assert [url.rpartition("/")[2] for url in listed] == left


def test_a_job_is_watched_found_again_and_explained(namespace, tmp_path):
    volume = namespace.shared_volume()
    (volume / "input").write_text("one line\n")
    workers = SMALL_WORKERS | {"volumes": [{"claimName": "data", "mountPath": "/data"}]}
    spec = word_count("/data/input", "/data/out", code=GATED, workers=workers, maxAttempts=1)
    manifest = write_manifest(tmp_path / "job.yaml", spec, generateName="gated-")
    assert "is valid" in run(namespace, "validate", manifest, "--server")[0]

    # A scheduler's first try is killed, and its second finds the same job.
    first = start(namespace, "submit", manifest, "--wait")
    name = first.stdout.readline().strip()
    os.killpg(first.pid, signal.SIGKILL)
    first.communicate()
    second = start(namespace, "submit", manifest, "--wait", "-o", "json")
    assert "was already submitted" in second.stderr.readline()

    follower = start(namespace, "logs", name, "--follow")
    assert any(r"[worker 0] at the gate \x1b]0;taken" in line for line in follower.stdout)
    shell.wait_for("its status", lambda: r"waiting \x1b]0;" in run(namespace, "status", name)[0])
    assert "at the gate" in run(namespace, "logs", name, "--tail=5")[0]
    assert "is Running, so it has no output" in run(namespace, "cat", name, exit_code=1)[1]

    (volume / "shut").write_text("shut")
    (volume / "shut").rename(volume / "gate")
    printed, progress = finish(second, exit_code=1)
    assert json.loads(printed)["status"]["phase"] == "Failed"
    assert "RuntimeError: the gate is shut" in progress
    finish(follower)

    assert namespace.leftovers() == []
    kept = run(namespace, "logs", name)[0]
    assert kept.count("at the gate") == 1 and "the gate is shut" in kept
    [listed] = run(namespace, "status")[0].splitlines()[1:]
    assert listed.split()[:2] == [name.partition("/")[2], "Failed"]
    assert "no job 'other'" in run(namespace, "status", "other", exit_code=1)[1]


def test_a_name_is_reused_only_when_asked(namespace, words, tmp_path):
    spec = word_count(words[0], namespace.url("out"), workers=SMALL_WORKERS)
    broken = write_manifest(tmp_path / "broken.yaml", spec | {"code": "def map(): ..."}, name="job")
    mended = write_manifest(
        tmp_path / "mended.yaml", spec | {"ttlSecondsAfterFinished": 0}, name="job"
    )

    assert "(InvalidJob)" in run(namespace, "submit", broken, "--wait", exit_code=2)[1]
    assert "and is Failed" in run(namespace, "submit", broken, "--wait", exit_code=2)[1]
    assert "a different job named job" in run(namespace, "submit", mended, exit_code=1)[1]
    assert "metadata.name" in run(namespace, "submit", mended, "--name=A_B", exit_code=2)[1]
    # Its final status is seen, although it is deleted as soon as it has one.
    assert "job succeeded" in run(namespace, "submit", mended, "--replace", "--wait")[1]
    assert parse_counts(run(namespace, "cat", namespace.url("out"))[0]) == words[1]


def test_the_cron_job_runs_with_the_submitters_rights_and_can_be_retried(namespace, image, words):
    def example(name):
        text = (PIPELINES / name).read_text().replace(f"podreduce:{VERSION}", image)
        text = text.replace(f"{hdfs.URL}/books", words[0])
        return text.replace(f"{hdfs.URL}/word-counts", namespace.url("counts"))

    def run_the_night():
        namespace.kubectl("create", "job", "tonight", "--from=cronjob/nightly-wordcount")
        namespace.kubectl("wait", "--for=condition=Complete", "job/tonight", "--timeout=120s")
        log = namespace.kubectl("logs", "job/tonight")
        namespace.kubectl("delete", "job", "tonight", "--cascade=foreground")
        return log

    namespace.apply(example("submitter-rbac.yaml"))
    job = f"--from-literal=job.yaml={example('job.yaml')}"
    namespace.kubectl("create", "configmap", "nightly-wordcount", job)
    cron_job = yaml.safe_load(example("cronjob.yaml"))
    cron_job["spec"]["suspend"] = True  # In case the test runs at two in the morning.
    namespace.apply(cron_job)

    assert "tonight succeeded" in run_the_night()
    assert "already submitted" in run_the_night()
    assert parse_counts(Job(namespace, "tonight").output()) == words[1]
