"""Pipelines that a script submits, from HDFS to HDFS."""

import gzip
import json
import random
import string
import sys
from collections import Counter
from concurrent.futures import ThreadPoolExecutor

import pytest

from tests.cluster.faults import kill_operator, kill_worker
from tests.cluster.test_cli import run
from tests.cluster.workloads import ON_THE_CLAIM
from tests.testbed import hdfs, shell
from tests.testbed.hosts import CONTROL
from tests.testbed.jobs import Job
from tests.testbed.tools import PROJECT

# The example's first step waits for a file, and its shards fail until there is another.
GATES = """
import os, time

def held(document):
    while os.path.isdir("/data") and not os.path.exists("/data/go"):
        open("/data/reached", "w").close()
        time.sleep(0.05)
    podreduce.counters["documents"] += 1
    return is_prose(document)

def mended(document):
    if not os.path.exists("/data/mended"):
        print("about to fail")
        raise RuntimeError("not mended yet")
    return True

documents = """
SUBMIT = """
import json, sys, podreduce

path, namespace, fields = sys.argv[1:]
job = podreduce.Job.load(path, **json.loads(fields))
try:
    print(json.dumps(job.submit(namespace, replace=True).wait().counters))
except podreduce.JobFailed as failure:
    print(failure)
"""
FROM_A_NOTEBOOK = """
import sys, podreduce

def build():
    rows = podreduce.read(sys.argv[2], "jsonl").filter(lambda row: row["group"] > 0)
    return podreduce.Job(rows.write(sys.argv[3], format="jsonl"), name="notebook")
try:
    build().submit(sys.argv[1]).wait()
except podreduce.JobFailed as failure:
    print(failure)
"""


def write_corpus(folder):
    """60 different documents, with exact and near copies of 20, and one that is no prose."""
    chance = random.Random(0)

    def document(group):
        words = ("".join(chance.choices(string.ascii_lowercase, k=5)) for _ in range(200))
        return {"group": group, "text": " ".join(words), "language": ("en", "de")[group % 3 == 0]}

    originals = list(map(document, range(60)))
    edited = [own | {"text": f"Also: {own['text']}"} for own in originals[:20]]
    documents = [*originals, *originals[10:30], *edited, document(-1) | {"text": "1 2 3"}]
    folder.mkdir()
    for number in range(3):
        lines = "".join(f"{json.dumps(own)}\n" for own in documents[number::3])
        (folder / f"{number}.jsonl.gz").write_bytes(gzip.compress(lines.encode()))
    return len(documents), Counter(own["language"] for own in originals)


def python(*arguments):
    return CONTROL.inside(sys.executable, "-c", *arguments)


@pytest.mark.timeout(600)
def test_the_corpus_example_outlives_faults_and_resumes_after_it_fails(namespace, tmp_path):
    documents, languages = write_corpus(tmp_path / "crawl")
    volume, target = namespace.shared_volume(), namespace.url("clean")
    source = (PROJECT / "examples/corpus/corpus.py").read_text()
    source = source.replace("\ndocuments = ", GATES).replace(".filter(is_prose)", ".filter(held)")
    script = tmp_path / "corpus.py"
    script.write_text(source.replace("kept.shuffle", "kept.filter(mended).shuffle"))
    params = {"input": namespace.put(tmp_path / "crawl"), "output": target}
    fields = {"params": params, "workers": ON_THE_CLAIM, "max_attempts": 1}
    submit = python(SUBMIT, script, namespace.name, json.dumps(fields))
    job = Job(namespace, "corpus")

    with ThreadPoolExecutor() as background:
        first = background.submit(shell.run, *submit)
        shell.wait_for("the gate", lambda: (volume / "reached").exists() or first.done())
        assert not first.done(), first.result()
        with kill_worker(namespace, job.pods()[0]["metadata"]["name"]), kill_operator():
            (volume / "go").touch()
        assert "RuntimeError: not mended yet" in first.result()
    assert f"podreduce rerun corpus --namespace {namespace.name}" in first.result()
    assert "part-" not in "".join(line for line in listed(target) if ".podreduce" not in line)
    assert namespace.leftovers() == []
    [failed] = [step["name"] for step in job.status()["steps"] if step.get("state") == "Failed"]
    assert "about to fail" in run(namespace, "logs", "corpus", "--step", failed)[0]
    assert "not mended yet" in run(namespace, "rerun", "corpus", exit_code=1)[1]

    (volume / "mended").touch()
    (volume / "go").unlink()  # A first step that ran again would never end.
    assert json.loads(shell.run(*submit))["documents"] == documents
    states = {step["name"]: step["state"] for step in job.status()["steps"]}
    assert states["exact-dedup"] == states["near-dedup"] == "Kept"
    shards = run(namespace, "cat", f"{target}/shards")[0].splitlines()
    assert sorted(json.loads(line)["group"] for line in shards) == list(range(60))
    counts = [
        line.split(",")[:2] for line in run(namespace, "cat", f"{target}/languages")[0].split()
    ]
    assert counts[1:] == [[name, str(count)] for name, count in languages.most_common()]
    assert not [path for path in listed(target) if ".podreduce" in path]


def test_a_notebooks_functions_need_the_images_python(namespace, tmp_path):
    write_corpus(tmp_path / "crawl")
    paths = (namespace.put(tmp_path / "crawl"), namespace.url("out"))
    printed = shell.run(*python(FROM_A_NOTEBOOK, namespace.name, *paths))
    if sys.version_info[:2] == (3, 13):
        assert Job(namespace, "notebook").status()["phase"] == "Succeeded"
    else:
        assert "but the workers' image has Python 3.13" in printed


def listed(url):
    return [line.split()[-1] for line in hdfs.dfs("-ls", "-R", url).splitlines()]
